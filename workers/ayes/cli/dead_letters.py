"""The command ayes dead-letters, which lists, exports and resends the events that were refused."""

import asyncio
import heapq
import sys
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.admin.dead_letters import Letter, read_export, read_letters, resend_letters
from ayes.cli import render
from ayes.cli.flags import Kafka, Timeout
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection
from ayes_schemas import BadEvent
from ayes_schemas.decoding import Cause

PREVIEW_CHARACTERS = 60

Letters = AsyncGenerator[Letter]


def dead_letters(
    *,
    cause: Annotated[Cause | None, Parameter(help="Only letters with this cause.")] = None,
    id: Annotated[
        tuple[str, ...], Parameter(help="Only this letter. Can be repeated.", show_default=False)
    ] = (),
    limit: Annotated[
        int, Parameter(help="How many of the latest the table shows.", validator=validators.Number(gt=0))
    ] = 20,
    export: Annotated[Path | None, Parameter(help="Write them, whole, to this new file.")] = None,
    source: Annotated[
        Path | None, Parameter(name="--from", help="Read an export, which you may have mended, not Kafka.")
    ] = None,
    resend: Annotated[bool, Parameter(help="Send those that are valid now to their topic again.")] = False,
    json: Annotated[bool, Parameter(help="Print JSON Lines: all the letters, or what was done.")] = False,
    timeout: Timeout = 15,
    connection: Kafka = None,
) -> None:
    if export and resend:
        raise SetupError("Give --export or --resend, not both.")
    kafka = connection or Connection()

    async def run() -> dict[str, int]:
        found = _from_file(source) if source else read_letters(kafka, timeout)
        async with aclosing(found):
            letters = _chosen(found, cause, set(id))
            if resend:
                sent, refused = await resend_letters(letters, kafka, timeout, _print_refusal)
                return {"sent": sent, "refused": refused}
            if export:
                return await _export(letters, export)
            await (_print_json(letters) if json else _print_table(letters, limit))
            return {}

    done = asyncio.run(run())
    if done:
        render.print_done(done, json)
    if done.get("refused"):
        sys.exit(1)


async def _from_file(path: Path) -> Letters:
    for letter in read_export(path):
        yield letter


async def _chosen(letters: Letters, cause: str | None, ids: set[str]) -> Letters:
    unseen = set(ids)
    async for letter in letters:
        unseen.discard(letter.id)
        if cause in (None, letter.cause) and (not ids or letter.id in ids):
            yield letter
    if unseen:
        raise AyesError(f"No dead letter has the id {min(unseen)}")


async def _print_json(letters: Letters) -> None:
    async for letter in letters:
        render.print_json(letter.model_dump(mode="json"))


async def _print_table(letters: Letters, limit: int) -> None:
    causes: Counter[str] = Counter()
    latest: list[tuple[datetime, int, Letter]] = []
    async for letter in letters:
        causes[letter.cause or "unknown"] += 1
        keep = heapq.heappush if len(latest) < limit else heapq.heappushpop
        keep(latest, (letter.time, causes.total(), letter))
    console = render.output_console()
    if not latest:
        console.print("No dead letters.")
        return
    table = render.new_table(None, "Id", "Time (UTC)", "Reason", "Value")
    for time, _, letter in sorted(latest):
        text = "null" if letter.raw is None else letter.raw.decode(errors="backslashreplace")
        preview = text[:PREVIEW_CHARACTERS] + ("..." if text[PREVIEW_CHARACTERS:] else "")
        render.add_row(table, letter.id, f"{time:%Y-%m-%d %H:%M:%S}", letter.reason or "", preview)
    counts = ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
    console.print(table, render.plain(f"Showing {len(latest):,} of {causes.total():,}: {counts}."))


async def _export(letters: Letters, path: Path) -> dict[str, int]:
    """Writes the letters to a new file.

    It never replaces a file, which may hold mended letters, and never leaves half an export.
    """
    count = 0
    try:
        file = path.open("x", encoding="utf-8")
        try:
            with file:
                async for letter in letters:
                    print(render.json_line(letter.model_dump(mode="json")), file=file)
                    count += 1
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from None
    return {"exported": count}


def _print_refusal(letter: Letter, fault: BadEvent) -> None:
    print(render.plain(f"{letter.id}: {fault}"), file=sys.stderr)

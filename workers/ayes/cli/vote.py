"""The command ayes vote, with which a chair runs a vote and rules on its comments."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from ayes.cli import render
from ayes.cli.flags import Kafka, ReadToken, Timeout
from ayes.cli.votes import roll_call
from ayes.client.client import checked_id
from ayes.client.errors import Unavailable
from ayes.client.http import HttpTransport, headers_for, worker_url
from ayes.client.kafka.log import KafkaLog
from ayes.client.kafka.transport import KafkaTransport
from ayes.client.kafka.workers import FoundWorker
from ayes.client.transport import Transport
from ayes.config import ConfigFile
from ayes.connectors.chair import Chair, OutOfOrder, View, is_guarded, is_open, without_guard
from ayes.connectors.github.members import members_for
from ayes.connectors.github.reading import Place
from ayes.connectors.notify.targets import github_target_for
from ayes.connectors.policies import Policies, parse_duration
from ayes.connectors.terms import parse_term
from ayes.errors import SetupError
from ayes.kafka.connection import Connection

vote = App(name="vote")

Thread = Annotated[str, Parameter(help="The thread's id.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Acting:
    """Who acts and why, and where Ayes is."""

    by: str | None = None
    """Who does this, for the record. Default: your user name."""
    reason: str | None = None
    """Why, for the record."""
    json: bool = False
    """Print the vote as one JSON object."""
    url: Annotated[str | None, Parameter(env_var="AYES_URL", show_env_var=False)] = None
    """A worker's address. Without --broker it publishes there too, with AYES_PUBLISH_TOKEN."""
    read_token: ReadToken = None
    timeout: Timeout = 30


@vote.command(name="open", sort_key=0)
def open_(
    thread: Thread,
    /,
    *,
    rule: Annotated[str | None, Parameter(json_dict=False, help="A preset, or a JSON object.")] = None,
    voters: Annotated[str | None, Parameter(help="Authors and teams, with commas, or everyone.")] = None,
    duration: Annotated[str | None, Parameter(help="How long the vote runs, such as 72h.")] = None,
    closes_at: Annotated[str | None, Parameter(help="In place of --duration: when it ends.")] = None,
    opens_at: Annotated[str | None, Parameter(help="Earlier voices do not count. Default: now.")] = None,
    title: Annotated[str | None, Parameter(help="A title for the thread.")] = None,
    draft: Annotated[str | None, Parameter(help="The version that is voted on, such as rc2.")] = None,
    acting: Acting | None = None,
    connection: Kafka = None,
) -> None:
    """Start a thread's next vote, with the terms of the flags, or else of its policy or its last vote."""
    if duration and closes_at:
        raise SetupError("--duration and --closes-at both say when the vote ends: give one")
    given = {
        "rule": rule,
        "voters": voters,
        "closes_at": closes_at,
        "opens_at": opens_at,
        "title": title,
        "draft": draft,
    }
    flags = {
        name: parse_term(name, text, f"--{name.replace('_', '-')}")
        for name, text in given.items()
        if text is not None
    }
    length, policies = _length(duration, "--duration") if duration else None, Policies()

    async def act(chair: Chair) -> View:
        score = await chair.worker.read("score", thread)
        policy = policies.find(thread, title or (score and score["title"]))
        terms: dict[str, Any] = {"rule": policy.rule, "voters": policy.voters} if policy else {}
        terms = {name: value for name, value in (terms | flags).items() if value is not None}
        start = terms.pop("opens_at", chair.at)
        if span := length or (policy and policy.duration):
            terms.setdefault("closes_at", start + span)
        if "closes_at" in terms and terms["closes_at"] <= start:
            raise SetupError("The vote would end before it opens.")
        target = github_target_for(thread)
        if names := terms.get("voters"):
            members = await members_for(target, names)
            terms["voters"] = policies.voters(names, members)
        guarded = bool(target) or bool(policy and Place.of(thread) and "closes_at" in terms)
        return await chair.open(terms, start, guarded=guarded)

    _run(thread, act, acting, connection)


@vote.command(sort_key=1)
def extend(
    thread: Thread,
    until: Annotated[str, Parameter(help="How much longer, such as 2d, or the new deadline.")],
    /,
    *,
    acting: Acting | None = None,
    connection: Kafka = None,
) -> None:
    """Move an open vote's deadline to a later time."""
    later = parse_term("closes_at", until, "UNTIL") if "-" in until[1:] else _length(until, "UNTIL")
    _run(thread, lambda chair: chair.extend(later), acting, connection)


@vote.command(sort_key=2)
def close(
    thread: Thread,
    /,
    *,
    force: Annotated[bool, Parameter(help="Do not wait for the notifier to read GitHub once more.")] = False,
    acting: Acting | None = None,
    connection: Kafka = None,
) -> None:
    """Decide the vote as it stands."""

    async def act(chair: Chair) -> View:
        view = await chair.view()
        if view and is_open(view) and is_guarded(view) and not force:
            await chair.end_now()
            try:
                await chair.until(lambda view: not is_guarded(view))
            except Unavailable:
                raise Unavailable(
                    "The vote has ended, and is decided once `ayes notify` has read GitHub, where a veto "
                    "may be unread. --force decides it without that."
                ) from None
            with suppress(OutOfOrder):  # Its deadline may have decided it by now.
                return await chair.close()
            return await chair.until(lambda view: not is_open(view))
        return await chair.close()

    _run(thread, act, acting, connection)


@vote.command(sort_key=3)
def cancel(thread: Thread, /, *, acting: Acting | None = None, connection: Kafka = None) -> None:
    """End the vote with the result cancelled."""
    _run(thread, lambda chair: chair.close(cancelled=True), acting, connection)


@vote.command(name="rule", sort_key=4)
def rule_(
    thread: Thread,
    comment: Annotated[str, Parameter(help="A comment's id, or an author's for their latest comment.")],
    stance: Annotated[
        Literal["support", "oppose", "neutral", "block", "withdraw", "none", "lift"],
        Parameter(help="How it counts. With none it is no vote, and lift ends a ruling."),
    ],
    /,
    *,
    force: Annotated[bool, Parameter(help="Take the id of a comment that is nobody's latest.")] = False,
    acting: Acting | None = None,
    connection: Kafka = None,
) -> None:
    """Say how one comment counts. That never changes a decision."""
    author = Policies().person(comment).lower()

    async def act(chair: Chair) -> View | None:
        if not (score := await chair.worker.read("score", thread)):
            raise OutOfOrder("There is no such thread.")
        latest = await chair.latest_comments()
        by_author = next((each["comment_id"] for each in latest if each["author_id"].lower() == author), None)
        found = comment if force or any(each["comment_id"] == comment for each in latest) else by_author
        if not found:
            raise OutOfOrder(
                "That is no author here, and nobody's voice or latest comment. --force rules on it anyway."
            )
        await chair.rule(found, "" if stance == "lift" else stance)
        return await chair.counted(score["revision"])

    _run(thread, act, acting, connection)


def _length(text: str, flag: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise SetupError(f"{flag}: {error}") from None


def _run(
    thread: str,
    act: Callable[[Chair], Awaitable[View | None]],
    acting: Acting | None,
    connection: Connection | None,
) -> None:
    """Connects, acts, and prints the vote."""
    acting = acting or Acting()
    try:
        checked_id("THREAD", thread)
        by = Policies().person(checked_id("--by", acting.by or getpass.getuser()))
    except ValueError as error:
        raise SetupError(str(error)) from None
    except (KeyError, OSError):  # A container's user may have no name.
        raise SetupError("Say who you are with --by.") from None
    worker, sender = _transports(acting, connection or Connection())

    async def run() -> View | None:
        try:
            return await act(
                Chair(worker, sender, thread, datetime.now(UTC), by, acting.reason, acting.timeout)
            )
        finally:
            await sender.close()

    view = asyncio.run(run())
    if acting.json:
        render.print_json(view or {})
    else:
        render.output_console().print(
            roll_call(without_guard(view)) if view else "Done. The thread has no vote."
        )


def _transports(acting: Acting, connection: Connection) -> tuple[HttpTransport, Transport]:
    """Gives the worker to read from, and where to publish."""
    publish_token = ConfigFile().variables().get("AYES_PUBLISH_TOKEN")
    headers = headers_for({"read_token": acting.read_token, "publish_token": publish_token})
    url = worker_url(acting.url, "--url (AYES_URL)") if acting.url else None
    if connection.is_http:
        url = worker_url(connection.broker, "--broker (AYES_BROKER)")
    elif url is None or "broker" in connection.model_fields_set:
        found = FoundWorker(connection, acting.timeout, url, headers)
        return found, KafkaTransport(KafkaLog(connection, acting.timeout), found)
    worker = HttpTransport(
        url, acting.timeout, headers, connection.ssl_context() if connection.is_http else None
    )
    return worker, worker

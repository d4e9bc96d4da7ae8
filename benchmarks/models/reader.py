"""Measures how many comments a model reads, how many of those rightly, and how fast.

    python -m benchmarks.models.reader ARGUMENTS.csv [--model NAME] [--model-url URL]

The file is kpm_data/arguments_train.csv from github.com/IBM/KPA_2021_shared_task. Its proposals, in order
of name, are by turns for tuning and held out. The asides are the lines of asides.txt, which take no side.
"""

import argparse
import asyncio
import csv
import os
import random
import time
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from ayes.cli.read import ModelFlags
from ayes.connectors.models.comments import BATCH, read_comments
from ayes.connectors.models.stances import StanceModel
from ayes_schemas import CommentPosted

ASIDES = Path(__file__).with_name("asides.txt").read_text().splitlines()


class Case(NamedTuple):
    proposal: str
    text: str
    stance: str | None


def samples(file: Path, part: str, size: int) -> dict[str, list[Case]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        stances = {"1": "support", "-1": "oppose"}
        cases = [Case(row["topic"], row["argument"], stances[row["stance"]]) for row in csv.DictReader(lines)]
    proposals = sorted({case.proposal for case in cases})[part == "held-out" :: 2]
    chance = random.Random(1)
    arguments = chance.sample([case for case in cases if case.proposal in proposals], size)
    return {
        "arguments": arguments,
        "asides": [
            Case(proposal, aside.format(proposal=proposal, subject=subject_of(proposal)), None)
            for aside, proposal in zip(ASIDES, cycle(proposals))
        ],
        "strays": [
            Case(chance.choice([other for other in proposals if other != proposal]), text, None)
            for proposal, text, _ in arguments
        ],
    }


def subject_of(proposal: str) -> str:
    """Gives "cannabis" for "We should legalize cannabis", and else what comes before the verb."""
    words = proposal.lower().split()
    if words[:2] == ["we", "should"]:
        return " ".join(words[3:])
    return " ".join(words[: words.index("should")] if "should" in words else words[:2])


async def measure(model: StanceModel, name: str, cases: list[Case]) -> str:
    proposals = {str(number): case.proposal for number, case in enumerate(cases)}
    comments = [
        CommentPosted(thread_id=str(number), comment_id="c", author_id="a", created_at=0, body=case.text)
        for number, case in enumerate(cases)
    ]
    started, readings = time.perf_counter(), []
    for start in range(0, len(comments), BATCH):
        readings += await read_comments(model, comments[start : start + BATCH], proposals)
    rate = len(cases) / (time.perf_counter() - started)
    line = f"{name}: a side for {len(readings)} of {len(cases)} ({len(readings) / len(cases):.0%})"
    for stance in ("support", "oppose") if cases[0].stance else ():
        found = [each.stance for each in readings if cases[int(each.thread_id)].stance == stance]
        total, right = sum(case.stance == stance for case in cases), found.count(stance)
        line += f"; of {total} that {stance}, {right} right and {len(found) - right} wrong"
    return f"{line}; {rate:.1f} comments a second"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--model-url")
    parser.add_argument("--part", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--size", type=int, default=600, help="how many arguments to draw")
    parser.add_argument(
        "--only", choices=["arguments", "asides", "strays"], help="strays are on another proposal"
    )
    flags = parser.parse_args()
    async with ModelFlags(flags.model, flags.model_url, os.environ.get("AYES_MODEL_KEY")).opened() as model:
        for name, cases in samples(flags.file, flags.part, flags.size).items():
            if flags.only in (None, name):
                print(await measure(model, name, cases), flush=True)


if __name__ == "__main__":
    asyncio.run(main())

"""The current state of what a reader follows, fetched a page at a time, as fast as the reader takes it."""

import asyncio
from collections.abc import AsyncIterator

from ayes.kafka.patience import RETRY_SECONDS
from ayes.runtime.partition import Unavailable
from ayes.web.looks import MOST_ROWS, Json, Question
from ayes.web.models import StreamQuery
from ayes.web.owners import Owners

GATES_AT_ONCE = 25  # each is folded from its facts

Pages = AsyncIterator[list[Json]]


async def current_state(owners: Owners, partitions: int, query: StreamQuery) -> Pages:
    """Waits out a rebalance, giving an empty page at each try."""
    for question, partition in _questions(partitions, query):
        async for page in _pages(owners, question, partition):
            is_scores = question.look in ("score", "threads")
            yield [] if is_scores and "scores" not in query.topic else page
            for score in page if is_scores and "citations" in query.topic else ():
                if score["sources"]:
                    rows = Question(look="citations", subject=score["thread_id"], limit=MOST_ROWS)
                    async for more in _pages(owners, rows, None):
                        yield more


def _questions(partitions: int, query: StreamQuery) -> list[tuple[Question, int | None]]:
    threads, gates = dict.fromkeys(query.thread_id), dict.fromkeys(query.gate_id)
    everything = not threads and not gates
    about_one: list[Question] = []
    about_all: list[Question] = []
    if "scores" in query.topic or "citations" in query.topic:
        about_one += [Question(look="score", subject=name) for name in threads]
        about_all += [Question(look="threads")] if everything else []
    if "gates" in query.topic:
        about_one += [Question(look="gate_event", subject=name) for name in gates]
        if everything or threads:
            of_threads = frozenset(threads) or None
            about_all.append(Question(look="gate_events", of_threads=of_threads, limit=GATES_AT_ONCE))
    return [
        *((question, None) for question in about_one),
        *((question, partition) for question in about_all for partition in range(partitions)),
    ]


async def _pages(owners: Owners, question: Question, partition: int | None) -> Pages:
    while True:
        try:
            answer = await owners.ask(question, partition)
        except Unavailable:
            yield []
            await asyncio.sleep(RETRY_SECONDS)
            continue
        if answer is None:
            return
        yield answer.get("items", [answer])
        if not (position := answer.get("next")):
            return
        place = {"after_rank": tuple(position)} if question.look == "citations" else {"after": position}
        question = question.model_copy(update=place)

"""Follows a worker's stream for a subscriber.

Each connection starts with the current state. What the subscriber has had of that is left out, and the rest
is what it missed while there was no connection.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any
from urllib.parse import urlencode

from ayes.client.decisions import ThreadEvents
from ayes.client.outputs import DECISION_EVENT, GATE_EVENT
from ayes.client.transport import Subscription
from ayes_schemas import SourceCited, ThreadScored, Topic

Json = dict[str, Any]
Listen = Callable[[Json], AsyncGenerator[Json]]

# A stream that would name more ids than fit in its address has everything, and is filtered here.
MOST_IDS = 100
MOST_ADDRESS_BYTES = 4000

_COUNTS = ("comments", "authors", "supporting", "opposing", "supporting_authors", "opposing_authors")
_UNCITED = {**dict.fromkeys(_COUNTS, 0), "first_comment_id": None, "url": None}


async def follow(listen: Listen, subscription: Subscription) -> AsyncGenerator[Any]:
    """Yields a topic's events as models, without repeats."""
    topic, ids, is_muted, _ = subscription
    if ids is not None and not ids:
        return
    subject = "gate_id" if topic is Topic.GATES else "thread_id"
    query: Json = {subject: sorted(ids or ())}
    if len(query[subject]) > MOST_IDS or len(urlencode(query, doseq=True)) > MOST_ADDRESS_BYTES:
        query = {}
    if topic is Topic.CITATIONS:
        stream = _with_uncited(listen(query | {"topic": ["scores", "citations"]}))
    else:
        stream = listen(query | {"topic": topic.value})
    highest: dict[tuple[str, ...], int] = {}
    async with aclosing(stream):
        async for event in stream:
            if event["type"] == "stream.ready":
                is_muted = False
            elif (place := _place_of(event)) and (ids is None or event[subject] in ids):
                row, rank = place
                if rank > highest.get(row, -1):
                    highest[row] = rank
                    if not is_muted:
                        yield _model_of(event)


async def thread_events(listen: Listen, thread_id: str) -> ThreadEvents:
    """Yields a thread's score and decisions as they are now, and then each that is new."""
    async with aclosing(listen({"thread_id": thread_id, "topic": ["scores", "decisions"]})) as stream:
        async for event in stream:
            if event["type"].startswith("thread."):
                yield _model_of(event)


async def _with_uncited(stream: AsyncGenerator[Json]) -> AsyncGenerator[Json]:
    """Passes on the citation rows, and adds a zero row for each that went while there was no connection.

    The current state leaves those out. The scores, which it does not pass on, give their revisions.
    """
    cited: set[tuple[str, str]] = set()
    unconfirmed: set[tuple[str, str]] = set()
    revisions: dict[str, int] = {}
    async with aclosing(stream):
        async for event in stream:
            match event:
                case {"type": "thread.scored", "thread_id": name, "revision": revision}:
                    revisions[name] = revision
                    continue
                case {"type": "source.cited", "thread_id": name, "source": source}:
                    unconfirmed.discard((name, source))
                    (cited.add if event["comments"] else cited.discard)((name, source))
                case {"type": "stream.lost"}:
                    unconfirmed = set(cited)
                case {"type": "stream.ready"}:
                    for name, source in sorted(unconfirmed):
                        row = {"thread_id": name, "source": source, "revision": revisions.get(name, 0)}
                        yield {"type": "source.cited", **row, **_UNCITED}
                    cited -= unconfirmed
            yield event


def _place_of(event: Json) -> tuple[tuple[str, ...], int] | None:
    """Returns the row that an event belongs to and its rank there, or None if it is not for subscribers."""
    match event["type"]:
        case "thread.scored" | "thread.changed":
            return (event["thread_id"],), event["revision"]
        case "source.cited":
            return (event["thread_id"], event["source"]), event["revision"]
        case "thread.decided":
            return (event["thread_id"], event["id"]), 0
        case "gate.asked":
            return (event["gate_id"],), event["round"]
        case "gate.decided":
            return (event["gate_id"], event["id"]), 0
    return None


def _model_of(event: Json) -> Any:
    match event["type"]:
        case "thread.scored":
            return ThreadScored.model_validate(event)
        case "source.cited":
            return SourceCited.model_validate(event)
    return (GATE_EVENT if event["type"].startswith("gate.") else DECISION_EVENT).validate_python(event)

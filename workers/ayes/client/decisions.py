"""Picks the decision that a caller awaits from a thread's events, for either transport."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from ayes.client.errors import ThreadGone
from ayes_schemas import ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.votes import Outlook

ThreadEvents = AsyncGenerator[ThreadScored | ThreadChanged | ThreadDecided]


async def decision_among(events: ThreadEvents, number: int | None) -> ThreadDecided:
    """Waits for the decision of the vote with this number. Without one, the first score names the vote."""
    async with aclosing(events):
        while True:
            match event := await anext(events):
                case ThreadScored(status="deleted") | ThreadChanged(to=Outlook(status="deleted")):
                    raise ThreadGone(f"thread {event.thread_id!r} is deleted, and so has no decision")
                case ThreadScored(vote=vote) if vote:
                    number = number or vote.number
                case ThreadDecided() if number in (None, event.number):
                    return event

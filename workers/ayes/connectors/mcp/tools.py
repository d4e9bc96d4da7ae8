"""The tools that an agent can call. A model reads their docstrings and descriptions."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from ayes.client import InvalidEvent, Unavailable, tracing
from ayes.client.client import GateTerms
from ayes.client.encoding import encode_all, encode_opening
from ayes.client.http import HttpTransport, Json
from ayes.client.outputs import RecentIds
from ayes.client.transport import publish
from ayes_schemas.comparing import Compare, Scalar
from ayes_schemas.fields import Stance

ROWS = 200

# Hosts commonly give up on a call after a minute.
Wait = Annotated[float, Field(ge=0, le=600, description="The longest that this call waits, in seconds.")]
WAIT_SECONDS = 30


class Tools:
    """The tools of one agent.

    Whoever starts the server chooses its name, so the model cannot speak as another.
    """

    def __init__(self, worker: HttpTransport, name: str, group: str | None) -> None:
        self._worker = worker
        self._name, self._group = name, group
        self._answered = RecentIds()  # A request stays open until the gate has read its echo.

    async def aclose(self) -> None:
        await self._worker.close()

    async def open_gate(
        self,
        gate_id: Annotated[str, Field(description="A new id for each new plan.")],
        plan: str,
        executors: Annotated[list[str] | None, Field(description="Who must agree.")] = None,
        keys: Annotated[list[str] | None, Field(description="The fields that each must echo.")] = None,
        compare: Annotated[dict[str, Compare] | None, Field(description="By key. Default: exact.")] = None,
        expected: Annotated[Json | None, Field(description="Right values. Executors are not told.")] = None,
        questions: Annotated[dict[str, str] | None, Field(description="What to ask, by key.")] = None,
        choices: Annotated[
            dict[str, list[Scalar]] | None, Field(description="Allowed values, by key.")
        ] = None,
        timeout_seconds: Annotated[float | None, Field(description="The time of each round.")] = None,
        max_clarify_iterations: int | None = None,
        thread_id: str = "",
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> Json:
        """Ask executors how they read a plan. Act on it only if the verdict's route is "pass".

        A null verdict means that the gate is still open: call again with the same arguments.
        """
        terms = GateTerms(
            plan=plan,
            executors=executors,
            keys=keys,
            compare=compare,
            expected=expected,
            questions=questions,
            choices=choices,
            timeout_seconds=timeout_seconds,
            max_clarify_iterations=max_clarify_iterations,
            thread_id=thread_id or None,
        )
        with tracing.opening(gate_id) as trace:
            opening = encode_opening(gate_id, {**terms, **trace})
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_seconds):
                    return {"verdict": (await self._worker.open_gate(opening)).model_dump(mode="json")}
            # The wait may have ended before the opening was sent, and a repeat is harmless.
            await self._worker.append([opening])
        return {"verdict": None}

    async def take_request(self, wait_seconds: Wait = WAIT_SECONDS) -> Json:
        """Get a plan that you are asked to read, or null if none comes. Answer with echo in seconds_left.

        Where it has questions or choices for a key, answer that question with one of those choices.
        From round 1 on, problems names the keys to read again. "contested" does not mean that you were
        wrong: every executor is told it. Change your reading only if the plan says otherwise.
        """
        ends = asyncio.get_running_loop().time() + wait_seconds

        async def first_request(events: AsyncIterator[Json]) -> Json:
            while True:
                event = await anext(events)
                if event["type"] == "gate.asked" and event["id"] not in self._answered:
                    return event
                if event["type"] == "stream.ready" and not waiting.expired():
                    waiting.reschedule(ends)  # Only now is it known that none is open.

        with suppress(TimeoutError):
            async with asyncio.timeout_at(ends + self._worker.timeout) as waiting:
                return {"request": await self._worker.follow_requests(self._name, first_request)}
        if waiting.when() != ends:
            raise Unavailable("the worker could not list the open requests in time: try again")
        return {"request": None}

    async def echo(
        self,
        gate_id: str,
        round: Annotated[int, Field(description="That of the request.")],
        reading: Annotated[Json | None, Field(description="A value for each of the request's keys.")] = None,
        error: Annotated[str, Field(description="Why you have no reading.")] = "",
        retry_after_seconds: Annotated[
            float | None, Field(ge=0, description="With an error: how long to wait before asking again.")
        ] = None,
    ) -> Json:
        """Say how you read a request's plan. Echo once a round: two echoes that differ fail it."""
        if reading is None and not error:
            raise InvalidEvent("give a reading, or an error that says why there is none")
        envelope = {"type": "executor.echoed", "gate_id": gate_id, "executor_id": self._name, "round": round}
        failure: dict[str, Any] = {"error": error, "retry_after_seconds": retry_after_seconds}
        await self._worker.append(encode_all((reading or {}) | (failure if error else {}) | envelope))
        self._answered.add(f"{gate_id}/asked/{round}")
        return {"sent": True}

    async def cast_stance(
        self,
        thread_id: str,
        stance: Stance,
        body: Annotated[
            str, Field(description="Your reasons, in Markdown. Its links count as sources.")
        ] = "",
        draft: Annotated[str, Field(description="The version of the proposal that you judged.")] = "",
    ) -> Json:
        """Take a stance on a thread's proposal. It replaces your earlier one. A block can veto a vote."""
        ids = {"thread_id": thread_id, "comment_id": str(uuid.uuid4()), "author_id": self._name}
        said = {"stance": stance, "body": body, "draft": draft, "group": self._group}
        await publish(self._worker, {**ids, **said, "created_at": datetime.now(UTC)})
        return ids

    async def read_thread(self, thread_id: str) -> Json:
        """See a thread's score, its vote if it has one, who stands where, and the sources cited."""
        thread = {"score": await self._worker.get("v1/threads/-", id=thread_id)}
        has_vote = thread["score"]["vote"]
        thread["vote"] = has_vote and await self._worker.get("v1/threads/-/vote", id=thread_id)
        for part in ("voices", "citations"):
            page = await self._worker.get(f"v1/threads/-/{part}", id=thread_id, limit=ROWS)
            thread[part] = {"items": page["items"], "truncated": page["next"] is not None}
        return thread

"""A gate as the HTTP API shows it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ayes_schemas.comparing import Compare, Scalar
from ayes_schemas.echoes import Reading
from ayes_schemas.fields import Model
from ayes_schemas.gates import Findings, GateAsked, GateDecided

GateStatus = Literal["open", "pass", "replan", "cancelled"]
NotCounted = Literal["not_opened", "not_on_roster", "late", "wrong_round", "repeat", "after_verdict"]


class GateSummary(Model):
    """One line of the list of gates. Times are the broker's."""

    gate_id: str
    thread_id: str | None
    status: GateStatus
    round: int
    deadline: datetime | None = Field(description="Of the current round. Null while no clock is running.")
    awaiting: list[str] = Field(description="Who has yet to reply in the current round.")
    opened_at: datetime = Field(description="When the gate's first record was logged.")
    decided_at: datetime | None
    next_round_at: datetime | None = Field(None, description="While a request waits, as an echo asked it to.")
    executors: list[str] = Field([], description="Who is asked.")
    misread_keys: list[str] = Field([], description="The keys that anyone misread. Empty until the verdict.")


class TermsView(Model):
    """The terms in force, with the defaults filled in."""

    executors: list[str]
    keys: list[str]
    timeout_seconds: float
    max_clarify_iterations: int
    plan: str | None
    expected_keys: list[str] = Field(description="The keys that have an expected value.")
    expected: Reading | None = Field(description="Null until the verdict, so that no executor can copy it.")
    from_opening: bool = Field(description="False if an echo opened the gate with the defaults.")
    compare: dict[str, Compare] = Field({}, description="How keys are compared, where it is not exact.")
    questions: dict[str, str] = Field({}, description="What is asked for each key that has a question.")
    choices: dict[str, list[Scalar]] = Field({}, description="The values that each key with choices allows.")


class EchoView(Model):
    """One echo, and what became of it."""

    executor_id: str
    round: int = Field(description="The round that the echo names.")
    offset: int
    logged_at: datetime
    reading: Reading = Field(description="A json key's value, or one of a wrong type, is given as JSON text.")
    error: str | None
    counted: bool
    reason: NotCounted | None = Field(
        description="Why it did not count. A late echo's round had ended, and a wrong round had not begun."
    )


class RoundView(Findings):
    """One round. Its findings are empty until it ends. It has no diffs until the verdict."""

    round: int
    outcome: Literal["open", "pass", "clarify", "replan", "cancelled"]
    started_at: datetime | None
    deadline: datetime | None
    ended_at: datetime | None
    echoes: list[EchoView] = Field(
        description="In log order. The last round has those that name a later one."
    )


class GateView(GateSummary):
    """A gate's whole history."""

    terms: TermsView | None = Field(description="Null before a required opening, and after the purge.")
    rounds: list[RoundView]
    echoes_truncated: bool = Field(description="Whether more echoes were ignored than are kept.")
    verdict: GateDecided | None
    right: Reading | None = Field(
        None, description="What a review says that the plan meant. Null while sealed."
    )
    purged: bool = Field(description="Whether the plan and echoes are gone, leaving the verdict.")
    sealed: bool = Field(
        False, description="Whether readings, diffs and errors are hidden until the verdict."
    )


class OpenRequest(GateAsked):
    """A request that awaits one executor. It has that executor's problems, and no other's."""

    seconds_left: float = Field(description="Until the round's deadline.")


class RequestClosed(Model):
    """Says that an echo to this request is no longer awaited."""

    type: Literal["request.closed"] = "request.closed"
    id: str = Field(description="The request's.")
    gate_id: str

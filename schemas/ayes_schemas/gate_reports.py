"""How gates have gone: the evidence by which a team judges them."""

from typing import Literal

from pydantic import Field

from ayes_schemas.fields import Model

# Of one executor's part in one round.
Outcome = Literal["agreed", "contested", "misread", "error", "silence"]


class KeyReport(Model):
    """How often a key did not have its expected value."""

    key: str | None = Field(description="Null for all those past the first 1,024 pairs of executor and key.")
    misreads: int


class ExecutorReport(Model):
    """What came of the rounds in which an executor was asked. In the rest of them it agreed."""

    executor_id: str | None = Field(description="Null for all those past the first 256.")
    rounds: int
    contested: int = Field(description="Rounds in which readings differed, and none is known to be right.")
    misreads: int = Field(description="Rounds in which it missed an expected value.")
    errors: int = Field(description="Rounds in which it sent an error, or no usable reading.")
    silences: int
    keys: list[KeyReport] = Field(description="The most misread first.")


class TimeToVerdict(Model):
    """From a gate's first record to its pass or replan, to two significant digits."""

    p50: float
    p90: float
    p99: float
    max: float


class GateReport(Model):
    """Of the gates that have a verdict, purged ones included."""

    type: Literal["gate.report"] = "gate.report"
    open: int = Field(description="Gates that have none yet. They count in nothing else.")
    passed: int
    replanned: int
    cancelled: int
    pass_rate: float | None = Field(description="Of the passes and replans. Null if there are none.")
    passed_after_clarify: int = Field(description="Passes whose round 0 failed.")
    seconds_to_verdict: TimeToVerdict | None
    executors: list[ExecutorReport] = Field(description="The one with the most failed rounds first.")
    keys: list[KeyReport] = Field(description="The most misread first.")

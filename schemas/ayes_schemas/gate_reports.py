"""How gates have gone: the evidence by which a team judges them."""

from typing import Literal

from pydantic import Field

from ayes_schemas.fields import Model

# Of one executor's part in one round.
Outcome = Literal["agreed", "contested", "misread", "error", "silence"]


class KeyReport(Model):
    """How often a key did not have its expected or reviewed value."""

    key: str | None = Field(description="Null for all those past the first 1,024 pairs of executor and key.")
    misreads: int = Field(description="Rounds in which it did not have that value.")


class ExecutorReport(Model):
    """What came of the rounds in which an executor was asked. In the rest of them it agreed."""

    executor_id: str | None = Field(description="Null for all those past the first 256.")
    rounds: int = Field(
        description="Rounds in which it was asked. One that a cancel cut short does not count."
    )
    contested: int = Field(description="Rounds in which readings differed, and none is known to be right.")
    misreads: int = Field(description="Rounds in which it missed an expected or reviewed value.")
    errors: int = Field(
        description="Rounds in which it sent an error, or no usable reading of a key that has no expected "
        "value."
    )
    silences: int = Field(description="Rounds in which its echo did not come in time.")
    keys: list[KeyReport] = Field(description="The keys that it misread, the most misread first.")


class TimeToVerdict(Model):
    """The seconds from a gate's first record to its pass or replan, to two significant digits."""

    p50: float = Field(description="The median.")
    p90: float = Field(description="The 90th percentile.")
    p99: float = Field(description="The 99th percentile.")
    max: float = Field(description="The longest.")


class GateReport(Model):
    """Sums up the gates that have a verdict, purged ones included."""

    type: Literal["gate.report"] = "gate.report"
    open: int = Field(description="Gates that have no verdict yet. They count in nothing else.")
    passed: int = Field(description="Gates that passed.")
    replanned: int = Field(description="Gates that ended in replan.")
    cancelled: int = Field(description="Gates that were cancelled.")
    pass_rate: float | None = Field(
        description="Passes, as a share of passes and replans. Null if there are none."
    )
    passed_after_clarify: int = Field(description="Passes whose round 0 failed.")
    reviewed_passes: int = Field(0, description="Passes that have a review.")
    false_passes: int = Field(0, description="Those that agreed on something other than the right reading.")
    reviewed_replans: int = Field(0, description="Replans that have a review.")
    needless_replans: int = Field(
        0,
        description="Those in whose last round some executor gave the right reading, and none gave another.",
    )
    seconds_to_verdict: TimeToVerdict | None = Field(description="How long gates took.")
    executors: list[ExecutorReport] = Field(description="The one with the most failed rounds first.")
    keys: list[KeyReport] = Field(description="Misreads by key, over all executors, the most misread first.")

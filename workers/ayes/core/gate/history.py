"""The state of one gate: its terms, rounds, echoes and verdict. Only machine.py changes it."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ayes.core.gate.inputs import Echo, GateTerms, Stamp
from ayes.core.gate.judging import NO_OBJECTION, Judgement, Replies
from ayes.core.gate.stats import GateStats
from ayes_schemas.gate_views import GateStatus, NotCounted
from ayes_schemas.gates import Route


class Phase(Enum):
    UNOPENED = auto()  # No terms. Echoes may be waiting for an opening.
    IMPLIED = auto()  # Round 0 on the default terms, which an opening may still replace.
    ASKED = auto()
    WAITING = auto()  # A round has failed, and an executor asked for time before the next.
    DECIDED = auto()
    PURGED = auto()


@dataclass(slots=True)
class Round:
    number: int
    started_at: int | None = None
    ended_at: int | None = None
    deadline: int | None = None
    replies: Replies = field(default_factory=dict)
    judgement: Judgement = NO_OBJECTION
    is_complete: bool = False  # It ended, and not by a cancel.


@dataclass(frozen=True, slots=True)
class KeptEcho:
    """An echo that is kept, and the reason if it did not count."""

    echo: Echo
    at: Stamp
    reason: NotCounted | None


@dataclass(frozen=True, slots=True)
class Verdict:
    """How a gate ended. It is kept after the rest of the gate is purged."""

    route: Route
    round: int
    thread_id: str | None
    terms_hash: str | None
    opened_at: int
    decided_at: int
    offset: int
    message: str  # gate.decided, exactly as published

    @property
    def took_ms(self) -> int:
        return max(0, self.decided_at - self.opened_at)


@dataclass(slots=True)
class Gate:
    id: str
    revision: int = -1  # The offset of the last record that changed it.
    opened_at: int = 0
    terms: GateTerms | None = None
    rounds: list[Round] = field(default_factory=lambda: [Round(0)])
    echoes: list[KeptEcho] = field(default_factory=list)
    echoes_truncated: bool = False
    verdict: Verdict | None = None
    right: dict[str, Any] = field(default_factory=dict)  # from the latest review
    purged: bool = False
    next_round_at: int | None = None
    stats: GateStats | None = None  # Once the rounds are purged.
    # Its first fact has format 1. It is judged and worded as by that release, so a repeat is identical.
    legacy: bool = False

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def phase(self) -> Phase:
        if self.verdict:
            return Phase.PURGED if self.purged else Phase.DECIDED
        if self.terms is None:
            return Phase.UNOPENED
        if self.next_round_at is not None:
            return Phase.WAITING
        return Phase.ASKED if self.terms.hash or self.round.number else Phase.IMPLIED

    @property
    def status(self) -> GateStatus:
        return self.verdict.route if self.verdict else "open"

    @property
    def deadline(self) -> int | None:
        return None if self.verdict or self.round.is_complete else self.round.deadline

    @property
    def due(self) -> int | None:
        """The time after which any record ends the gate's current round or wait."""
        return self.deadline if self.next_round_at is None else self.next_round_at

    @property
    def retained_since(self) -> int | None:
        """When its retention began: at the verdict, or at the first echo if no opening has come."""
        if self.purged or self.revision < 0:
            return None
        if self.verdict:
            return self.verdict.decided_at
        return self.opened_at if self.terms is None else None

    @property
    def terms_hash(self) -> str | None:
        if self.verdict:
            return self.verdict.terms_hash
        return self.terms.hash if self.terms else None

    @property
    def thread_id(self) -> str | None:
        if self.verdict:
            return self.verdict.thread_id
        return self.terms.thread_id if self.terms else None

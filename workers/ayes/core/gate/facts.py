"""Stores a gate as facts: one for each input that changed it or, after the purge, one for its verdict.

    Key                     Value after FORMAT
    gate id, 0x00           the verdict and the statistics: the marker of a purge, which overrides all else
    gate id, 0x01, offset   [broker time, kind, input, the verdict if this input brought it]

Format 1 differs only in lacking the fields that have defaults. Terms with no edition are of the first.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import orjson

from ayes.core.gate import machine
from ayes.core.gate.history import Gate, Verdict
from ayes.core.gate.inputs import (
    FIRST_EDITION,
    AwaitOpening,
    Cancel,
    Echo,
    Expire,
    GateTerms,
    Input,
    Review,
    Stamp,
    Start,
    Tick,
)
from ayes.core.gate.stats import GateStats
from ayes.core.state.encoding import FIRST_FORMAT, FORMAT, length_prefixed, unwrap
from ayes.core.state.rows import KeyValue

_KINDS: dict[str, type[Input]] = {
    "open": GateTerms,
    "echo": Echo,
    "cancel": Cancel,
    "review": Review,
    "start": Start,
    "tick": Tick,
    "expire": Expire,
    "hold": AwaitOpening,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def marker_key(gate_id: str) -> bytes:
    return length_prefixed(gate_id) + b"\x00"


def marker(purged: Gate) -> KeyValue:
    """Gives the one fact that a purged gate keeps."""
    assert purged.verdict and purged.stats
    fields = asdict(purged.verdict) | {"tally": purged.stats.model_dump(mode="json"), "legacy": purged.legacy}
    return marker_key(purged.id), FORMAT + orjson.dumps(fields)


def fact(gate: Gate, record: Input, at: Stamp) -> KeyValue:
    """Gives the fact for an input that has just changed the gate."""
    verdict = gate.verdict if gate.verdict and gate.verdict.offset == at.offset else None
    key = length_prefixed(gate.id) + b"\x01" + at.offset.to_bytes(8)
    return key, FORMAT + orjson.dumps((at.time_ms, _NAMES[type(record)], record, verdict))


def fold(gate_id: str, facts: Mapping[bytes, bytes]) -> Gate:
    """Rebuilds a gate by running its stored inputs through the state machine again."""
    if stored := facts.get(marker_key(gate_id)):
        fields = orjson.loads(unwrap(stored))
        stats, legacy = fields.pop("tally", None), fields.pop("legacy", True)
        return machine.purged(gate_id, Verdict(**fields), stats and GateStats(**stats), legacy=legacy)
    gate = Gate(gate_id, legacy=bool(facts) and facts[min(facts)].startswith(FIRST_FORMAT))
    for key in sorted(facts):
        time_ms, kind, fields, verdict = orjson.loads(unwrap(facts[key]))
        at = Stamp(int.from_bytes(key[-8:]), time_ms)
        machine.advance(gate, _input(kind, fields), at)
        gate.revision = at.offset
        if verdict:  # What was published stands, even if a later release would word it otherwise.
            gate.verdict = Verdict(**verdict)
    return gate


def _input(kind: str, fields: dict[str, Any]) -> Input:
    if fields.get("defaults"):
        fields["defaults"] = _input("open", fields["defaults"])
    if kind == "open":
        fields.setdefault("edition", FIRST_EDITION)
        fields.pop("ignored_fields", None)
    return _KINDS[kind](**fields)

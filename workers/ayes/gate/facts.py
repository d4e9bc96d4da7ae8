"""A gate as stored: each record that changed it, or after the purge only its verdict.

Key                     Value after FORMAT
gate id, 0x00           the verdict: the marker of a purge, which overrides all else
gate id, 0x01, offset   [broker time, kind, input, the verdict if this record brought it]
"""

from collections.abc import Mapping
from typing import Any

import orjson

from ayes.gate import machine
from ayes.gate.history import Gate, Verdict
from ayes.gate.inputs import Cancel, Echo, Expire, Input, Stamp, Start, Terms, Tick
from ayes.state.encoding import FORMAT, length_prefixed, unwrap
from ayes.state.rows import Record

_KINDS: dict[str, type[Input]] = {
    "open": Terms,
    "echo": Echo,
    "cancel": Cancel,
    "start": Start,
    "tick": Tick,
    "expire": Expire,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def marker_key(gate_id: str) -> bytes:
    return length_prefixed(gate_id) + b"\x00"


def marker(gate_id: str, verdict: Verdict) -> Record:
    return marker_key(gate_id), FORMAT + orjson.dumps(verdict)


def fact(gate: Gate, record: Input, at: Stamp) -> Record:
    """A record that has just changed the gate."""
    verdict = gate.verdict if gate.verdict and gate.verdict.offset == at.offset else None
    key = length_prefixed(gate.id) + b"\x01" + at.offset.to_bytes(8)
    return key, FORMAT + orjson.dumps((at.time_ms, _NAMES[type(record)], record, verdict))


def fold(gate_id: str, facts: Mapping[bytes, bytes]) -> Gate:
    """Runs the stored records through the state machine again."""
    if stored := facts.get(marker_key(gate_id)):
        return machine.purged(gate_id, Verdict(**orjson.loads(unwrap(stored))))
    gate = Gate(gate_id)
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
        fields["defaults"] = Terms(**fields["defaults"])
    return _KINDS[kind](**fields)

"""A gate that an earlier release stored goes on as that release would have, to the byte."""

import contextlib
import json
import sys
from collections import Counter
from itertools import groupby
from random import Random

import pytest

from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state.encoding import split_prefixed
from ayes.core.state.rows import MemoryRows
from ayes_schemas import BadEvent, Topic
from tests.support.commands import environment
from tests.support.deployment import output_of
from tests.support.gates import decoded, messy_event
from tests.support.releases import is_within, unpack_release

pytestmark = pytest.mark.system

RULES = {"gate_timeout_seconds": 1, "gate_retention_seconds": 1}
# Prints the facts and the outputs of each record of a log, and then the gates' views.
RELEASED_PROGRAM = f"""
import contextlib, json, sys
try:
    from ayes.gate.book import GateBook
    from ayes.state import MemoryRows
except ImportError:
    from ayes.gate.processor import GateProcessor as GateBook
    from ayes.state.rows import MemoryRows
from ayes.rules import Rules
from ayes_schemas import BadEvent, Topic
from ayes_schemas.decoding import decode_echo

rows = MemoryRows()
book = GateBook(rows, Rules(**{RULES}))
for offset, (event, time_ms) in enumerate(log := json.load(open(sys.argv[1]))):
    with contextlib.suppress(BadEvent):
        book.apply(decode_echo(json.dumps(event).encode()), offset, time_ms)
    changes = book.drain()
    rows.write(changes.rows)
    facts = [(key.hex(), value and value.hex()) for key, value in changes.facts]
    print(json.dumps([facts, [value.decode() for _, value in changes.outputs.get(Topic.GATES, ())]]))
print(json.dumps([book.view(name) for name in {{event["gate_id"] for event, _ in log}}]))
"""


def log_of(random, gate_id):
    """Each record is listed with its place in its own gate's life."""
    time_ms, number = 0, 0
    for place in range(60):
        time_ms += random.choice([0, 0, 0, 0, 20, 400])
        number += random.random() < 0.07
        event = messy_event(random, gate_id)
        if random.random() < 0.25:
            event = {"type": random.choice(["clock.started", "clock.ticked"]), "gate_id": gate_id, "round": 0}
        yield place, (event | {"round": number} if "round" in event else event, time_ms)


def comparable(messages):
    """Gives the requests and verdicts, without the field that is gone."""
    return [each.replace('"ignored_fields":[],', "") for each in messages if "gate.refused" not in each]


def restored(facts):
    processor = GateProcessor(rows := MemoryRows(), Rules(**RULES))
    live = sorted((key, value) for key, value in facts.items() if value)
    for gate_id, own in groupby(live, lambda fact: split_prefixed(fact[0])[0]):
        list(processor.restore(gate_id, own))
    rows.write(processor.drain().rows)
    return processor, rows


@pytest.mark.parametrize("release", ["0d7ad00", "12d8d91"])
def test_whatever_the_release_had_stored_of_a_gate_the_rest_is_what_it_would_have_published(
    tmp_path, release
):
    random = Random(1)
    cuts = {f"g{n}": random.randint(10, 59) for n in range(150)}
    places, log = zip(*(record for gate_id in cuts for record in log_of(random, gate_id)), strict=True)
    (file := tmp_path / "log.json").write_text(json.dumps(log))
    released = environment(PYTHONPATH=unpack_release(release, tmp_path))
    *steps, last_views = output_of(
        sys.executable, "-c", RELEASED_PROGRAM, str(file), env=released
    ).splitlines()

    facts, every_fact, rest = {}, {}, []
    for offset, (written, outputs) in enumerate(map(json.loads, steps)):
        own = {bytes.fromhex(key): value and bytes.fromhex(value) for key, value in written}
        every_fact |= own
        if places[offset] < cuts[log[offset][0]["gate_id"]]:
            facts |= own
        else:
            rest.append((offset, outputs))

    processor, _ = restored(every_fact)
    decided = [view for view in json.loads(last_views) if view and view["verdict"]]
    assert any(view["rounds"] for view in decided)
    for view in decided:
        for part in filter(None, (view["terms"], view["verdict"])):
            part.pop("ignored_fields", None)
        assert is_within(view, processor.view(view["gate_id"]))

    processor, rows = restored(facts)
    stored = Counter(
        "purged" if processor.view(name)["purged"] else processor.view(name)["status"] for name in cuts
    )
    assert {"open", "pass", "replan", "purged"} <= stored.keys()
    # An opening that is yet to come sets terms of the present edition, unless the gate has format 1.
    views = {name: processor.view(name) for name in cuts if release != "0d7ad00"}
    unopened = {name for name, view in views.items() if view["terms"] and not view["terms"]["from_opening"]}
    unopened -= {name for name in unopened if views[name]["round"] or views[name]["verdict"]}
    assert len(unopened) < len(cuts) / 10
    for count, (offset, outputs) in enumerate(rest):
        if count % 500 == 0:  # Facts of both formats, read back together.
            processor, rows = restored(facts)
        with contextlib.suppress(BadEvent):
            processor.apply(decoded(log[offset][0]), offset, log[offset][1])
        changes = processor.drain()
        rows.write(changes.rows)
        facts |= changes.facts
        published = [value.decode() for _, value in changes.outputs.get(Topic.GATES, ())]
        if log[offset][0]["gate_id"] not in unopened:
            assert comparable(published) == comparable(outputs), offset
    report = processor.tally().report()
    assert report.open + report.passed + report.replanned + report.cancelled == len(cuts)

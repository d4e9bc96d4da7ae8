"""What the commands that only ask a worker make of its answers."""

from types import SimpleNamespace

import orjson
import pytest

from ayes.cli import threads, watch
from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.core.threads.reads import listing
from ayes_schemas import decode_event
from tests.support.votes import terms


@pytest.mark.parametrize(("microsecond", "is_shown"), [(999_999, False), (999_998, True)])
async def test_only_a_hold_that_is_no_guard_is_shown(capsys, monkeypatch, microsecond, is_shown):
    simulation, stamp = Simulation(Rules()), f"2026-03-01T10:00:00.{microsecond}Z"
    update = terms(rule="majority", closes_at="2100-01-01T00:00:00Z", hold=True, updated_at=stamp)
    simulation.feed(decode_event(orjson.dumps(update)))
    simulation.flush()
    [score], view = simulation.threads.scores(), simulation.threads.vote("t")
    whole = {"score": score, "vote": view, "groups": [], "voices": [], "uncounted": [], "citations": []}

    async def get(*_, **__):
        return view

    monkeypatch.setattr(threads, "read_from", lambda *_: whole)
    threads.thread("t")
    assert ("on hold" in capsys.readouterr().out) == is_shown
    await watch._Printer(SimpleNamespace(get=get)).show(score)
    assert ("on hold" in capsys.readouterr().out) == is_shown


def test_the_flags_of_threads_offer_what_the_listing_has():
    assert (threads.Sort, threads.VoteState) == (listing.Sort, listing.VoteState)

"""Questions, choices, pydantic models as readings, and reviews."""

import asyncio
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from ayes.client import AyesError
from ayes.client.testing import MemoryClient
from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state.rows import MemoryRows
from ayes_schemas import BadEvent, terms_hash
from tests.support.gate_driver import Driver
from tests.support.gates import decoded, opening, reply

PAIR = {"executors": ["ann", "bo"], "keys": ["env"], "max_clarify_iterations": 0}
WEEK_MS = 7 * 24 * 60 * 60 * 1000


@pytest.mark.parametrize(
    ("how", "choices", "said", "route"),
    [
        ("exact", ["staging", "prod"], "staging", "pass"),
        ("exact", ["staging", "prod"], "Staging", "replan"),
        ("exact", ["staging", "prod"], ["prod", "staging"], "pass"),
        ("exact", ["staging", "prod"], ["prod", "dev"], "replan"),
        ("exact", ["staging", "prod"], [], "replan"),
        ("exact", ["staging", "unknown"], "unknown", "pass"),
        ("exact", [1, 2], 1.0, "pass"),
        ("exact", [1, 2], True, "replan"),
        ("text", ["staging"], " STAGING", "pass"),
        ("ids", [7, "H2"], "h2, 7", "pass"),
        ("ordered", ["a", "b"], ["b", "c"], "replan"),
        ("json", [1, 2], [2, 1], "pass"),
        ("json", [1, 2], {"a": 1}, "replan"),
    ],
)
def test_only_a_choice_passes(how, choices, said, route):
    asked = opening(**PAIR, compare={"env": how}, choices={"env": choices})
    assert Driver().send(asked, reply("ann", env=said), reply("bo", env=said))[-1]["route"] == route


def test_requests_carry_the_questions_and_tell_who_left_the_choices():
    asked = {"questions": {"env": "Where?"}, "choices": {"env": ["staging", "prod"]}}
    driver = Driver()
    replies = [reply(name, n, env=env) for n in (0, 1) for name, env in (("ann", "prod"), ("bo", "moon"))]
    first, second, verdict = driver.send(opening(**PAIR | {"max_clarify_iterations": 1}, **asked), *replies)
    assert all(asked.items() <= each.items() for each in (first, second, driver.view()["terms"]))
    assert second["problems"] == {"bo": [{"key": "env", "kind": "not_a_choice"}]}
    assert "bo went outside the choices for env" in verdict["contested_hint"]
    assert len({terms_hash(decoded(opening(**PAIR, **more))) for more in ({}, asked, {"choices": {}})}) == 2


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"questions": {"other": "What?"}}, "questions: other is not one of the keys"),
        ({"questions": {"env": "?" * 70_000}}, "at most 65,536 bytes"),
        ({"choices": {"env": []}}, "choices.env"),
        ({"choices": {"env": [["a"]]}}, "each must be one value"),
        ({"choices": {"env": [1]}, "compare": {"env": "text"}}, "each must be one value"),
        ({"choices": {"env": ["a"]}, "expected": {"env": "b"}}, "expected: env is not among its choices"),
        ({"schemas": {"env": {"maximum": 2**70}}}, "schemas: must be JSON"),
    ],
)
def test_terms_that_cannot_be_asked_are_refused(terms, reason):
    with pytest.raises(BadEvent, match=reason):
        decoded(opening(**PAIR, **terms))


def review(gate_id, **right):
    return {"type": "gate.reviewed", "gate_id": gate_id, "right": right}


def gate(gate_id, ann, bo):
    return opening(gate_id, **PAIR), reply("ann", 0, gate_id, **ann), reply("bo", 0, gate_id, **bo)


def test_reviews_show_false_passes_needless_replans_and_who_misread():
    prod, staging, driver = {"env": "prod"}, {"env": "staging"}, Driver()
    gates = {
        "true": (staging, staging),
        "false": (prod, prod),
        "caught": (staging, prod),
        "needless": (staging, {"error": "429"}),
        "unread": ({"error": "429"}, {"error": "429"}),
    }
    for name, echoes in gates.items():
        driver.send(*gate(name, *echoes), review(name, env="moon"))
        assert driver.send(review(name, **staging)) == []
    driver.send(*gate("unreviewed", prod, staging))

    report = driver.simulation.gates.tally().report()
    assert (report.passed, report.reviewed_passes, report.false_passes) == (2, 2, 1)
    assert (report.replanned, report.reviewed_replans, report.needless_replans) == (4, 3, 1)
    rows = [(row.executor_id, row.rounds, row.misreads, row.contested) for row in report.executors]
    assert rows == [("bo", 6, 2, 1), ("ann", 6, 1, 1)]
    assert (driver.view("false")["right"], driver.view("false")["status"]) == (staging, "pass")

    driver.at(2 * WEEK_MS)
    assert driver.view("false")["purged"]
    assert driver.simulation.gates.tally().report() == report
    with pytest.raises(BadEvent, match="purged"):
        driver.send(review("false", **prod))


def test_a_review_is_sealed_checked_and_restored():
    rows, facts = MemoryRows(), []
    opened, *replies = gate("g", {"env": "prod"}, {"env": "prod"})
    for offset, event in enumerate([opened, review("g", env="prod"), *replies, review("g", env="dev")]):
        (gates := GateProcessor(rows, Rules())).apply(decoded(event), offset, 0)
        rows.write((changes := gates.drain()).rows)
        facts += changes.facts
        assert (gates.view("g")["right"] is None) == (offset < 3)
    for right, reason in (({"other": 1}, "not one of the gate's keys"), ({"env": {}}, "env must be")):
        with pytest.raises(BadEvent, match=reason):
            gates.apply(decoded(review("g", **right)), 9, 0)

    list((successor := GateProcessor(copy := MemoryRows(), Rules())).restore("g", facts))
    copy.write(successor.drain().rows)
    assert successor.tally().report() == gates.tally().report()
    assert gates.tally().report().false_passes == 1


class Region(Enum):
    """Not a question."""

    EU = "eu"
    US = "us"


class Window(BaseModel):
    hours: int


class Rollout(BaseModel):
    target: Literal["staging", "prod"] = Field(description="Where does it deploy?")
    regions: set[Region]
    steps: list[str]
    replicas: int = Field(1, gt=0, alias="count")
    window: Window


READING = {
    "target": "prod",
    "regions": ["eu", "us"],
    "steps": ["b", "a"],
    "replicas": 3,
    "window": {"hours": 2},
}


async def ask_for(model, ann, bo):
    requests = []

    async def serve(name, reading):
        async def read(request):
            requests.append(request)
            return reading

        await ayes.serve(name, read)

    async with MemoryClient() as ayes:
        executors = asyncio.gather(serve("ann", ann), serve("bo", bo))
        try:
            return await ayes.open_gate("g", reading=model, executors=["ann", "bo"]), requests[0]
        finally:
            executors.cancel()
            await asyncio.wait([executors])
            executors.exception()


async def test_a_planner_gets_its_own_model_back():
    verdict, request = await ask_for(Rollout, READING, READING | {"regions": ["us", "eu"]})
    assert verdict.reading == Rollout(**READING, count=3)
    assert request.questions == {"target": "Where does it deploy?"}
    assert request.choices == {"target": ["staging", "prod"], "regions": ["eu", "us"]}
    assert request.schemas["replicas"] == {"type": "integer", "exclusiveMinimum": 0}

    verdict, _ = await ask_for(Rollout, READING, READING | {"steps": ["a", "b"]})
    assert (verdict.route, verdict.reading, verdict.contested_keys) == ("replan", None, ["steps"])


async def test_a_model_that_cannot_be_agreed_on_is_an_error():
    class Vague(BaseModel):
        owner: str | None

    class Tree(BaseModel):
        branches: list["Tree"]

    with pytest.raises(AyesError, match="agreed on no valid Rollout: replicas"):
        await ask_for(Rollout, *[READING | {"replicas": 0}] * 2)
    for model, reason in ((Vague, "owner may be None"), (Tree, "Tree contains itself")):
        with pytest.raises(TypeError, match=reason):
            await ask_for(model, {}, {})

"""The gate as a node of a real graph."""

import asyncio
from hashlib import sha256
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from ayes.client.langgraph import GateState, add_gate
from ayes.client.testing import MemoryClient, Rules
from ayes_schemas import GateCancelled, Topic
from tests.support.clients import repeat_the_plan, soon, stop

CONFIG = {"configurable": {"thread_id": "1"}}


class State(GateState, total=False):
    wanted: str
    ended_in: str


@pytest.fixture
async def ayes():
    async with MemoryClient(Rules(gate_executors=["ada"], gate_keys=["k"])) as client:
        serving = asyncio.create_task(client.serve("ada", repeat_the_plan))
        yield client
        await stop(serving)


def compiled_graph(ayes, plans, **options):
    """Its gate passes only the plan that the state wants."""
    graph = StateGraph(State).add_node("plan", lambda _: {"plan": plans.pop(0)})
    for name in ("execute", "escalate"):
        graph.add_node(name, lambda _, name=name: {"ended_in": name})
    edges = {"on_pass": "execute", "on_replan": "plan", "on_stop": "escalate"}
    add_gate(graph, ayes, terms=lambda state: {"expected": {"k": state["wanted"]}}, **edges, **options)
    graph.add_edge(START, "plan").add_edge("plan", "gate")
    return graph.compile(InMemorySaver())


def graph_of(ayes, plans, **options):
    graph = compiled_graph(ayes, plans, **options)
    return lambda **state: soon(graph.ainvoke({"run_id": "run", **state}, CONFIG))


@pytest.mark.parametrize(
    ("cap", "ending"),
    [(0, ("gave_up", 1, "escalate")), (1, ("gave_up", 2, "escalate")), (2, ("pass", 3, "execute"))],
)
async def test_replans_stop_at_the_cap(ayes, cap, ending):
    state = await graph_of(ayes, list("ABCD"), max_replans=cap)(wanted="C")
    assert (state["route"], state["gates"], state["ended_in"]) == ending
    assert (state["agreed"], bool(state["contested_hint"])) == (
        ({"k": "C"}, False) if cap == 2 else (None, True)
    )


async def test_a_run_that_goes_on_has_new_gates_and_all_its_replans_again(ayes):
    run = graph_of(ayes, list("ABCDEF"), max_replans=1)
    routes = [(await run(wanted=wanted))["route"] for wanted in "BXF"]
    assert routes == ["pass", "gave_up", "pass"]


async def test_going_back_to_a_checkpoint_gets_a_gate_for_each_plan_and_its_terms(ayes):
    graph = compiled_graph(ayes, ["A"], max_replans=0)
    await soon(graph.ainvoke({"run_id": "run", "wanted": "B"}, CONFIG))
    [before] = [state async for state in graph.aget_state_history(CONFIG) if state.next == ("gate",)]

    async def route_after(**changes):
        fork = await graph.aupdate_state(before.config, changes, as_node="plan")
        return (await soon(graph.ainvoke(None, fork)))["route"]

    opened = []
    for _ in range(2):
        routes = [await route_after(plan="B"), await route_after(wanted="A"), await route_after(wanted="B")]
        assert routes == ["pass", "pass", "gave_up"]
        opened.append({record.key for record in ayes._transport.log.records[Topic.GATES]})
    assert opened[0] == opened[1], "the same fork finds its gate again"


async def test_a_cancelled_gate_stops_the_run(ayes):
    await ayes.publish(GateCancelled(gate_id=f"run/0/{sha256(b'A').hexdigest()[:12]}"))
    state = await graph_of(ayes, ["A"])(wanted="A")
    assert (state["route"], state["ended_in"]) == ("cancelled", "escalate")


async def test_a_state_that_could_not_count_replans_is_refused(ayes):
    class Bare(TypedDict):
        run_id: str
        plan: str

    with pytest.raises(TypeError, match=r"lacks .*replans"):
        add_gate(StateGraph(Bare), ayes, on_pass="execute", on_replan="plan")
    with pytest.raises(ValueError, match="run_id"):
        await graph_of(ayes, ["A"])(wanted="A", run_id=None)

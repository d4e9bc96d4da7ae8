"""Adds a gate to a LangGraph graph as a node. It needs the `langgraph` extra."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from hashlib import sha256
from itertools import count
from typing import Any, Literal, TypedDict

from langgraph.graph import END, StateGraph

from ayes.client.client import Client, GateTerms
from ayes.client.errors import TermsConflict
from ayes_schemas import GateDecided

__all__ = ["GateState", "add_gate"]


class GateState(TypedDict, total=False):
    """Base your graph's state on this. You set the first two, and the gate sets the rest."""

    run_id: str
    plan: str
    gates: int  # how many this run has opened
    replans: int  # in a row
    route: Literal["pass", "replan", "cancelled", "gave_up"]
    contested_hint: str | None
    agreed: dict[str, Any] | None


def add_gate(
    graph: StateGraph[Any, Any, Any, Any],
    ayes: Client,
    *,
    on_pass: str,
    on_replan: str,
    on_stop: str = END,
    max_replans: int = 2,
    terms: GateTerms | Callable[[Any], GateTerms] | None = None,
    name: str = "gate",
) -> None:
    """Adds a node that opens a gate for the state's plan, and the edges that lead on from it.

    It goes to `on_stop` if the gate is cancelled, or fails again after `max_replans` replans in a row.
    `terms` are those of Client.open_gate, or a function from the state to them.
    """
    if max_replans < 0:
        raise ValueError("max_replans must be at least 0")
    # LangGraph drops what a state has no key for, and replans would then go uncounted.
    if absent := GateState.__optional_keys__ - graph.channels.keys():
        raise TypeError(f"the graph's state lacks {', '.join(sorted(absent))}: base it on GateState")

    async def gate(state: Any) -> GateState:
        if not state.get("run_id") or not state.get("plan"):
            raise ValueError("the state needs a plan, and a run_id that no other run has")
        gates, replans = state.get("gates", 0), state.get("replans", 0)
        given = terms(state) if callable(terms) else terms or {}
        verdict = await _verdict_on(ayes, f"{state['run_id']}/{gates}", GateTerms(plan=state["plan"]) | given)
        goes_again = verdict.route == "replan" and replans < max_replans
        return {
            "gates": gates + 1,
            "replans": replans + 1 if goes_again else 0,
            "route": "gave_up" if verdict.route == "replan" and not goes_again else verdict.route,
            "contested_hint": verdict.contested_hint,
            "agreed": verdict.agreed,
        }

    edges: dict[Hashable, str] = {
        "pass": on_pass,
        "replan": on_replan,
        "cancelled": on_stop,
        "gave_up": on_stop,
    }
    graph.add_node(name, gate)
    graph.add_conditional_edges(name, lambda state: state["route"], edges)


async def _verdict_on(ayes: Client, step: str, terms: GateTerms) -> GateDecided:
    """Opens this step's gate and returns its verdict.

    A run that resumes finds its gate, and a fork gets its own.

    Executors can see the gate's id, so it has a hash only of the plan. A hash of `expected` would let them
    test guesses.
    """
    gate_id = f"{step}/{sha256(str(terms['plan']).encode(errors='replace')).hexdigest()[:12]}"
    forks = count(1)
    suffix = ""
    while True:
        with suppress(TermsConflict):  # The same plan was tried with other terms.
            return await ayes.open_gate(gate_id + suffix, **terms)
        suffix = f"/{next(forks)}"

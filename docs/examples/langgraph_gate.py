"""The gate as a LangGraph node, with a pass edge and a replan edge. Run executors.py beside it."""

import asyncio
import uuid
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from ayes.client import Client

# Stands in for a planning model, whose first draft is too vague for the executors.
DRAFTS = ["Look into H1 and maybe H2", "Confirm: H1, H2\nRefute: N1\nSuccess: p below 0.05"]


class State(TypedDict, total=False):
    run_id: str
    attempt: int
    plan: str
    route: str
    contested_hint: str | None


def plan(state: State) -> State:
    # Your model plans here. After a replan, show it state["contested_hint"].
    attempt = state.get("attempt", -1) + 1
    return {"attempt": attempt, "plan": DRAFTS[attempt]}


def execute(state: State) -> State:
    print("executing attempt", state["attempt"])
    return {}


def build(ayes: Client) -> CompiledStateGraph[State]:
    async def gate(state: State) -> State:
        # The id comes from the state, so a run resumed from a checkpoint gets the same verdict.
        verdict = await ayes.open_gate(f"{state['run_id']}/{state['attempt']}", plan=state["plan"])
        print(verdict.route, verdict.contested_hint or "- go ahead")
        return {"route": verdict.route, "contested_hint": verdict.contested_hint}

    graph = StateGraph(State).add_node(plan).add_node(gate).add_node(execute)
    graph.add_edge(START, "plan").add_edge("plan", "gate").add_edge("execute", END)
    routes = {"pass": "execute", "replan": "plan", "cancelled": END}
    graph.add_conditional_edges("gate", lambda state: routes[state["route"]], list(routes.values()))
    return graph.compile()


async def main() -> None:
    async with Client() as ayes:
        await build(ayes).ainvoke({"run_id": str(uuid.uuid4())})


if __name__ == "__main__":
    asyncio.run(main())

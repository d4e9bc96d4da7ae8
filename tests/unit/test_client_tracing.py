"""The client in a gate's trace, with OpenTelemetry's own SDK."""

import asyncio
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from ayes.client import tracing
from ayes.client.testing import MemoryClient
from tests.support.deployment import output_of
from tests.support.gates import TRACEPARENT


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("ayes.client"))  # The global one is set once.
    return exporter


async def pass_after_an_error(**terms):
    seen = []

    async def read(request):
        seen.append(trace.get_current_span().get_span_context().span_id)
        if request.round == 0:
            raise TimeoutError
        return {"k": "x"}

    async with MemoryClient() as ayes:
        executor = asyncio.create_task(ayes.serve("a", read))
        verdict = await ayes.open_gate("g", executors=["a"], keys=["k"], **terms)
        executor.cancel()
    return verdict, seen


async def test_each_reading_is_a_child_of_the_planners_span(spans):
    verdict, seen = await pass_after_an_error()
    *readings, planner = spans.get_finished_spans()
    assert (planner.name, planner.attributes["ayes.gate.route"]) == ("ayes open_gate", "pass")
    assert verdict.traceparent.startswith(
        f"00-{planner.context.trace_id:032x}-{planner.context.span_id:016x}"
    )
    assert [span.context.span_id for span in readings] == seen
    assert {(span.context.trace_id, span.parent.span_id) for span in readings} == {
        (planner.context.trace_id, planner.context.span_id)
    }
    assert [(span.attributes["ayes.gate.round"], span.status.is_ok) for span in readings] == [
        (0, False),
        (1, True),
    ]


async def test_a_traceparent_that_is_given_is_the_one_sent(spans):
    verdict, _ = await pass_after_an_error(traceparent=TRACEPARENT)
    assert verdict.traceparent == TRACEPARENT
    assert f"{spans.get_finished_spans()[0].context.trace_id:032x}" in TRACEPARENT


WITHOUT = """
import asyncio, sys
sys.modules["opentelemetry"] = None
from ayes.client.testing import MemoryClient

async def read(request):
    return {"k": "x"}

async def main():
    async with MemoryClient() as ayes:
        executor = asyncio.create_task(ayes.serve("a", read))
        verdict = await ayes.open_gate("g", executors=["a"], keys=["k"])
        executor.cancel()
        print(verdict.route, verdict.traceparent)

asyncio.run(main())
"""


def test_the_client_works_without_opentelemetry():
    assert output_of(sys.executable, "-c", WITHOUT) == "pass None\n"

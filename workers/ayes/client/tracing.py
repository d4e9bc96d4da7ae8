"""Adds spans to a gate's trace, if OpenTelemetry is installed.

The user's program sets up its SDK and exporter.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ayes_schemas import GateAsked, GateDecided

# Other packages share the namespace, and do not bring its API.
IS_INSTALLED = bool(find_spec("opentelemetry") and find_spec("opentelemetry.trace"))

if IS_INSTALLED:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _tracer = trace.get_tracer("ayes.client")
    _w3c = TraceContextTextMapPropagator()


@contextmanager
def opening(gate_id: str) -> Iterator[dict[str, str]]:
    """Runs a planner's call in a span, and yields the fields that put its opening in that trace."""
    fields: dict[str, str] = {}
    if not IS_INSTALLED:
        yield fields
        return
    attributes = {"ayes.gate.id": str(gate_id)}
    with _tracer.start_as_current_span("ayes open_gate", kind=trace.SpanKind.CLIENT, attributes=attributes):
        _w3c.inject(fields)
        yield fields


def note_verdict(verdict: GateDecided) -> None:
    if IS_INSTALLED:
        trace.get_current_span().set_attributes(
            {"ayes.gate.route": verdict.route, "ayes.gate.round": verdict.clarify_iterations}
        )


@contextmanager
def reading(request: GateAsked, executor_id: str) -> Iterator[None]:
    """Runs an executor's call in a span.

    That is a child of the opening's span, or else a trace of its own.
    """
    if not IS_INSTALLED:
        yield
        return
    parent = _w3c.extract(request.model_dump(include={"traceparent", "tracestate"}, exclude_none=True))
    attributes: dict[str, str | int] = {
        "ayes.gate.id": request.gate_id,
        "ayes.gate.round": request.round,
        "ayes.executor.id": executor_id,
    }
    with _tracer.start_as_current_span("ayes read", parent, trace.SpanKind.CONSUMER, attributes):
        yield

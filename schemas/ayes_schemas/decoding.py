"""Decodes bytes into events, or gives a reason that names the field at fault."""

from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema, from_json

from ayes_schemas import limits, tracing
from ayes_schemas.comments import (
    AuthorDeleted,
    AuthorErased,
    CommentEvent,
    CommentPosted,
    CommentResumed,
    ThreadRefresh,
)
from ayes_schemas.echoes import ClockStarted, ClockTicked, EchoEvent, ExecutorEchoed, GateInput, GateOpened
from ayes_schemas.fields import Model
from ayes_schemas.terms import ThreadHeld, ThreadTicked
from ayes_schemas.topics import Topic

Cause = Literal["null_value", "too_large", "not_json", "unknown_type", "invalid_field", "conflict"]
E = TypeVar("E")


class BadEvent(ValueError):
    """Input that Ayes refuses. `cause` is its kind, and the message names the field or limit."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class BadOpening(BadEvent):
    """An invalid opening that still says which gate it is for."""

    gate_id: str


def _by_type(events: Any) -> dict[str, Any]:
    return {model.model_fields["type"].default: model for model in get_args(events)}


COMMENT_TYPES: Mapping[str, type[CommentEvent]] = _by_type(CommentEvent)
ECHO_TYPES: Mapping[str, type[EchoEvent]] = _by_type(EchoEvent)
INTERNAL_EVENTS: tuple[type[Model], ...] = (
    AuthorErased,
    CommentResumed,
    ThreadRefresh,
    ThreadHeld,
    ThreadTicked,
    ClockStarted,
    ClockTicked,
)

# pydantic reads a lower number as seconds. The upper bound is the year 10000.
_MILLISECONDS = core_schema.int_schema(strict=True, gt=2 * 10**10, lt=253_402_300_800_000)


def _as_dict_validator(model: Any) -> SchemaValidator:
    """Gives a validator with a model's rules that makes a plain dict, and leaves out what was not sent."""
    fields = {}
    for name, field in model["schema"]["fields"].items():
        is_optional = field["schema"]["type"] == "default"
        schema = field["schema"]["schema"] if is_optional else field["schema"]
        if name in ("created_at", "updated_at"):
            schema = core_schema.union_schema([_MILLISECONDS, schema], mode="left_to_right")
        fields[name] = core_schema.typed_dict_field(schema, required=not is_optional)
    return SchemaValidator(core_schema.typed_dict_schema(fields), model["config"])


_validate_post = _as_dict_validator(CommentPosted.__pydantic_core_schema__).validate_json
_validate_typed = TypeAdapter[CommentEvent](
    Annotated[CommentEvent, Field(discriminator="type")],
    config=ConfigDict(cache_strings="keys", defer_build=True),
).validate_json


def decode_comment(raw: bytes | None) -> CommentEvent:
    """Reads a record of the comments topic, or raises BadEvent."""
    return _validate(_parse(raw), COMMENT_TYPES, CommentPosted)


def decode_comment_fields(raw: bytes | None) -> dict[str, Any] | CommentEvent:
    """Reads a record of the comments topic faster. A post may come as a dict, with times in Unix ms."""
    if raw and len(raw) <= limits.EVENT_BYTES:
        # Nearly always the right guess. A wrong one, like a fault, only pays for a second look.
        is_post = b'"comment.posted"' in raw or b'"type"' not in raw
        try:
            event: dict[str, Any] | CommentEvent = _validate_post(raw) if is_post else _validate_typed(raw)
            return event
        except ValidationError:
            pass
    return decode_comment(raw)


def decode_echo(raw: bytes | None) -> EchoEvent:
    """Reads a record of the echoes topic, or raises BadEvent."""
    event = _validate(_parse(raw), ECHO_TYPES, ExecutorEchoed)
    if isinstance(event, ExecutorEchoed) and len(raw or b"") > limits.ECHO_BYTES:
        raise BadEvent("too_large", f"an echo may be at most {limits.ECHO_BYTES:,} bytes")
    return event


def decode_event(raw: bytes) -> CommentEvent | EchoEvent:
    """Reads an event from a file or a request, where no topic says what it is, or raises BadEvent."""
    fields = _parse(raw)
    kind = fields.get("type")
    if kind is None:
        is_echo = fields.get("gate_id") is not None or fields.get("plan_id") is not None
    else:
        is_echo = _model_for(kind, {**COMMENT_TYPES, **ECHO_TYPES}) in ECHO_TYPES.values()
    event = decode_echo(raw) if is_echo else _validate(fields, COMMENT_TYPES, CommentPosted)
    if isinstance(event, INTERNAL_EVENTS):
        raise BadEvent("unknown_type", f"type: {kind} is internal to Ayes")
    return event


def destination(event: CommentEvent | EchoEvent) -> tuple[Topic, str]:
    """Gives the topic and the key under which an event is published."""
    if isinstance(event, AuthorDeleted):
        return Topic.COMMENTS, event.author_id
    if isinstance(event, CommentEvent):
        return Topic.COMMENTS, event.thread_id or ""
    return Topic.ECHOES, event.gate_id


def _parse(raw: bytes | None) -> dict[str, Any]:
    fields = _parse_object(raw)
    # Every plain event has one of these ids, and no attribute of a CloudEvent has an underscore.
    if "specversion" in fields and fields.keys().isdisjoint(("thread_id", "author_id", "gate_id", "plan_id")):
        return _unwrap(fields)
    return fields


def _unwrap(envelope: dict[str, Any]) -> dict[str, Any]:
    """Takes the event out of a structured CloudEvent."""
    if envelope["specversion"] != "1.0":
        raise BadEvent("invalid_field", 'specversion: must be "1.0"')
    for name in ("id", "source", "type"):
        if not (envelope.get(name) and isinstance(envelope[name], str)):
            raise BadEvent("invalid_field", f"{name}: a CloudEvent needs it, as a string")
    data = envelope.get("data")
    if data is None and envelope.get("data_base64") is not None:
        try:
            raw = b64decode(envelope["data_base64"], validate=True)
        except (ValueError, TypeError):
            raise BadEvent("invalid_field", "data_base64: must be Base64") from None
        data = _parse_object(raw)
    if not isinstance(data, dict):
        raise BadEvent("invalid_field", "data: must be a JSON object")
    if data.get("type") is None:
        data["type"] = ".".join(envelope["type"].split(".")[-2:])  # without its reverse-DNS prefix
    if data["type"] == "gate.opened" and data.get("traceparent") is None:
        data |= {name: envelope[name] for name in tracing.HEADERS if name in envelope}
    return data


def _parse_object(raw: bytes | None) -> dict[str, Any]:
    if raw is None:
        raise BadEvent("null_value", "the record's value is null")
    if len(raw) > limits.EVENT_BYTES:
        raise BadEvent("too_large", f"an event may be at most {limits.EVENT_BYTES:,} bytes, not {len(raw):,}")
    try:
        fields = from_json(raw.decode("utf-8-sig"), cache_strings="keys")
    except UnicodeDecodeError as error:
        raise BadEvent("not_json", f"not UTF-8 at byte {error.start}") from None
    except ValueError as error:
        problem = str(error).replace("recursion limit exceeded", "nested too deep")
        raise BadEvent("not_json", f"not JSON: {problem}") from None
    if not isinstance(fields, dict):
        raise BadEvent("not_json", "an event must be a JSON object")
    return fields


def _model_for(kind: object, models: Mapping[str, type[E]]) -> type[E]:
    if not isinstance(kind, str) or kind not in models:
        public = (name for name, model in models.items() if model not in INTERNAL_EVENTS)
        raise BadEvent("unknown_type", f"type: must be one of {', '.join(public)}")
    return models[kind]


def _validate(fields: dict[str, Any], models: Mapping[str, type[E]], default: type[E]) -> E:
    kind = fields.pop("type", None)
    model: Any = default if kind is None else _model_for(kind, models)
    try:
        event: E = model.model_validate(fields)
    except ValidationError as error:
        raise _invalid(model, fields, explain(error)) from None
    return event


def _invalid(model: type[Model], fields: dict[str, Any], reason: str) -> BadEvent:
    if model is GateOpened:
        with suppress(ValidationError):
            fault = BadOpening("invalid_field", reason)
            fault.gate_id = GateInput.model_validate(fields).gate_id
            return fault
    return BadEvent("invalid_field", reason)


def explain(error: ValidationError) -> str:
    """Lists the first few faults, each after its field's name. Values are left out: they may be private."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:5]:
        field = ".".join(str(step)[:64] for step in fault["loc"])
        message = "is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {message}" if field else message)
    return "; ".join(faults)

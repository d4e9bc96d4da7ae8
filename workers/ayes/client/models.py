"""Answers gates with a language model at any OpenAI-compatible endpoint. See docs/models.md."""

import logging
from functools import partial
from typing import Any

from pydantic_core import to_json

from ayes.client.chat import ChatModel, Json, ModelUnavailable, NoAnswer
from ayes.client.client import Client
from ayes.client.readings import backoff_seconds
from ayes_schemas import GateAsked, limits

__all__ = ["serve_model"]

logger = logging.getLogger("ayes.client")

INSTRUCTIONS = (
    "Read the plan, and answer each question about it in one JSON object. Use the plan's own words, and as "
    "few as you can. Do not carry out the plan. If the plan does not settle a question, answer null."
)
_ADVICE = {
    "contested": "All its readers are asked again about {}. Keep to what the plan says.",
    "differs": "Your last answer for {} was not what the planner meant.",
    "absent": "You gave no answer for {}.",
    "wrong_type": "Your last answer for {} had the wrong type.",
    "not_a_choice": "Your last answer for {} was not among its choices.",
}
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


async def serve_model(
    ayes: Client,
    executor_id: str,
    model: str,
    url: str,
    *,
    key: str | None = None,
    concurrency: int = 4,
    **options: Any,
) -> None:
    """Answers every request to this executor with the model's reading, until it is cancelled.

    `url` is the API's base, such as http://127.0.0.1:8080/v1. `options`, such as temperature, go into each
    call. A refusal, a rate limit, an outage or broken JSON becomes an echo with an `error`.
    """
    async with ChatModel(model, url, key, **options) as chat:
        await ayes.serve(executor_id, partial(read_plan, chat, executor_id), concurrency=concurrency)


async def read_plan(chat: ChatModel, executor_id: str, request: GateAsked) -> Json:
    """Gives the model's reading of a request's plan, or the fields of an echo that says why there is none."""
    if not (request.plan or "").strip():
        return {"error": "the gate has no plan to read"}
    # With no way out, a model must guess, and guesses that happen to agree would pass the gate.
    fields = {key: {"anyOf": [_schema_of(key, request), {"type": "null"}]} for key in request.keys}
    try:
        answer = await chat.ask(INSTRUCTIONS, _prompt(request, executor_id), fields)
    except (NoAnswer, ModelUnavailable) as error:
        logger.warning("%r has no reading for gate %r: %s", executor_id, request.gate_id, error)
        if isinstance(error, NoAnswer):
            return {"error": str(error)}
        wait = backoff_seconds(request) if error.retry_after is None else error.retry_after
        return {"error": str(error), "retry_after_seconds": min(wait, limits.MAX_TIMEOUT_SECONDS)}
    return {key: answer.get(key) for key in request.keys}


def _prompt(request: GateAsked, executor_id: str) -> str:
    lines = [f"Plan:\n{request.plan}\n\nQuestions:"]
    for key in request.keys:
        question = request.questions.get(key, f"What does the plan give as {key}?")
        choices = f" Choices: {to_json(request.choices[key]).decode()}" if key in request.choices else ""
        lines.append(f"{key}: {question}{choices}")
    lines += (_ADVICE[each.kind].format(each.key) for each in request.problems.get(executor_id, ()))
    return "\n".join(lines)


def _schema_of(key: str, request: GateAsked) -> Json:
    """Gives the planner's schema for a key, or else the one that its choices and its comparing imply."""
    if key in request.schemas:
        return request.schemas[key]
    how, choices = request.compare.get(key, "exact"), request.choices.get(key)
    if choices:
        kinds = list(dict.fromkeys(_TYPES[type(choice)] for choice in choices))
        one = {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": choices}
        return {"type": "array", "items": one} if how in ("ids", "ordered") else one
    if how == "json":
        return {}
    if how in ("ids", "ordered"):
        return _TEXTS
    return {"anyOf": [_TEXT, _TEXTS, *([{"type": "number"}, {"type": "boolean"}] if how == "exact" else [])]}

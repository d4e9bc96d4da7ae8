"""Asks a language model for JSON, through the chat completions API that OpenAI and many others serve."""

from contextlib import suppress
from http import HTTPStatus
from typing import Any, Self

import aiohttp
from pydantic_core import from_json
from yarl import URL

from ayes.client.http.transport import bearer
from ayes.errors import AyesError, SetupError

Json = dict[str, Any]

TIMEOUT_SECONDS = 120
_QUOTED_CHARACTERS = 150
_FAULTS_OF_THE_REQUEST = (400, 413, 422)


class NoAnswer(AyesError):
    """The model refused this question, or its answer cannot be used. Another question may fare better."""


class ModelUnavailable(AyesError):
    """The endpoint answers no question at present. `retry_after` is the wait that it asked for, if any."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ChatModel:
    """One model at one endpoint. Use it in `async with`. `options` go into every request."""

    def __init__(self, name: str, url: str, key: str | None = None, **options: Any) -> None:
        self.name, self._url, self._options = name, _completions_url(url), options
        self._key = (key or "").strip()
        self._headers = bearer(key, "the model's key")

    async def __aenter__(self) -> Self:
        timeout = aiohttp.ClientTimeout(TIMEOUT_SECONDS)
        self._session = aiohttp.ClientSession(headers=self._headers, timeout=timeout)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def ask(self, instructions: str, text: str, fields: dict[str, Json]) -> Json:
        """Gives the model's answer: an object with these fields, each given by its JSON Schema."""
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        strict = _strict(schema)
        shape = {"name": "reading", "strict": strict is not None, "schema": strict or schema}
        body = await self._post(
            model=self.name,
            messages=[{"role": "system", "content": instructions}, {"role": "user", "content": text}],
            response_format={"type": "json_schema", "json_schema": shape},
            **self._options,
        )
        try:
            choice = from_json(body)["choices"][0]
            refusal, content = choice["message"].get("refusal"), choice["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelUnavailable("the model's endpoint answered with no chat completion") from None
        if refusal:
            raise NoAnswer(f"the model refused: {self._quoted(refusal)}")
        if choice.get("finish_reason") in ("length", "content_filter"):
            raise NoAnswer(f"the model's answer was cut short: {choice['finish_reason']}")
        with suppress(ValueError, TypeError):
            if isinstance(answer := from_json(content), dict):
                return answer
        raise NoAnswer("the model's answer is not a JSON object")

    async def _post(self, **request: Any) -> bytes:
        try:
            # A redirect would take the text to a place that the operator never named.
            async with self._session.post(self._url, json=request, allow_redirects=False) as response:
                body = await response.read()
        except TimeoutError:
            raise ModelUnavailable(f"the model did not answer within {TIMEOUT_SECONDS} s") from None
        except aiohttp.ClientError as error:
            raise ModelUnavailable(f"cannot reach {self._url.origin()}: {type(error).__name__}") from None
        if response.status == HTTPStatus.OK:
            return body
        problem = f"the model's endpoint answered {response.status}: {self._quoted(_message_in(body))}"
        if response.status in _FAULTS_OF_THE_REQUEST:
            raise NoAnswer(problem)
        wait = response.headers.get("Retry-After", "")
        raise ModelUnavailable(problem, int(wait) if wait.isdecimal() and len(wait) < 10 else None)

    def _quoted(self, said: object) -> str:
        """Makes the endpoint's own words fit for a log or an echo. Some endpoints repeat a wrong key."""
        text = str(said).replace(self._key, "...") if self._key else str(said)
        return repr(text[:_QUOTED_CHARACTERS])


def _completions_url(base: str) -> URL:
    with suppress(ValueError):
        url = URL(base)
        if url.scheme in ("http", "https") and url.host and url.port and not url.user:
            path = url.path.rstrip("/").removesuffix("/chat/completions")
            return url.with_path(f"{path}/chat/completions", keep_query=True)
    raise SetupError("the model's URL must be like http://127.0.0.1:8080/v1")


def _message_in(body: bytes) -> object:
    with suppress(ValueError, LookupError, TypeError):
        return from_json(body)["error"]["message"]
    return body.decode(errors="replace")


def _strict(schema: Json) -> Json | None:
    """Gives a schema in the subset that strict mode takes, or None if it leaves some value's shape open."""
    strict = {word: value for word, value in schema.items() if word != "uniqueItems"}
    parts: list[Json | None] = []
    if "anyOf" in schema:
        parts = strict["anyOf"] = [_strict(each) for each in schema["anyOf"]]
    elif schema.get("type") == "object":
        fields = {name: _strict(each) for name, each in schema.get("properties", {}).items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        parts = [*fields.values()] or [None]
    elif schema.get("type") == "array":
        strict["items"] = _strict(schema["items"]) if isinstance(schema.get("items"), dict) else None
        parts = [strict["items"]]
    elif "type" not in schema:
        return None
    return None if None in parts else strict

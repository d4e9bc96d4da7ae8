"""The operator's targets. They hold secrets, so they come from variables alone: AYES_NOTIFY__NAME__FIELD."""

import base64
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, ValidationError, field_validator

from ayes.errors import SetupError

PREFIX = "AYES_NOTIFY__"
KEY_BYTES = range(24, 65)  # as Standard Webhooks asks

_VARIABLE = re.compile(rf"{PREFIX}([A-Z0-9]+(?:_[A-Z0-9]+)*)__(\w+)", re.ASCII)
_Listed = BeforeValidator(lambda text: text.replace(",", " ").split())

EventType = Literal["thread.decided", "thread.changed", "gate.decided"]
Repository = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+/[A-Za-z0-9._-]+$")]


class _Target(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    start: Literal["now", "earliest"] = "now"
    timeout_seconds: float = Field(15, gt=0, le=300)
    give_up_seconds: float = Field(24 * 60 * 60, ge=0)


class WebhookTarget(_Target):
    url: HttpUrl = Field(repr=False)
    keys: Annotated[tuple[bytes, ...], _Listed] = Field(alias="secret", min_length=1, repr=False)
    events: Annotated[frozenset[EventType], _Listed] = Field(
        frozenset({"thread.decided", "thread.changed", "gate.decided"}), min_length=1
    )

    @field_validator("keys")
    @classmethod
    def _decoded(cls, secrets: tuple[bytes, ...]) -> tuple[bytes, ...]:
        try:
            keys = tuple(base64.b64decode(text.removeprefix(b"whsec_"), validate=True) for text in secrets)
        except ValueError:
            keys = (b"",)
        if any(len(key) not in KEY_BYTES for key in keys):
            raise ValueError("must be whsec_ and then 24 to 64 bytes in base64")
        return keys


class GitHubTarget(_Target):
    url: HttpUrl = Field(HttpUrl("https://api.github.com"), repr=False)
    token: str = Field(pattern=r"^[!-~]+$", repr=False)
    repositories: Annotated[tuple[Repository, ...], _Listed] = Field(min_length=1)
    merge_seconds: float = Field(5, ge=0, le=3600)

    @field_validator("url")
    @classmethod
    def _is_bare(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query:
            raise ValueError("must have no login and no query")
        return url


Target = WebhookTarget | GitHubTarget
_KINDS: dict[str, type[Target]] = {"webhook": WebhookTarget, "github": GitHubTarget}


def read_targets(variables: Mapping[str, str] = os.environ) -> dict[str, Target]:
    """By name, in lower case. Raises SetupError, which names a variable and never its value."""
    fields: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for variable, value in sorted(variables.items()):
        if variable.upper().startswith(PREFIX) and value.strip():
            if not (named := _VARIABLE.fullmatch(variable.upper())):
                raise SetupError(f"{variable}: must be named like {PREFIX}NAME__URL")
            fields[named[1]][named[2].lower()] = value.strip()
    return {name.lower(): _target(f"{PREFIX}{name}__", given) for name, given in fields.items()}


def _target(prefix: str, fields: dict[str, str]) -> Target:
    if not (kind := _KINDS.get(fields.pop("kind", "webhook").lower())):
        raise SetupError(f"{prefix}KIND: must be {' or '.join(_KINDS)}")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise SetupError(f"{prefix}{str(problem['loc'][0]).upper()}: {reason}") from None

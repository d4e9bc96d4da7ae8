"""Reads the operator's targets, from the variables AYES_NOTIFY__NAME__FIELD and the tables [notify.NAME]."""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, ValidationError, field_validator

from ayes.config import ConfigFile, unknown
from ayes.connectors.github.api import GitHubTarget as GitHubTarget
from ayes.connectors.notify.receiver import Listed, TargetSettings
from ayes.errors import SetupError

PREFIX = "AYES_NOTIFY__"
KEY_BYTES = range(24, 65)  # as Standard Webhooks asks

_VARIABLE = re.compile(rf"{PREFIX}([A-Z0-9]+(?:_[A-Z0-9]+)*)__(\w+)", re.ASCII)

EventType = Literal["thread.decided", "thread.changed", "gate.decided"]


class WebhookTarget(TargetSettings):
    """The settings of a target that gets signed webhooks."""

    url: HttpUrl = Field(repr=False)
    keys: Annotated[tuple[bytes, ...], Listed] = Field(alias="secret", min_length=1, repr=False)
    events: Annotated[frozenset[EventType], Listed] = Field(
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


Target = WebhookTarget | GitHubTarget
_KINDS: dict[str, type[Target]] = {"webhook": WebhookTarget, "github": GitHubTarget}


def read_targets(variables: Mapping[str, str] | None = None) -> dict[str, Target]:
    """Returns the targets by their names in lower case.

    Raises SetupError, which names a setting and never its value.
    """
    file = ConfigFile()
    fields: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for variable, value in sorted((file.variables() if variables is None else variables).items()):
        if variable.upper().startswith(PREFIX) and value.strip():
            if not (named := _VARIABLE.fullmatch(variable.upper())):
                place = file.place_of(variable) or variable
                raise SetupError(f"{place}: must be named like {PREFIX}NAME__URL, or be url in [notify.NAME]")
            fields[named[1]][named[2].lower()] = value.strip()
    return {name.lower(): _target(file, f"{PREFIX}{name}__", given) for name, given in fields.items()}


def github_target_for(thread_id: str) -> GitHubTarget | None:
    """Returns the target that reads a thread's votes from GitHub, if one does."""
    targets = (target for target in read_targets().values() if isinstance(target, GitHubTarget))
    return next(
        (each for each in targets if each.read_votes and each.spelling_of(thread_id.partition("#")[0])), None
    )


def _target(file: ConfigFile, prefix: str, fields: dict[str, str]) -> Target:
    def refusal(field: object, reason: str) -> SetupError:
        variable = f"{prefix}{field}".upper()
        return SetupError(f"{file.place_of(variable) or variable}: {reason}")

    if not (kind := _KINDS.get(fields.pop("kind", "webhook").lower())):
        raise refusal("kind", f"must be {' or '.join(_KINDS)}")
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        field, reason = next(iter(problem["loc"]), "token"), problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            reason = unknown(field, (each.alias or name for name, each in kind.model_fields.items()))
        raise refusal(field, reason) from None

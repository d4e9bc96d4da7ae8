"""Field types shared by the events.

Each takes its usual spelling inside pydantic's compiled core, and calls Python only for the rarer ones.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, TypeAdapter, model_validator
from pydantic_core import CoreSchema, core_schema

from ayes_schemas import limits


class Model(BaseModel):
    """Base of every event. Unknown fields are ignored by default, so that either side can add some."""

    model_config = ConfigDict(extra="ignore", cache_strings="keys", defer_build=True)


class Configuration(Model):
    """Base of an event that sets terms. An unknown field is refused, since it may be a misspelt term.

    Fields that start with x_ are the sender's own, and `log_time` belongs to a recorded file.
    """

    model_config = ConfigDict(
        json_schema_extra={"patternProperties": {"^(x_|log_time$)": {}}, "additionalProperties": False}
    )

    @classmethod
    def nearest_field(cls, name: str) -> str | None:
        """Gives the field that a name is, or is most likely a misspelling of."""
        return next(iter(get_close_matches(name[:64].lower(), cls.model_fields, n=1)), None)

    @model_validator(mode="before")
    @classmethod
    def _has_no_unknown_field(cls, fields: Any) -> Any:
        known = {"log_time", *cls.model_fields}
        for field in cls.model_fields.values():
            if isinstance(field.validation_alias, AliasChoices):
                known.update(map(str, field.validation_alias.choices))
        for name in fields if isinstance(fields, dict) else ():
            if name not in known and not name.startswith("x_"):
                nearest = cls.nearest_field(name)
                advice = f"Did you mean {nearest}?" if nearest else "Start a field of your own with x_."
                raise ValueError(f"{name[:64]}: unknown field. {advice}")
        return fields


@dataclass(frozen=True, eq=False)
class Spellings:
    """Accepts `usual` as it is, or whatever `convert` makes of another value. Else fails with `rule`."""

    usual: CoreSchema
    convert: Callable[[Any], Any]
    rule: str
    json_schema: dict[str, Any]

    def __get_pydantic_core_schema__(self, _source: Any, _handler: Any) -> CoreSchema:
        return core_schema.union_schema(
            [self.usual, core_schema.no_info_plain_validator_function(self.convert)],
            mode="left_to_right",
            custom_error_type="invalid_value",
            custom_error_message=self.rule,
            serialization=core_schema.simple_ser_schema("any"),
        )

    def __get_pydantic_json_schema__(self, _schema: CoreSchema, _handler: Any) -> dict[str, Any]:
        return dict(self.json_schema)


def text_within(limit: int) -> Spellings:
    """Makes a field accept a string of at most `limit` bytes of UTF-8."""

    def measure(value: Any) -> str:
        if not isinstance(value, str) or len(value.encode()) > limit:
            raise ValueError
        return value

    return Spellings(
        core_schema.str_schema(strict=True, max_length=limit // 4),  # too short to need measuring
        measure,
        f"must be a string of at most {limit:,} bytes",
        {"type": "string", "maxLength": limit},
    )


def _to_id(value: Any) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not 0 < len(text.encode()) <= limits.ID_BYTES:
        raise ValueError
    return text


def _to_optional_id(value: Any) -> str | None:
    return None if value == "" else _to_id(value)


_SHORT_ID = core_schema.str_schema(strict=True, min_length=1, max_length=limits.ID_BYTES // 4)
_ID_RULE = f"must be a string or an integer of 1 to {limits.ID_BYTES} bytes"

Id = Annotated[
    str,
    Spellings(
        _SHORT_ID,
        _to_id,
        _ID_RULE,
        {"type": ["string", "integer"], "minLength": 1, "maxLength": limits.ID_BYTES},
    ),
]
OptionalId = Annotated[
    str | None,
    Spellings(
        core_schema.nullable_schema(_SHORT_ID),
        _to_optional_id,
        _ID_RULE,
        {"type": ["string", "integer", "null"], "maxLength": limits.ID_BYTES},
    ),
]

_any_time = TypeAdapter(datetime)


def _to_utc(value: Any) -> datetime:
    # As a string, eight digits are ISO's 20260301, and not a second of 1970.
    is_iso = isinstance(value, str) and not re.fullmatch(r"(?!\d{8}$)-?[\d.]+", value)
    time = datetime.fromisoformat(value.upper()) if is_iso else _any_time.validate_python(value)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


_NUMBER_OR_DASHED_DATE = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True, pattern=r"^\d{4}-"),
        core_schema.int_schema(strict=True),
    ],
    mode="left_to_right",
)


Time = Annotated[
    datetime,
    Spellings(
        core_schema.chain_schema(
            [_NUMBER_OR_DASHED_DATE, core_schema.datetime_schema(tz_constraint="aware")]
        ),
        _to_utc,
        "must be an ISO 8601 time, or Unix seconds or milliseconds",
        {"type": ["string", "number"]},
    ),
]


def number_within(low: float, high: float, *, whole: bool = False) -> Spellings:
    """Makes a field accept a number in a range, or a string that spells one, but never a boolean."""
    parse = TypeAdapter[float](int if whole else float).validate_python

    def convert(value: Any) -> float:
        if isinstance(value, bool) or not low <= (number := parse(value)) <= high:
            raise ValueError
        return number

    return Spellings(
        core_schema.int_schema(strict=True, ge=int(low), le=int(high))
        if whole
        else core_schema.float_schema(strict=True, ge=low, le=high, allow_inf_nan=False),
        convert,
        f"must be a {'whole ' if whole else ''}number from {low:,} to {high:,}",
        {"type": "integer" if whole else "number", "minimum": low, "maximum": high},
    )


Version = Annotated[int, number_within(0, limits.MAX_VERSION, whole=True)]
Motive = Annotated[str, text_within(limits.REASON_BYTES)]

Stance = Literal["support", "oppose", "neutral", "block", "withdraw"]

_STANCES: dict[str, Stance | None] = {
    **dict.fromkeys(("support", "agree", "+1", "1"), "support"),
    **dict.fromkeys(("oppose", "disagree", "-1"), "oppose"),
    **dict.fromkeys(("neutral", "abstain", "pass", "0"), "neutral"),
    "block": "block",
    "withdraw": "withdraw",
    "": None,
}


def to_stance(value: Any) -> Stance | None:
    if not isinstance(value, str | int) or (word := str(value).strip().lower()) not in _STANCES:
        raise ValueError
    return _STANCES[word]


OptionalStance = Annotated[
    Stance | None,
    Spellings(
        core_schema.literal_schema(["support", "oppose", "neutral", "block", "withdraw", None]),
        to_stance,
        "must be support, oppose, neutral, block or withdraw",
        {"type": ["string", "integer", "null"], "examples": [word for word in _STANCES if word]},
    ),
]


_BINDINGS = {"binding": True, "non-binding": False, "advisory": False, "": None}
_any_boolean = TypeAdapter(bool)


def _to_binding(value: Any) -> bool | None:
    if isinstance(value, str) and (word := value.strip().lower()) in _BINDINGS:
        return _BINDINGS[word]
    return _any_boolean.validate_python(value)


Binding = Annotated[
    bool | None,
    Spellings(
        core_schema.nullable_schema(core_schema.bool_schema(strict=True)),
        _to_binding,
        'must be true, false, "binding", "non-binding" or "advisory"',
        {"type": ["boolean", "string", "integer", "null"], "examples": [False, "binding", "non-binding"]},
    ),
]


def _to_draft(value: Any) -> str | None:
    return _to_optional_id(int(value) if isinstance(value, float) and value.is_integer() else value)


Draft = Annotated[
    str | None,
    Spellings(
        core_schema.nullable_schema(_SHORT_ID),
        _to_draft,
        f"must be a whole number, or a string of at most {limits.ID_BYTES} bytes",
        {"type": ["string", "integer", "null"], "maxLength": limits.ID_BYTES},
    ),
]

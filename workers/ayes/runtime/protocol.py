"""The name of the group's protocol, which spells out the rules that its workers share."""

import orjson
from xxhash import xxh3_64_hexdigest

from ayes.core.rules import Rules
from ayes.core.state.encoding import FORMAT

_FAMILY = f"ayes/{FORMAT[0]}"
_LONGEST_VALUE = 200


def protocol_of(rules: Rules) -> str:
    values = {name: orjson.dumps(getattr(rules, name)) for name in Rules.model_fields}
    shown = {
        name: value.decode() if len(value) <= _LONGEST_VALUE else xxh3_64_hexdigest(value)
        for name, value in values.items()
    }
    return "\n".join([_FAMILY, *(f"{name}={value}" for name, value in shown.items())])


def difference(mine: str, theirs: str) -> str:
    (family, *rules), (other_family, *other_rules) = mine.split("\n"), theirs.split("\n")
    if family != other_family or len(rules) != len(other_rules):
        return "The running workers are of another release. Stop all of them, and then start this one."
    pairs = (
        f"{other} there, {own} here" for own, other in zip(rules, other_rules, strict=True) if own != other
    )
    return f"The running workers have other rules: {'; '.join(pairs)}. Use theirs, or stop all of them first."

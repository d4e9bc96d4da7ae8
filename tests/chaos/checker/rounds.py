"""What one round's echoes come to, for the spellings that the load uses."""

import json
import re

ROSTER = ("vol_exec", "hay_exec", "pls_exec", "mft_exec")
KEYS = ("parsed_positive_hypothesis_ids", "parsed_negative_hypothesis_ids", "parsed_success_criteria_hash")
ABSENT, WRONG_TYPE = "absent", "wrong_type"


def meaning(value, how):
    """The same for equal values: their form, and whether it says nothing. Or ABSENT, or WRONG_TYPE."""
    if value is None:
        return ABSENT
    if how == "ids" and isinstance(value, str):
        value = re.split("[,;\n]", value)
    items = value if isinstance(value, list) else [value]
    is_blank = all(isinstance(item, str) and item.strip() in ("", "unknown") for item in items)
    if how == "json":
        return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True), is_blank
    if not all(isinstance(item, str) for item in items):
        return WRONG_TYPE
    if how in ("text", "ids"):
        items = [" ".join(item.lower().split()) for item in items if how == "text" or item.strip()]
    if not isinstance(value, list):
        return items[0], is_blank
    return (tuple if how == "ordered" else frozenset)(items), is_blank


def reading_of(fields, opening):
    """None for an error."""
    ways = opening.get("compare", {})
    return None if fields.get("error") else tuple(meaning(fields.get(key), ways.get(key)) for key in KEYS)


def judge(readings, opening):
    """From the executors' distinct readings: the right one, their own problems, the keys that were not
    agreed on, and those of them that all must be told are contested.
    """
    expected = reading_of(opening.get("expected", {}), opening)
    right, problems, contested, split = [], {}, set(), []
    for index, key in enumerate(KEYS):
        # The load's only blanks are those of empty readings, and it expects none.
        given = {name: [each[index] for each in own if each] for name, own in readings.items()}
        real = {
            value
            for values in given.values()
            for value in values
            if isinstance(value, tuple) and not value[1]
        }
        is_expected = expected[index] != ABSENT
        right.append(expected[index] if is_expected else next(iter(real), None))
        if not is_expected and len(real) > 1:
            split.append(key)
        for name, values in given.items():
            held = [value for value in values if isinstance(value, tuple)]
            if is_expected and any(value != right[index] for value in held):
                kind = "differs"
            elif None in readings[name] or ABSENT in values or any(is_blank for _, is_blank in held):
                kind = ABSENT
            else:
                kind = WRONG_TYPE if WRONG_TYPE in values else None
            if kind:
                problems.setdefault(name, []).append({"key": key, "kind": kind})
            if any(value not in (WRONG_TYPE, right[index]) for value in values):
                contested.add(key)
    return tuple(right), problems, contested, split

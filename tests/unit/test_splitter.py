import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ayes.connectors.files.json_text import split_json
from ayes_schemas import limits

EVENTS = st.lists(
    st.dictionaries(st.text(max_size=4), st.text(max_size=8) | st.lists(st.integers(), max_size=2))
)


def split(text):
    """Line, text and fault, which must be the same for a request's whole body and a file's lines."""
    lines = [line + "\n" for line in text.split("\n")]
    whole, by_line = (
        [(piece.line, piece.text, piece.fault and str(piece.fault)) for piece in split_json(chunks)]
        for chunks in (["".join(lines)], lines)
    )
    assert whole == by_line
    return whole


@given(
    EVENTS, st.sampled_from([None, 0, 2, "\t"]), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans()
)
def test_every_layout_gives_the_same_events(events, indent, newline, as_array, with_mark):
    values = [events] if as_array else events
    text = "\n".join(json.dumps(value, indent=indent, ensure_ascii=False) for value in values)
    pieces = split("\ufeff" * with_mark + text.replace("\n", newline))
    assert [json.loads(piece) for _, piece, _ in pieces] == events


@given(st.lists(st.sampled_from([*'[]{},:"\\ \n\n1a\udcff', "{}", '{"a":'])).map("".join))
def test_any_text_splits_into_pieces_of_itself(text):
    assert all(fault or (piece and piece in text) for _, piece, fault in split(text))


@pytest.mark.parametrize("text", ["{}{}", "{},\n{},", "[{},{},]", "[{}\n{}]", "[[{}],[{}]]", "{}\n[{}]"])
def test_what_lies_between_events_is_free(text):
    assert [piece[1:] for piece in split(text)] == [("{}", None)] * 2


def test_events_of_the_largest_size_are_found_wherever_they_lie():
    sizes = (limits.EVENT_BYTES - 3, limits.EVENT_BYTES, 20) * 3
    events = [f'{{"a":"{"x" * (size - 8)}"}}' for size in sizes]
    assert [piece for _, piece, _ in split(f"[{','.join(events)}]")] == events


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("[{},\n{}", 2, "never closed"),
        ('[{},\n{"a" 1}]', 2, "at line 2, column 6; nothing after it was read"),
        ('[{"a":' + "[" * 100_000, 1, "nested too deep"),
        ('[{"a":"' + "x" * 3 * limits.MIB + '"}]', 1, "at most 1,048,576 bytes"),
        ('[{"a":[' + "0,\n" * limits.MIB + "0]}]", 1, "at most 1,048,576 bytes"),
    ],
    ids=range(5),
)
def test_a_broken_array_names_its_fault(text, line, reason):
    found = next(piece for piece in split_json(text.splitlines(keepends=True)) if piece.fault)
    assert found.line == line and reason in str(found.fault)


@pytest.mark.parametrize("bad", ["[INFO] started", '{"a":', '{"a": "b', '{\n  "a" 1\n}', "2026-03-04 10:00"])
def test_a_bad_value_costs_only_itself(bad):
    first, (line, _, _), *rest = split(f'{{"n":1}}\n{bad}\n{{"n":2}}\n{{"n":3}}')
    assert (line, [piece for _, piece, _ in (first, *rest)]) == (2, ['{"n":1}', '{"n":2}', '{"n":3}'])


@pytest.mark.parametrize("head", [["{}\n"], ["{\n", '  "a": 1\n', "}\n"], ["[{}]\n"], ["{bad}\n"]])
def test_a_piece_is_given_before_the_next_line_is_read(head):
    lines = iter([*head, "unread"])
    next(split_json(lines))
    assert list(lines) == ["unread"]

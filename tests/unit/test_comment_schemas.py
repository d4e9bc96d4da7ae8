from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ayes_schemas import BadEvent, CommentPosted, ExecutorEchoed, decode_event, limits
from ayes_schemas.decoding import decode_comment
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import comment


def decoded(**fields):
    return decode_comment(orjson.dumps(comment("c") | fields))


@pytest.mark.parametrize(
    ("stance", "spellings"),
    [
        ("support", ["SUPPORT", "Agree", "+1", "1", 1]),
        ("oppose", ["disagree", "-1", -1]),
        ("neutral", ["abstain", "Pass", "0", 0]),
        (None, ["", None]),
    ],
)
def test_stance_spellings(stance, spellings):
    assert {decoded(stance=spelling).stance for spelling in spellings} == {stance}


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-01T10:00:00Z",
        "2026-03-01T11:00:00+01:00",
        "2026-03-01 10:00",
        "2026-03-01 12:00:00+02",
        "20260301T100000Z",
        "1772359200",
        1772359200.0,
        1772359200,
        1772359200000,
    ],
)
def test_time_spellings(time):
    assert decoded(created_at=time).created_at == datetime(2026, 3, 1, 10, tzinfo=UTC)


def test_eight_digits_in_a_string_are_a_date():
    assert decoded(created_at="20260301").created_at == datetime(2026, 3, 1, tzinfo=UTC)


def test_integer_ids_nulls_and_unknown_fields():
    event = decoded(thread_id=2**63, type=None, weight=None, format=None, cites=None, mood={"a": [1]})
    assert (type(event), event.thread_id) == (CommentPosted, str(2**63))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("thread_id", None),
        ("thread_id", ""),
        ("thread_id", 1.5),
        ("comment_id", True),
        ("author_id", "é" * 129),
        ("created_at", "yesterday"),
        ("stance", "maybe"),
        ("stance", True),
        ("weight", 1000.5),
        ("weight", -1),
        ("weight", True),
        ("version", 1.5),
        ("body", 7),
        ("format", "rtf"),
        ("cites", "rfc:1"),
        *(("draft", value) for value in (True, [], 1.5, "x" * 300)),
        *(("binding", value) for value in ([], {"saved": 1}, 1.5, "maybe")),
        ("type", "comment.liked"),
    ],
    ids=lambda value: repr(value)[:16],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(BadEvent, match=f"^{field}: "):
        decoded(**{field: value})


def test_values_at_the_limits_pass():
    event = decoded(author_id="é" * 128, body="é" * (limits.EVENT_BYTES // 8), weight=1000)
    assert (len(event.author_id), event.weight) == (128, 1000)


def test_an_edit_must_say_which_is_later():
    with pytest.raises(BadEvent, match="version or updated_at"):
        decoded(type="comment.edited")


def test_without_a_topic_a_gate_id_makes_an_echo_and_internal_types_are_refused():
    assert isinstance(decode_event(b'{"plan_id": "p", "branch_name": "e"}'), ExecutorEchoed)
    with pytest.raises(BadEvent, match="internal"):
        decode_event(b'{"type": "thread.refresh", "thread_id": "t"}')


odd_values = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=8),
    st.lists(st.text(max_size=8), max_size=2),
    st.sampled_from(["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0000-01-01", "nan", "1e400"]),
)


@given(st.sampled_from(list(CommentPosted.model_fields)), odd_values)
def test_any_value_is_counted_or_refused_and_never_crashes_the_core(field, value):
    try:
        published = ThreadDriver().feed(comment("c") | {field: value})
    except BadEvent as fault:
        assert field in str(fault)
    else:
        assert published[0]["comments"] == 1

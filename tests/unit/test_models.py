"""What is sent to a model and what is made of its answers, for the reader and the executor."""

import asyncio
import json

import pytest
from aiohttp import web

from ayes.client.chat import ChatModel, ModelUnavailable
from ayes.client.models import read_plan
from ayes.connectors.models.comments import text_to_read
from ayes.connectors.models.endpoint import EndpointModel
from ayes.connectors.models.entailment import statements_in
from ayes.connectors.models.stances import Question, Side
from ayes.connectors.models.threads import Revisit, Threads
from ayes_schemas import CommentPosted, GateAsked, ThreadUpdated
from tests.support.chat import KEY, Chat, by_keyword, completion, failure
from tests.support.commands import run_ayes
from tests.support.gate_driver import Driver
from tests.support.gates import opening
from tests.support.receivers import serving


def comment(body="Good.", name="c", **fields):
    return CommentPosted(
        **{"thread_id": "t", "comment_id": name, "author_id": name, "created_at": 1} | fields, body=body
    )


@pytest.mark.parametrize(
    ("said", "text"),
    [
        (comment("> A bad plan.\n\nIt is **good**, ~~not bad~~ see `bad()`."), "It is good, see ."),
        (comment("<blockquote>Bad</blockquote><p>Good &amp; cheap</p>", format="html"), "Good & cheap"),
        (comment("+1"), ""),
        (comment("LGTM once it builds"), ""),
        (comment(stance="neutral"), ""),
        (comment(parent_id="p"), ""),
        (comment("Good. " * 2000), ""),
    ],
)
def test_a_model_reads_only_the_own_words_of_a_comment_with_no_side(said, text):
    assert text_to_read(said) == text


def test_a_thread_is_read_again_only_when_what_it_proposes_changes():
    def update(version, **terms):
        return ThreadUpdated(thread_id="t", version=version, **terms)

    def revisits(events, scored=None, resumed_at=0):
        threads = Threads({"t": scored or {}})
        for offset, event in enumerate(events):
            threads.note(event, offset, is_new=offset >= resumed_at)
        return threads.proposal("t"), threads.revisits.get("t")

    first = [update(2, title="A"), comment()]
    assert revisits([*first, update(3, title="A"), update(1, title="Old")]) == ("A", None)
    assert revisits([*first, update(3, proposal="B"), update(4, title="C")]) == ("B", Revisit(1, True))
    assert revisits([*first, update(3, title="B")], resumed_at=3) == ("B", None)
    # A score stands in for a title that Kafka has dropped, but does not show that old comments were read.
    assert revisits(first[::-1], {"title": "A"}) == ("A", None)
    assert revisits(first[::-1], {"title": "A"}, resumed_at=1) == ("A", Revisit(0, False))
    assert revisits(first[1:], {"title": "A"}) == ("A", None)


async def test_a_comment_that_the_model_cannot_take_gets_no_side_but_a_broken_model_skips_none():
    odd = {"long": failure(400), "rude": completion(None, refusal="No"), "odd": completion('{"stance": 7}')}
    questions = [Question("P", text) for text in ("good", "maybe good", *odd, "bad", "hello")]
    mock = Chat(lambda text: odd.get(json.loads(text)["comment"], by_keyword(text)))
    async with serving(mock), ChatModel("m", f"{mock.url}/v1/", KEY) as chat:
        model = EndpointModel(chat)
        assert await model.sides(questions) == [Side("support", 0.9), *[None] * 4, Side("oppose", 0.9), None]
        mock.fault = lambda: failure(400, "response_format is not supported")
        with pytest.raises(ModelUnavailable, match="response_format is not supported"):
            await model.sides(questions)


def request(**terms):
    return GateAsked(**Driver().send(opening(**{"plan": "Do it.", "keys": ["k"]} | terms))[0])


@pytest.mark.parametrize(
    ("response", "error", "wait"),
    [
        (lambda: failure(429, **{"Retry-After": "7"}), "answered 429", 7),
        (lambda: failure(401, f"Bad key {KEY}"), "'Bad key ...'", 2),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "answered 307", 2),
        (lambda: web.Response(text="<html>"), "no chat completion", 2),
        (lambda: completion('{"k": "a"}', "length"), "cut short", None),
        (lambda: completion("[]"), "not a JSON object", None),
        (lambda: completion(None), "not a JSON object", None),
    ],
)
async def test_an_executor_turns_each_failure_into_an_error(response, error, wait):
    async with serving(Chat(lambda _: response())) as mock, ChatModel("m", f"{mock.url}/v1", KEY) as chat:
        echo = await read_plan(chat, "ada", request())
    assert error in echo["error"]
    assert echo.get("retry_after_seconds") == wait


async def test_an_executor_asks_in_strict_form_and_passes_on_only_the_keys():
    unique = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}
    asked = request(keys=["k", "n"], choices={"k": ["a", "b"]}, schemas={"n": unique}, expected={"n": [4711]})
    answer = completion('{"k": "a", "error": "x", "executor_id": "bob"}')
    async with serving(Chat(lambda _: answer)) as mock, ChatModel("m", f"{mock.url}/v1", KEY) as chat:
        assert await read_plan(chat, "ada", asked) == {"k": "a", "n": None}
        mock.answer = lambda _: {"k": {"any": 1}}
        assert await read_plan(chat, "ada", request(compare={"k": "json"})) == {"k": {"any": 1}}
        assert "no plan" in (await read_plan(chat, "ada", request(plan=None)))["error"]
    strict, loose = (each["response_format"]["json_schema"] for each in mock.requests)
    assert (strict["strict"], loose["strict"]) == (True, False)
    assert (strict["schema"]["required"], strict["schema"]["additionalProperties"]) == (["k", "n"], False)
    assert strict["schema"]["properties"]["k"]["anyOf"][0]["enum"] == ["a", "b"]
    assert not any(word in json.dumps(mock.requests) for word in ("uniqueItems", "4711"))


async def test_a_replay_reads_each_comment_as_it_stands_in_the_end(tmp_path):
    events = [
        *(comment("A good plan.", name) for name in ("ann", "bo", "edited", "deleted", "erased")),
        comment("A good plan.", "untitled", thread_id="other"),
        comment("A bad plan.", "edited", version=1),
        ThreadUpdated(thread_id="t", version=1, title="Close the street"),
    ]
    lines = [event.model_dump_json(exclude_none=True) for event in events]
    lines += ['{"type": "comment.deleted", "thread_id": "t", "comment_id": "deleted"}']
    lines += ['{"type": "author.deleted", "author_id": "erased"}']
    (file := tmp_path / "events.jsonl").write_text("\n".join(lines))
    async with serving(Chat()) as mock:
        flags = "--json", "--model", "m", "--model-url", f"{mock.url}/v1"
        done = await asyncio.to_thread(run_ayes, "replay", file, *flags, AYES_MODEL_KEY=KEY)
        refused = await asyncio.to_thread(run_ayes, "replay", file, *flags)
    score = next(each for each in map(json.loads, done.stdout.splitlines()) if each["thread_id"] == "t")
    assert (score["voices"]["support"], score["voices"]["oppose"], score["modelled"]) == (2, 1, 3)
    assert "3 of 3 comments.\n1 more" in done.stderr
    assert (refused.returncode, refused.stdout, "answered 401" in refused.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("Thanks for this! Cars are loud. Who agrees?", "Cars are loud."),
        ("Thanks to the ban, the air is clean.", "Thanks to the ban, the air is clean."),
        ('The link in "Ban cars (now)" is broken.', "The link in  is broken."),
    ],
)
def test_an_entailment_model_is_shown_only_statements(text, statements):
    assert statements_in(Question("Ban cars (now)", text)) == statements

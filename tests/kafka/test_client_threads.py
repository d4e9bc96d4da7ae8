"""Publishing, subscribing and reading, on Kafka, over HTTP and in memory alike."""

import pytest

from ayes.client import AyesError, InvalidEvent
from ayes_schemas import CommentPosted, ThreadDeleted, Topic
from tests.support.clients import comment, over_http_too, score_with, soon
from tests.support.cluster import until

pytest_plugins = ["tests.support.worlds"]


async def publish_and_score(world, thread, number, **fields):
    await world.client.publish(comment(thread, number, **fields))
    return await score_with(world.client, thread, number)


async def test_models_and_dicts_are_published_alone_or_together(world):
    thread = world.name("thread é/✓")
    await world.client.publish(CommentPosted(**comment(thread, 0)))
    await world.client.publish([])
    await world.client.publish(comment(thread, n, body="x" * 500) for n in range(1, 1500))
    score = await score_with(world.client, thread, 1500)
    assert (score.comments, score.voices.support, score.status) == (1500, 1500, "consensus_for")


@over_http_too
async def test_a_thread_its_vote_its_voices_and_its_sources_are_read(world):
    thread, ayes = world.name("../é t"), world.client
    reads = ayes.thread, ayes.vote, ayes.voices, ayes.sources
    assert [await read(thread) for read in reads] == [None, None, [], []]
    await ayes.publish(comment(thread, n, cites=[f"rfc:{n + 1}", "rfc:1"]) for n in range(250))
    score = await score_with(ayes, thread, 250)
    assert (await ayes.thread(thread), await ayes.vote(thread)) == (score, None)
    assert [voice.author_id for voice in await ayes.voices(thread)] == sorted(f"a{n}" for n in range(250))
    first, *rest = await ayes.sources(thread)
    assert (first.source, first.authors, len(rest)) == ("rfc:1", 250, 249)
    await ayes.publish({"type": "thread.updated", "thread_id": thread, "version": 1, "rule": "majority"})
    vote = await until(lambda: ayes.vote(thread))
    assert (vote.vote.passing, vote.vote.binding.support) == (True, 250)


async def test_one_bad_event_keeps_all_from_being_sent(world):
    thread = world.name("t")
    with pytest.raises(InvalidEvent, match="2 of 3 events are invalid") as raised:
        await world.client.publish(
            [comment(thread, 7), comment(thread, 8, stance="?"), {"thread_id": thread}]
        )
    assert list(raised.value.faults) == [1, 2]
    assert (await publish_and_score(world, thread, 1)).comments == 1


@over_http_too
async def test_a_subscriber_gets_the_current_state_once_and_then_the_changes(world):
    thread, other = world.name("t"), world.name("other")
    for number in (1, 2, 3):
        await publish_and_score(world, thread, number)
    scores = world.another_client().scores([thread])
    assert (await soon(anext(scores))).comments == 3
    await world.client.publish([comment(other, 1), ThreadDeleted(thread_id=thread)])
    last = await soon(anext(scores))
    assert (last.thread_id, last.status) == (thread, "deleted")


@over_http_too
async def test_a_subscriber_can_leave_out_the_current_state(world):
    old, new = world.name("old"), world.name("new")
    await publish_and_score(world, old, 1)
    first = world.spawn(anext(world.client.scores([old, new], start="now")))
    for number in range(1, 1000):
        await publish_and_score(world, new, number)
        if first.done():
            break
    assert first.result().thread_id == new


@over_http_too
async def test_citations_are_followed_row_by_row(world):
    thread = world.name("t")
    await publish_and_score(world, thread, 1, body="See arXiv:2309.11495 and RFC 7282")
    rows = world.client.citations(thread)
    assert {(await soon(anext(rows))).source for _ in range(2)} == {"arxiv:2309.11495", "rfc:7282"}
    await world.client.publish(comment(thread, 2, body="RFC 7282"))
    row = await soon(anext(rows))
    assert (row.source, row.authors) == ("rfc:7282", 2)


async def test_stale_repeated_and_unreadable_rows_are_dropped(world):
    thread = world.name("t")
    old, new = [await publish_and_score(world, thread, number) for number in (1, 2)]
    await world.forge(Topic.SCORES, thread, old)
    scores = world.client.scores(thread)
    assert await soon(anext(scores)) == new
    await world.forge(Topic.SCORES, thread, old, new, b"\xff not JSON")
    await world.client.publish(comment(thread, 3))
    assert (await soon(anext(scores))).comments == 3


async def test_a_group_resumes_where_it_stopped_and_still_knows_what_is_stale(world):
    done, last, missed = threads = [world.name(stem) for stem in ("done", "last", "missed")]
    old, new = [await publish_and_score(world, done, number) for number in (1, 2)]
    scores = world.another_client().scores(threads, group=world.name("g"))
    assert await soon(anext(scores)) == new
    unfinished = await publish_and_score(world, last, 1)
    assert await soon(anext(scores)) == unfinished
    await scores.aclose()

    await world.forge(Topic.SCORES, done, old)
    meanwhile = await publish_and_score(world, missed, 1)
    scores = world.another_client().scores(threads, group=world.name("g"))
    resumed = [await soon(anext(scores)) for _ in range(2)]
    assert sorted(resumed, key=lambda score: score.thread_id) == [unfinished, meanwhile]
    await world.client.publish(comment(done, 3))
    assert (await soon(anext(scores))).comments == 3


@over_http_too
async def test_closing_the_client_ends_whatever_waits_on_it(world):
    thread, gate = world.name("t"), world.name("g")
    await publish_and_score(world, thread, 1)
    scores = world.client.scores(thread)
    await soon(anext(scores))
    waits = [world.spawn(anext(scores)), world.spawn(world.client.open_gate(gate))]
    await world.logged(Topic.GATES, gate, 1)
    await world.client.close()
    for wait in [*waits, world.client.publish(comment(thread, 2))]:
        with pytest.raises(AyesError, match="closed"):
            await soon(wait)

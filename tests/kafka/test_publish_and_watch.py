import asyncio
import json
import signal
from asyncio.subprocess import PIPE
from contextlib import suppress

import pytest

from ayes.kafka.partitioning import partition_of
from tests.support.broker import free_port
from tests.support.commands import AYES, environment

COMMENT = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1, "cites": ["RFC 9110"]}


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def passing_gate(gate, **terms):
    opening = {"type": "gate.opened", "gate_id": gate, "executors": ["a"], "keys": ["k"], **terms}
    return opening, {"gate_id": gate, "executor_id": "a", "k": "v"}


@pytest.fixture
async def ayes(cluster):
    """Starts a command with all three streams piped."""
    started = []

    async def start(*arguments):
        variables = environment(AYES_BROKER=cluster.address, AYES_PREFIX=cluster.prefix)
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        started.append(await asyncio.create_subprocess_exec(*AYES, *arguments, env=variables, **pipes))
        return started[-1]

    await cluster.create_topics()
    yield start
    for process in started:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def read_until(process, last):
    """The lines up to and including those that hold each text in `last`."""
    read = []
    async with asyncio.timeout(90):
        while not all(any(text in line for line in read) for text in last):
            read.append((await process.stdout.readline()).decode())
            assert read[-1], await process.stderr.read()
    return read


async def test_good_lines_arrive_in_order_under_their_keys_and_bad_ones_are_named(cluster, ayes):
    comments = [COMMENT | {"comment_id": number, "thread_id": f"t{number % 5}"} for number in range(5000)]
    bad = [COMMENT | {"weight": -1}, COMMENT | {"cites": ["no source"]}]
    process = await ayes("publish", "-")
    output, errors = await process.communicate(lines(*bad, *comments, *passing_gate("g")))

    assert (process.returncode, output) == (1, b"Published 5,002 events, and refused 2.\n")
    weight, cites = errors.decode().splitlines()
    assert weight.startswith("stdin: line 1: weight:")
    assert cites.startswith("stdin: line 2: cites")
    records = (await cluster.read("comments")).records
    for thread in (f"t{number}" for number in range(5)):
        sent = [record for record in records if record.key == thread.encode()]
        assert [json.loads(record.value) for record in sent] == [
            c for c in comments if c["thread_id"] == thread
        ]
        assert {record.partition for record in sent} == {partition_of(thread, 2)}
    assert [record.key for record in (await cluster.read("echoes")).records] == [b"g", b"g"]


async def test_a_line_is_sent_while_its_pipe_stays_open(cluster, ayes):
    process = await ayes("publish", "-")
    process.stdin.write(lines(COMMENT))
    await (await cluster.tail("comments")).until(lambda tail: tail.records)
    process.send_signal(signal.SIGINT)
    assert (await process.wait(), await process.stderr.read()) == (130, b"")


async def test_no_broker_is_one_line(ayes):
    process = await ayes("publish", "-", "--broker", f"127.0.0.1:{free_port()}", "--timeout", "0.5")
    output, errors = await process.communicate(lines(*[COMMENT] * 3000))
    [message] = errors.decode().splitlines()
    assert (process.returncode, output) == (1, b"")
    assert "ayes up" in message


async def test_watch_shows_what_is_there_and_follows_what_was_asked_for(cluster, ayes):
    await cluster.start_worker()
    await cluster.send(COMMENT, COMMENT | {"thread_id": "other"}, *passing_gate("unrelated"))
    await cluster.caught_up()
    thread = await ayes("watch", "--thread", "t", "--json")
    gate = await ayes("watch", "--gate", "g")
    everything = await ayes("watch")

    read = await read_until(thread, ["thread.scored", "source.cited"])
    await cluster.send(COMMENT | {"comment_id": "d", "cites": []}, *passing_gate("g", thread_id="t"))
    read += await read_until(thread, ['"comments":2', "gate.decided"])
    assert {json.loads(line)["thread_id"] for line in read} == {"t"}
    assert await read_until(gate, ["pass"]) == ["gate    g  asked  round 0\n", "gate    g  pass  round 0\n"]
    await read_until(everything, ["thread  other", "source  t  rfc:9110", "unrelated  pass"])

    gate.send_signal(signal.SIGINT)
    assert (await gate.wait(), await gate.stderr.read()) == (130, b"")


async def test_watch_gives_a_vote_in_words_with_names_where_it_can(cluster, ayes):
    worker = await cluster.start_worker()
    terms = {"type": "thread.updated", "thread_id": "t", "version": 1, "title": "Ship", "voters": ["a", "b"]}
    await cluster.send(
        COMMENT | {"stance": "support"}, terms | {"rule": {"min_support": 2}, "closes_at": 4e9}
    )
    await cluster.caught_up()
    named = await ayes("watch", "--thread", "t", "--url", worker.url, "--changes")
    nameless = await ayes("watch", "--thread", "t", "--url", f"127.0.0.1:{free_port()}")
    as_json = await ayes("watch", "--json")

    needs = "vote    t  needs 1 more binding +1; closes in"
    await read_until(named, [needs, "1 for: a", "1 yet to vote: b", "change  t  insufficient, not passing"])
    await read_until(nameless, [needs, "binding 1 for; 1 awaited"])
    assert (await nameless.stderr.readline()).startswith(b"Showing counts without names. Cannot reach")
    await cluster.send({"type": "thread.closed", "thread_id": "t"})
    await read_until(nameless, ["failed when it was closed; it needed 1 more binding +1", "1 never heard: b"])
    events = list(
        map(json.loads, await read_until(as_json, ["thread.scored", "source.cited", "thread.decided"]))
    )
    assert {event["type"] for event in events} == {"thread.scored", "source.cited", "thread.decided"}


async def test_watch_ends_quietly_when_its_reader_leaves(cluster):
    await cluster.create_topics()
    shell = await asyncio.create_subprocess_exec(
        *("bash", "-o", "pipefail", "-c", '"$@" | true', "bash", *AYES, "watch"),
        env=environment(AYES_BROKER=cluster.address, AYES_PREFIX=cluster.prefix),
        stderr=PIPE,
    )
    async with asyncio.timeout(90):
        assert (await shell.wait(), await shell.stderr.read()) == (0, b"")


async def test_a_past_deadline_waits_for_all_of_the_input_and_for_a_second_try(cluster, ayes):
    def terms(thread):
        return {"type": "thread.updated", "thread_id": thread, "version": 1, "closes_at": 100}

    def supporters(count):
        return [COMMENT | {"comment_id": n, "author_id": n, "stance": "support"} for n in range(count)]

    await cluster.start_worker()
    decisions = await cluster.tail("decisions")

    def decided(tail):
        return {event["thread_id"]: event for event in tail.events if event["type"] == "thread.decided"}

    cut = await ayes("publish", "-", "--rule", "majority")
    cut.stdin.write(lines(terms("t"), *supporters(1)))
    await (await cluster.tail("scores")).until(lambda tail: any(score["comments"] for score in tail.events))
    cut.terminate()
    assert (await cut.wait(), b"1 vote may be on hold" in await cut.stderr.read()) == (143, True)

    # A vote that comes later with no hold is decided, so the first has had its chance.
    await cluster.send(terms("later") | {"rule": "lazy"})
    assert list(await decisions.until(decided)) == ["later"]

    again = await ayes("publish", "-", "--rule", '{"min_support": 3}')
    assert await again.communicate(lines(terms("t"), *supporters(3000))) == (
        b"Published 3,001 events.\n",
        b"",
    )
    decision = await decisions.until(lambda tail: decided(tail).get("t"))
    assert (decision["vote"]["binding"]["support"], decision["rule"]["min_support"]) == (3000, 3)

"""ayes dead-letters: list, export, mend and send again."""

import asyncio
import json
from base64 import b64decode

import pytest

from ayes.cli import main
from ayes_schemas import limits

GOOD = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1, "stance": "support"}
MISSPELT = json.dumps(GOOD | {"stance": "suport"}).encode()


@pytest.fixture
def ayes(cluster, capsys):
    async def run(*flags):
        arguments = [
            "dead-letters",
            "--broker",
            cluster.address,
            "--prefix",
            cluster.prefix,
            *map(str, flags),
        ]
        with pytest.raises(SystemExit) as ended:
            await asyncio.to_thread(main, arguments)
        return ended.value.code, *capsys.readouterr()

    return run


async def post(cluster, value, offset, cause="conflict", topic="comments"):
    """A dead letter as a worker writes it."""
    headers = {
        "cause": cause,
        "reason": "why",
        "topic": cluster.prefix + topic,
        "partition": 0,
        "offset": offset,
    }
    headers = [(name, str(text).encode()) for name, text in headers.items()]
    await cluster.send(value, topic="dead-letters", partition=0, headers=headers)


def bytes_of(letter, name):
    if letter[f"{name}_base64"]:
        return b64decode(letter[f"{name}_base64"])
    return None if letter[name] is None else letter[name].encode()


async def test_letters_are_exported_whole_and_a_mended_one_is_scored(cluster, ayes, tmp_path):
    huge = json.dumps(GOOD).encode() + b" " * limits.EVENT_BYTES
    values = [MISSPELT, b"\xff\x00", None, b"", "\x1b[2J[bold]\u2028\r\né".encode(), huge]
    await cluster.send(*values, topic="comments", partition=0, key=b"\xfe")
    await cluster.start_worker()
    await cluster.caught_up()
    export = tmp_path / "letters.jsonl"

    assert await ayes("--export", export) == (0, "Exported 6.\n", "")
    assert (await ayes("--json"))[1] == export.read_text()
    letters = list(map(json.loads, export.read_text().splitlines()))
    assert [bytes_of(letter, "value") for letter in letters] == [*values[:5], huge[: limits.EVENT_BYTES]]
    assert {bytes_of(letter, "key") for letter in letters} == {b"\xfe"}
    assert [letter["truncated"] for letter in letters] == [False] * 5 + [True]
    assert (letters[0]["id"], letters[0]["cause"]) == (f"{cluster.prefix}comments:0:0", "invalid_field")

    _, table, _ = await ayes()
    assert r"\x1b[2J[bold]" in table
    assert "Showing 6 of 6: 3 not_json, 1 invalid_field, 1 null_value, 1 too_large." in table

    code, out, err = await ayes("--resend")
    assert (code, out) == (1, "Sent 0, refused 6.\n")
    assert "comments:0:0: stance: must be" in err
    assert "comments:0:5: only the first 1 MiB" in err

    # As an editor on Windows saves it.
    export.write_text(export.read_text().replace("suport", "support") + "\n", "utf-8-sig", newline="\r\n")
    mended = await ayes("--from", export, "--cause", "invalid_field", "--resend", "--json")
    assert mended == (0, '{"sent":1,"refused":0}\n', "")
    scores = await cluster.tail("scores")
    assert (await scores.until(lambda tail: tail.latest()))["t"]["voices"]["support"] == 1


async def test_repeats_come_once_and_the_table_shows_the_latest(cluster, ayes):
    await cluster.create_topics()
    assert await ayes() == (0, "No dead letters.\n", "")
    for offset in (0, 1, 0, 1, 2):
        await post(cluster, b"{}", offset)
    await cluster.send(b"stray", topic="dead-letters", partition=0)

    _, table, _ = await ayes("--limit", 2)

    ids = [line.split()[0] for line in table.splitlines() if cluster.prefix in line]
    assert ids == [f"{cluster.prefix}comments:0:2", f"{cluster.prefix}dead-letters:0:5"]
    assert "Showing 2 of 4: 3 conflict, 1 unknown." in table


async def test_only_the_chosen_letters_go_back_each_to_its_own_topic(cluster, ayes):
    comment, opening = json.dumps(GOOD).encode(), b'{"type": "gate.opened", "gate_id": "g"}'
    await post(cluster, comment, 0)
    await post(cluster, comment, 1)
    await post(cluster, opening, 0, topic="echoes")
    chosen = "--id", f"{cluster.prefix}comments:0:1", "--id", f"{cluster.prefix}echoes:0:0"

    assert await ayes("--resend", *chosen, "--id", "typo") == (
        1,
        "",
        "ayes: No dead letter has the id typo\n",
    )
    assert await ayes("--resend", *chosen) == (0, "Sent 2, refused 0.\n", "")

    for topic, sent in [("comments", (b"t", comment)), ("echoes", (b"g", opening))]:
        assert [(record.key, record.value) for record in (await cluster.read(topic)).records] == [sent]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"value": GOOD}, "line 2: value: Input should be a valid string"),
        ({"value_base64": "e30="}, "line 2: give value or value_base64, not both"),
        ({"value": None, "value_base64": "?"}, "line 2: value_base64:"),
    ],
)
async def test_a_broken_export_is_named_and_nothing_is_sent_or_written(
    cluster, ayes, tmp_path, change, message
):
    await post(cluster, json.dumps(GOOD).encode(), 0)
    export, copy = tmp_path / "letters.jsonl", tmp_path / "copy.jsonl"
    _, line, _ = await ayes("--json")
    export.write_text(text := line + json.dumps(json.loads(line) | change))

    for action in (["--resend"], ["--export", copy]):
        code, _, err = await ayes("--from", export, *action)
        assert (code, message in err) == (1, True), err
    assert (await ayes("--export", export))[0] == 2

    assert ((await cluster.read("comments")).records, copy.exists(), export.read_text()) == ([], False, text)

"""The published contract is current, and still takes every event that it ever took."""

import json
from functools import reduce
from pathlib import PurePosixPath

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from ayes_schemas import BadEvent, ExecutorEchoed, Topic
from ayes_schemas.decoding import COMMENT_TYPES, ECHO_TYPES, decode_comment, decode_echo
from schemas import generate
from tests.support.deployment import ROOT, load, output_of, program
from tests.support.releases import is_within

EXAMPLES = "schemas/examples"
REMOVED = {"ignored_fields"}  # Fields of earlier examples that CHANGELOG.md lists as gone.
CURRENT = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in ROOT.glob(f"{EXAMPLES}/*/*")
}


def type_of(path):
    return PurePosixPath(path).parent.name


def published(kind):
    return Draft202012Validator(json.loads((generate.FOLDER / f"json/{kind}.json").read_text()))


def read(kind, text):
    """As a worker reads an input, or a subscriber an output."""
    if kind in COMMENT_TYPES or kind in ECHO_TYPES:
        return (decode_comment if kind in COMMENT_TYPES else decode_echo)(text.encode())
    return generate.MODELS[kind].model_validate_json(text)


def check(path, text):
    """Unknown fields are ignored, so validating alone would miss a field that was renamed or dropped."""
    kind, example = type_of(path), json.loads(text)
    example = {name: value for name, value in example.items() if name not in REMOVED}
    event, schema = read(kind, text), published(kind)
    schema.validate(example)
    assert event.type == kind
    if kind not in COMMENT_TYPES | ECHO_TYPES:
        assert is_within(example, event.model_dump(mode="json"))
    elif not isinstance(event, ExecutorEchoed):
        assert example.keys() <= schema.schema["properties"].keys()


def faults_in_history(repository):
    """Checks every version that any example has had, so that no edit or deletion can hide a break."""

    def git(*arguments):
        return output_of(program("git"), "-c", "core.quotePath=false", *arguments, cwd=repository)

    assert git("rev-parse", "--is-shallow-repository") == "false\n", "Run: git fetch --unshallow"
    every_change = "--raw", "--no-abbrev", "--no-renames", "--root", "-m", "--full-history"
    changes = git("log", "--format=", *every_change, "--", EXAMPLES)
    changed = (line.split(maxsplit=5) for line in changes.splitlines() if line)
    versions = {(path, blob) for _, _, _, blob, how, path in changed if how != "D"}
    assert versions
    faults = []
    for path, blob in sorted(versions):
        try:
            check(path, git("cat-file", "blob", blob))
        except Exception as error:
            faults.append(f"{path} (git show {blob[:12]}): {error!r}")
    return faults


def test_the_generated_files_are_current():
    wanted = generate.files()
    paths = {*wanted, *generate.FOLDER.glob("json/*")}
    stale = [path.name for path in paths if not path.exists() or path.read_text("utf-8") != wanted.get(path)]
    assert stale == [], "Run: make schemas"


def test_every_type_has_an_example_and_a_sound_schema():
    assert set(map(type_of, CURRENT)) == set(generate.MODELS)
    for kind in generate.MODELS:
        Draft202012Validator.check_schema(published(kind).schema)


@pytest.mark.parametrize("path", sorted(CURRENT))
def test_an_example_is_valid(path):
    check(path, CURRENT[path])


@pytest.mark.system
def test_every_example_of_an_earlier_commit_is_still_valid():
    assert faults_in_history(ROOT) == []


@pytest.mark.system
def test_editing_or_deleting_an_example_hides_no_break(tmp_path):
    folder = tmp_path / EXAMPLES / "thread.deleted"
    folder.mkdir(parents=True)
    good = {"type": "thread.deleted", "thread_id": "t"}
    git = program("git"), "-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"
    output_of(*git, "init", cwd=tmp_path)
    for examples in (
        {"deleted": good | {"thread_id": None}, "edited": good | {"dropped_field": 1}, "kept": good},
        {"edited": good, "kept": good},
    ):
        (folder / "deleted").unlink(missing_ok=True)
        for name, example in examples.items():
            (folder / name).write_text(json.dumps(example))
        output_of(*git, "add", "--all", cwd=tmp_path)
        output_of(*git, "commit", "--message", "Change the examples", cwd=tmp_path)

    assert [fault.split()[0].rpartition("/")[2] for fault in faults_in_history(tmp_path)] == [
        "deleted",
        "edited",
    ]


def test_an_output_field_that_the_model_has_lost_is_a_break():
    path = f"{EXAMPLES}/thread.scored/blocked.json"
    score = json.loads(CURRENT[path])
    score["blockers"][0]["dropped_field"] = 1
    with pytest.raises(AssertionError):
        check(path, json.dumps(score))


@pytest.mark.parametrize(
    ("kind", "event"),
    [
        ("comment.edited", {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1}),
        ("comment.deleted", {"thread_id": "t", "comment_id": "c" * 257}),
        ("executor.echoed", {"gate_id": "g"}),
        ("gate.opened", {"plan": "no id"}),
        ("gate.opened", {"gate_id": "g", "executors": []}),
    ],
)
def test_the_schema_refuses_what_a_worker_does(kind, event):
    event = {"type": kind, **event}
    assert not published(kind).is_valid(event)
    with pytest.raises(BadEvent):
        read(kind, json.dumps(event))


def test_asyncapi_puts_every_example_on_its_topic_and_has_no_loose_reference():
    document = load(generate.FOLDER / "asyncapi.yaml")
    channels = document["channels"].values()
    assert [channel["address"] for channel in channels] == [topic.named() for topic in Topic]
    messages = {name: message for channel in channels for name, message in channel["messages"].items()}
    for path, text in CURRENT.items():
        payload = messages[type_of(path)]["payload"] | {"components": document["components"]}
        Draft7Validator(payload).validate(json.loads(text))
    for operation in document["operations"].values():
        for reference in operation["messages"]:
            assert reduce(dict.get, reference["$ref"].split("/")[1:], document) in messages.values()

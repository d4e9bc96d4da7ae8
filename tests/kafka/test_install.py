"""The demo and the guide's examples, from an install that has only what the project declares and ships."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient
from uv import find_uv_bin

from tests.support.commands import environment, wait_until
from tests.support.pages import blocks

pytest_plugins = ["tests.support.worlds"]

CHECKOUT = Path(__file__).resolve().parents[2]
SOURCES = ["pyproject.toml", "hatch_build.py", "README.md", ".gitignore", "workers", "schemas", "client"]

# Worked out from the sample by the documented rules.
RESULTS = [
    r"drop-tls-1\.2 +blocked +\+0\.43 +4 +0 +1 +0 +6",
    r"let-agents-merge-alone +divided +\+0\.09 +5 +4 +0 +0 +9",
    r"release-every-tuesday +leaning_for +\+0\.25 +4 +2 +0 +0 +6",
    r"retry-with-idempotency-keys +consensus_for +\+0\.64 +8 +1 +0 +1 +10",
    r"rewrite-billing-from-scratch +consensus_against +-0\.50 +1 +5 +0 +0 +6",
    r"let-agents-merge-alone +arxiv:2309\.11495 +2 +2 +1 +1",
    r"plan-1-clear +0 +pass",
    r"plan-2-misread +1 +clarify +disagreed on parsed_positive_hypothesis_ids",
    r"plan-2-misread +1 +pass",
    r"plan-3-unanswered +2 +replan +no echo from .*mft_exec",
    r"invented",
    r"Vote +passed at its deadline",
    r"Binding +4 for: amara, bruno, chen, dalia",
]

WITHOUT_KAFKA = """
import sys
from ayes.client import Client, SetupError
import ayes.client.models

assert not [name for name in sys.modules if name.startswith(("ayes.kafka", "ayes.core"))]
try:
    Client(sys.argv[1])
except SetupError as error:
    sys.exit("ayes-client[kafka]" not in str(error))
sys.exit("Kafka's address was taken")
"""
VISIT_THE_FORUM = """
import time
from forum import app

visitor = app.test_client()
assert '<ayes-meter thread="tea" ticket="' in visitor.get("/tea").text
assert visitor.post("/tea", data={"name": "ann", "body": "+1"}).status_code == 302
while (closed := visitor.post("/tea/close")).status_code == 409:
    time.sleep(0.1)
assert closed.json == {"result": "passed", "voices": {"ann": "support"}}
"""


def run(*command, cwd, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def install(requirement, folder):
    """The ayes command of a new venv."""
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    add(folder, requirement)
    assert run("venv/bin/ayes", "--version", cwd=folder).stdout.endswith(" (source)\n")
    return folder / "venv" / "bin" / "ayes"


def add(folder, *arguments):
    pins = CHECKOUT / "deploy" / "constraints.txt"
    run(
        find_uv_bin(),
        "pip",
        "install",
        "--python",
        "venv",
        "--constraint",
        pins,
        *arguments,
        cwd=folder,
        AYES_BUILD="source",
    )


def assert_runs_the_guide(folder, thread, **variables):
    """Visits the example site, and runs the subscriber until its first score, on this thread."""
    shutil.copy(CHECKOUT / "docs" / "examples" / "forum.py", folder)
    [(_, subscriber)] = blocks("docs/guides/subscribe.md", "python")
    script = f"{VISIT_THE_FORUM}{subscriber}    break".replace("tea", thread)
    printed = run("venv/bin/python", "-c", script, cwd=folder, **variables)
    assert (printed.stdout, printed.stderr) == ("passed\ninsufficient ['ann']\n1\n", "")


def assert_shows_the_results(demo):
    assert [pattern for pattern in RESULTS if not re.search(pattern, demo.stdout)] == [], demo.stdout
    assert "Traceback" not in demo.stderr


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree's sources, so that changes are tested before they are committed."""
    names = run("git", "ls-files", "-z", "-co", "--exclude-standard", *SOURCES, cwd=CHECKOUT).stdout
    for name in names.split("\0"):
        if (CHECKOUT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, tmp_path / "source" / name)
    return tmp_path / "source"


@pytest.mark.long
def test_the_demo_runs_from_the_wheel_on_its_own_kafka(source, tmp_path, served_worker):
    run(find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, cwd=source, CC="no-such-compiler")
    [wheel] = tmp_path.glob("*-py3-none-any.whl")
    ayes = install(f"ayes[local] @ {wheel.as_uri()}", tmp_path)
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    # The rules of a user's own deployment must not change the demo.
    demo = run(ayes, "demo", "--once", cwd=scratch, TMPDIR=str(scratch), AYES_MIN_VOICES="50")

    assert_shows_the_results(demo)
    assert list(scratch.iterdir()) == []
    without_its_extra = subprocess.run([ayes, "mcp", "--name", "a"], input="", capture_output=True, text=True)
    assert (without_its_extra.returncode, "`mcp` extra" in without_its_extra.stderr) == (2, True)
    add(tmp_path, "flask")
    assert_runs_the_guide(tmp_path, "whole", AYES_BROKER=served_worker.url)


@pytest.mark.long
def test_the_client_s_own_wheel_is_small_and_runs_the_guide(source, tmp_path, served_worker, served):
    run(find_uv_bin(), "build", "--out-dir", tmp_path, cwd=source / "client")  # by way of a source archive
    [wheel] = tmp_path.glob("ayes_client-*-py3-none-any.whl")
    assert tomllib.loads((source / "pyproject.toml").read_text())["project"]["version"] in wheel.name
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    add(tmp_path, "--only-binary", ":all:", wheel)
    assert len(list(tmp_path.glob("venv/lib/*/site-packages/*.dist-info"))) <= 15
    run("venv/bin/python", "-c", WITHOUT_KAFKA, served.broker, cwd=tmp_path)
    add(tmp_path, "flask")
    assert_runs_the_guide(tmp_path, "light", AYES_BROKER=served_worker.url)

    add(tmp_path, f"ayes-client[kafka] @ {wheel.as_uri()}")
    on_kafka = {"AYES_BROKER": served.broker, "AYES_PREFIX": served.prefix, "METER_URL": served_worker.url}
    assert_runs_the_guide(tmp_path, "kafka", **on_kafka)
    add(tmp_path, f"ayes-client[testing] @ {wheel.as_uri()}")
    [(_, test)] = blocks("docs/client.md", "python")
    run("venv/bin/python", "-c", f"{test}asyncio.run(test_a_silent_executor_forces_a_replan())", cwd=tmp_path)


@pytest.mark.long
def test_the_demo_runs_from_a_git_url_on_a_given_kafka(source, tmp_path, broker, prefix):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy the sources"]):
        run("git", *step, cwd=source)
    ayes = install(f"ayes @ git+{source.as_uri()}", tmp_path)

    assert_shows_the_results(run(ayes, "demo", "--broker", broker.address, "--prefix", prefix, cwd=tmp_path))

    admin = AdminClient({"bootstrap.servers": broker.address})
    wait_until(lambda: not any(name.startswith(prefix) for name in admin.list_topics(timeout=30).topics))

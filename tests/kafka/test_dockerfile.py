"""The Dockerfile's own commands, with a scratch folder for its first stage and a bare venv for its last.

Nothing is compiled here, since that takes minutes and `make test-newest` does it.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.cluster import until
from tests.support.commands import environment
from tests.support.deployment import ROOT, dockerfile, image_variables, output_of


def copy_into(folder, *paths):
    """What COPY does, to what .dockerignore lets through."""
    *sources, target = paths
    for source in sources:
        assert f"!{source}" in (ROOT / ".dockerignore").read_text().splitlines()
        if (ROOT / source).is_dir():
            shutil.copytree(ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / source, folder / target)


@pytest.mark.long
async def test_the_image_installs_starts_works_and_stops(cluster, tmp_path):
    source, venv, last = tmp_path / "source", tmp_path / "venv", dict(dockerfile())
    source.mkdir()
    output_of(sys.executable, "-m", "venv", venv)
    variables = environment(PATH=f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}", PYTHONPATH="")
    first_folder = next(rest for name, rest in dockerfile() if name == "WORKDIR")
    for name, rest in dockerfile():
        if name == "COPY" and rest.startswith("--from=build"):
            built, target = rest.split()[1:]
            assert target == "/usr/local"  # where the image's Python is
            shutil.copytree(built.replace(first_folder, str(source)), venv, dirs_exist_ok=True)
            shutil.rmtree(source)
        elif name == "COPY":
            copy_into(source, *rest.split())
        elif name == "RUN" and rest.startswith("ayes"):
            guard = subprocess.run(rest, shell=True, capture_output=True, env=variables)
            assert (guard.returncode, guard.stderr) == (1, b"")  # It refuses what is not compiled.
        elif name == "RUN" and not rest.startswith("useradd"):
            only_wheels = {"PIP_ONLY_BINARY": ":all:", "PIP_COMPILE": "false", "CC": "no-such-compiler"}
            output_of("sh", "-c", rest, cwd=source, env=variables | only_wheels)
    assert output_of("ayes", "--version", env=variables).endswith("(source)\n")
    entrypoint, arguments = json.loads(last["ENTRYPOINT"]), json.loads(last["CMD"])
    assert shutil.which(entrypoint[0], path=variables["PATH"]).startswith(str(venv))

    worker = cluster.worker(host="127.0.0.1", read_token="r", publish_token="p")
    own = {f"AYES_{name.upper()}": str(value) for name, value in worker.settings.items()}
    inside = {"cwd": tmp_path, "env": variables | image_variables() | own}

    def health():
        check = json.loads(last["HEALTHCHECK"].partition(" CMD ")[2])
        return subprocess.run(check, capture_output=True, **inside).returncode

    with worker.log_file.open("wb") as log:
        worker.process = subprocess.Popen(entrypoint + arguments, stderr=log, **inside)
    await until(worker.is_ready)
    await cluster.send({"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1, "body": "+1"})
    scores = await cluster.tail("scores")

    assert (await scores.until(lambda tail: tail.latest()))["t"]["voices"]["support"] == 1
    assert (await worker.get("/"))[0] == 200
    assert health() == 0
    assert await worker.stop() == 0
    assert health() == 1
    assert all(json.loads(line)["event"] for line in worker.log.splitlines())

"""What must work where there is no POSIX, or where the system is strict."""

import json
import resource
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from ayes.cli import main
from ayes.cli.app import COMMANDS, MODULES, POSIX_COMMANDS
from ayes.web.stream import route
from tests.support.cluster import ROOT
from tests.support.commands import environment

NO_WINDOWS_WHEEL = {"faust-streaming", "uvloop"}
WITHOUT_POSIX = """
import asyncio, os, signal, subprocess, sys
sys.modules |= dict.fromkeys("fcntl resource termios tty pwd grp uvloop faust mode rocksdict".split())
del signal.SIGPIPE, signal.SIGKILL, signal.SIGHUP, os.fork, os.register_at_fork
import ayes.client, ayes.client.testing
from ayes.cli import main
"""
COMMENT = '{"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1, "body": "+1"}'


def run_without_posix(script):
    command = [sys.executable, "-c", WITHOUT_POSIX + script]
    return subprocess.run(command, env=environment(), input=COMMENT, capture_output=True, text=True)


def test_windows_is_asked_for_nothing_that_has_no_wheel_there():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]

    def needed_on(platform):
        found = map(Requirement, listed)
        return {r.name for r in found if not r.marker or r.marker.evaluate({"sys_platform": platform})}

    assert needed_on("linux") >= NO_WINDOWS_WHEEL
    assert not needed_on("win32") & NO_WINDOWS_WHEEL


def test_the_client_and_its_commands_need_no_posix():
    imports = "".join(f"import {MODULES[name]}\n" for name in COMMANDS if name not in POSIX_COMMANDS)
    result = run_without_posix(f"{imports}import ayes.cli.faults\nmain(['replay', '-', '--json'])")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["voices"]["support"] == 1


def test_the_list_of_commands_needs_no_posix():
    result = run_without_posix("main(['--help'])")
    assert (result.returncode, "worker" in result.stdout) == (0, True)


def test_a_closed_pipe_needs_no_sigpipe():
    closed = "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1)"
    result = run_without_posix(f"{closed}\nmain(['replay', '-', '--json'])")
    assert (result.returncode, result.stderr) == (141, "")


@pytest.mark.parametrize("command", POSIX_COMMANDS)
def test_a_command_that_needs_posix_says_so_in_one_line(command, monkeypatch, capsys):
    import ayes.cli.faults  # noqa: F401 - or its own imports would take this for Windows

    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match="2"):
        main([command, "--no-such-flag"])
    [line] = capsys.readouterr().err.splitlines()
    assert f"{command} needs Linux or macOS" in line


@pytest.mark.parametrize("refusal", [ValueError("not allowed"), PermissionError()])
def test_a_refused_limit_of_files_leaves_fewer_readers(refusal, monkeypatch):
    def refuse(*_):
        raise refusal

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", refuse)
    assert route._room_for_readers() == 128

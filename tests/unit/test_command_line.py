import subprocess
import sys
from importlib.metadata import version

import pytest

from ayes.cli import main
from ayes.cli.app import COMMANDS, MODULES
from ayes.cli.faults import as_fault
from ayes.core.threads import thread
from ayes.errors import AyesError
from tests.support.broker import free_port
from tests.support.commands import run_ayes

OAUTH = {"AYES_SASL_MECHANISM": "OAUTHBEARER"}


def ending(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code, *capsys.readouterr()


def test_version(capsys):
    form = "source" if thread.__file__.endswith(".py") else "compiled"
    assert ending(capsys, "--version") == (0, f"{version('ayes')} ({form})\n", "")


@pytest.mark.parametrize("name", [name.replace("_", "-") for name in COMMANDS])
def test_every_command_has_help(capsys, name):
    code, out, _ = ending(capsys, name, "--help")
    assert code == 0
    assert f"Usage: ayes {name}" in out


UNUSED = ("aiokafka", "ayes.core.text", "ayes.core.gate", "ayes.settings", "markdown_it", "prometheus_client")


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], (*UNUSED, "pydantic", "aiohttp", "asyncio")),
        (["threads"], UNUSED),
        (["thread", "t"], UNUSED),
        (["export"], UNUSED),
    ],
)
def test_a_light_command_imports_nothing_that_it_does_not_use(tmp_path, arguments, unused):
    script = """
import sys
from ayes.cli import main
if sys.argv[1] != "--help":
    import ayes.cli.reading
    ayes.cli.reading.read_from = lambda *_: sys.exit()
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""
    command = [sys.executable, "-c", script, *arguments]
    modules = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True).stderr.split()
    assert "cyclopts" in modules
    assert [name for name in modules if name.startswith(unused)] == []


def test_no_command_imports_faust_before_it_runs():
    imports = "".join(f"import {MODULES[name]}\n" for name in COMMANDS)
    script = f"{imports}import sys; print('faust' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["worker", "--port", "0"], {}, "--port (AYES_PORT): Input should be greater than or equal to 1"),
        (["worker"], {"AYES_MIN_VOICES": "few"}, "--min-voices (AYES_MIN_VOICES): Input should be"),
        (["worker", "--port", "0"], {"AYES_PORT": "6066"}, "--port"),
        (["worker", "--sasl-password", "hunter2"], {}, "go together"),
        (["worker", "--tls-key", "key.pem"], {}, "give --tls-cert too"),
        (["worker", "--oauth-scope", "kafka"], {}, "need sasl_mechanism OAUTHBEARER"),
        (["worker"], OAUTH, "either oauth_token_url or oauth_token_source"),
        (["worker", "--oauth-token-url", "http://127.0.0.1"], OAUTH, "go together"),
        (["worker", "--oauth-token-url", "http://me:hunter2@127.0.0.1"], OAUTH, "--oauth-token-url"),
        (["worker", "--oauth-token-source", "a:b", "--sasl-password", "hunter2"], OAUTH, "takes no"),
        (["worker", "--oauth-extensions", "a"], OAUTH, "--oauth-extensions"),
        (["worker"], {"AYES_COMPRESSION": "zip"}, "AYES_COMPRESSION"),
        (["repair", "--data-dir", "absent"], {}, "there is no folder absent"),
        (["worker", "--processes", "0"], {}, "--processes (AYES_PROCESSES): Input should be greater"),
        (["up", "--processes", "9"], {}, "Pass --processes 8 or fewer"),
        (["up", "--tls"], {}, "--broker"),
        (["up", "--kafka-port", "70000"], {}, "--kafka-port"),
        (["up", "--port", "7000", "--kafka-port", "7000"], {}, "both 7000"),
        (["up", "--colour\x1b[2J"], {}, r"--colour\x1b[2J"),
        (["pubish"], {}, "publish"),
    ],
)
def test_a_wrong_setting_is_one_plain_line(capsys, monkeypatch, arguments, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    code, out, err = ending(capsys, *arguments)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert "hunter2" not in err


def test_an_absent_kafka_is_one_line():
    result = run_ayes("demo", "--broker", f"127.0.0.1:{free_port()}")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    assert "Cannot reach Kafka" in result.stderr


def test_a_fault_is_found_in_a_task_group_and_a_bug_keeps_its_traceback():
    fault = AyesError("mend this")
    assert as_fault(ExceptionGroup("tasks", [fault])) is fault
    assert as_fault(KeyError("bug")) is None

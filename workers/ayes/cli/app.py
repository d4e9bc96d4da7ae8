"""Lists the commands, and turns their errors into exit codes."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NoReturn

from cyclopts import App, ArgumentCollection, Parameter

from ayes.cli.help import GroupedHelp
from ayes.errors import SetupError

COMMANDS = {
    "demo": "See it work: a sample discussion and three gates, on a scratch Kafka.",
    "up": "Run everything: a worker that is restarted if it stops, and Kafka unless you have one.",
    "worker": "Run one worker. Give it more --processes, or run more, to share the load.",
    "notify": "Post decisions and verdicts to webhooks, and keep status comments on GitHub up to date.",
    "read": "Have a model read the comments that have no stance or marker, and publish its readings.",
    "executor": "Answer gates with a language model at an OpenAI-compatible endpoint.",
    "publish": "Send a file of events to Kafka, or to a worker's http:// address given as --broker.",
    "replay": "Work out a file's results with no broker.",
    "watch": "Follow scores, votes, citations and gates as they change.",
    "threads": "List the threads that need attention: the latest, largest, closest or soonest to close.",
    "thread": "Show a thread's vote and score, who stands where, and its citation table.",
    "citing": "List the threads that cite a source.",
    "vote": "Chair a vote: open, extend, close or cancel it, or rule on a comment.",
    "export": "Print the record of some threads, or of all: events that give the same results anywhere.",
    "explain": "Show how a comment is read: its stance, the words that gave it, and its sources.",
    "gates": "List recent gates, or report how gates have gone.",
    "gate": "Explain a gate: its rounds, each echo, who is awaited and until when.",
    "status": "Show the workers, their lag and any lost records. Asks only Kafka.",
    "doctor": "Check topics, rights, replication, identity and rules, and print each fix. Changes nothing.",
    "repair": "Mend a deployment that lost a topic, publish all results again, or add partitions.",
    "dead_letters": "List the events that were refused, export them, or send them again.",
    "mcp": "Serve gates and threads to an agent over MCP, on standard input and output.",
    "token": "Issue, list and revoke executors' tokens.",
}

# A command is the function of its name, in the module of its name unless this table says otherwise. The
# module is imported only when the command runs.
_SHARED_MODULES = {"demo": "up", "thread": "threads", "citing": "threads", "gate": "gates"}
MODULES = {name: f"ayes.cli.{_SHARED_MODULES.get(name, name)}" for name in COMMANDS}
POSIX_COMMANDS = ("demo", "up", "worker", "repair")
EXIT_BROKEN_PIPE = 141  # as if by SIGPIPE, which Windows does not have


def _from_file(_app: App, _commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    from ayes.cli.config import apply_file  # This import would slow --help down.

    apply_file(app, arguments)


def _version() -> str:
    from importlib.metadata import version  # So would this.

    return f"{version('ayes')} ({'compiled' if find_spec('ayes.compiled__mypyc') else 'source'})"


app = App(
    name="ayes",
    help="Tells a platform, live, whether its participants agree.",
    help_epilogue="A setting is a flag, a variable or a key in ayes.toml: --port, AYES_PORT or port.",
    config=_from_file,
    help_formatter=GroupedHelp(),
    help_format="plaintext",  # Markdown's parser is slow to load.
    version=_version,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    suppress_keyboard_interrupt=False,
)
for place, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"{MODULES[name]}:{name}", name=name.replace("_", "-"), help=summary, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command.

    It exits with 0, with 1 after a fault, or with 2 after one that trying again cannot mend.
    """
    # Or Python would print each of aiokafka's failed attempts before the one line that sums them up.
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
    atexit.register(gc.freeze)  # A last collection would take over a third of a short command's time.
    try:
        _check_platform(sys.argv[1:] if arguments is None else arguments)
        app(arguments, exit_on_error=False, print_error=False)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader left, as head does. Python would complain when it flushes the rest on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(EXIT_BROKEN_PIPE)
    except Exception as error:
        _exit_with(error)


def _check_platform(arguments: Sequence[str]) -> None:
    if sys.platform == "win32" and arguments and arguments[0] in POSIX_COMMANDS:
        raise SetupError(f"{arguments[0]} needs Linux or macOS. On Windows, run it in WSL or a container.")


def _exit_with(error: Exception) -> NoReturn:
    from ayes.cli.faults import as_fault  # These imports would slow --help down.
    from ayes.cli.render import plain

    fault = as_fault(error)
    if fault is None:
        raise error
    print(f"ayes: {plain(fault)}", file=sys.stderr)
    sys.exit(fault.exit_code)

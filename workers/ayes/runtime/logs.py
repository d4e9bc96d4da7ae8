"""Sets up the logs, which go to standard error: as readable lines on a terminal, and otherwise as JSON."""

import logging
import sys

import structlog
from structlog.typing import Processor

# These report every step of a rebalance, or every retry while Kafka is away, which the worker sums up itself.
_LIBRARY_LEVELS = {"faust": logging.ERROR, "mode": logging.ERROR, "aiokafka": logging.CRITICAL}


def configure_logs(level: str, fields: dict[str, object] | None = None) -> None:
    """Sets the level and the format of all logs. The `fields` are added to every line."""
    stamps: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("iso")]
    if fields:
        stamps.append(lambda _, __, line: {**line, **fields})
    # Tracebacks are plain: a frame's variables could hold a secret or a comment's body.
    renderers: list[Processor] = (
        [
            structlog.dev.ConsoleRenderer(
                exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
            )
        ]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    own = logging.getLogger("ayes.worker")
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(processors=[*stamps, formatter.wrap_for_formatter], logger_factory=lambda: own)
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            processors=[formatter.remove_processors_meta, *renderers],
            foreign_pre_chain=[*stamps, structlog.stdlib.ExtraAdder(["error"])],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in (own.name, "ayes.kafka"):  # not all of "ayes": Faust names loggers after our subclasses
        logging.getLogger(name).setLevel(level.upper())
    for name, usual in _LIBRARY_LEVELS.items():
        # Never their debug level, at which aiokafka logs the records themselves.
        logging.getLogger(name).setLevel(logging.INFO if level.lower() == "debug" else usual)

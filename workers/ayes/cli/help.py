"""Lays out --help in several panels, since the settings' flags would otherwise fill one long one."""

from cyclopts.help import DefaultFormatter, HelpEntry, HelpPanel
from rich.console import Console, ConsoleOptions

OTHER = "Options"
HTTP_SETTINGS = {"host", "port", "advertised_url", "read_token", "publish_token", "allow_anonymous"}
HTTP_SETTINGS |= {"worker_token", "require_executor_tokens"}


class GroupedHelp(DefaultFormatter):
    """Shows one panel for each kind of setting."""

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        if panel.format == "command" or panel.title != "Parameters":
            super().__call__(console, options, panel)
            return
        groups = _groups()
        panels: dict[str, list[HelpEntry]] = {title: [] for title in (OTHER, *groups)}
        for entry in panel.entries:
            setting = next(iter(entry.names), "").removeprefix("--").replace("-", "_")
            title = next((title for title, names in groups.items() if setting in names), OTHER)
            panels[title].append(_tidied(entry))
        for title, entries in panels.items():
            if entries:
                super().__call__(console, options, panel.copy(title=title, entries=entries))


def _groups() -> dict[str, set[str]]:
    from ayes.core.rules import Rules
    from ayes.kafka.connection import Connection  # The list of commands has no need of these.

    return {
        "Kafka": {*Connection.model_fields, "partitions", "replication", "session_timeout_seconds"},
        "HTTP": HTTP_SETTINGS,
        "Rules, which must be the same on every worker": set(Rules.model_fields),
    }


def _tidied(entry: HelpEntry) -> HelpEntry:
    """Shows a flag's default as it would be typed, and hides the --no- form of a flag that is off anyway."""
    if entry.default == "False":
        return entry.copy(default=None, negative_names=())
    if entry.default and entry.default.startswith("("):
        return entry.copy(default=entry.default.strip("()").replace("'", ""))
    return entry

"""Checks ayes.toml before a command runs, and gives its values to the flags that have a variable."""

from collections.abc import Iterator

from cyclopts import App, ArgumentCollection, Token

from ayes.config import PREFIX, SECTIONS, ConfigFile, unknown
from ayes.errors import SetupError

_WITHOUT_A_FLAG = ("secrets_dir", "executor_token")


def apply_file(app: App, arguments: ArgumentCollection) -> None:
    """Raises SetupError for an unknown key or a bad policy. A class of settings reads the file by itself."""
    file = ConfigFile()
    if file.values:
        _check(file, app, arguments)
    variables = file.variables()
    for argument in arguments:
        for name in argument.parameter.env_var or ():
            if variables.get(name) and not argument.tokens:
                place = file.place_of(name) or name
                argument.append(Token(keyword=place, value=variables[name], source="the settings"))


def _check(file: ConfigFile, app: App, arguments: ArgumentCollection) -> None:
    from ayes.connectors.policies import Policies  # These imports would slow every command down.
    from ayes.settings import Settings

    known = {*SECTIONS, *_WITHOUT_A_FLAG, *Settings.model_fields, *_keys_of(arguments)}
    if file.values.keys() - known:
        known.update(_keys_in(app))  # This imports every command.
    for key in file.values:
        if key not in known:
            raise SetupError(f"{file.place([key])}: {unknown(key, known)}")
    Policies()


def _keys_of(arguments: ArgumentCollection) -> Iterator[str]:
    for argument in arguments:
        yield from (name.removeprefix(PREFIX).lower() for name in argument.parameter.env_var or ())


def _keys_in(app: App) -> Iterator[str]:
    for command in (app[name] for name in app if not name.startswith("-")):
        if command.default_command is None:
            yield from _keys_in(command)
        else:
            yield from _keys_of(command.assemble_argument_collection())

"""Finds and reads ayes.toml, and the folder of secrets.

A setting comes from the first that has it: its flag, its variable, its file among the secrets, and ayes.toml.
"""

import os
import re
import tomllib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ayes.errors import SetupError

PREFIX = "AYES_"
DEFAULT_FILE = Path("ayes.toml")
SECTIONS = ("people", "votes", "notify")
MOST_BYTES = 4 * 1024 * 1024

# These are taken from the folder of ayes.toml, so that the file means the same wherever a command runs.
_PATHS = {"secrets_dir", "data_dir", "tls_ca", "tls_cert", "tls_key", "private_key"}
_HEADER = re.compile(r"\s*(\[\[?)([^\]=,]+)\]\]?\s*(?:#.*)?")
_KEY = re.compile(r"\s*([^=#\[]+?)\s*=")

Location = Sequence[str | int]


class ConfigFile:
    """The file that AYES_CONFIG names, or else ayes.toml in the working folder, if there is one."""

    def __init__(self) -> None:
        """Raises SetupError if the file cannot be read."""
        named = os.environ.get(f"{PREFIX}CONFIG")
        self.path = Path(named or DEFAULT_FILE)
        self.exists = bool(named) or os.path.lexists(self.path)
        self._text = self._read() if self.exists else ""
        try:
            self.values = self._with_paths(tomllib.loads(self._text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise SetupError(f"{self.path}: not TOML: {error}") from None

    def place(self, location: Location) -> str:
        """Names a value by its line and its key, or by those of the nearest table that is in the file."""
        lines = dict(self._lines())
        starts = (tuple(location[:length]) for length in range(len(location), 0, -1))
        line = next((f", line {lines[start]}" for start in starts if start in lines), "")
        return f"{self.path}{line}: {'.'.join(step for step in location if isinstance(step, str))}"

    def place_of(self, variable: str) -> str | None:
        """Gives the place of a setting that comes from this file, or that one of its tables lacks."""
        if variable in self._overrides():
            return None
        *tables, key = location = variable.removeprefix(PREFIX).lower().split("__")
        is_here = any(known == tuple(tables or [key]) for known, _ in self._lines())
        return self.place(location) if is_here else None

    def variables(self) -> dict[str, str]:
        """Gives every AYES_* setting as text, from wherever it is in force."""
        settings = {key: value for key, value in self.values.items() if key not in ("people", "votes")}
        return dict(_flattened(PREFIX, settings)) | self._overrides()

    def secrets_dir(self) -> Path | None:
        """Gives the folder whose files are named like variables, and hold their values."""
        variable = f"{PREFIX}SECRETS_DIR"
        if not (named := os.environ.get(variable) or self.values.get("secrets_dir")):
            return None
        if not (folder := Path(str(named))).is_dir():
            place = variable if os.environ.get(variable) else self.place(["secrets_dir"])
            raise SetupError(f"{place}: {folder} is not a folder")
        return folder

    def _overrides(self) -> dict[str, str]:
        folder, found = self.secrets_dir(), {}
        for path in folder.iterdir() if folder else ():
            if path.name.upper().startswith(PREFIX) and path.is_file():
                try:
                    found[path.name.upper()] = path.read_text(encoding="utf-8").strip()
                except (OSError, UnicodeError) as error:
                    reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
                    raise SetupError(f"cannot read {path}: {reason}") from None
                if found[path.name.upper()].startswith("\ufeff"):
                    raise SetupError(f"{path} starts with a byte order mark. Save it as plain UTF-8.")
        given = {name.upper(): value for name, value in os.environ.items() if value}
        return found | {name: value for name, value in given.items() if name.startswith(PREFIX)}

    def _read(self) -> str:
        try:
            with self.path.open("rb") as file:
                raw = file.read(MOST_BYTES + 1)
            if len(raw) > MOST_BYTES:
                raise SetupError(f"{self.path} is over {MOST_BYTES:,} bytes")
            text = raw.decode("utf-16" if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        except OSError as error:
            raise SetupError(f"cannot read {self.path}: {error.strerror}") from None
        except UnicodeError:
            raise SetupError(f"{self.path} is not UTF-8 text. Save it as that.") from None
        return text

    def _with_paths(self, table: dict[str, Any]) -> dict[str, Any]:
        for key, value in table.items():
            if isinstance(value, dict) and key != "people":
                self._with_paths(value)
            elif key in _PATHS and isinstance(value, str):
                table[key] = str(self.path.parent / os.path.expanduser(value))  # noqa: PTH111 - never raises
        return table

    def _lines(self) -> Iterator[tuple[tuple[str | int, ...], int]]:
        """Yields the location and line of each table and key, which tomllib does not keep."""
        table: tuple[str | int, ...] = ()
        entries: dict[str | int, int] = {}  # the last index of each array of tables
        for number, line in enumerate(self._text.split("\n"), 1):
            if header := _HEADER.fullmatch(line):
                name, *rest = _steps(header[2])
                if header[1] == "[[" and not rest:
                    entries[name] = entries.get(name, -1) + 1
                table = (name, entries[name], *rest) if name in entries else (name, *rest)
                yield table, number
            elif key := _KEY.match(line):
                yield (*table, *_steps(key[1])), number


def unknown(name: object, known: Iterable[str]) -> str:
    """Says that a key is unknown, and which one may have been meant."""
    nearest = get_close_matches(str(name)[:64].lower(), [*known], n=1)
    return "unknown key" + (f". Did you mean {nearest[0]}?" if nearest else "")


def _steps(dotted: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r"""["']([^"']*)["']|([^.\s]+)""", dotted)] or [""]


def _flattened(prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(f"{prefix}{key.upper()}__", value)
        else:
            yield prefix + key.upper(), ",".join(map(str, value)) if isinstance(value, list) else str(value)

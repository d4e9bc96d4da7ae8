"""Reads the people and the policies of ayes.toml: who is who, and which terms a thread's vote gets."""

import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator

from ayes.config import ConfigFile, unknown
from ayes.errors import SetupError
from ayes.settings import Settings
from ayes_schemas import limits
from ayes_schemas.fields import Id
from ayes_schemas.terms import SentRule
from ayes_schemas.vote_rules import PRESETS_THAT_NEED_VOTERS, RuleParts

Fields = dict[str, Any]

NAMESAKE = "{} (another account)"

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_TEAM = re.compile(r"@[\w-]+/[\w-][\w.-]*", re.ASCII)


def parse_duration(text: object) -> timedelta:
    """Parses a length of time, such as 72h. Raises ValueError."""
    if not (parts := re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhdw])", str(text).strip())):
        raise ValueError("must be a whole number and s, m, h, d or w, such as 72h")
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])})


def is_team(name: str) -> bool:
    """Tells whether a voter or a chair is a team on GitHub, written as @ORG/TEAM."""
    return bool(_TEAM.fullmatch(name))


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _one_name(name: object) -> object:
    if isinstance(name, str) and "," in name:
        raise ValueError('must be a list with one name in each item, such as ["ann", "bo"]')
    return name.strip() if isinstance(name, str) else name


Names = Annotated[list[Annotated[Id, BeforeValidator(_one_name)]], BeforeValidator(_as_list)]


class Policy(BaseModel, extra="forbid", frozen=True):
    """One entry of [[votes]]: the threads that it covers, and the terms of their votes."""

    threads: Annotated[list[str], BeforeValidator(_as_list)] = Field(["*"], min_length=1)
    title: str | None = Field(None, min_length=1)
    rule: SentRule
    voters: Names | None = Field(None, min_length=1, max_length=limits.VOTERS)
    chairs: Names = []
    duration: Annotated[timedelta, BeforeValidator(parse_duration)] | None = None
    starts: Literal["opened", "command"] = "opened"

    @field_validator("voters", "chairs")
    @classmethod
    def _without_mentions(cls, names: list[str]) -> list[str]:
        return [name if is_team(name) else name.removeprefix("@") for name in names]

    @model_validator(mode="after")
    def _can_be_decided(self) -> Self:
        if not self.voters and (self.rule.preset in PRESETS_THAT_NEED_VOTERS or self.rule.of == "voters"):
            raise ValueError("its rule needs voters")
        return self

    @property
    def teams(self) -> list[str]:
        """Gives the voters that only GitHub can turn into people."""
        return [*filter(is_team, self.voters or ())]

    def covers(self, thread_id: str, title: str | None) -> bool:
        if not any(fnmatchcase(thread_id.lower(), pattern.lower()) for pattern in self.threads):
            return False
        if self.title is None:
            return True
        wanted, given = self.title.casefold(), (title or "").casefold()
        # A discussion beside a vote often keeps the vote's subject.
        return wanted in given and ("[discuss" in wanted or "[discuss" not in given)

    def shadows(self, later: "Policy") -> bool:
        """Tells whether this policy covers every thread that a later one does."""
        return all(self.covers(pattern, later.title) for pattern in later.threads)


class _Sections(BaseModel):
    people: dict[Id, Names] = {}
    votes: list[Policy] = []


class Policies:
    """The people and the policies in ayes.toml."""

    def __init__(self) -> None:
        """Raises a SetupError that gives the place of the first mistake."""
        self._file = ConfigFile()
        sections = _sections_of(self._file)
        self.people, self.votes = sections.people, sections.votes
        self._by_name: dict[str, str] = {}  # Both have their keys in lower case.
        self._by_account: dict[str, str] = {}
        for name, accounts in self.people.items():
            if name in Settings.model_fields:
                raise SetupError(
                    f"{self._file.place(['people', name])}: is a setting, which goes above the first table"
                )
            for key in (name, *accounts):
                if (other := self._by_name.setdefault(key.lower(), name)) != name:
                    raise SetupError(f"{self._file.place(['people', name])}: {key} is also {other}")
            self._by_account |= {account.lower(): name for account in accounts}

    def set_aside(self) -> None:
        """Forgets the people and the policies."""
        self.people, self.votes, self._by_name, self._by_account = {}, [], {}, {}

    def find(self, thread_id: str, title: str | None) -> Policy | None:
        """Gives the first policy that covers a thread."""
        return next((policy for policy in self.votes if policy.covers(thread_id, title)), None)

    def place_of(self, index: int) -> str:
        return self._file.place(["votes", index]).removesuffix(": votes")

    def person(self, name: str) -> str:
        """Gives the author id for a person's name, address or login."""
        return self._by_name.get(name.lower(), name)

    def account(self, login: str) -> str:
        """Gives the author id for an account on a platform, where a stranger may have a person's name."""
        is_namesake = login.lower() in self._by_name
        return self._by_account.get(login.lower(), NAMESAKE.format(login) if is_namesake else login)

    def authors(self, names: list[str], members: Mapping[str, Iterable[str]]) -> list[str]:
        """Gives the author ids for a list of voters or chairs. `members` has each team's logins."""
        found = {self.person(name) for name in names if not is_team(name)}
        found.update(self.account(login) for team in filter(is_team, names) for login in members[team])
        return sorted({name.lower(): name for name in sorted(found)}.values())

    def voters(self, names: list[str] | str, members: Mapping[str, Iterable[str]]) -> list[str] | str:
        """Gives the voters of an update: author ids, or the word everyone."""
        return "everyone" if isinstance(names, str) or names == ["everyone"] else self.authors(names, members)

    def terms_of(self, policy: Policy, members: Mapping[str, Iterable[str]]) -> Fields:
        """Gives the rule and the voters that a policy sets, as fields of an update."""
        terms: Fields = {"rule": policy.rule.model_dump(mode="json", exclude_unset=True)}
        if policy.voters:
            terms["voters"] = self.voters(policy.voters, members)
        return terms

    def renamed(self, event: Fields, *, is_account: bool = True) -> Fields:
        """Gives an event in which all of a person's addresses and logins are that person."""
        rename = self.account if is_account else self._known
        named: Fields = {
            key: rename(name) for key in ("author_id", "proposer") if isinstance(name := event.get(key), str)
        }
        if isinstance(voters := event.get("voters"), list):
            named["voters"] = [self._known(name) if isinstance(name, str) else name for name in voters]
        return event | named

    def _known(self, name: str) -> str:
        return self._by_account.get(name.lower(), name)


def _sections_of(file: ConfigFile) -> _Sections:
    try:
        return _Sections.model_validate(file.values)
    except ValidationError as error:
        # A misspelt key explains a missing one.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        location, reason = fault["loc"], fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            reason = unknown(location[-1], (RuleParts if "rule" in location else Policy).model_fields)
            if len(location) == 3 and "?" not in reason:
                reason += ". A setting goes above the first table."
        elif fault["type"] == "missing":
            reason = "is required"
        elif location == ("votes",):
            reason = "start each policy with [[votes]]"
        raise SetupError(f"{file.place(location)}: {reason}") from None

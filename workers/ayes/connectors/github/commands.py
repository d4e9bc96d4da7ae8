"""Finds the /ayes commands in a thread's comments, and carries them out.

Each command gets one answer, which names it. So the thread itself shows which commands are still to be done.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from ayes.connectors.chair import Chair, OutOfOrder, View, is_open, time_of
from ayes.connectors.github.api import GitHubApi
from ayes.connectors.github.events import ANSWER_HEADING, COMMAND, Item
from ayes.connectors.github.members import team_members
from ayes.connectors.github.reading import Thread
from ayes.connectors.policies import Policies, Policy, parse_duration
from ayes_schemas import limits
from ayes_schemas.fields import to_stance

USAGE = (
    "The commands are `/ayes vote [7d]`, `/ayes extend 2d`, `/ayes close`, `/ayes cancel` and "
    "`/ayes rule LINK|@LOGIN support|oppose|neutral|block|none|lift`. A reason may follow a colon."
)

_ANSWER = re.compile(rf"{re.escape(ANSWER_HEADING)} (\d+)")
_POST = re.compile(r"(?:\S*#)?((?:issuecomment|pullrequestreview)-)?(\d{1,20})")
_RULINGS = {"none": "none", "lift": ""}


class Command(NamedTuple):
    comment: Item
    at: datetime
    words: list[str]
    reason: str | None

    @classmethod
    def in_comment(cls, comment: Item) -> "Command | None":
        line = COMMAND.match(comment.body or "")
        if not (line and comment.created_at and comment.state is None):
            return None
        words, reason = [*re.split(r":(?:\s|$)", line[1], maxsplit=1), ""][:2]
        reason = reason.strip().encode()[: limits.REASON_BYTES].decode(errors="ignore")
        # GitHub's times are whole seconds. This tells two commands of one second apart.
        at = comment.created_at + timedelta(microseconds=1000 + comment.id % 998_000)
        return cls(comment, at, words.split(), reason or None)

    def answer(self, text: str) -> str:
        return f"{ANSWER_HEADING} {self.comment.id} by @{self.comment.login}. {text}"


def pending(thread: Thread, own_login: str, view: View | None) -> Iterator[Command]:
    """Yields the commands that came after the last one that was answered, and after the vote opened."""
    answers = (_ANSWER.match(post.body or "") for post in thread.posts if post.login == own_login)
    last = max((int(answer[1]) for answer in answers if answer), default=0)
    opens_at = time_of(view["vote"]["opens_at"]) if view else None
    for command in filter(None, map(Command.in_comment, thread.posts)):
        if command.comment.id > last and not (opens_at and command.at < opens_at):
            yield command


def was_answered(thread: Thread, own_login: str, login: str) -> bool:
    """Tells whether someone has had an answer in this thread."""
    own = (post.body or "" for post in thread.posts if post.login == own_login)
    return any(_ANSWER.match(body) and f" by @{login}. " in body for body in own)


async def is_chair(github: GitHubApi, policies: Policies, policy: Policy, login: str) -> bool:
    chairs = policies.authors(policy.chairs, await team_members(github, policy.chairs))
    return policies.account(login).lower() in map(str.lower, chairs)


async def carry_out(
    command: Command, chair: Chair, thread: Thread, github: GitHubApi, policies: Policies, policy: Policy
) -> str:
    """Does what a chair has asked, and gives the answer. Raises OutOfOrder or UnknownTeam."""
    if command.comment.updated_at not in (None, command.comment.created_at):
        # Anyone with write access can edit a chair's comment.
        raise OutOfOrder("An edited comment is no command. Write it again in a new one.")
    match [word.lower() for word in command.words]:
        case ["vote", *given] if len(given) < 2:
            opens_at = command.at.replace(microsecond=0)
            terms = policies.terms_of(policy, await team_members(github, policy.teams))
            if duration := _duration(given[0]) if given else policy.duration:
                terms["closes_at"] = opens_at + duration
                if terms["closes_at"] < thread.read_at:
                    raise OutOfOrder("Its time ran out before Ayes could read this. Start the vote again.")
            view = await chair.open(terms, opens_at, guarded=True)
            return (
                f"Vote {view['vote']['number']} is open{_until(view)}. Only what is said from now on counts."
            )
        case ["extend", length]:
            return f"The vote is open{_until(await chair.extend(_duration(length)))}."
        case ["close"]:
            await chair.end_now()  # Ayes may be reading this long after it was written.
            return f"The vote is closed, and its result is: {(await chair.close())['vote']['result']}."
        case ["cancel"]:
            return f"The vote's result is: {(await chair.close(cancelled=True))['vote']['result']}."
        case ["rule", target, stance]:
            post = _post_named(target, thread, command)
            await chair.rule(post.comment_id, _stance(stance))
            stands = " The decision stands." if (now := await chair.view()) and not is_open(now) else ""
            outcome = {"": "is read as written", "none": "is no vote"}.get(_stance(stance))
            return (
                f"`{post.comment_id}` of `{post.login}` {outcome or f'counts as {_stance(stance)}'}.{stands}"
            )
    raise OutOfOrder(USAGE)


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError:
        raise OutOfOrder(USAGE) from None


def _stance(word: str) -> str:
    with suppress(ValueError):
        return _RULINGS[word] if word in _RULINGS else str(to_stance(word))
    raise OutOfOrder(USAGE)


def _post_named(target: str, thread: Thread, command: Command) -> Item:
    """Finds a post by its link or its id, or someone's last post before the command."""
    if named := _POST.fullmatch(target):
        found = [
            post
            for post in thread.posts
            if post.id == int(named[2]) and post.comment_id.startswith(named[1] or "")
        ]
    else:
        earlier = thread.posts[: thread.posts.index(command.comment)]
        found = [
            post for post in earlier if f"@{post.login.lower()}" == target and not Command.in_comment(post)
        ]
    if not found:
        raise OutOfOrder("This thread has no such comment. Give its link, or its author as `@LOGIN`.")
    return found[-1]


def _until(view: View) -> str:
    closes_at = time_of(view["vote"]["closes_at"])
    return f" until {closes_at:%Y-%m-%d %H:%M} UTC" if closes_at else ", with no deadline"

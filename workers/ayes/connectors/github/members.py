"""Asks GitHub who is in a team, and who may write to a repository."""

from collections.abc import Iterable

from pydantic import BaseModel, TypeAdapter

from ayes.connectors.github.api import GitHubApi, GitHubTarget
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, new_session
from ayes.connectors.policies import is_team
from ayes.errors import AyesError, SetupError


class _Member(BaseModel):
    login: str
    permissions: dict[str, bool] = {}


_MEMBERS = TypeAdapter(list[_Member])


class UnknownTeam(DeliveryRefused):
    """A team does not exist, or the token may not see it."""


async def team_members(github: GitHubApi, names: Iterable[str]) -> dict[str, list[str]]:
    """Gives the logins in each team among the names. A team's members include those of its child teams."""
    members = {}
    for team in filter(is_team, names):
        organisation, slug = team.removeprefix("@").split("/")
        try:
            found = await github.items(f"orgs/{organisation}/teams/{slug}/members", _MEMBERS)
        except DeliveryRefused:
            raise UnknownTeam(f"GitHub does not show the team `{team}` to Ayes.") from None
        members[team] = [member.login for member in found]
    return members


async def members_for(target: GitHubTarget | None, names: Iterable[str]) -> dict[str, list[str]]:
    """Does what `team_members` does, for a command. Raises AyesError."""
    if not (teams := [*filter(is_team, names)]):
        return {}
    if target is None:
        raise SetupError(
            f"Only GitHub knows who is in {teams[0]}, and no target in [notify] has this thread's repository."
        )
    try:
        async with new_session(target.timeout_seconds) as session:
            return await team_members(GitHubApi(target, session), teams)
    except DeliveryFailed as failure:
        raise AyesError(f"The teams could not be read: {failure}") from None


async def writers_of(github: GitHubApi, repository: str) -> set[str]:
    """Gives the logins that may push, in lower case. That includes access by way of a team."""
    found = await github.items(f"repos/{repository}/collaborators", _MEMBERS, permission="push")
    return {member.login.lower() for member in found if member.permissions.get("push")}

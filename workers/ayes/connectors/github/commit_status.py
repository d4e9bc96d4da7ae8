"""Shows a pull request's vote as a status of its head commit, which branch protection can require."""

from pydantic import BaseModel, TypeAdapter

from ayes.connectors.chair import View, is_open, time_of
from ayes.connectors.github.api import GitHubApi
from ayes.connectors.github.reading import Thread
from ayes.core.threads.vote.terms import is_same_draft

CONTEXT = "ayes/vote"
DESCRIPTION_LENGTH = 140


class Status(BaseModel, frozen=True):
    state: str
    description: str | None = None
    context: str = CONTEXT


_STATUS, _STATUSES = TypeAdapter(Status), TypeAdapter(list[Status])


def status_of(view: View, head: str) -> Status:
    """Gives the status of the head commit. It is a success only if the vote is about that very commit."""
    vote, needs = view["vote"], " and ".join(view["needs"])
    if not is_same_draft(view["draft"] or "", head):
        return _status(
            "pending",
            "The vote is about another commit." if is_open(view) else "This commit needs a new vote.",
        )
    if not is_open(view):
        state = "success" if vote["result"] == "passed" else "failure"
        return _status(state, f"Vote {vote['number']}: {vote['result']}.")
    if vote["passing"] and vote["binding"]["support"]:
        return _status("success", "The vote is passing.")
    if vote["passing"]:  # Silence is consent only once the time is up.
        return _status("pending", "The vote passes if nobody objects in time.")
    pushed_at, opens_at = time_of(view["draft_since"]), time_of(vote["opens_at"])
    is_new = pushed_at and not (opens_at and pushed_at <= opens_at)
    is_untouched = not any(vote["binding"].values())
    return _status("pending" if is_new and is_untouched else "failure", f"The vote needs {needs}.")


def _status(state: str, text: str) -> Status:
    # GitHub refuses a longer description, and one with a character of four bytes.
    text = "".join(each if each.isprintable() and ord(each) <= 0xFFFF else "?" for each in text)
    return Status(
        state=state,
        description=text if len(text) <= DESCRIPTION_LENGTH else text[: DESCRIPTION_LENGTH - 3] + "...",
    )


async def show_status(github: GitHubApi, thread: Thread, view: View | None) -> None:
    """Sets the status unless it is right already, since GitHub keeps only 1,000 for a commit."""
    if not (head := thread.proposal.head):
        return
    repository = f"repos/{thread.place.repository}"
    newest_first = await github.items(f"{repository}/commits/{head.sha}/statuses", _STATUSES)
    shown = next((status for status in newest_first if status.context == CONTEXT), None)
    wanted = status_of(view, head.sha) if view else shown and _status("pending", "There is no vote.")
    if wanted and wanted != shown:
        link = {"target_url": thread.proposal.html_url} if thread.proposal.html_url else {}
        await github.write(
            "POST", f"{repository}/statuses/{head.sha}", _STATUS, **wanted.model_dump(), **link
        )

"""Keeps a thread's comments in order of time.

A score needs only the latest comment, so most threads keep just their last few. The whole timeline is built
once deletes have used those up, or the thread's history is read. From then on it is kept up to date.
"""

from bisect import insort
from typing import Final

from ayes.core.state import ordered
from ayes.core.state.job import Steps
from ayes.core.state.ordered import Ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads import layout
from ayes.core.threads.layout import COMMENT, Head

LATEST_KEPT: Final = 4


def change(space: Workspace, head: Head, sort_key: str, step: int) -> None:
    """Adds a comment if `step` is 1, and takes it back if -1. The head must not count that yet."""
    latest = head.timeline
    if head.has_whole_timeline:
        ordered.change(space, latest, sort_key, step)
    elif step < 0:
        if sort_key in latest:
            latest.remove(sort_key)
    elif len(latest) == head.comments or sort_key > latest[0]:
        insort(latest, sort_key)
        if len(latest) > LATEST_KEPT:
            del latest[0]


def is_running_out(head: Head) -> bool:
    """Says whether the next change could leave it unknown which comment is the latest."""
    return len(head.timeline) < 2 and len(head.timeline) < head.comments and not head.has_whole_timeline


def build(space: Workspace, head: Head) -> Steps:
    """Builds the whole timeline. The head takes it only at the last step."""
    sort_keys = []
    for name, row in space.each(COMMENT):
        if not layout.kind_of(comment_id := name.decode()) and (comment := layout.comment_in(row)):
            sort_keys.append(layout.sort_key_of(comment.created_us, comment_id))
        yield
    timeline: Ordered = []
    for sort_key in sorted(sort_keys):
        ordered.add(space, timeline, sort_key)
        yield
    head.timeline, head.has_whole_timeline = timeline, True

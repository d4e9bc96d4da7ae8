"""Recognises patches in a body: its own diffs, which are code, and those that it quotes."""

import re

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import HIDDEN

# A body without this has no diff.
DIFF_CLUE = "@@ -[0-9]"

_HUNK = re.compile(
    r"(?P<indent>[ \t]*+)@@ -[0-9]++(?:,(?P<old>[0-9]{1,9}))? \+[0-9]++(?:,(?P<new>[0-9]{1,9}))? @@"
)
_PATCH_LINE = r"(diff -|@@ -[0-9]|\+\+\+ |signed-off-by:|.* \| +[0-9]+ [-+]| *[0-9]+ files? changed)"

# A patch is signed off, or has a rule above its list of files or its diff.
is_a_patch = clue(
    r"(?m:^)[ \t]*signed-off-by:", r"(?m:^)---\r?\n(.*\n){0,20}(diff -| *[0-9]+ files? changed)"
)
# A reviewer quotes the patch. Whoever answers the reviewer quotes it at second hand.
quotes_a_patch = clue(rf"(?m:^) ?> ?({_PATCH_LINE.replace('.*', '[^>].*')}|\+(\t|  ))")
quotes_a_review = clue(rf"(?m:^) ?>( ?>)+ ?({_PATCH_LINE}|\+(\t|  ))")


def without_diffs(body: str) -> str:
    """Hides each hunk of a diff. Mailers strip a hunk's blank lines, so its header tells where it ends."""
    kept = []
    indent: str | None = None  # of the hunk that is being hidden
    old = new = 0  # how many more lines its header promises
    for line in body.split("\n"):
        if "@@" in line and (hunk := _HUNK.match(line)):
            indent, old, new = hunk["indent"], int(hunk["old"] or 1), int(hunk["new"] or 1)
            kept.append(HIDDEN)
            continue
        if indent is not None:
            sign = line.removeprefix(indent)[:1]
            if sign in " \t+-\\" and (old > 0 or new > 0):
                old -= sign not in ("+", "\\")
                new -= sign not in ("-", "\\")
                continue
            indent = None
        kept.append(line)
    return "\n".join(kept)

"""Prose is a body's visible text, with one control character for each piece of markup that matters.

Markup always leaves a mark, so it never joins two words. That lets a clue be sought in the unparsed body.
"""

LINK, END_LINK = "\x01", "\x02"  # round a link's target, which replaces its text
BOLD, END_BOLD = "\x03", "\x04"
STRUCK, END_STRUCK = "\x05", "\x06"
STYLE = "\x07"  # the edge of italics, or of any other inline element
HIDDEN = "\x08"  # where code, a quote or an image was
CELL = "\x0e"  # the edge of a table's cell
CUT = "\x0f"  # what follows was not parsed, for too much markup, and some of it may be quotes or code
BULLET = "* "
BREAK = "\n\n"

# For patterns: a character that leaves at most a gap in its line.
SPACE = rf"[ \t\xa0\u2000-\u200b\u202f\u3000{BOLD}{END_BOLD}{STYLE}]"

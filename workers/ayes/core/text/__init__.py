"""Reads a comment's body for its stance and sources. Start at `comment.read_comment`.

prose/     reduces a body in any format to its author's own words
markers    finds +1, ACK, LGTM and their like in that prose
votes      judges each marker by the words round it, with the patterns in `wording` and `trailers`
stance     weighs a comment's markers together
sources/   finds links and identifiers in the same prose, and gives each one spelling
"""

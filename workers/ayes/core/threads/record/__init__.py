"""The record, from which anyone can work out a thread's results again.

archive.py   keeps what the present state no longer shows: earlier terms, and what each vote was decided on
events.py    turns the archive and the present state back into input events
versions.py  does that for one comment
"""

"""Threads: comments and terms go in, and scores, citations and decisions come out.

Follow one comment in this order:

    processor.py   takes each event of a partition, and hands back what has changed
    comments.py    turns the event into a fact: one ranked version of one comment
    store.py       finds the thread, in memory or in the local rows
    thread.py      puts the winning fact in place, which may change its author's voice
    voices.py      says which of an author's comments is their voice
    score.py       adds the change of voice to the score, as vote/ adds it to the vote
    timeline.py    keeps the latest comments in order
    citations.py   adds the comment's sources to the citation table
    effects.py     collects the outputs, facts and rows until the runtime commits them

rulings.py says how a chair or a model has changed a comment's stance, and erasure.py takes an author out.
layout.py has every key and row that is stored, reads/ answers questions from those rows, and record/ turns
them back into events. repair.py gives `ayes repair` the facts that it copies.
"""

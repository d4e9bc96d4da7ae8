"""Builds the indexes that most threads are never asked for, and that would slow every event."""

from ayes.core.state.encoding import split_prefixed
from ayes.core.state.job import Steps
from ayes.core.state.rows import scan_in_pages
from ayes.core.threads import citations, timeline
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import HEAD, SOURCE, author_key
from ayes.core.threads.reads import voice_index
from ayes.core.threads.reads.history import History
from ayes.core.threads.thread import Thread
from ayes.core.threads.voices import VoiceChange, all_authors, voice_of

_ROWS_PER_VOICE = 3
_ROWS_PER_SOURCE = 4
_ROWS_PER_LISTING = 10


def index_voices(effects: Effects, thread_id: str) -> Steps:
    thread = effects.store.find(thread_id)
    space = thread.space
    for author_id, author in all_authors(space):
        change = VoiceChange(author_id, None, voice_of(space, author, thread.muting))
        if voice_index.apply(space, change, author, thread.standing(author_id, author, change.after)):
            space.keep(author_key(author_id), author)
            effects.extra_rows += _ROWS_PER_VOICE
        effects.save(thread)
        yield
    thread.head.has_voice_index = True
    effects.save(thread)


def index_citations(effects: Effects, thread_id: str) -> Steps:
    thread = effects.store.find(thread_id)
    for name, row in citations.all_rows(thread.space):
        citations.rerank(thread.space, name, row)
        thread.space.keep(SOURCE + name, row)
        effects.extra_rows += _ROWS_PER_SOURCE
        effects.save(thread)
        yield
    thread.head.has_rankings = True
    effects.save(thread)


def index_history(effects: Effects, thread_id: str) -> Steps:
    thread, shape = effects.store.find(thread_id), [0, 0]
    thread.head.history = None
    for _ in () if thread.head.has_whole_timeline else timeline.build(thread.space, thread.head):
        effects.save(thread)
        yield
    for _ in History(thread.space, shape, thread.muting).build(thread.head.timeline):
        effects.save(thread)  # which lets go of the rows that were read
        yield
    thread.head.history = shape
    effects.save(thread)


def list_anew(effects: Effects) -> Steps:
    """Lists every thread again, since other thresholds give other statuses."""
    store = effects.store
    for key, _ in scan_in_pages(store.rows, HEAD):
        if (thread := Thread(store.rows, split_prefixed(key[len(HEAD) :])[0])).is_known:
            store.to_list.append(thread.id)
        effects.extra_rows += _ROWS_PER_LISTING
        yield
    store.totals.listed_under = store.thresholds

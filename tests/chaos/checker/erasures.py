"""Requires that an erased author ends up in no thread and no fact, and that nobody else is erased."""

from tests.chaos.checker.log import CHANGELOG, Violation
from tests.chaos.checker.votes import hash_of


def check_erasures(log, inputs, threads):
    """The outputs are held against `threads` elsewhere, so what is gone from these is gone from them."""
    asked = {hash_of(author) for author in inputs.erased}
    for record, event in inputs.erasure_steps:
        if event["author_hash"] not in asked:
            yield Violation("erasure", f"{record.place} erases an author who never asked for it")
    for thread in threads.values():
        for author in sorted(thread.names() & inputs.erased):
            yield Violation("erasure", f"{thread.id} still holds something of {author}")
    facts = {(record.partition, record.key): record for record in log.topics[CHANGELOG]}
    for record in facts.values():
        kept = record.key + record.value if record.value else b""
        for author in sorted(author for author in inputs.erased if author.encode() in kept):
            yield Violation("erased id", f"{record.place} is a live fact, and names {author}")

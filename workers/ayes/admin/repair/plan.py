"""All that a repair will write for one input topic."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ayes.admin.repair.copies import MARKS, Copy, Facts
from ayes.admin.repair.published import Published
from ayes.admin.repair.sources import Part
from ayes.core.state.rows import Record
from ayes_schemas import Topic


@dataclass
class Plan:
    topic: Topic
    name: str
    parts: list[Part]
    published: Published
    merged: list[Copy] = field(default_factory=list)  # stores of topics that are gone
    unused: list[Copy] = field(default_factory=list)  # the same, if nobody asked for them
    held: set[str] = field(default_factory=set)  # threads whose votes are put on hold
    # These have an entry for each partition.
    facts: list[Facts] = field(default_factory=list)  # that its changelog is to hold
    results: list[list[Record]] = field(default_factory=list)  # decisions or verdicts to publish again
    appends: list[list[Record]] = field(default_factory=list)  # for the input

    def additions(self, part: Part) -> list[Record]:
        """In key order, which is each gate's log order."""
        return sorted(fact for fact in self.facts[part.number].items() if part.logged.get(fact[0]) != fact[1])

    def removals(self, part: Part) -> list[bytes]:
        """The facts that have moved to another partition, or name an erased author."""
        return [key for key in part.logged if key not in self.facts[part.number] and key not in MARKS]

    def describe(self) -> Iterator[str]:
        for part in self.parts:
            where = f"{self.name} partition {part.number}"
            source = f"the state is in {part.source.name}" if part.source else "no copy of the state is left"
            if part.source and part.is_blank:
                source = "it is new"
            yield (
                f"{where}: {source}. Write {len(self.additions(part)):,} facts, remove "
                f"{len(self.removals(part)):,}, and read the input from offset {part.position:,}."
            )
            if part.is_input_lost:
                yield f"{where} was made anew or cut short. Send again any event that had not been read."
            if part.loss:
                yield f"{where} is INCOMPLETE: {part.loss}."
        yield from (f"Merge {store.name}." for store in self.merged)
        yield from (f"Only --merge would use {store.name}, whose topics are gone." for store in self.unused)
        if self.held:
            yield f"Put {len(self.held):,} open votes on hold. Send the lost events, then lift each hold."
        rows = "every score and citation row, and " if self.topic is Topic.COMMENTS else ""
        results = "decisions" if rows else "verdicts"
        yield f"Publish again {rows}{sum(map(len, self.results)):,} {results}."

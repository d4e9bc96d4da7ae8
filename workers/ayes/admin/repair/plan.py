"""Works out all that a repair will write for one input topic.

It gathers each thread's or gate's facts from every copy, and makes them agree with what was published. Here
an owner is the thread or gate that a fact belongs to. A base is a number that is added to a partition's
offsets, so that revisions go on rising.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from aiokafka import ConsumerRecord

from ayes.admin.repair.copies import MARKS, Copy, Facts, Stores
from ayes.admin.repair.deployment import Deployment
from ayes.admin.repair.published import Published, read_published
from ayes.admin.repair.scratch import NewShelf, Shelf
from ayes.admin.repair.sources import PartitionPlan, choose_sources, foreign_stores
from ayes.core.gate import repair as gates
from ayes.core.state.rows import KeyValue
from ayes.core.threads import erased, erasure
from ayes.core.threads import repair as threads
from ayes.core.threads.recovery import refreshes_of
from ayes.kafka.partitioning import partition_of
from ayes_schemas import Topic
from ayes_schemas.terms import ThreadHeld


@dataclass
class Plan:
    topic: Topic
    name: str
    parts: list[PartitionPlan]
    published: Published
    merged: list[Copy] = field(default_factory=list)  # stores of topics that are gone
    unused: list[Copy] = field(default_factory=list)  # the same, if nobody asked for them
    held: set[str] = field(default_factory=set)  # threads whose votes are put on hold
    # These have an entry for each partition.
    facts: list[Shelf] = field(default_factory=list)  # that its changelog is to hold
    results: list[list[KeyValue]] = field(default_factory=list)  # decisions or verdicts to publish again
    appends: list[list[KeyValue]] = field(default_factory=list)  # for the input

    def additions(self, part: PartitionPlan) -> Iterator[KeyValue]:
        """Gives the facts that a changelog lacks, in key order, which is each gate's log order."""
        return (fact for fact in self.facts[part.number].items() if part.logged.get(fact[0]) != fact[1])

    def removals(self, part: PartitionPlan) -> Iterator[bytes]:
        """Gives the keys of the facts that have moved to another partition, or name an erased author."""
        return (key for key in part.logged if key not in self.facts[part.number] and key not in MARKS)

    def describe(self) -> Iterator[str]:
        for part in self.parts:
            where = f"{self.name} partition {part.number}"
            source = f"the state is in {part.source.name}" if part.source else "no copy of the state is left"
            if part.source and part.is_blank:
                source = "it is new"
            yield (
                f"{where}: {source}. Write {_count(self.additions(part)):,} facts, remove "
                f"{_count(self.removals(part)):,}, and read the input from offset {part.position:,}."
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


def _count(items: Iterable[object]) -> int:
    return sum(1 for _ in items)


async def make_plan(
    found: Deployment, topic: Topic, stores: Stores, new_shelf: NewShelf, *, merge: bool
) -> Plan:
    published = await read_published(found, topic)
    parts = await choose_sources(found, topic, stores, published.partitions, new_shelf)
    plan = Plan(topic, found.settings.topic(topic), parts, published)
    plan.facts = [new_shelf() for _ in parts]
    plan.results, plan.appends = [[] for _ in parts], [[] for _ in parts]
    sources = [part.source for part in parts]
    (plan.merged if merge else plan.unused).extend(
        store for store in foreign_stores(found, topic, stores) if store not in sources
    )
    await (_ThreadPlanner if topic is Topic.COMMENTS else _GatePlanner)(found, plan, new_shelf).fill()
    return plan


class _Planner:
    """Fills in a plan. Its subclasses supply what differs between threads and gates."""

    def __init__(self, found: Deployment, plan: Plan, new_shelf: NewShelf) -> None:
        self.found, self.plan, self.published = found, plan, plan.published
        self.export = threads if plan.topic is Topic.COMMENTS else gates
        self.new_shelf = new_shelf
        self.owned = defaultdict[str, Shelf](new_shelf)  # A superseded fact among them does no harm.
        self.foreign = defaultdict[str, list[Shelf]](list)  # from each store that is merged
        self.unowned: list[bytes] = []  # the keys of facts of a whole partition

    async def fill(self) -> None:
        plan, published = self.plan, self.published
        self._gather()
        self._raise_bases()
        await self.prepare()
        for owner in sorted({*self.owned, *self.foreign, *published.results, *published.revisions}):
            part = plan.parts[partition_of(owner, len(plan.parts))]
            facts = dict(self.owned.pop(owner, {}))
            if part.needs_base:
                facts = self._with_other_histories(part, owner, facts)
            plan.facts[part.number].update(facts := self.settle(part, owner, facts))
            for number, result in self.results_in(owner, facts).items():
                if published.has_every_result and number not in published.results.get(owner, ()):
                    plan.results[part.number].append((owner.encode(), result))
        for part in plan.parts:
            # Stores would keep the rows of what has moved, and cannot follow a changelog that was cut.
            part.repairs += bool(
                part.needs_base or part.stored or any(plan.additions(part)) or any(plan.removals(part))
            )

    async def prepare(self) -> None:
        """Does whatever must come after the bases are known, and before any owner is settled."""
        raise NotImplementedError

    def results_in(self, owner: str, facts: Facts) -> dict[int, bytes]:
        """Gives the decisions that these facts hold by their numbers, or the verdict as number 1."""
        raise NotImplementedError

    def facts_of_result(self, part: PartitionPlan, owner: str, record: ConsumerRecord) -> Facts:
        """Gives the facts that keep a published decision or verdict final."""
        raise NotImplementedError

    def settle(self, part: PartitionPlan, owner: str, facts: Facts) -> Facts:
        """Gives the facts that an owner keeps, and adds to the plan any records that its input needs."""
        raise NotImplementedError

    def _gather(self) -> None:
        for part in self.plan.parts:
            both = chain(part.logged.items(), part.stored.items() if part.stored else ())
            self._sort(both, self.owned, self.plan.facts[part.number])
        for store in self.plan.merged:
            if (facts := store.facts()) is None:
                self.plan.parts[0].loss = f"{store.name} cannot be merged"
            owned = defaultdict[str, Shelf](self.new_shelf)
            self._sort(facts.items() if facts else (), owned, self.new_shelf())
            for owner, each in owned.items():
                self.foreign[owner].append(each)

    def _sort(self, facts: Iterable[KeyValue], owned: defaultdict[str, Shelf], unowned: Shelf) -> None:
        for key, value in facts:
            if key in MARKS:
                continue
            if (owner := self.export.owner_of(key)) is None:
                unowned[key] = value
                self.unowned.append(key)
            else:
                owned[owner][key] = value

    def _raise_bases(self) -> None:
        """Puts each base that is needed above every stored or published revision, with one to spare."""
        plan, reached = self.plan, [-1, *self.published.revisions.values()]
        reached += map(self.export.revision_of, self.owned.values())
        reached += (self.export.revision_of(facts) for each in self.foreign.values() for facts in each)
        for part in plan.parts:
            base = part.source.identity.base if part.source and part.source.identity else 0
            reached.append(base + self.found.extent(plan.name, part.number).end)
        for copy in (*(part.source for part in plan.parts), *plan.merged):
            if copy and copy.identity:
                reached.append(copy.identity.base + (copy.position or 0))
        for part in plan.parts:
            part.needs_base |= bool(plan.merged)
            if part.needs_base:
                part.base = max(reached) + 2

    def _with_other_histories(self, part: PartitionPlan, owner: str, facts: Facts) -> Facts:
        for number, record in self.published.results.get(owner, {}).items():
            if number not in self.results_in(owner, facts):
                facts = facts | self.facts_of_result(part, owner, record)
        for other in self.foreign.get(owner, ()):
            facts = self.export.merged(owner, facts, dict(other))
        return facts


class _GatePlanner(_Planner):
    async def prepare(self) -> None:
        has_verdicts = self.published.has_every_result and self.published.partitions
        for part in self.plan.parts:
            if not part.source and not has_verdicts and self.found.extent(self.plan.name, part.number).end:
                part.loss = part.loss or "verdicts may be gone too, so their gates would be judged again"

    def results_in(self, owner: str, facts: Facts) -> dict[int, bytes]:
        return {1: verdict} if (verdict := gates.result_in(owner, facts)) else {}

    def facts_of_result(self, part: PartitionPlan, owner: str, record: ConsumerRecord) -> Facts:
        last = part.base + self.found.extent(self.plan.name, part.number).end - 1
        return dict([gates.fact_of_result(record.value, record.timestamp, last)])

    def settle(self, part: PartitionPlan, owner: str, facts: Facts) -> Facts:
        if part.needs_base:
            self.plan.appends[part.number] += gates.clock_starts(owner, facts)
        return facts


class _ThreadPlanner(_Planner):
    async def prepare(self) -> None:
        """Collects every known erasure, and holds open votes if events were lost.

        Threads may move or be read again, so each erasure must be in force from the start.
        """
        self._erased = set(filter(None, map(erased.hash_in, self.unowned)))
        if rebased := [part for part in self.plan.parts if part.needs_base]:
            async for record in self.found.read(self.plan.name):
                self._erased.update(filter(None, [erasure.hash_in(record.value)]))
        # A lost event may have been a veto, and one that was sent to another partition than its thread's.
        self._holds_votes = any(part.loss or part.is_input_lost for part in self.plan.parts)
        if self._holds_votes:
            async for record in self.found.read(self.plan.name):
                if thread_id := threads.given_a_rule(record.value):
                    self._hold(thread_id)
        for part in rebased:
            for author_hash in self._erased:
                self.plan.facts[part.number].update(erased.facts_of(author_hash, 0))

    def results_in(self, owner: str, facts: Facts) -> dict[int, bytes]:
        return threads.results_in(owner, facts)

    def facts_of_result(self, part: PartitionPlan, owner: str, record: ConsumerRecord) -> Facts:
        is_deleted = owner in self.published.deletions
        return {} if is_deleted else dict([threads.fact_of_result(record.value)])

    def settle(self, part: PartitionPlan, owner: str, facts: Facts) -> Facts:
        if part.needs_base:
            facts = self._rebased(part, owner, facts)
        sources = threads.sources_in(owner, facts) | self.published.sources[owner]
        self.plan.appends[part.number] += refreshes_of({owner: sorted(sources)})
        if self._holds_votes and threads.has_open_vote(owner, facts):
            self._hold(owner)
        return facts

    def _hold(self, thread_id: str) -> None:
        is_decided = self.published.decided.get(thread_id) == self.published.votes.get(thread_id, -1)
        if thread_id not in self.plan.held and not is_decided:
            self.plan.held.add(thread_id)
            record = thread_id.encode(), ThreadHeld(thread_id=thread_id).model_dump_json().encode()
            self.plan.appends[partition_of(thread_id, len(self.plan.parts))].append(record)

    def _rebased(self, part: PartitionPlan, thread_id: str, facts: Facts) -> Facts:
        """Gives a thread's facts for a new base, with published deletions and erasures applied."""
        published = self.published
        if thread_id in published.deletions:
            facts = dict([threads.deletion(thread_id, published.deletions[thread_id])]) | facts
        elif published.decided.get(thread_id, 0) > len(threads.results_in(thread_id, facts)):
            part.loss = part.loss or "a decision is gone too, so its vote may be decided again"
        is_behind = published.revisions.get(thread_id, -1) > threads.revision_of(facts)
        if is_behind and part.is_input_lost:
            part.loss = part.loss or "later scores have been published, from events that are gone"
        left = threads.without(thread_id, facts, self._erased) if self._erased else facts
        # One revision must not have two scores. A thread of which nothing is left keeps its last.
        if left and (is_behind or left != facts or thread_id in self.foreign):
            left = left | dict([threads.raised(thread_id, left, part.base - 1)])
        return left

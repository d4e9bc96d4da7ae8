"""Plays a thread's records through the rules, one by one."""

import math
from datetime import UTC, datetime, timedelta

from tests.chaos.checker.comments import DEFERRED, REFUSED, RULED, Comments, above
from tests.chaos.checker.scoring import AGAINST, row_of, score_of, tally_of, voices_of
from tests.chaos.checker.votes import LABELS, NAMELESS, Vote, deadline_in, hash_of, is_same_draft, terms_in

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
GRACE_MS = 2000
COMMENT_EVENTS = ("comment.posted", "comment.edited", "comment.deleted", "comment.refused", "comment.ruled")
_DECISIVE = {"rule", "voters", "binding_groups", "opens_at", "closes_at"}
_LISTS = ("voices", "awaited", "unclear", "uncounted")


class Thread:
    def __init__(self, thread_id):
        self.id = thread_id
        self.revision = None
        self.deleted = False
        self.decisions = []  # the first, and then its copy after each erasure
        self.earlier = []  # the same for each vote before this one
        self.changes = []  # each thread.changed
        self.refused = []  # the records that closed it while it had no rule, or changed its terms too late
        self.state, self._since_ms = "open", 0
        # For a recount, as they were at the first decision. The end is a time, and an offset for a tie.
        self.terms_then, self.end, self.emptied = None, None, {}
        self.took_late_events = False  # It waited, kept an objection, or had its end forwarded.
        self._latest_ms = 0  # of the comments' events that it has taken
        self._outlook = {"status": "insufficient", "passing": None}
        self._comments = Comments()
        self._stamps, self._terms = {}, {}  # by field
        self._unread_terms = None  # the fields of a refused update
        self._timed_ms = 0  # when the deadline was set, or its hold lifted
        self._closed = None  # when, at which offset, and whether that cancelled it
        self._timer = None  # the offset of the last change of its terms or state, which a tick must name
        self._erased = {}  # when this partition heard of it, by the author's hash
        self._erasing = set()  # the hashes of the authors whose erasure waits for the decision

    def take(self, event, record):
        if self.deleted:
            return
        self._record, now = record, record.logged_ms
        match event["type"]:
            case "thread.deleted":
                self.deleted, self._comments, self._terms = True, Comments(), {}
                self._change()
            case "thread.updated":
                self._update(event, now)
            case "terms.refused" if self._is_open() and not self._has_ended(now):
                if not (fields := {*event["fields"]}) or fields - LABELS:
                    self._unread_terms = (self._unread_terms or set()) | fields - LABELS
                    self._change(of_terms=True)
            case "thread.ticked" if self.is_due(now) and int(event["timer"][16:], 16) == self._timer:
                self._tick()
            case "thread.closed":
                self._close(bool(event.get("cancelled")), event.get("number"), now)
            case kind if kind in COMMENT_EVENTS:
                self._comment(*self._comments.version_in(event), now)
            case "comment.resumed":
                self._resume(event["comment_id"], event["logged_at_ms"])
            case "author.erased":
                self._erase(event, now)

    def is_due(self, time_ms):
        due_ms = {"open": self._deadline_ms(), "waiting": math.inf}.get(self.state, self._since_ms)
        return self._is_open() and time_ms >= due_ms

    def is_known(self):
        """A thread that has had only refused events has no score."""
        return (
            self.deleted
            or self._stamps
            or any(not name.endswith((REFUSED, RULED)) for name in self._comments.held)
        )

    def sources(self):
        return {source for comment in self._comments.live() for source in comment.sources}

    def names(self):
        """Of the authors that it holds anything of, in its comments, terms or decision."""
        authors = {comment.author_id for _, comment in self._comments.held.values() if comment}
        in_decision = [name for copies in self.votes() if not self.deleted for name in _names_in(copies[-1])]
        return {*authors, *in_decision, *(self._terms.get("voters") or ()), self._terms.get("proposer")}

    def votes(self):
        """The copies of each decision."""
        return [*filter(None, [*self.earlier, self.decisions])]

    def deferred(self):
        return [name for name in self._comments.held if name.startswith(DEFERRED)]

    def output(self, source):
        """That source's row or, given None, the score."""
        comments = self._comments.live()
        if source is not None:
            return row_of(comments, source) | {"thread_id": self.id, "revision": self.revision}
        return (
            score_of(self._comments.words(), self.deleted)
            | self._heading()
            | {"vote": self._summary(self._count())}
        )

    def _comment(self, name, rank, comment, now):
        rank, comment = self._unless_erased(rank, comment, now)
        if self._must_wait(name, rank, comment, now):
            self.took_late_events |= not self.votes() and not self._has_ended(now)
            self._offer(f"{DEFERRED}{now}:{name}", rank, comment, 0)
        else:
            self._offer(name, rank, comment, now)

    def _resume(self, name, logged_ms):
        held = self._comments.held.get(note := f"{DEFERRED}{logged_ms}:{name}")
        if held and not self._must_wait(name, *held, logged_ms, is_resumed=True):
            del self._comments.held[note]
            self._offer(name, *self._unless_erased(*held, self._record.logged_ms), logged_ms)
        elif held:  # The end may have moved past it. An objection that was lifted late still stays.
            self.took_late_events |= not self.votes() and not self._has_ended(logged_ms)

    def _unless_erased(self, rank, comment, now):
        """An open vote still counts what was first logged before the erasure."""
        erased_ms = self._erased.get(hash_of(comment.author_id)) if comment else None
        if erased_ms is None or (self._is_open() and 0 < now < erased_ms):
            return rank, comment
        return above(rank), None

    def _must_wait(self, name, rank, comment, logged_ms, is_resumed=False):
        """A waiting vote takes a clear or mended word of an unclear author, and what cannot count."""
        comments = self._comments
        if not (self._is_open() and comments.would_take(name, rank)):
            return False
        closes_at, earlier = deadline_in(self._terms), comments.get(name)
        if not self._has_ended(logged_ms):  # Under a hold that began in time, an objection stays.
            closes_ms = 1000 * closes_at.timestamp() if closes_at else math.inf
            is_held = is_resumed or (self._terms.get("hold") and self._timed_ms <= closes_ms)
            objects = earlier and not name.endswith(RULED) and earlier.stance in AGAINST and not earlier.doubt
            return (
                is_held
                and objects
                and logged_ms > closes_ms + GRACE_MS
                and (not comment or rank[2] > closes_at)
            )
        if self.state != "waiting":
            return True
        if name.endswith(RULED):
            subject = name.removesuffix(RULED)
            ruled = comments.get(max(subject, subject + REFUSED, key=comments.rank_of))
            return not (ruled and self._count().standings.get(ruled.author_id) == "unclear")
        authors = {each.author_id for each in (comment, comments.get(name)) if each}
        is_clear = name + REFUSED in comments.held or (comment and comment.stance and not comment.doubt)
        if is_clear and [self._count().standings.get(author) for author in authors] == ["unclear"]:
            return False
        is_parent = any(word.seconds == name.removesuffix(REFUSED) for word in comments.words())
        return (
            name in comments.held
            or is_parent
            or not (comment and closes_at and comment.created_at > closes_at)
        )

    def _offer(self, name, rank, comment, logged_ms):
        if self._comments.take(name, rank, comment):
            if not self.votes():
                self.took_late_events |= name.endswith(RULED)  # whose effect may depend on the log's order
                self._latest_ms = max(self._latest_ms, logged_ms)
                self.took_late_events |= self.state == "waiting" and self._has_ended(logged_ms)
                if rank[-1] and not comment:
                    self.emptied[self._record.revision] = name, rank, None
            self._change()

    def _erase(self, step, now):
        theirs = step["author_hash"]
        if "thread_id" not in step:
            self._erased.setdefault(theirs, now)
        elif self._is_open() and self._has_ended(now) and self.state != "waiting":
            self._erasing.add(theirs)
            self._change(of_terms=True)
        elif "comment_id" not in step:
            self._forget(theirs, now)
        elif self._is_outranked_note(step["comment_id"]):
            del self._comments.held[step["comment_id"]]
        elif (held := self._comments.get(name := step["comment_id"])) and hash_of(held.author_id) == theirs:
            self._offer(name, above(self._comments.rank_of(name)), None, 0)

    def _is_outranked_note(self, note):
        held = note.startswith(DEFERRED) and self._comments.held.get(note)
        return held and not self._comments.would_take(note.partition(":")[2], held[0])

    def _forget(self, theirs, now):
        """Takes an author's name off the terms and the decision."""
        standings = self._count().standings.items() if self._is_open() and self._has_ended(now) else ()
        if counts := any(hash_of(a) == theirs and each in ("binding", "unclear") for a, each in standings):
            self._unread_terms = self._unread_terms or set()
        if (nameless := _nameless(self._terms, {theirs})) != self._terms or counts:
            self._terms = nameless
            self._change(of_terms=True)
        for copies in self.votes():
            if (copy := _without(copies[-1], {theirs})) != copies[-1]:
                copies.append(copy)
                self._change()

    def _update(self, event, now):
        updated_at = datetime.fromisoformat(event["updated_at"]) if "updated_at" in event else EPOCH
        if (stamp := (event.get("version", 0), updated_at)) in self._stamps.values():
            return
        fields = _nameless(terms_in(event), self._erased)
        fields |= self._draft_since(fields, stamp, now)
        won = {name: value for name, value in fields.items() if stamp > self._stamps.get(name, ())}
        changed = {name for name, value in won.items() if value != self._terms.get(name)} - LABELS
        is_routine, is_next = event.get("routine"), self._is_next_vote((self._terms | won).get("opens_at"))
        if not is_next and changed & _DECISIVE and not (is_routine and self.decisions):
            self.refused.append(self._record)
            return
        deadline, is_held = deadline_in(self._terms | won), fields.get("hold", self._terms.get("hold"))
        inherits = self.decisions and is_next and "closes_at" not in fields and not is_held
        if inherits and deadline and 1000 * deadline.timestamp() < now:
            self.refused.append(self._record)
            return
        if changed and self._is_open() and self._has_ended(now):
            if not self._closed and (self._unread_terms is not None or "voters" in self._count().unmet):
                self.took_late_events = True
            elif is_routine and "opens_at" not in changed:
                won, changed = {name: won[name] for name in LABELS & won.keys()}, set()
            else:
                self.refused.append(self._record)
                return
        if not won:
            return
        if not self._is_open() or changed & {"opens_at", "closes_at", "hold"}:
            self._timed_ms = now
        self._stamps |= dict.fromkeys(won, stamp)
        self._terms |= won
        if not is_routine and (stamp[0] or fields.keys() & (self._unread_terms or _DECISIVE)):
            self._unread_terms = None
        if self.decisions and is_next:
            self.earlier.append(self.decisions)
            self.decisions, self._closed, self._unread_terms, self._erasing = [], None, None, set()
            self.state = "open"
        self._change(of_terms=True)

    def _is_next_vote(self, opens_at):
        """Whether a vote that opens then comes after every decided one."""
        opened = [copies[0]["vote"]["opens_at"] for copies in self.votes()]
        return all(opens_at and (not time or opens_at > datetime.fromisoformat(time)) for time in opened)

    def _draft_since(self, fields, stamp, now):
        """When the newer of two drafts was made, in whichever order they have come."""
        if "draft" not in fields.keys() & self._terms.keys():
            return {}
        drafts = {stamp: fields["draft"], self._stamps["draft"]: self._terms["draft"]}
        newer = max(drafts)
        is_given = newer == stamp and "draft_since" in fields
        if is_given or not drafts[newer] or is_same_draft(*(draft or "" for draft in drafts.values())):
            return {}
        if newer[1] > EPOCH:
            return {"draft_since": newer[1]}
        if not self._terms.get("hold"):
            return {"draft_since": EPOCH + timedelta(milliseconds=now)}
        times = [comment.created_at + timedelta(microseconds=1) for comment in self._comments.live()]
        return {"draft_since": max(times, default=EPOCH)}

    def _close(self, cancelled, number, now):
        if (number := number or len(self.earlier) + 1) <= len(self.votes()):
            return
        if not self._is_open() or number > len(self.earlier) + 1:
            self.refused.append(self._record)
        elif cancelled and not self._has_ended(now):
            self._decide("closed", cancelled)
        elif not self._closed:
            self._closed = now, self._record.revision, cancelled
            self._change(of_terms=True)

    def _tick(self):
        end = self._end()
        is_deadline_first = self.state == "open" or self._since_ms > self._deadline_ms()
        if is_deadline_first and not self._count().waits():
            self._decide("deadline")
        elif self._closed:
            self._decide("closed", self._closed[2])
        else:
            end = self._since_ms, 0
            self._decide("early")
        self.end = self.end if self.earlier else end

    def _change(self, of_terms=False):
        self.revision, vote = self._record.revision, self._count()
        status = "deleted" if self.deleted else tally_of(voices_of(self._comments.words()))["status"]
        outlook = {"status": status, "passing": (self._summary(vote) or {}).get("passing")}
        if outlook != self._outlook:
            names = {"type": "thread.changed", "id": f"{self.id}/changed/{self.revision}"}
            self.changes.append(names | self._heading() | {"from": self._outlook, "to": outlook})
            self._outlook = outlook
        states = (
            {"closing": self._closed, "waiting": vote.waits(), "ready": vote.passes_early()} if vote else {}
        )
        if (state := next(filter(states.get, states), "open")) != self.state:
            self.state, self._since_ms, self._timer = state, self._record.logged_ms, self.revision
        if of_terms:
            self._timer = self.revision
            self.took_late_events |= bool(vote and self._record.headers and self._has_ended(self._latest_ms))

    def _decide(self, cause, cancelled=False):
        self.revision, vote = self._record.revision, self._count()
        self.terms_then = self.terms_then or dict(self._terms)
        is_cancelled = cancelled or self._terms.get("withdrawn")
        result = "cancelled" if is_cancelled else "failed" if vote.unmet else "passed"
        decision = self._heading() | {
            "number": len(self.earlier) + 1,
            "result": result,
            "cause": cause,
            "vote": vote.summary() | {"result": result},
            "rule": vote.rule,
            "draft": self._terms.get("draft"),
            "erased": 0,
        }
        self.decisions.append(_without(decision | vote.roll_call(), self._erasing))

    def _deadline_ms(self):
        if not deadline_in(self._terms) or self._terms.get("hold"):
            return math.inf
        return max(round(1000 * self._terms["closes_at"].timestamp()), self._timed_ms) + GRACE_MS

    def _end(self):
        return min((self._deadline_ms() + 1, 0), self._closed[:2] if self._closed else (math.inf, 0))

    def _has_ended(self, time_ms):
        return time_ms >= self._end()[0]

    def _is_open(self):
        return bool(self._terms.get("rule")) and not self.decisions

    def _summary(self, vote):
        return self.decisions[0]["vote"] if self.decisions and not self.deleted else vote and vote.summary()

    def _count(self):
        if not self._is_open():
            return None
        return Vote(
            self._terms, self._comments.words(), self._unread_terms is not None, len(self.earlier) + 1
        )

    def _heading(self):
        return {"thread_id": self.id, "revision": self.revision} | {n: self._terms.get(n) for n in LABELS}


def _nameless(terms, hashes):
    def shown(name):
        return NAMELESS + hash_of(name) if hash_of(name) in hashes else name

    voters = {"voters": {*map(shown, terms["voters"])}} if terms.get("voters") else {}
    return terms | voters | ({"proposer": shown(terms["proposer"])} if terms.get("proposer") else {})


def _name_in(entry):
    return entry if isinstance(entry, str) else entry["author_id"]


def _names_in(decision):
    return {_name_in(entry) for part in _LISTS for entry in decision[part]}


def _without(decision, hashes):
    gone = {name for name in _names_in(decision) if hash_of(name) in hashes}
    lists = {part: [entry for entry in decision[part] if _name_in(entry) not in gone] for part in _LISTS}
    return decision | lists | {"erased": decision["erased"] + len(gone)}


def replay_threads(histories):
    """Each thread as its records leave it, and the records that must be refused."""
    threads = {thread_id: Thread(thread_id) for thread_id in histories}
    for thread_id, history in histories.items():
        for record, event in history:
            threads[thread_id].take(event, record)
    return threads, [record for thread in threads.values() for record in thread.refused]

"""Defines every Prometheus metric.

Executors and keys are the only labels whose values come from events, and their number is bounded.
"""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from ayes.core.rules import Rules
from ayes_schemas import Topic
from ayes_schemas.decoding import Cause
from ayes_schemas.gate_reports import Outcome
from ayes_schemas.gates import Route
from ayes_schemas.scores import Result
from ayes_schemas.votes import Ending

disable_created_metrics()  # type: ignore[no-untyped-call]

EVENTS = Counter(
    "ayes_events_total",
    "Input records, by outcome: accepted, forwarded or dead_letter.",
    ["topic", "outcome"],
)
FORWARDED = Counter("ayes_forwarded_events_total", "Events moved to their own partition.", ["topic"])
DEAD_LETTERS = Counter("ayes_dead_letters_total", "Records refused, by the kind of fault.", ["reason"])
LOST_RECORDS = Counter(
    "ayes_lost_records_total", "Records that Kafka deleted before Ayes read them.", ["topic"]
)
MOVED_OFFSETS = Counter(
    "ayes_moved_offsets_total", "Times that another tool had moved an offset over unread records.", ["topic"]
)
LATENCY = Histogram(
    "ayes_latency_seconds",
    "From the timestamp of a slice's first record until its outputs and facts are delivered.",
    ["topic"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)
LAG_RECORDS = Gauge("ayes_lag_records", "Records waiting on the partitions that this worker owns.", ["topic"])
LAG_SECONDS = Gauge("ayes_lag_seconds", "The age of the oldest record being worked on.", ["topic"])
FETCH_AGE = Gauge("ayes_fetch_age_seconds", "Time since Kafka last answered for the input topics.")

KAFKA_REACHABLE = Gauge("ayes_kafka_reachable", "1 if a broker has answered in the last 10 seconds.")
GROUP_LAG = Gauge("ayes_group_lag_records", "Records past the committed offsets, on all partitions.")
UNOWNED = Gauge("ayes_unowned_partitions", "Partitions that Kafka has given to no worker.")
HELD_LETTERS = Gauge("ayes_retained_dead_letters", "Records on the dead-letter topic.")

OPEN_VOTES = Gauge("ayes_open_votes", "Threads with a rule and no decision.")
OVERDUE_VOTES = Gauge("ayes_overdue_votes", "Open votes whose deadline passed several seconds ago.")
DECISIONS = Counter("ayes_decisions_total", "Votes decided.", ["result", "cause"])

OPEN_GATES = Gauge("ayes_open_gates", "Gates with no verdict.")
OVERDUE_GATES = Gauge("ayes_overdue_gates", "Open gates whose deadline passed several seconds ago.")
VERDICTS = Counter("ayes_verdicts_total", "Verdicts published, repeats included.", ["route"])
GATE_SECONDS = Histogram(
    "ayes_gate_seconds",
    "From a gate's first record to its verdict, by whether it needed a clarify.",
    ["route", "clarified"],
    buckets=(0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 1800),
)
ROUNDS = Counter(
    "ayes_executor_rounds_total",
    "Rounds in which an executor was asked, by outcome: agreed, contested, misread, error or silence.",
    ["executor", "outcome"],
)
SILENCES = Counter("ayes_executor_silences_total", "Rounds that an executor did not answer.", ["executor"])
MISREADS = Counter(
    "ayes_executor_misreads_total",
    "Rounds in which an executor's value of a key was not the expected one.",
    ["executor", "key"],
)

READY = Gauge("ayes_ready", "1 once the worker has joined its group and recovered.")
PARTITIONS = Gauge("ayes_owned_partitions", "Partitions of each input topic that this worker is working on.")
STOPPED = Gauge("ayes_stopped_partitions", "Partitions that are left alone, since results would be wrong.")
DAMAGED_STORES = Counter("ayes_damaged_stores_total", "Stores that were damaged, and so rebuilt.")
RECOVERY_REMAINING = Gauge("ayes_recovery_remaining_records", "Changelog records still to be read.")
REBALANCES = Counter("ayes_rebalances_total", "Times that this worker was given partitions.")
LATE_WRITERS = Counter(
    "ayes_late_writers_total", "Times that another worker's rows turned up in a changelog."
)
CACHE_HITS = Counter("ayes_cache_hits_total", "Events whose thread's totals were in memory.")
CACHE_MISSES = Counter("ayes_cache_misses_total", "Events whose thread's totals were read from disk.")

HTTP_REQUESTS = Counter("ayes_http_requests_total", "Requests answered.", ["route", "status"])
HTTP_EVENTS = Counter("ayes_http_events_total", "Events published to Kafka through HTTP.")
STREAM_READERS = Gauge("ayes_stream_readers", "Readers of the server-sent events.")
STREAM_DROPS = Counter("ayes_stream_dropped_readers_total", "Readers cut off for being too slow.")

# What each input topic's processor reports: its open and overdue gates or votes, and its counts by name.
GAUGES = {Topic.COMMENTS: (OPEN_VOTES, OVERDUE_VOTES), Topic.ECHOES: (OPEN_GATES, OVERDUE_GATES)}
_COUNTERS = {
    "decisions": DECISIONS,
    "verdicts": VERDICTS,
    "cache_hits": CACHE_HITS,
    "cache_misses": CACHE_MISSES,
}
_HISTOGRAMS = {"gates": GATE_SECONDS}

MOST_EXECUTORS = 128
MOST_MISREAD_SERIES = 512
OTHER = "other"
# The names that came first since the worker started. Later ones count as OTHER.
_executors: set[str] = set()
_misread_series: set[tuple[str, str]] = set()


def count(
    counts: Mapping[tuple[str, ...], int], timings: Iterable[tuple[tuple[str, ...], float]] = ()
) -> None:
    """Adds the counts and timings that a processor reports to their metrics."""
    for key, number in counts.items():
        if number:
            _series(*key).inc(number)
    for (name, *labels), seconds in timings:
        _HISTOGRAMS[name].labels(*labels).observe(seconds)


def _series(name: str, *labels: str) -> Counter:
    match name, labels:
        case "rounds", (executor, outcome):
            return ROUNDS.labels(_executor(executor), outcome)
        case "silences", (executor,):
            return SILENCES.labels(_executor(executor))
        case "misreads", (executor, key):
            pair = _executor(executor), _label(key)
            if len(_misread_series) < MOST_MISREAD_SERIES:
                _misread_series.add(pair)
            return MISREADS.labels(pair[0], pair[1] if pair in _misread_series else OTHER)
    return _COUNTERS[name].labels(*labels) if labels else _COUNTERS[name]


def _label(name: str) -> str:
    """Escapes what is not printable, which the text format would pass on to a terminal or a parser."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def _executor(executor_id: str) -> str:
    name = _label(executor_id)
    if name not in _executors and len(_executors) < MOST_EXECUTORS:
        _executors.add(name)
        _start_executor(name)
    return name if name in _executors else OTHER


def _start_executor(name: str) -> None:
    SILENCES.labels(name)
    for outcome in get_args(Outcome):
        ROUNDS.labels(name, outcome)


def start_series(rules: Rules) -> None:
    """Creates each known series at 0, since Prometheus would otherwise miss its first rise."""
    for topic in GAUGES:
        LOST_RECORDS.labels(topic.value)
        MOVED_OFFSETS.labels(topic.value)
    for cause in get_args(Cause):
        DEAD_LETTERS.labels(cause)
    for route in get_args(Route):
        VERDICTS.labels(route)
        for clarified in ("true", "false"):
            GATE_SECONDS.labels(route, clarified)
    _executors.update(roster := [*map(_label, rules.gate_executors)])
    for name in (*roster, OTHER):
        _start_executor(name)
    for result, ending in product(get_args(Result), get_args(Ending)):
        DECISIONS.labels(result, ending)

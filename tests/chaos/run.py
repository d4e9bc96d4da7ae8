"""One run: the load, each fault in turn, and then the checker."""

import asyncio
import json
import time
from collections import Counter

from confluent_kafka import KafkaException

from ayes.runtime.writer import PROBE
from tests.chaos.agents import Agents
from tests.chaos.brokers import WideStage
from tests.chaos.checker import check
from tests.chaos.checker.gates import replay_gates
from tests.chaos.checker.inputs import Inputs
from tests.chaos.checker.log import Violation, read_log
from tests.chaos.checker.votes import hash_of
from tests.chaos.load import Load
from tests.chaos.stage import Stage, Stuck
from tests.chaos.terms import LAST_VOTE

# What is wrong whatever comes later, and so can be judged in a run that got stuck.
SAFETY_RULES = ("payload", "one payload", "one decision", "one verdict", "false pass")
CAUSES = ("deadline", "early", "closed")
RESULTS = ("passed", "failed", "cancelled")


async def run(folder, seed, faults, quorum=None, without=None, http=False):
    """Gives the violations. With no quorum it has a broker of its own."""
    began = time.monotonic()

    def say(text):
        print(f"{time.strftime('%X', time.gmtime())} {time.monotonic() - began:4.0f} s  {text}", flush=True)

    stage = WideStage(folder, seed, without, quorum) if quorum else Stage(folder, seed, without)
    agents = Agents([worker.url for worker in stage.workers], seed) if http else None
    try:
        say(f"seed {seed} starts")
        try:
            await _apply_faults(stage, seed, faults, agents, say)
        except Stuck as error:
            return [Violation("progress", str(error)), *_wrong_so_far(stage)]
        say("checking")
        log = _log_of(stage)
        counts, violations = _count(stage, log), check(log)
        if agents:
            counts["passes over HTTP"] = sum(told.route == "pass" for told in agents.verdicts.values())
            violations += agents.violations(log)
        say(", ".join(f"{count:,} {name}" for name, count in counts.items()))
        if len(faults) > 1:  # One fault leaves no time for everything to happen.
            violations += [Violation("coverage", f"the run had no {n}") for n in counts if not counts[n]]
        if not violations:
            await stage.clear_away()
        return violations
    finally:
        await stage.close()


async def _apply_faults(stage, seed, faults, agents, say):
    await stage.start()
    await stage.until_shared()
    stage.load = Load(stage.cluster, seed, stage.BEATS_PER_BATCH, agents)
    loading = asyncio.create_task(stage.load.run())
    try:
        await stage.until("the load has begun", lambda: stage.load.begun)
        await stage.until_progress()
        for fault in faults:
            say(fault.name)
            await fault.apply(stage)
            await stage.until_progress()
        say("the load ends")
        await stage.settle()
        await stage.terminate(*stage.workers)
    finally:
        if not loading.cancel():
            loading.result()  # It has failed, which explains whatever else has.


def _log_of(stage):
    log = read_log(stage.broker.address, stage.cluster.prefix, stage.partitions, stage.growth)
    log.deleted_scores = stage.deleted_scores
    return log


def _wrong_so_far(stage):
    for worker in stage.workers:
        worker.kill()
    try:
        return [violation for violation in check(_log_of(stage)) if violation.rule in SAFETY_RULES]
    except (KafkaException, TimeoutError):  # The fault has left a broker or a topic missing.
        return []


def _count_after_erasure(history):
    erased, count = set(), 0
    for _, event in history:
        erased.add(event.get("author_hash"))
        count += hash_of(event.get("author_id") or "") in erased
    return count


def _count(stage, log):
    """What a run must have had for its silence to mean anything."""
    inputs = Inputs(log)
    gates, refused = replay_gates(inputs.at_home["echoes"])
    routes = Counter(gate.verdict and gate.verdict["route"] for gate in gates.values())
    facts = stage.read("gates-changelog")
    copies = [json.loads(value) for value in {record.value for record in log.topics["decisions"]}]
    events = {event["id"]: event for event in copies}.values()
    scores = (json.loads(record.value) for record in log.topics["scores"] if record.value)
    last_votes = {score["thread_id"]: score["vote"] for score in scores if score["vote"]}
    decisions = [e for e in events if "cause" in e and not e["thread_id"].startswith(LAST_VOTE)]
    return {
        "input records": len(log.topics["comments"]) + len(log.topics["echoes"]),
        "misplaced": len(inputs.misplaced),
        "bad": len(inputs.bad),
        "aborted": len(log.aborted),
        "scores": len(log.topics["scores"]),
        "deleted threads": len({r.key for r in log.topics["scores"] if b'"deleted"' in (r.value or b"")}),
        "erased authors": len(inputs.erased),
        "comments taken back by an erasure": sum("comment_id" in step for _, step in inputs.erasure_steps),
        "comments after an erasure": sum(map(_count_after_erasure, inputs.at_home["comments"].values())),
        "decisions published again": sum(e.get("erased", 0) > 0 for e in copies),
        "later votes decided": sum(e["number"] > 1 for e in decisions),
        "ruled voices in decisions": sum(v["read_from"] == "ruling" for e in decisions for v in e["voices"]),
        "unclear voices": sum(vote["unclear"] for vote in last_votes.values()),
        "waiting votes": sum("unclear" in vote["unmet"] for vote in last_votes.values()),
        "deferred events": len(
            {r.value for r in log.topics["comments"] if b"comment.resumed" in (r.value or b"")}
        ),
        "citation rows": len(log.topics["citations"]),
        "tombstones": sum(record.value is None for record in log.topics["citations"]),
        "changes of outlook": sum(event["type"] == "thread.changed" for event in events),
        **{f"votes decided ({name})": sum(e["cause"] == name for e in decisions) for name in CAUSES},
        **{f"votes {name}": sum(e["result"] == name for e in decisions) for name in RESULTS},
        "passes": routes["pass"],
        "passes under compare": sum(bool(g.agreed and "compare" in g.opening) for g in gates.values()),
        "waits": sum(len(gate.waits) for gate in gates.values()),
        "traced gates": sum(gate.traceparent is not None for gate in gates.values()),
        "refused openings": len(refused),
        "replans": routes["replan"],
        "purged gate records": sum((r.key, r.value) != PROBE and r.value is None for r in facts),
    }

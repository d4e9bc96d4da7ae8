"""Statistics of gates, which can be added up over a day, a partition or all partitions."""

from collections import Counter
from itertools import accumulate

from pydantic import BaseModel, Field

from ayes_schemas.gate_reports import ExecutorReport, GateReport, KeyReport, TimeToVerdict

MOST_EXECUTORS = 256
MOST_KEYS = 1024  # of all executors together
OTHERS = ""  # stands for the names past those limits, and is no id


class ExecutorStats(BaseModel):
    """One executor's rounds, by what came of them, and its misreads by key."""

    rounds: Counter[str] = Field(default_factory=Counter)
    keys: Counter[str] = Field(default_factory=Counter)


class GateStats(BaseModel):
    """Counts of verdicts, of the times that they took, and of each executor's outcomes."""

    statuses: Counter[str] = Field(default_factory=Counter)
    clarified_passes: int = 0
    # By route: the verdicts that have a review, and those that it shows to be false or needless.
    reviews: Counter[str] = Field(default_factory=Counter)
    wrong_verdicts: Counter[str] = Field(default_factory=Counter)
    # Milliseconds to a pass or a replan, to two significant digits.
    times: Counter[int] = Field(default_factory=Counter)
    executors: dict[str, ExecutorStats] = Field(default_factory=dict)

    def add(self, other: "GateStats", sign: int = 1) -> None:
        """Adds other statistics to these or, with a sign of -1, takes them out again."""
        change = Counter.update if sign > 0 else Counter.subtract
        for counter in ("statuses", "reviews", "wrong_verdicts", "times"):
            change(getattr(self, counter), getattr(other, counter))
        self.clarified_passes += sign * other.clarified_passes
        room = MOST_KEYS - sum(len(executor.keys) for executor in self.executors.values())
        for name, theirs in other.executors.items():
            fits = name in self.executors or len(self.executors) < MOST_EXECUTORS
            ours = self.of_executor(name if fits else OTHERS)
            change(ours.rounds, theirs.rounds)
            for key, count in theirs.keys.items():
                room -= (is_new := key not in ours.keys)
                ours.keys[OTHERS if is_new and room < 0 else key] += sign * count

    def of_executor(self, executor: str) -> ExecutorStats:
        if executor not in self.executors:
            self.executors[executor] = ExecutorStats()
        return self.executors[executor]

    def note_time(self, time_ms: int) -> None:
        self.times[round(time_ms, 2 - len(str(time_ms)))] += 1

    def report(self) -> GateReport:
        passed, replanned = self.statuses["pass"], self.statuses["replan"]
        executors = [
            _executor_report(name, executor)
            for name, executor in self.executors.items()
            if executor.rounds.total()
        ]
        executors.sort(key=lambda row: (-row.misreads - row.errors - row.silences, row.executor_id or ""))
        keys: Counter[str] = Counter()
        for executor in self.executors.values():
            keys.update(executor.keys)
        return GateReport(
            open=self.statuses["open"],
            passed=passed,
            replanned=replanned,
            cancelled=self.statuses["cancelled"],
            pass_rate=round(passed / (passed + replanned), 6) if passed or replanned else None,
            passed_after_clarify=self.clarified_passes,
            reviewed_passes=self.reviews["pass"],
            false_passes=self.wrong_verdicts["pass"],
            reviewed_replans=self.reviews["replan"],
            needless_replans=self.wrong_verdicts["replan"],
            seconds_to_verdict=self._time_to_verdict(),
            executors=executors,
            keys=_key_reports(keys),
        )

    def _time_to_verdict(self) -> TimeToVerdict | None:
        times = sorted(+self.times)
        ranks = list(zip(times, accumulate(self.times[time] for time in times), strict=True))

        def percentile(percent: int) -> float:
            return next(time for time, rank in ranks if rank * 100 >= percent * ranks[-1][1]) / 1000

        return (
            TimeToVerdict(p50=percentile(50), p90=percentile(90), p99=percentile(99), max=percentile(100))
            if times
            else None
        )


def _executor_report(name: str, executor: ExecutorStats) -> ExecutorReport:
    return ExecutorReport(
        executor_id=name or None,
        rounds=executor.rounds.total(),
        contested=executor.rounds["contested"],
        misreads=executor.rounds["misread"],
        errors=executor.rounds["error"],
        silences=executor.rounds["silence"],
        keys=_key_reports(executor.keys),
    )


def _key_reports(keys: Counter[str]) -> list[KeyReport]:
    worst_first = sorted((+keys).items(), key=lambda item: (-item[1], item[0]))
    return [KeyReport(key=key or None, misreads=count) for key, count in worst_first]

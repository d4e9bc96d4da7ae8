"""python -m tests.chaos --seed N. The method is in README.md, beside this file."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import textwrap
import traceback
from collections import Counter
from pathlib import Path

from tests.chaos.checker.log import Violation
from tests.chaos.plan import plan
from tests.chaos.run import run
from tests.chaos.stage import BROKER_PROPERTIES
from tests.support.faulty_worker import GUARDS
from tests.support.quorum import Quorum

SHOWN, SHOWN_WIDTH = 5, 400


def seeds(text):
    first, _, last = text.partition("-")
    if not (found := range(int(first), int(last or first) + 1)):
        raise ValueError
    return found


def run_seed(folder, seed, faults, quorum, options):
    """Gives whether it passed."""
    folder.mkdir()
    try:
        violations = asyncio.run(run(folder, seed, faults, quorum, options.without, http=not options.short))
    except Exception:  # The other seeds still run.
        violations = [Violation("error in the run", traceback.format_exc())]
    if not violations:
        shutil.rmtree(folder)
        print(f"Seed {seed} passed {len(faults)} faults.")
        return True
    lines = [f"{rule}: {detail}\n" for rule, detail in violations]
    (folder / "violations").write_text("".join(lines))
    shown = "".join(f"{textwrap.shorten(line, SHOWN_WIDTH)}\n" for line in lines[:SHOWN])
    rules = ", ".join(f"{count} of {rule}" for rule, count in Counter(v.rule for v in violations).items())
    print(f"{shown}Seed {seed} FAILED, with {rules}. All are in {folder / 'violations'}.")
    return False


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Runs Ayes under faults.")
    parser.add_argument("--seed", type=seeds, default="1", help="one, or a range such as 1-20")
    parser.add_argument("--short", action="store_true", help="a few of the faults, and no agents over HTTP")
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="just the faults whose names hold one")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1, help="3 adds more kinds of fault")
    parser.add_argument("--without", choices=GUARDS, help="switch a guard off, so that the run must fail")
    options = parser.parse_args()
    wide = options.brokers == 3
    plans = {seed: plan(seed, options.short, wide, options.only, options.without) for seed in options.seed}
    if not all(plans.values()):
        parser.error("no fault is left to apply. Some need --brokers 3.")

    sys.stdout.reconfigure(line_buffering=True)
    folder = Path(tempfile.mkdtemp(prefix="ayes-chaos-"))
    print(f"Logs and data are in {folder}, where those of a seed that fails stay.")
    quorum, failed, kinds = None, [], Counter()
    try:
        for seed, faults in plans.items():
            if wide and not quorum:
                quorum = Quorum(folder / f"kafka-from-seed-{seed}", BROKER_PROPERTIES)
            if run_seed(folder / f"seed-{seed}", seed, faults, quorum, options):
                kinds.update(fault.kind for fault in faults)
                continue
            failed.append(seed)
            if quorum:  # Its data is evidence, and a broker may still be down.
                quorum.kill()
                quorum = None
    finally:
        if quorum:
            quorum.kill()

    print("".join(f"{count:5} {kind}\n" for kind, count in sorted(kinds.items())), end="")
    print(f"{len(plans) - len(failed)} of {len(plans)} seeds passed, with {kinds.total()} faults.")
    if failed:
        sys.exit(f"Failed: {', '.join(map(str, failed))}. See {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

"""python -m tests.chaos --seed N. The method is in docs/fault-run.md."""

import argparse
import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.run import run

SHOWN = 20

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Runs Ayes under faults.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--short", action="store_true", help="a few of the faults, and no long outage")
parser.add_argument("--only", default="", metavar="TEXT", help="only the faults whose names hold this text")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix=f"ayes-chaos-{options.seed}-"))
print(f"Logs and data are in {folder}, and stay there unless the run passes.", flush=True)
violations = asyncio.run(run(folder, options.seed, options.short, options.only))
if violations:
    lines = [f"{rule}: {detail}\n" for rule, detail in violations]
    (folder / "violations").write_text("".join(lines))
    sys.exit(f"{''.join(lines[:SHOWN])}Seed {options.seed} failed. See {folder / 'violations'}.")
shutil.rmtree(folder)

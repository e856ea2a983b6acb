"""The campaigns' table in docs/benchmarks.md."""

import multiprocessing
import sys
from functools import partial
from pathlib import Path

from benchmarks.campaigns.runner import CASES, NAMES, judge
from benchmarks.campaigns.verdict import Tally
from benchmarks.measure import Bench, table

HEADINGS = ["campaign", "cases", "refused", "vague", "past the stated error", "failed", "worst true / stated error"]
CASES_A_PROCESS = 25  # JAX keeps what each case compiled until its process ends


def _tally(name: str, count: int) -> Tally:
    with multiprocessing.get_context("spawn").Pool(min(count, multiprocessing.cpu_count()), maxtasksperchild=1) as pool:
        verdicts = pool.map(partial(judge, name), range(count), CASES_A_PROCESS)
    for seed, verdict in enumerate(verdicts):
        if not verdict.sound:
            print(name, seed, verdict, file=sys.stderr)
    return Tally.of(verdicts)


def section(bench: Bench, figures: Path) -> str:
    rows = []
    for name in bench.cases(NAMES):
        *counts, worst_ratio = _tally(name, 1 if bench.quick else CASES)
        rows.append([f"`{name}`", *map(str, counts), f"{worst_ratio:.2f}"])
    return table(HEADINGS, rows)

"""Run the suite, and write its tables and figures into docs/benchmarks.md."""

import argparse
import os
import platform
import re
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks import library, race
from benchmarks.campaigns import figures as campaigns
from benchmarks.measure import Bench

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def machine(bench: Bench, figures: Path) -> str:
    described = Path("/proc/cpuinfo")
    named = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    versions = ", ".join(
        f"{name} {version(name)}" for name in ["numpy", "scipy", "jax", "dit", "cvxpy", "clarabel", "scs", "qics"]
    )
    return (
        f"Measured on {os.cpu_count()} cores of {named[1] if named else platform.processor()} with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, under {platform.system()} and Python "
        f"{platform.python_version()}, with {versions}."
    )


SECTIONS: dict[str, Callable[[Bench, Path], str]] = {
    "machine": machine,
    "peers": race.against_peers,
    "steps": race.step_cost,
    "gpu": race.accelerator,
    "growth": library.growth,
    "starts": library.starts,
    "models": partial(library.plain_table, "SOLVES", ["model", "nats", "gap"]),
    "priors": partial(library.plain_table, "PRIORS", ["call"]),
    "answers": partial(library.plain_table, "ANSWERS", ["question", "answer"]),
    "calls": library.scaled,
    "campaigns": campaigns.section,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run one case of each section, and write nothing")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="run these sections")
    options = parser.parse_args()
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # each entrant gets the BLAS that suits the processor
        os.environ.pop(setting, None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch
        for name in options.only:
            text = SECTIONS[name](Bench(options.quick), Path(scratch) if options.quick else PAGE.parent / "figures")
            print(text, end="\n\n", flush=True)
            if not options.quick:
                before, rest = PAGE.read_text(encoding="utf-8").split(mark := f"<!-- {name} -->\n")
                PAGE.write_text(f"{before}{mark}\n{text}\n\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


if __name__ == "__main__":
    main()

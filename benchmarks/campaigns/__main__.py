"""Run a campaign. Prints a line for each case that is not sound, and exits with 1 if the campaign fails."""

import argparse
import sys

from benchmarks.campaigns.runner import CASES, NAMES, run
from benchmarks.campaigns.verdict import Tally


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.campaigns", description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("count", type=int, nargs="?", default=CASES)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--verbose", action="store_true", help="print the sound cases too")
    options = parser.parse_args()
    if options.count < 1:
        parser.error("count must be at least 1")
    verdicts = []
    for seed, verdict in run(options.name, options.count, options.first_seed):
        verdicts.append(verdict)
        if options.verbose or not verdict.sound:
            print(f"{seed:>4} {verdict}", flush=True)
    tally = Tally.of(verdicts)
    print(tally)
    return int(not tally.passed)


if __name__ == "__main__":
    sys.exit(main())

"""Timing a job in a process of its own, so that its first call and its peak memory are its alone."""

import multiprocessing
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

Job = tuple[Callable[[], Any], Callable[[Any], Any]]  # what is timed, and what is kept of its result


class Timing(NamedTuple):
    first: float
    warm: float  # the median of the further calls
    megabytes: float
    outcome: Any


def _time(prepare: Callable[..., Job], arguments: tuple[Any, ...], patience: float) -> Timing:
    warnings.simplefilter("ignore")
    call, keep = prepare(*arguments)
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 10 and sum(seconds[1:]) < patience):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        if seconds[0] > 15:
            break
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return Timing(seconds[0], statistics.median(seconds[1:] or seconds), megabytes, keep(result))


class Bench(NamedTuple):
    quick: bool

    def time(self, prepare: Callable[..., Job], *arguments: Any, limit: float = 900) -> Timing | None:
        """None if the job, with its preparation, takes over ``limit`` seconds."""
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                timing = pool.apply_async(_time, (prepare, arguments, 0 if self.quick else 3)).get(limit)
            except multiprocessing.TimeoutError:
                timing = None
        print(*arguments, timing and timing[:3], file=sys.stderr, flush=True)
        return timing

    def cases(self, every: Any) -> list[Any]:
        return list(every)[: 1 if self.quick else None]


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.2g}".rstrip(".") if value >= 1e-4 else f"{value:.1e}"


def table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])

"""The tables of models, functions and commands. Only the timed process imports JAX and the calls."""

from pathlib import Path
from typing import Any

from benchmarks.measure import Bench, Job, Timing, digits, table

COLUMNS = ["first call (s)", "warm (s)", "peak (MB)"]


def _cells(timing: Timing) -> list[str]:
    return [digits(timing.first), digits(timing.warm), f"{timing.megabytes:,.0f}"]


def _entries(group: str) -> dict[str, Any]:
    from benchmarks import calls

    return getattr(calls, group)


def _listing(group: str) -> Job:
    entries = _entries(group)
    return dict, lambda _: {name: entry[:2] if isinstance(entry, tuple) else () for name, entry in entries.items()}


def _job(group: str, name: str, *size: int) -> Job:
    entry = _entries(group)[name]
    call = entry[2](*size) if size else entry() if group == "STARTS" else entry
    return call, {"SOLVES": _of_optimum, "ANSWERS": lambda value: [f"{value:.7g}"]}.get(group, lambda _: [])


def _of_optimum(best: Any) -> list[str]:
    error = best.standard_error
    information = f"{best.information:.4f} ± {error:.0e}" if error else f"{best.information:.7f}"
    return [information, "" if best.gap is None else f"{best.gap:.0e}, {best.bound}"]


def _timed(bench: Bench, group: str) -> dict[str, Timing]:
    return {name: bench.time(_job, group, name) for name in bench.cases(bench.time(_listing, group).outcome)}


def plain_table(group: str, headings: list[str], bench: Bench, figures: Path) -> str:
    rows = [[name, *timing.outcome, *_cells(timing)] for name, timing in _timed(bench, group).items()]
    return table([*headings, *COLUMNS], rows)


def starts(bench: Bench, figures: Path) -> str:
    timings = _timed(bench, "STARTS")
    unit = next(iter(timings.values())).warm
    rows = [[name, digits(t.warm), f"{t.warm / unit:.2f}"] for name, t in timings.items()]
    return table(["whole process", "seconds", "ratio"], rows)


def scaled(bench: Bench, figures: Path) -> str:
    rows = []
    for name, (unit, size) in bench.cases(bench.time(_listing, "SCALED").outcome.items()):
        usual, large = (bench.time(_job, "SCALED", name, factor * size) for factor in (1, 2 if bench.quick else 10))
        rows.append([name, f"{size:,} {unit}", *_cells(usual), *_cells(large)[1:]])
    return table(["call", "usual size", *COLUMNS, "at 10×: warm (s)", "peak (MB)"], rows)


def _line(name: str, n: int) -> Job:
    import refprior as rp
    from benchmarks.models import LINES

    return (lambda: rp.solve(LINES[name], n)), lambda best: best.gap


def growth(bench: Bench, figures: Path) -> str:
    from matplotlib.figure import Figure

    powers, figure, rows = bench.cases([2, 4, 6, 8]), Figure((6, 3.8), layout="constrained"), []
    sizes, axes = [10**power for power in powers], figure.subplots()
    for name in bench.cases(["binomial", "Poisson", "normal", "exponential"]):
        timings = [bench.time(_line, name, n) for n in sizes]
        axes.loglog(sizes, [t.warm for t in timings], "o-", label=name)
        worst = f"{max(t.outcome for t in timings):.0e}"
        rows.append([name, *(digits(t.warm) for t in timings), worst, f"{timings[-1].megabytes:,.0f}"])
    axes.loglog(sizes, [timings[-1].warm / 2 * (n / sizes[-1]) ** 0.5 for n in sizes], "--", color="0.5", label="√n")
    axes.set(xlabel="n", ylabel="seconds to a gap of 1e-9 over the whole range")
    axes.legend(frameon=False)
    figure.savefig(figures / "time-against-n.png", dpi=100)
    return table(["family", *(f"n=1e{power} (s)" for power in powers), "largest gap", "peak at the last (MB)"], rows)

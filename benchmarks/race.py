"""The capacity of a matrix: our three solvers and the peers, side by side."""

import os
import statistics
import time
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import special

import refprior as rp
from benchmarks import matrices
from benchmarks.measure import Bench, Job, Timing, digits, table
from benchmarks.peers import PEERS, prepared

OURS = ["newton", "blahut-arimoto", "gradient"]
MATRICES = matrices.MAIN | matrices.OTHERS
PEER_SECONDS = 45  # of which up to 5 go on starting the process and making the matrix


def true_gap(weights: np.ndarray, matrix: np.ndarray) -> float:
    weights = np.maximum(weights, 0) / np.maximum(weights, 0).sum()
    divergences = special.rel_entr(matrix, np.maximum(weights @ matrix, 1e-300)).sum(1)
    return float(divergences.max() - weights @ divergences)


def entrant(name: str, solver: str, tol: float | None = None) -> Job:
    matrix = MATRICES[name]()
    given = matrix if solver in OURS else prepared(matrix)

    def call() -> np.ndarray:
        return rp.capacity(given, solver, tol, strict=False).weights if solver in OURS else PEERS[solver](given)

    return call, lambda weights: (true_gap(weights, matrix), matrix.shape)


def _race(bench: Bench, name: str) -> dict[str, Timing | None]:
    ours = {solver: bench.time(entrant, name, solver, limit=300) for solver in OURS}
    return ours | {peer: bench.time(entrant, name, peer, limit=PEER_SECONDS) for peer in PEERS}


def against_peers(bench: Bench, figures: Path) -> str:
    results = {name: _race(bench, name) for name in bench.cases(MATRICES)}
    warm, cold, ratios = [], [], {}
    for name, found in results.items():
        fastest, ours = min(t.warm if (t := found[peer]) else PEER_SECONDS - 5 for peer in PEERS), found["newton"]
        ratios[name] = fastest / ours.warm
        ratio = "over " * (fastest == PEER_SECONDS - 5) + f"**{digits(ratios[name])}×**"
        cells = [f"{digits(t.warm)} ({t.outcome[0]:.0e})" if t else "stopped" for t in found.values()]
        warm.append([f"{name} ({' × '.join(map(str, ours.outcome[1]))})", ratio, *cells])
        cold.append([name, *(f"{digits(t.first)} s, {t.megabytes:,.0f} MB" if t else "" for t in found.values())])
    means = [
        f"{digits(statistics.geometric_mean(chosen))}× over {label}"
        for label, group in (("the first six", matrices.MAIN), ("the rest", matrices.OTHERS))
        if (chosen := [ratio for name, ratio in ratios.items() if name in group])
    ]
    _gap_against_time(bench, results, figures)
    return "\n\n".join(
        [
            table(["matrix", "fastest peer / newton", *OURS, *PEERS], warm),
            f"The geometric mean of the ratio is {', and '.join(means)}.",
            "The first call, with imports and compiling, and the process's peak memory:",
            table(["matrix", *OURS, *PEERS], cold),
        ]
    )


def _gap_against_time(bench: Bench, results: dict[str, dict[str, Timing | None]], figures: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((11, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3, sharey=True), list(results)[:: 2 - bench.quick], strict=False):
        for solver, timing in results[name].items():
            looser = [
                bench.time(entrant, name, solver, tol) for tol in (1e-2, 1e-4) if solver in OURS and not bench.quick
            ]
            path = [t for t in (*looser, timing) if t]
            style = "o-" if solver in OURS else "X"
            axes.loglog([t.warm for t in path], [t.outcome[0] for t in path], style, label=solver)
        axes.set(title=name, xlabel="seconds")
    figure.axes[0].set_ylabel("true gap (nats)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    figure.savefig(figures / "gap-against-time.png", dpi=100)


def _steps(solver: str, rows: int, columns: int) -> Job:
    """A step's cost is the slope between a short run and a long one, which leaves out the checks of the input."""
    matrix, count = matrices.dirichlet(1, rows, columns), int(3e9 / rows / columns)
    kind, weights = {"blahut-arimoto": rp.BlahutArimoto, "gradient": rp.Gradient}[solver], np.full(rows, 1 / rows)
    found: list[np.ndarray] = []

    def call() -> None:
        marks = [time.perf_counter()]
        for steps in (count // 2, count // 2 + count):
            rp.capacity(matrix, kind(max_steps=steps), 1e-15, strict=False)
            marks.append(time.perf_counter())
        for _ in range(count):
            matrix @ (weights @ matrix)
        short, long, bare = np.diff([*marks, time.perf_counter()])
        found.append(np.array([long - short, bare]) / count)

    return call, lambda _: np.median(found[1:] or found, axis=0)


def step_cost(bench: Bench, figures: Path) -> str:
    rows = []
    for shape in bench.cases([(1000, 1000), (20_000, 200), (300, 30_000), (5000, 5000)]):
        for solver in bench.cases(OURS[1:]):
            step, bare = bench.time(_steps, solver, *shape).outcome
            rows.append(
                [f"{shape[0]:,} × {shape[1]:,}", solver, digits(1e3 * step), digits(1e3 * bare), f"{step / bare:.2f}"]
            )
    return table(["matrix", "solver", "a step (ms)", "two NumPy products (ms)", "ratio"], rows)


def _backend() -> Job:
    import jax

    return (lambda: jax.devices()[0]), lambda device: (device.platform, device.device_kind)


def _dense(size: int) -> Job:
    matrix = matrices.dirichlet(0.1, size, size)
    return (lambda: rp.capacity(matrix).weights), lambda weights: true_gap(weights, matrix)


def accelerator(bench: Bench, figures: Path) -> str:
    platform, kind = bench.time(_backend).outcome
    if platform == "cpu":
        return "**Unmeasured**: JAX found no GPU on the machine that made this page."
    size = 2000 if bench.quick else 20_000
    timings = {kind: bench.time(_dense, size)}
    with mock.patch.dict(os.environ, JAX_PLATFORMS="cpu"):
        timings["CPU"] = bench.time(_dense, size, limit=7200)
    rows = [[name, digits(t.first), digits(t.warm), f"{t.outcome:.0e}"] for name, t in timings.items() if t]
    return table([f"{size:,} × {size:,} on", "first call (s)", "warm (s)", "true gap"], rows)

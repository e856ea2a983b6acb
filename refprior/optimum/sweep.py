"""The optimum at several sample sizes, beside Jeffreys' prior."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import e, log, pi
from typing import TYPE_CHECKING, Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks, evenly, product
from refprior.density.smooth import Smooth
from refprior.errors import NotApplicableError
from refprior.model.model import Model
from refprior.optimum.capacity import remedy_for
from refprior.optimum.limit import distances, is_one_to_one, limit_of
from refprior.optimum.result import Optimum
from refprior.optimum.search.lattice import Scan
from refprior.optimum.search.window import holding
from refprior.optimum.solve import solve_study
from refprior.optimum.study import Study
from refprior.quadrature.panels import rule

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Row:
    """One sample size. A field that does not apply to the model is None."""

    n: int
    optimum: Optimum
    jeffreys_information: float | None = None
    asymptote: float | None = None
    kolmogorov: float | None = None
    wasserstein: float | None = None
    seconds: float = 0.0


class Sweep(list[Row]):
    """A list of rows. ``limit`` is the smooth prior that they were compared with."""

    limit: Smooth | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def figures(self) -> dict[str, "Figure"]:
        """Each figure by itself, by name."""
        from refprior.optimum.views import overview, sections

        return {
            name: overview({name: one}) for name, one in sections([r.optimum for r in self], self.limit, self).items()
        }

    def plot(self) -> "Figure":
        """All the figures on one page."""
        from refprior.optimum.views import overview, sections

        return overview(sections([row.optimum for row in self], self.limit, self))


class Comparison:
    """Works through the sizes of one study, compiling once and starting each from the one before."""

    def __init__(self, study: Study, compare: bool = True) -> None:
        self.study, self._compare = study, compare

    @cached_property
    def limit(self) -> Smooth | None:
        """The smooth prior that each optimum is compared with."""
        return limit_of(self.study)

    @cached_property
    def _has_asymptote(self) -> bool:
        study = self.study
        plain = not (study.conditional or study.model.priors or study.hellinger or study.budget is not None)
        return plain and study.limit is not None and is_one_to_one(study.geometry, study.limit)

    def rows(self, sizes: list[int], grid: Any, progress: bool, warm: bool = True) -> Iterator[Row]:
        earlier = None
        for n in sizes:
            start = time.perf_counter()
            optimum = solve_study(self.study, n, grid, progress, earlier)
            earlier, seconds = optimum if warm else None, time.perf_counter() - start
            if not self._compare or (limit := self.limit) is None:
                yield Row(n, optimum, seconds=seconds)
                continue
            volume = len(limit.names) / 2 * log(n / (2 * pi * e)) + limit.chart.log_mass
            comparison = self._information(limit, n), volume if self._has_asymptote else None
            yield Row(n, optimum, *comparison, *distances(limit, optimum.points, optimum.weights), seconds)

    def _information(self, limit: Smooth, n: int) -> float | None:
        """I under the limit, by a quadrature rule that resolves the rows as well as the density."""
        study = self.study
        if study.cost is not None:
            nodes = np.column_stack([limit.points[name] for name in study.space.names])
            study = holding(study, study.space.locate(nodes)[0])
        try:
            scan = Scan.over(study.rulers(n))
        except NotApplicableError:
            return None
        experiment = study.experiment(n, scan.points)[0]
        points, weights = self._rule(
            limit, scan, 4000 if experiment.sampled or experiment.moving or experiment.nuisance else 100_000
        )
        if experiment.moving:
            channel = experiment.channel(points)
            return float(weights @ channel.divergences(channel.mix(weights)))
        marginal, noise = np.zeros(experiment.outcomes.size), 0.0
        for part in blocks(
            len(points), experiment.outcomes.size if experiment.nuisance else experiment.outcomes.stored, 2**22
        ):
            channel = experiment.channel(points[part])
            marginal += channel.mix(weights[part])
            noise += weights[part] @ channel.entropies
        return max(float(-marginal @ np.log(marginal + 1e-300) - noise), 0.0)

    def _rule(self, limit: Smooth, scan: Scan, most: int) -> tuple[Array, Array]:
        study, size = self.study, len(scan.rulers)
        if size == 1:
            axis, marginal = study.space.axes[0], limit.marginal(study.names[0])
            levels = 1 / (1 + np.exp(-np.sinh(np.linspace(-3.9, 3.9, 31))))
            edges = axis.coordinate(np.concatenate([scan.rulers[0].spaced(2), marginal.ppf(levels)]))
            edges = np.unique(
                np.clip(edges, *np.sort(edges[-len(levels) :][[0, -1]]).clip(-120, 36 if axis.high else 120))
            )
            y, weights = rule(edges[:-1], edges[1:], 8)
            points = np.clip(axis.value(y), *scan.rulers[0].ends)
            weights = np.nan_to_num(weights * marginal.pdf(axis.value(y)) * np.exp(axis.log_slope(y)), posinf=0)
            weights[[0, -1]] += np.maximum([below := marginal.cdf(axis.value(edges[0])), 1 - below - weights.sum()], 0)
            return points[:, None], weights / weights.sum()
        counts = np.array([max(int(ruler.length / 3) + 1, 3) for ruler in scan.rulers])
        order = int(min((most / counts.prod()) ** (1 / size), 8))
        if order < 4 or study.conditional:
            draws = limit.sample(min(most, 20_000), study.seed)
            points = study.space.locate(np.column_stack([draws[name] for name in study.space.names]))[0]
            return np.clip(points, *np.array([ruler.ends for ruler in scan.rulers]).T), np.full(
                len(points), 1 / len(points)
            )
        nodes, shares = [], []
        for ruler, count in zip(scan.rulers, counts, strict=True):
            low, high = ruler.ends
            x = ruler.even(count + 1)
            if study.cost is not None:  # the tilt has the cost's kinks and steps
                x = np.union1d(x, evenly(ruler.landmarks, count + 1))
            edges = np.arcsin(np.sqrt((x - low) / (high - low)))
            t, w = rule(edges[:-1], edges[1:], order)
            nodes.append(low + (high - low) * np.sin(t) ** 2)
            shares.append(w * np.sin(2 * t))
        theta, log_jacobian = study.space.place(product(nodes))
        logs = np.nan_to_num(limit.unnormalised(theta) + log_jacobian, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        masses = product(shares).prod(1) * np.exp(logs - logs.max())
        return product(nodes), masses / masses.sum()


def sweep(
    model: Model,
    n: Any,
    grid: Any = None,
    solver: Any = "newton",
    tol: float | None = None,
    *,
    cost: Any = None,
    budget: float | None = None,
    interest: Any = None,
    divergence: str = "kl",
    strict: bool = True,
    seed: int = 0,
    progress: bool = False,
    memory: float | None = None,
) -> Sweep:
    """``solve`` at each of the sample sizes ``n``, compared with Jeffreys' prior.

    With ``interest``, the comparison is with the reference prior's marginal. With a ``budget`` that the prior
    would pass, it is tilted by exp(-λ cost) until it meets the budget.

    >>> [round(row.kolmogorov, 3) for row in sweep(rp.Model(rp.Bernoulli, p=(0, 1)), n=[1, 100])]
    [0.5, 0.11]
    """
    sizes = checks.sample_sizes(n)
    comparison = Comparison(Study(model, solver, tol, cost, budget, interest, divergence, seed, memory))
    rows = Sweep()
    for row in comparison.rows(sizes, grid, progress):
        if strict:
            row.optimum.demand(f"That was at n={row.n:,}. {remedy_for(comparison.study.solver)}")
        rows.append(row)
    rows.limit = comparison.limit
    return rows

"""Random models that ``solve`` answers from sampled data sets, whose stated error is three standard errors."""

from typing import Any

import numpy as np
from scipy import optimize

import refprior as rp
from benchmarks.campaigns import simulated_models as simulated
from benchmarks.campaigns import summed_models as summed
from benchmarks.campaigns.quantities import pick
from benchmarks.campaigns.risks import Risk
from benchmarks.campaigns.verdict import Verdict

STANDARD_ERRORS = 3
ALLOWANCE = 1e-8  # the error of the check's own sums
OWN_STANDARD_ERRORS = 4  # by which the check's own simulation may be too high at any one of its finalists
FINALISTS = 4  # the highest points of the scan, which are looked at again
FAINTEST = 1e-9  # atoms below this weight are left out of the information, but not out of the marginal
GRID_SIZES = {1: (2, 5, 12, 40), 2: (2, 6)}  # by the number of parameters
MOST_PRICE = 1e3  # of a unit of the cost, which runs from 0 to 1

KINDS = [
    summed.hidden_mean,
    summed.hidden_scale,
    summed.many_bernoulli,
    summed.many_poisson,
    summed.censored_exponential,
    summed.multivariate_normal,
    summed.multinomial,
    summed.hidden_mean_and_scale,
    summed.shared_offset,
    simulated.cauchy,
    simulated.student,
    simulated.weibull,
    simulated.normal_curve,
    simulated.threshold,
    simulated.window,
    summed.far_apart,
    summed.rare_counts,
    summed.ellipse,
    summed.shifted_exponential,
]


def _lattice(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def _mean_and_error(repeats: np.ndarray) -> tuple[Any, Any]:
    return repeats.mean(0), repeats.std(0) / np.sqrt(max(len(repeats) - 1, 1))


class Case:
    """A model, on the whole range or on a given grid, and with or without a cost."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.design = design = KINDS[seed % len(KINDS)](rng)
        self._low, self._high = np.array(list(design.ranges.values()), float).T
        self.options: dict[str, Any] = {"seed": seed}
        self.label = f"{design.label}, n={design.n}"
        if design.grid_sizes or rng.random() < 0.25:
            count = pick(rng, design.grid_sizes or GRID_SIZES[len(design.ranges)])
            self.options["grid"] = {name: np.linspace(*ends, count) for name, ends in design.ranges.items()}
            self.label += f", a grid of {count}"
        if rng.random() < 0.25:
            first = next(iter(design.ranges))
            self.options["cost"] = lambda **point: self._cost(point[first])
            self.options["budget"] = 10 ** rng.uniform(-2, -0.5)
            self.label += f", a budget of {self.options['budget']:.2g}"

    def _cost(self, first: Any) -> Any:
        return ((first - self._low[0]) / (self._high[0] - self._low[0])) ** 2

    def _excess(self, points: np.ndarray) -> np.ndarray:
        return self._cost(points[:, 0]) - self.options["budget"] if "cost" in self.options else np.zeros(len(points))

    def solve(self) -> Any:
        design = self.design
        model = rp.Model(design.family, **design.ranges, **design.known_priors)
        return rp.solve(model, design.n, strict=False, **self.options)

    def _scan(self) -> np.ndarray:
        if "grid" in self.options:
            return _lattice(list(self.options["grid"].values()))
        count = round(self.design.truth.scan_size ** (1 / len(self._low)))
        return _lattice(list(np.linspace(self._low, self._high, count).T))

    def _highest(self, risk: Risk) -> float:
        """The highest D that is found, less the cost at its best price, and less the check's own error."""
        points = self._scan()
        values, excess = risk(points).mean(0), self._excess(points)
        price = optimize.minimize_scalar(
            lambda price: (values - price * excess).max(), bounds=(0, MOST_PRICE), options={"xatol": 1e-10}
        ).x
        finalists = points[np.argsort(price * excess - values)[:FINALISTS]]
        values, errors = _mean_and_error(risk(finalists))
        return self._best_mixture(values - OWN_STANDARD_ERRORS * errors, self._excess(finalists))

    @staticmethod
    def _best_mixture(values: np.ndarray, excess: np.ndarray) -> float:
        """The highest mean of D within the budget, which the bound at any price is at least."""
        best = optimize.linprog(-values, [excess], [0], [np.ones(len(values))], [1])
        return -best.fun if best.success else -np.inf

    def judge(self, best: Any) -> Verdict:
        used = best.weights > 0
        atoms = np.column_stack([best.points[name][used] for name in self.design.ranges])
        weights = best.weights[used]
        risk = self.design.truth.risk(atoms, weights)
        heavy = weights > FAINTEST
        information, own_error = _mean_and_error(risk(atoms[heavy]) @ weights[heavy])
        error = best.information - information
        ratio = abs(error) / (STANDARD_ERRORS * np.hypot(best.standard_error, own_error) + ALLOWANCE)
        passed_by = self._highest(risk) - best.upper_bound
        label = (
            f"{self.label}; off by {error:.1e} ± {own_error:.0e}, with a standard error of {best.standard_error:.1e}"
        )
        verdict = Verdict(label, float(ratio))
        if not passed_by <= STANDARD_ERRORS * best.standard_error + ALLOWANCE:
            verdict = verdict._replace(broken=f"D passes the bound by {passed_by:.2g}")
        if not best.converged:
            verdict = verdict._replace(vague=f"the gap is {best.gap:.2g}")
        if best.bound != "estimated":
            verdict = verdict._replace(vague="nothing was sampled")
        return verdict


def trial(seed: int) -> Verdict:
    case = Case(seed)
    return case.judge(case.solve())

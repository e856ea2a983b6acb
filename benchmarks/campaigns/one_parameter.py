"""Random one-parameter models, each reported bound checked by a dense scan that uses NumPy and SciPy alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy import optimize, stats

import refprior as rp
from benchmarks.campaigns.bounds import judge_bound
from benchmarks.campaigns.verdict import Verdict

SLACK = 5e-11  # the rounding error of the check itself


class Kind(NamedTuple):
    """A family of one argument, which ``argument`` gives from the Fisher distance z of one observation."""

    family: Callable[[Any], Any]
    argument: Callable[[Any, Any], Any]  # of an array namespace and z
    span: tuple[float, float]  # of z
    counts: Callable[[np.ndarray, int], Any] | None = None  # the law of the sum
    log_density: Callable[[np.ndarray, int], np.ndarray] | None = None  # else of a statistic's offset from z
    largest_n: float = 1e8


def _log_gamma(w: np.ndarray, shape: float) -> np.ndarray:
    return -shape * (np.expm1(np.minimum(w, 300)) - w)


KINDS = {
    "Bernoulli": Kind(rp.Bernoulli, lambda xp, z: xp.sin(z / 2) ** 2, (0, np.pi), lambda p, n: stats.binom(n, p)),
    "Binomial": Kind(
        lambda p: rp.Binomial(4, p),
        lambda xp, z: xp.sin(z / 4) ** 2,
        (0, 2 * np.pi),
        lambda p, n: stats.binom(4 * n, p),
    ),
    # SciPy's Poisson mass loses digits at large counts, and its binomial does not.
    "Poisson": Kind(rp.Poisson, lambda xp, z: z * z / 4, (0, 60), lambda rate, n: stats.binom(1e24, n * rate / 1e24)),
    "NegativeBinomial": Kind(
        lambda p: rp.NegativeBinomial(4, p),
        lambda xp, z: 1 - xp.tanh(z / 4) ** 2,
        (0, 6),
        lambda p, n: stats.nbinom(4 * n, p),
    ),
    "Normal mean": Kind(
        lambda mu: rp.Normal(mu, 3), lambda xp, z: 3 * z, (-200, 200), None, lambda w, n: -n * w * w / 2
    ),
    "Normal scale": Kind(
        lambda sigma: rp.Normal(1, sigma),
        lambda xp, z: xp.exp(z / 2**0.5),
        (-12, 12),
        None,
        lambda w, n: _log_gamma(2**0.5 * w, n / 2),
    ),
    "Exponential": Kind(rp.Exponential, lambda xp, z: xp.exp(-z), (-12, 12), None, _log_gamma),
    "Gamma": Kind(
        lambda rate: rp.Gamma(4, rate),
        lambda xp, z: xp.exp(-z / 2),
        (-12, 12),
        None,
        lambda w, n: _log_gamma(w / 2, 4 * n),
    ),
    "Student's t": Kind(
        lambda mu: rp.StudentT(30, mu, 1), lambda xp, z: z, (-9, 9), None, lambda w, n: stats.t.logpdf(w, 30), 1
    ),
    "logistic Density": Kind(
        lambda mu: rp.Density(lambda x: -2 * jnp.logaddexp((x - mu) / 2, (mu - x) / 2)),
        lambda xp, z: z,
        (-20, 20),
        None,
        lambda w, n: stats.logistic.logpdf(w),
        1,
    ),
}
# Each maps [0, 1] into itself, given a place c in it and a sharpness k from 1 to 10,000.
LINKS: dict[str, Callable[..., Any]] = {
    "straight": lambda xp, u, c, k: u,
    "power": lambda xp, u, c, k: u ** (k**0.5 / 5),
    "steep": lambda xp, u, c, k: (1 + xp.tanh(10 * k * (u - c))) / 2,
    "flat": lambda xp, u, c, k: xp.clip(2 * k * (u - c) + 0.5, 0, 1),
    "periodic": lambda xp, u, c, k: xp.sin(k**0.5 * u + c) ** 2,
    "folded": lambda xp, u, c, k: xp.abs(u - c) / max(c, 1 - c),
    "cusp": lambda xp, u, c, k: (xp.abs(u - c) / max(c, 1 - c)) ** 0.8,
    "spike": lambda xp, u, c, k: xp.exp(-((k * (u - c)) ** 2)),
    "growing": lambda xp, u, c, k: (1 + u * xp.sin(k**0.4 * u + c)) / 2,
    "stepped": lambda xp, u, c, k: xp.floor(u * int(k**0.5 + 1) + c) / int(k**0.5 + 1),
}


class Case:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        family, self._link = rng.choice(list(KINDS)), str(rng.choice(list(LINKS)))
        self._kind, self._shape = KINDS[family], (rng.uniform(0.05, 0.95), 10 ** rng.uniform(0, 4))
        self.n = int(self._kind.largest_n ** rng.random() ** 1.5)
        self._width = 10 ** rng.uniform(-9, 9)
        self._low = self._width * rng.choice([0, -0.5, 1, rng.normal(0, 100)])
        first, last = self._kind.span
        self._length = min(10 ** rng.uniform(-1.5, 2.8) / self.n**0.5, last - first)
        self._start = first + (last - first - self._length) * rng.choice([0, 1, rng.random()])
        self.label = f"{family}, {self._link} link, n={self.n}, {self._length * self.n**0.5:.3g} standard errors"

    def _z(self, xp: Any, theta: Any) -> Any:
        u = xp.clip((theta - self._low) / self._width, 0, 1)
        return self._start + self._length * LINKS[self._link](xp, u, *self._shape)

    def model(self) -> rp.Model:
        kind = self._kind
        return rp.Model(
            lambda t: kind.family(kind.argument(jnp, self._z(jnp, t))), t=(self._low, self._low + self._width)
        )

    def _outcomes(self) -> tuple[np.ndarray, float]:
        """Nodes an eighth of a standard deviation apart at most, and how far a row reaches among them."""
        kind, ends = self._kind, np.array([self._start, self._start + self._length])
        if kind.counts is None:
            reach = 12 / self.n**0.5 + 60 / self.n
            return np.arange(ends[0] - reach, ends[1] + reach, 0.1 / (self.n + 1) ** 0.5), reach
        law = kind.counts(kind.argument(np, np.linspace(*ends, 9)), self.n)
        reach = 10 * law.std().max() + (0.02 * law.var().max() if self.n < 1000 else 0) + 40
        reach += 40 * np.nanmax(law.var() / (law.mean() + 1e-300))
        low, high = max(law.mean().min() - reach, 0), min(law.mean().max() + reach, law.support()[1].max())
        return np.arange(np.floor(low), high + 1, law.std().min() // 12 if law.std().min() > 50 else 1), reach

    def _rows(self, z: np.ndarray, x: np.ndarray, reach: float) -> tuple[slice, np.ndarray]:
        kind = self._kind
        law = kind.counts and kind.counts(kind.argument(np, z[:, None]), self.n)
        centres = law.mean() if law else z
        window = slice(*x.searchsorted([centres.min() - reach, centres.max() + reach]))
        rows = law.pmf(x[window]) if law else np.exp(kind.log_density(x[window] - z[:, None], self.n))
        return window, rows / rows.sum(1, keepdims=True)

    def check(self, theta: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """The information of a prior, and the highest D that can be found under it."""
        (x, reach), order = self._outcomes(), np.argsort(self._z(np, theta))
        atoms, weights, marginal = self._z(np, theta)[order], weights[order], np.full(len(x), 1e-300)
        for start in range(0, len(atoms), 32):
            window, rows = self._rows(atoms[start : start + 32], x, reach)
            marginal[window] += weights[start : start + 32] @ rows

        def risk(z: np.ndarray) -> np.ndarray:
            blocks = (self._rows(z[start : start + 64], x, reach) for start in range(0, len(z), 64))
            return np.concatenate([(rows * np.log(rows / marginal[at] + 1e-300)).sum(1) for at, rows in blocks])

        reached = np.unique(self._z(np, self._low + self._width * np.append(np.linspace(0, 1, 10**6), self._shape[0])))
        if self._link == "stepped":
            return weights @ risk(atoms), risk(reached).max()
        z = np.linspace(reached[0], reached[-1], int(16 * self._length * self.n**0.5) + 400)
        values = risk(z)
        peaks = 1 + np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] >= values[2:]))
        polished = [
            optimize.minimize_scalar(
                lambda t, k=k: -risk(np.array([z[k] + t * (z[1] - z[0])]))[0], bounds=(-1, 1), options={"xatol": 1e-4}
            ).fun
            for k in peaks[np.argsort(-values[peaks])[:30]]
        ]
        return weights @ risk(atoms), max(values.max(), -min(polished, default=0))


def trial(seed: int) -> Verdict:
    case = Case(seed)
    best = rp.solve(case.model(), case.n, strict=False)
    return judge_bound(case.label, best, *case.check(best.points["t"], best.weights), SLACK)

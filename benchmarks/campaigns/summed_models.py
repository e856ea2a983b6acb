"""Models that ``solve`` has to sample, though they have a sufficient statistic that it cannot see."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import expit
from numpy import inf
from scipy import special, stats
from scipy.interpolate import BSpline

import refprior as rp
from benchmarks.campaigns.graded import NODES, WEIGHTS
from benchmarks.campaigns.likelihoods import LOG_ROOT_2PI, Rng
from benchmarks.campaigns.one_parameter import LINKS
from benchmarks.campaigns.quantities import pick
from benchmarks.campaigns.risks import Design, Summed

TAIL = 30.0  # values of a statistic that are e^-30 as likely as the likeliest are left out


def _normal_density(mean: Any, std: Any = 1.0) -> rp.Density:
    return rp.Density(lambda x: -(((x - mean) / std) ** 2) / 2 - jnp.log(std) - LOG_ROOT_2PI)


def _normal_rows(means: np.ndarray, reach: float) -> np.ndarray:
    """Of a normal statistic of unit spread, whose mean lies within ``reach`` of 0."""
    return -((np.arange(-reach - 7, reach + 7, 0.3) - means[:, None]) ** 2) / 2


def _gamma_rows(log_means: np.ndarray, shape: float, reach: float) -> np.ndarray:
    """Of the logarithm of a gamma statistic, whose log mean lies within ``reach`` of 0."""
    spread = shape**-0.5
    nodes = np.arange(-reach - 7 * spread - TAIL / shape, reach + 7 * spread, min(0.3 * spread, 0.15))
    offsets = nodes - log_means[:, None]
    return shape * (offsets - np.exp(offsets))


def _both(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] + second[:, None, :]).reshape(len(first), -1)


def _linked(rng: Rng, reach: float) -> tuple[str, Callable[[Any, Any], Any]]:
    """A map of (0, 1) into ±``reach``, for NumPy or JAX."""
    name = pick(rng, ["straight", "straight", "power", "periodic", "folded", "spike"])
    shape = (rng.uniform(0.05, 0.95), 10 ** rng.uniform(0.5, 1.5))
    return f"{name} link", lambda xp, t: reach * (2 * LINKS[name](xp, t, *shape) - 1)


def hidden_mean(rng: Rng) -> Design:
    n = int(10 ** rng.uniform(0.5, 3))
    reach = 10 ** rng.uniform(-0.5, 1.3)
    label, link = _linked(rng, reach)
    truth = Summed(lambda points: _normal_rows(link(np, points[:, 0]), reach))
    return Design(f"normal Density, {label}", lambda t: _normal_density(link(jnp, t) / n**0.5), {"t": (0, 1)}, n, truth)


def hidden_scale(rng: Rng) -> Design:
    name, family = pick(
        rng,
        [
            ("Beta", lambda rate: rp.Beta(rate, 1)),
            ("Laplace Density", lambda rate: rp.Density(lambda x: jnp.log(rate / 2) - rate * jnp.abs(x))),
            ("Pareto Density", lambda rate: rp.Density(lambda x: jnp.log(rate) - (rate + 1) * jnp.log(x), (1, inf))),
        ],
    )
    n = int(10 ** rng.uniform(0.5, 3))
    reach = min(10 ** rng.uniform(-0.5, 1.3) / n**0.5, 1.5)
    label, link = _linked(rng, reach)
    truth = Summed(lambda points: _gamma_rows(link(np, points[:, 0]), n, reach))
    return Design(f"{name}, {label}", lambda t: family(2 * jnp.exp(-link(jnp, t))), {"t": (0, 1)}, n, truth)


def hidden_mean_and_scale(rng: Rng) -> Design:
    n = int(rng.integers(4, 30))
    reach = rng.uniform(0.5, 3)
    top = np.exp(rng.uniform(1, 4) / (2 * n) ** 0.5)
    means = top * np.sinh(np.arange(-3.6, 3.6, 0.2 / (reach + 2) / top))

    def log_rows(points: np.ndarray) -> np.ndarray:
        mean = -(((means - n**0.5 * points[:, :1]) / points[:, 1:]) ** 2) / 2 + np.log(np.hypot(means, top))
        return _both(mean, _gamma_rows(np.log(points[:, 1] ** 2 / top), (n - 1) / 2, np.log(top)))

    ranges = {"mean": (-reach / n**0.5, reach / n**0.5), "std": (1, top)}
    return Design("normal Density, both unknown", _normal_density, ranges, n, Summed(log_rows))


def shared_offset(rng: Rng) -> Design:
    """An offset with a known normal prior adds its variance to that of the mean."""
    n = int(rng.integers(3, 8))
    offset = rng.uniform(0.3, 0.7) / n**0.5
    spread = np.hypot(offset, n**-0.5)
    reach = rng.uniform(1, 3)
    truth = Summed(lambda points: _normal_rows(points[:, 0] / spread, reach))
    ranges = {"t": (-reach * spread, reach * spread)}
    return Design(
        "known offset", lambda t, b: _normal_density(t + b), ranges, n, truth, {"b": rp.Normal(0, offset)}, (3, 12)
    )


def multivariate_normal(rng: Rng) -> Design:
    n = int(rng.integers(1, 4))
    root = np.tril(rng.normal(size=(3, 3)), -1) + np.eye(3)
    reaches = rng.uniform(0.5, [6, 2])[: rng.integers(1, 3)]
    names = "ab"[: len(reaches)]

    def family(**point: Any) -> Any:
        mean = sum(root[:, k] * point[name] for k, name in enumerate(names)) / n**0.5
        return dist.MultivariateNormal(mean, scale_tril=jnp.asarray(root))

    def log_rows(points: np.ndarray) -> np.ndarray:
        rows = [_normal_rows(column, reach) for column, reach in zip(points.T, reaches, strict=True)]
        return _both(*rows) if len(rows) == 2 else rows[0]

    ranges = {name: (-reach, reach) for name, reach in zip(names, reaches, strict=True)}
    return Design("MultivariateNormal", family, ranges, n, Summed(log_rows), grid_sizes=(4, 6) if "b" in names else ())


def multinomial(rng: Rng) -> Design:
    """The Hardy-Weinberg law, whose count of one allele is binomial."""
    trials = int(10 ** rng.uniform(0, 2))
    alleles = np.arange(2 * trials + 1)
    truth = Summed(lambda points: stats.binom.logpmf(alleles, 2 * trials, points))
    return Design(
        f"Multinomial of {trials}",
        lambda p: dist.Multinomial(trials, jnp.stack([p**2, 2 * p * (1 - p), (1 - p) ** 2])),
        {"p": (10 ** rng.uniform(-4, -1), rng.uniform(0.5, 0.99))},
        1,
        truth,
    )


def _lattice(masses: np.ndarray, doses: np.ndarray, reach: float) -> Summed:
    """The law of Σ dose × count, tilted by a slope within ``reach`` of 0. Each count has these ``masses`` at 0."""
    base = np.ones(1)
    for dose in doses:
        spaced = np.zeros(abs(dose) * (len(masses) - 1) + 1)
        spaced[:: abs(dose)] = masses[:: np.sign(dose)]
        base = np.convolve(base, spaced)
    totals = np.flatnonzero(base)
    tilted = special.log_softmax(np.log(base[totals]) + np.linspace(-reach, reach, 50)[:, None] * totals, axis=1)
    totals = totals[tilted.max(0) > -TAIL]
    return Summed(lambda points: np.log(base[totals]) + points * totals)


def many_bernoulli(rng: Rng) -> Design:
    doses = rng.choice(np.delete(np.arange(-30, 31), 30), rng.integers(23, 50), replace=False)
    n = int(rng.integers(1, 5))
    reach = 10 ** rng.uniform(-2, -0.5)
    truth = _lattice(stats.binom.pmf(np.arange(n + 1), n, 0.5), doses, reach)
    return Design(f"{len(doses)} Bernoulli", lambda t: rp.Bernoulli(expit(t * doses)), {"t": (-reach, reach)}, n, truth)


def many_poisson(rng: Rng) -> Design:
    doses = rng.choice(np.delete(np.arange(-10, 11), 10), rng.integers(8, 15), replace=False)
    rate = 10 ** rng.uniform(-2, 0.5)
    reach = rng.uniform(0.03, 0.2)
    truth = _lattice(stats.poisson.pmf(np.arange(80), rate), doses, reach)
    ranges = {"t": (-reach, reach)}
    return Design(f"{len(doses)} Poisson", lambda t: rp.Poisson(rate * jnp.exp(t * doses)), ranges, 1, truth)


def censored_exponential(rng: Rng) -> Design:
    """Given k failures before time 1, the sum of their times has a tilted B-spline as its density."""
    n = int(rng.integers(3, 14))
    outcomes = [(0, np.array([0.0]), np.zeros(1))]
    for failures in range(1, n + 1):
        sums = (np.arange(failures)[:, None] + (NODES + 1) / 2).ravel()
        masses = BSpline.basis_element(np.arange(failures + 1))(sums) * np.tile(WEIGHTS / 2, failures)
        outcomes.append((failures, sums, np.log(special.comb(n, failures) * masses)))
    counts = np.concatenate([np.full(len(sums), failures) for failures, sums, _ in outcomes])
    times = np.concatenate([sums + n - failures for failures, sums, _ in outcomes])
    base = np.concatenate([logs for *_, logs in outcomes])
    truth = Summed(lambda rates: base + counts * np.log(rates) - rates * times)
    ranges = {"rate": (10 ** rng.uniform(-3, -0.5), rng.uniform(0.5, 4))}
    return Design("censored exponential", lambda rate: rp.Censored(rp.Exponential(rate), above=1), ranges, n, truth)


def shifted_exponential(rng: Rng) -> Design:
    """The least value and the sum of the excesses over it are independent, and sufficient."""
    n = int(rng.integers(2, 5))
    reach = rng.uniform(0.5, 1.5)
    top = rng.uniform(1.5, 3)
    edges = np.append(np.linspace(0, reach, 13), reach + top / n * np.array([3, 10, TAIL]))  # at every grid's starts
    least = (edges[:-1, None] + np.diff(edges)[:, None] * (NODES + 1) / 2).ravel()
    log_weights = np.log(np.outer(np.diff(edges), WEIGHTS)).ravel()

    def log_rows(points: np.ndarray) -> np.ndarray:
        start, scale = points.T[:, :, None]
        first = np.where(least > start, log_weights - n * (least - start) / scale, -inf)
        return _both(first, _gamma_rows(np.log(scale[:, 0]), n - 1, np.log(top)))

    def family(start: Any, scale: Any) -> rp.Density:
        return rp.Density(lambda x: (start - x) / scale - jnp.log(scale), (start, inf))

    ranges = {"start": (0, reach), "scale": (1, top)}
    return Design("a shifted exponential", family, ranges, n, Summed(log_rows), grid_sizes=(4, 7, 13))


def far_apart(rng: Rng) -> Design:
    """A few points that the data confuse about once in a sample of data sets."""
    n = int(rng.integers(3, 100))
    count = int(rng.integers(2, 5))
    reach = (count - 1) * rng.uniform(7, 10.5) / 2
    truth = Summed(lambda points: _normal_rows(points[:, 0], reach))
    ranges = {"t": (-reach, reach)}
    return Design("far apart", lambda t: _normal_density(t / n**0.5), ranges, n, truth, grid_sizes=(count,))


def rare_counts(rng: Rng) -> Design:
    """Nearly every data set is all zeros, and the rest hold all of the information."""
    doses = np.delete(np.arange(-8, 9), 8)
    rate = 10 ** rng.uniform(-7.5, -4)
    truth = _lattice(stats.poisson.pmf(np.arange(5), rate), doses, 0.3)
    return Design("rare counts", lambda t: rp.Poisson(rate * jnp.exp(t * doses)), {"t": (-0.3, 0.3)}, 1, truth)


def ellipse(rng: Rng) -> Design:
    """Two means that go round a closed curve, along which D is nearly level."""
    radii = rng.uniform(1, 5, 2)
    n = int(rng.integers(3, 20))

    def log_rows(points: np.ndarray) -> np.ndarray:
        cosine = _normal_rows(radii[0] * np.cos(points[:, 0]), radii[0])
        return _both(cosine, _normal_rows(radii[1] * np.sin(points[:, 0]), radii[1]))

    def family(t: Any) -> tuple[rp.Density, rp.Normal]:
        return _normal_density(radii[0] * jnp.cos(t) / n**0.5), rp.Normal(radii[1] * jnp.sin(t), n**0.5)

    return Design("an ellipse of means", family, {"t": (0, 6)}, n, Summed(log_rows))

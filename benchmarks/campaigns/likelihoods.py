"""Awkward likelihoods of one parameter t, each written twice: as a family, and in NumPy.

Each function draws one from a generator, with ``n`` rows of data, so that several can make up a tuple model.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import expit, ndtr
from numpy import inf
from scipy import special

import refprior as rp
from benchmarks.campaigns.graded import Graded, edges_around

Rng = np.random.Generator
LINE = (-inf, inf)
LOG_ROOT_2PI = np.log(2 * np.pi) / 2


class Likelihood(NamedTuple):
    family: Callable[[Any], Any]
    range: tuple[float, float]
    data: np.ndarray
    law: Graded  # the posterior under a flat prior
    tail_power: float = inf


def _law(terms: Callable[..., np.ndarray], support: tuple[float, float], edges: np.ndarray) -> Graded:
    """From the terms of the log likelihood, which lie along a last axis."""
    return Graded(lambda t: terms(t[..., None]).sum(-1), support, edges)


def normal(rng: Rng, n: int) -> Likelihood:
    data = rng.normal(rng.normal(0, 2), 1, n)
    law = _law(lambda t: -((data - t) ** 2) / 2, LINE, edges_around(data.mean(), 0.3))
    return Likelihood(lambda t: rp.Normal(t, 1), LINE, data, law)


def cauchy_clusters(rng: Rng, n: int) -> Likelihood:
    centres = rng.normal(0, 100) + 10 ** rng.uniform(0.7, 3) * np.array([0, 1, rng.uniform(2, 3)])
    data = centres[np.arange(n) % rng.integers(2, 4)] + rng.normal(0, 0.2, n)
    law = _law(lambda t: -np.log1p((data - t) ** 2), LINE, edges_around(data, 0.3))
    return Likelihood(lambda t: rp.Cauchy(t, 1), LINE, data, law, 2 * n - 1)


def spiked(rng: Rng, n: int) -> Likelihood:
    width = 10 ** rng.uniform(-3.5, -1)
    data = rng.normal(0, 1, n)

    def log_pdf(xp: Any, offset: Any) -> Any:
        broad = np.log(0.7) - offset**2 / 2
        narrow = np.log(0.3 / width) - (offset / width) ** 2 / 2
        return xp.logaddexp(broad, narrow) - LOG_ROOT_2PI

    law = _law(lambda t: log_pdf(np, data - t), LINE, edges_around(data, width))
    return Likelihood(lambda t: rp.Density(lambda x: log_pdf(jnp, x - t)), LINE, data, law)


def folded(rng: Rng, n: int) -> Likelihood:
    fold = rng.normal(0, 3)
    power = int(rng.integers(1, 3))
    data = rng.normal(10 ** rng.uniform(-0.5, 2.5), 1, n)
    reach = max(data.mean(), 1) ** (1 / power)
    edges = edges_around([fold, fold - reach, fold + reach], 0.1 / reach)
    law = _law(lambda t: -((data - np.abs(t - fold) ** power) ** 2) / 2, LINE, edges)
    return Likelihood(lambda t: rp.Normal(jnp.abs(t - fold) ** power, 1), LINE, data, law)


def periodic(rng: Rng, n: int) -> Likelihood:
    span = 10 ** rng.uniform(0.5, 3)
    times = rng.uniform(0, span, rng.integers(2, 16))
    noise = 0.3 * n**0.5
    data = rng.normal(np.sin(rng.uniform(0, 6) * times), noise, (n, len(times)))
    edges = np.linspace(0, 6, int(6 * span))
    law = _law(lambda t: -n * ((data.mean(0) - np.sin(t * times)) / noise) ** 2 / 2, (0, 6), edges)
    return Likelihood(lambda t: rp.Normal(jnp.sin(t * times), noise), (0, 6), data, law)


def laplace(rng: Rng, n: int) -> Likelihood:
    data = rng.laplace(rng.normal(0, 5), 10 ** rng.uniform(0, 1), n)
    law = _law(lambda t: -np.abs(data - t), LINE, edges_around(data, 0.3))
    return Likelihood(lambda t: rp.Density(lambda x: -jnp.abs(x - t) - jnp.log(2)), LINE, data, law)


def uniform_top(rng: Rng, n: int) -> Likelihood:
    data = rng.uniform(0, 10 ** rng.uniform(-1, 2), n)
    law = Graded(lambda t: -n * np.log(t), (data.max(), inf), edges_around(data.max(), data.max() / n))
    return Likelihood(lambda t: rp.Uniform(0, t), (0, inf), data, law, n - 1)


def uniform_centre(rng: Rng, n: int) -> Likelihood:
    data = rng.normal(0, 30) + rng.uniform(-1, 1, n)
    support = (data.max() - 1, data.min() + 1)
    law = Graded(np.zeros_like, support, np.array(support))
    return Likelihood(lambda t: rp.Uniform(t - 1, t + 1), LINE, data, law)


def slope_with_outlier(rng: Rng, n: int) -> Likelihood:
    """A logit or probit slope. One dose is so far out that a probability there rounds to 0 or 1."""
    link, log_link, far = [(expit, special.log_expit, 30), (ndtr, special.log_ndtr, 6)][rng.integers(2)]
    doses = np.array([-0.2, 0.1, 1, far * rng.uniform(0.5, 2)]) * rng.choice([-1, 1])
    trials = np.array([3, 3, rng.choice([1, 400]), 1])
    data = rng.binomial(trials, np.exp(log_link(3 * doses)), (n, len(doses)))
    if rng.random() < 0.5:
        data[0, -1] = 1 - data[0, -1]
    successes = data.sum(0)
    failures = n * trials - successes
    law = _law(
        lambda t: successes * log_link(t * doses) + failures * log_link(-t * doses), (0, 50), np.linspace(0, 50, 500)
    )
    return Likelihood(lambda t: rp.Binomial(trials, link(t * doses)), (0, 50), data, law)


def log_odds(rng: Rng, n: int) -> Likelihood:
    trials = int(10 ** rng.uniform(0.5, 4))
    data = np.clip(rng.binomial(trials, special.expit(rng.normal(0, 5)), n), 1, trials - 1)
    edges = edges_around(special.logit(data.mean() / trials), (n * trials) ** -0.5)
    law = _law(lambda t: data * special.log_expit(t) + (trials - data) * special.log_expit(-t), LINE, edges)
    return Likelihood(lambda t: rp.Binomial(trials, expit(t)), LINE, data, law)


def censored_rate(rng: Rng, n: int) -> Likelihood:
    limit = 10 ** rng.uniform(-1, 0.5)
    data = np.minimum(rng.exponential(1, n), limit)
    seen = data < limit
    law = _law(lambda t: special.xlogy(seen, t) - t * data, (0, inf), edges_around(0, 0.1))
    return Likelihood(lambda t: rp.Censored(rp.Exponential(t), above=limit), (0, inf), data, law)


def censored_mean(rng: Rng, n: int) -> Likelihood:
    data = np.minimum(rng.normal(0, 1, n), 0)
    data[0] = -(10 ** rng.uniform(-1, 1.7))
    law = _law(
        lambda t: np.where(data < 0, -((data - t) ** 2) / 2, special.log_ndtr(t)), LINE, edges_around(data.mean(), 0.3)
    )
    return Likelihood(lambda t: rp.Censored(rp.Normal(t, 1), above=0), LINE, data, law)


def signal(rng: Rng, n: int) -> Likelihood:
    background = 10 ** rng.uniform(-1, 2)
    data = rng.poisson(background * rng.uniform(0.3, 2), n)
    law = _law(lambda t: data * np.log1p(t / background) - t, (0, inf), edges_around([0, data.mean()], 0.1))
    return Likelihood(lambda t: rp.Poisson(t + background), (0, inf), data, law)


def rate_of_success(rng: Rng, n: int) -> Likelihood:
    data = rng.binomial(5, rng.beta(0.5, 0.5), n)
    law = _law(lambda t: special.xlogy(data, t) + special.xlog1py(5 - data, -t), (0, 1), np.linspace(0, 1, 20))
    return Likelihood(lambda t: rp.Binomial(5, t), (0, 1), data, law)


ON_THE_LINE = [normal, cauchy_clusters, folded, laplace, log_odds, censored_mean]
PLAIN = [normal, log_odds, signal, rate_of_success]
ALL = [
    *ON_THE_LINE,
    spiked,
    periodic,
    uniform_top,
    uniform_centre,
    slope_with_outlier,
    censored_rate,
    signal,
    rate_of_success,
]

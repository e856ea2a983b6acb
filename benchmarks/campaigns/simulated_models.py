"""Models that ``solve`` has to sample, whose truth comes from a simulation of the check's own."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy import inf
from scipy import special

import refprior as rp
from benchmarks.campaigns.likelihoods import LOG_ROOT_2PI, Rng
from benchmarks.campaigns.risks import Design, Simulated


def cauchy(rng: Rng) -> Design:
    n = int(rng.integers(3, 9))
    reach = 10 ** rng.uniform(-0.5, 0.8)
    truth = Simulated(n, lambda u, mu: mu + np.tan(np.pi * (u - 0.5)), lambda x, mu: -np.log1p((x - mu) ** 2))
    return Design("Cauchy", lambda mu: rp.Cauchy(mu, 1), {"mu": (-reach, reach)}, n, truth)


def student(rng: Rng) -> Design:
    n = int(rng.integers(3, 6))
    truth = Simulated(
        n,
        lambda u, mu, sigma: mu + sigma * (2 * u - 1) / np.sqrt(2 * u * (1 - u)),
        lambda x, mu, sigma: -1.5 * np.log(2 + ((x - mu) / sigma) ** 2) - np.log(sigma),
    )
    ranges = {"mu": (0, rng.uniform(1, 4)), "sigma": (1, rng.uniform(1.5, 4))}
    return Design("Student's t", lambda mu, sigma: rp.StudentT(2, mu, sigma), ranges, n, truth)


def weibull(rng: Rng) -> Design:
    """The simulation works with the logarithms of the times, in which a censored one is 0."""
    n = int(rng.integers(3, 7))
    censored = rng.random() < 0.5

    def log_density(y: np.ndarray, shape: float) -> np.ndarray:
        return np.where(y == 0, -1, np.log(shape) + shape * y - np.exp(shape * y))

    def family(shape: Any) -> Any:
        return rp.Censored(rp.Weibull(shape, 1), above=1) if censored else rp.Weibull(shape, 1)

    truth = Simulated(n, lambda u, shape: np.minimum(np.log(-np.log(u)) / shape, 0 if censored else inf), log_density)
    return Design("censored " * censored + "Weibull", family, {"shape": (0.5, rng.uniform(1, 10))}, n, truth)


def normal_curve(rng: Rng) -> Design:
    """Six normal components, whose means wind through all six dimensions."""
    frequencies = rng.uniform(1, 12, 6)
    height = rng.uniform(0.5, 2)
    truth = Simulated(
        6,
        lambda u, t: special.ndtri(u) + height * np.sin(frequencies * t),
        lambda x, t: -((x - height * np.sin(frequencies * t)[:, None]) ** 2) / 2,
    )

    def family(t: Any) -> rp.Normal:
        return rp.Normal(height * jnp.sin(frequencies * t), 1)

    return Design("a curve of means", family, {"t": (0, 1)}, 1, truth, grid_sizes=(7, 12, 40))


def threshold(rng: Rng) -> Design:
    """A half-normal law that starts at the parameter."""
    n = int(rng.integers(2, 5))

    def family(t: Any) -> rp.Density:
        return rp.Density(lambda x: np.log(2) - LOG_ROOT_2PI - (x - t) ** 2 / 2, (t, inf))

    truth = Simulated(
        n, lambda u, t: t - special.ndtri(u / 2), lambda x, t: np.where(x >= t, -((x - t) ** 2) / 2, -inf)
    )
    return Design("a threshold", family, {"t": (0, rng.uniform(0.3, 2))}, n, truth)


def window(rng: Rng) -> Design:
    """A uniform component, both of whose ends move, and a normal one. The mean of the latter is a last number.

    D is infinite between the points of any finite prior, so the grid is given.
    """
    n = int(rng.integers(2, 5))

    def data(u: np.ndarray, t: float) -> np.ndarray:
        return t + np.column_stack([u[:, :n], special.ndtri(u[:, n]) / n**0.5])

    def log_density(x: np.ndarray, t: float) -> np.ndarray:
        return np.vstack([np.where(np.abs(x[:n] - t - 0.5) <= 0.5, 0, -inf), -n * (x[n] - t) ** 2 / 2])

    truth = Simulated(n + 1, data, log_density)
    ranges = {"t": (0, rng.uniform(0.3, 2))}
    return Design(
        "a window", lambda t: (rp.Uniform(t, t + 1), rp.Normal(t, 1)), ranges, n, truth, grid_sizes=(2, 5, 12)
    )

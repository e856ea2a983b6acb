"""What is asked of a posterior, with the right answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy import special

from benchmarks.campaigns.graded import Function, Graded

LEVELS = special.ndtr(np.linspace(-3.7, 3.7, 25))  # where CDFs are compared: from 1e-4 to 1 - 1e-4
ROUGH_DRAWS = 4000  # enough to spread the points of comparison over a derived quantity's range


class Quantity(NamedTuple):
    """A parameter, or a function of the parameters, and its true law.

    Attributes:
        label: What it is, in a few words.
        which: The argument of ``marginal``.
        points: Where to compare the CDF.
        cdf: The true CDF.
        moments: The true mean and standard deviation, if they are to be compared.
        tail_power: The moments of this order and above do not exist.
    """

    label: str
    which: Any
    points: np.ndarray
    cdf: Function
    moments: tuple[float, float] | None = None
    tail_power: float = np.inf


class Problem(NamedTuple):
    label: str
    model: Any
    data: Any
    prior: str
    quantities: list[Quantity]


def of_law(label: str, which: Any, law: Any, tail_power: float = np.inf) -> Quantity:
    """A quantity whose law is a ``Graded`` or a frozen SciPy distribution."""
    moments = law.moments() if isinstance(law, Graded) else (law.mean(), law.std())
    return Quantity(label, which, law.ppf(LEVELS), law.cdf, moments, tail_power)


def pick(rng: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[rng.integers(len(options))]


def rough_draws(rng: np.random.Generator, law: Any) -> np.ndarray:
    return law.ppf(rng.random(ROUGH_DRAWS))


def of_one(rng: np.random.Generator, law: Any, own: Callable[..., Any]) -> Quantity:
    """A smooth, kinked or stepped function of ``own``, a function of the parameters whose law is ``law``."""
    low, centre, high = law.ppf([0.1, rng.uniform(0.2, 0.8), 0.9])
    spread = high - low
    z = (law.ppf(LEVELS) - centre) / spread

    def below(z: np.ndarray) -> np.ndarray:
        return law.cdf(centre + spread * z)

    def within(z: np.ndarray) -> np.ndarray:
        return below(z) - below(-z)

    label, function, points, cdf = pick(
        rng,
        [
            ("arcsinh", jnp.arcsinh, np.arcsinh(z), lambda y: below(np.sinh(y))),
            ("square", jnp.square, z**2, lambda y: within(np.sqrt(y))),
            ("distance", jnp.abs, np.abs(z), within),
            ("positive part", lambda z: jnp.maximum(z, 0), z, lambda y: below(y) * (y >= 0)),
            ("indicator", lambda z: 1.0 * (z > 0), np.array([0.5]), lambda y: below(0 * y)),
            ("staircase", lambda z: jnp.floor(3 * z), np.arange(-3.5, 3), lambda y: below(np.ceil(y) / 3)),
        ],
    )
    return Quantity(label, lambda **point: function((own(**point) - centre) / spread), points, cdf)


def plus(first: Graded, second: Graded, bend: Function, unbend: Callable[[np.ndarray], list[np.ndarray]]) -> Function:
    """The CDF of bend(x) + y, for independent x and y. ``unbend`` gives every x that ``bend`` maps to its argument."""

    def at(total: float) -> float:
        return first.expect(lambda x: second.cdf(total - bend(x)), unbend(total - second.breaks))

    return np.vectorize(at)


def of_several(rng: np.random.Generator, laws: dict[str, Graded]) -> Quantity:
    """The largest or the least of independent parameters, or the sum of two, each in units of its own spread."""
    centres = {name: law.ppf(rng.uniform(0.3, 0.7)) for name, law in laws.items()}
    spreads = {name: np.ptp(law.ppf([0.1, 0.9])) for name, law in laws.items()}
    draws = {name: rough_draws(rng, law) for name, law in laws.items()}
    first, second = list(laws)[:2]
    slope = spreads[second] / spreads[first]

    def scores(**point: Any) -> Any:
        return jnp.stack([(point[name] - centres[name]) / spreads[name] for name in laws])

    def each_below(z: np.ndarray) -> np.ndarray:
        return np.array([law.cdf(centres[name] + spreads[name] * z) for name, law in laws.items()])

    label, function, cdf = pick(
        rng,
        [
            ("largest", lambda **point: scores(**point).max(0), lambda z: each_below(z).prod(0)),
            ("least", lambda **point: scores(**point).min(0), lambda z: 1 - (1 - each_below(z)).prod(0)),
            (
                "sum",
                lambda **point: slope * point[first] + point[second],
                plus(laws[first], laws[second], lambda x: slope * x, lambda y: [y / slope]),
            ),
        ],
    )
    return Quantity(label, function, np.quantile(np.asarray(function(**draws), float), LEVELS[::2]), cdf)

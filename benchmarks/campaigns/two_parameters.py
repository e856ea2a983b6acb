"""Random rough models of two parameters, each bound checked by a search that uses NumPy and SciPy alone.

A model lives on the unit square, shifted and stretched. It sees two components: the first through a link with
one rough feature, the second through a smooth one. The check is told the curves and points at which the link and
the cost are rough, and searches on them, where it puts the distance to the feature at exactly 0.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy import ndimage, special, stats

import refprior as rp
from benchmarks.campaigns.bounds import judge_bound
from benchmarks.campaigns.verdict import Verdict

# A prior's atom sits on a cusp to the last bit of XLA's arithmetic, which may be 2e-16 from it in NumPy's.
ROUNDING = 2e-16
ALLOWANCE = 1e-9  # for the check's own quadrature and sums
SIDE = 81  # of the lattice that the check scans
CURVE_POINTS = 801
HAIR = 1e-300  # a distance from a curve that picks one side of a jump
PEAKS_IN_REACH = 0.02  # nats under the highest value on the lattice; lower peaks are not polished


class Curve(NamedTuple):
    """u = start + slope v + bend sin(4 v), or the same with u and v exchanged."""

    start: float
    slope: float
    bend: float
    exchanged: bool

    def offset(self, xp: Any, u: Any, v: Any) -> Any:
        across, along = (v, u) if self.exchanged else (u, v)
        return across - self.start - self.slope * along - self.bend * xp.sin(4 * along)

    def at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        across = self.start + self.slope * along + self.bend * np.sin(4 * along)
        return (along, across) if self.exchanged else (across, along)


class Shape(NamedTuple):
    """The random numbers of one link."""

    curve: Curve
    centre: np.ndarray
    power: float
    width: float
    height: float


def _radius(xp: Any, u: Any, v: Any, shape: Shape) -> Any:
    du, dv = u - shape.centre[0], v - shape.centre[1]
    return xp.hypot(du + shape.curve.slope * dv, dv) / 2.2


# Each maps the square into [0, 1], given the offset s from the curve, which is under 2 in size.
LINKS: dict[str, Callable[..., Any]] = {
    "smooth": lambda xp, u, v, s, shape: (1 + xp.sin(3 * s)) / 2,
    "fold": lambda xp, u, v, s, shape: 1 - xp.abs(s) / 2,
    "cusp": lambda xp, u, v, s, shape: 1 - (xp.abs(s) / 2) ** shape.power,
    "one-sided cusp": lambda xp, u, v, s, shape: 1 - xp.where(s > 0, (xp.abs(s) / 2) ** shape.power, -s / 2),
    "jump": lambda xp, u, v, s, shape: shape.height * (s < 0) + (1 - shape.height) * u,
    "sawtooth": lambda xp, u, v, s, shape: xp.where(s < 0, 1 + s / 2, (1 - shape.height) * (1 - s / 2)),
    "ridge": lambda xp, u, v, s, shape: (0.7 + 0.3 * v) / (1 + (s / (8 * shape.width)) ** 2),
    "cone": lambda xp, u, v, s, shape: 1 - _radius(xp, u, v, shape),
    "spire": lambda xp, u, v, s, shape: 1 - _radius(xp, u, v, shape) ** shape.power,
    "bump": lambda xp, u, v, s, shape: (
        (u + xp.exp(-((2.2 * _radius(xp, u, v, shape) / shape.width) ** 2)) * (2 - u)) / 2
    ),
}
# Across the axes these need a scan of some 50,000 points, which with a known prior to average over takes minutes.
STEEP_LINKS = ("cusp", "one-sided cusp", "jump", "sawtooth")
# Each is of the offsets from two more curves, and is 0 where they cross.
COSTS: dict[str, Callable[..., Any]] = {
    "smooth": lambda xp, s, t: s * s + t * t,
    "kinked": lambda xp, s, t: xp.abs(s) + xp.abs(t),
    "conical": lambda xp, s, t: xp.hypot(s, t),
    "stepped": lambda xp, s, t: s * s + t * t + 0.2 * (s > 0),
    "two-well": lambda xp, s, t: xp.minimum(s * s + t * t, (xp.abs(s) - 0.3) ** 2 + t * t + 0.01),
}


class Family(NamedTuple):
    """One component at a level z in [0, 1] and a size k: as refprior has it, and its rows by SciPy."""

    component: Callable[[Any, int], Any]
    rows: Callable[[np.ndarray, int], np.ndarray]


def _coin_rows(z: np.ndarray, k: int) -> np.ndarray:
    heads, p = np.arange(k + 1), 0.03 + 0.94 * z
    return special.comb(k, heads) * p**heads * (1 - p) ** (k - heads)


def _poisson_rows(rate: np.ndarray) -> np.ndarray:
    counts = np.arange(64)
    return np.exp(counts * np.log(rate) - rate - special.gammaln(counts + 1))


def _normal_rows(z: np.ndarray, k: int) -> np.ndarray:
    """The trapezoid rule, whose error at this step is under 1e-12."""
    step = 0.25
    return step * np.exp(-((np.arange(-8, 8 + k / 2, step) - z * k / 2) ** 2) / 2) / np.sqrt(2 * np.pi)


def _background_rows(z: np.ndarray, k: int) -> np.ndarray:
    """A Poisson count whose rate has a gamma law is a negative binomial one, and the signal's count adds to it."""
    signal = _poisson_rows(0.2 + k * z)
    counts = np.arange(signal.shape[1])
    return signal @ stats.nbinom.pmf(counts - counts[:, None], 6, 4 / 5)


FAMILIES = {
    "coin": Family(lambda z, k: rp.Binomial(k, 0.03 + 0.94 * z), _coin_rows),
    "Poisson": Family(lambda z, k: rp.Poisson(0.2 + k * z), lambda z, k: _poisson_rows(0.2 + k * z)),
    "normal": Family(lambda z, k: rp.Normal(z * k / 2, 1), _normal_rows),
}
BACKGROUND = rp.Gamma(6, 4)


class Case:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._link = list(LINKS)[seed % len(LINKS)]
        self._cost = str(rng.choice(list(COSTS))) if rng.random() < 0.4 else None
        self._known = rng.random() < 0.1
        self._families = [str(name) for name in rng.choice(list(FAMILIES), 2, p=[0.6, 0.2, 0.2])]
        self._sizes = [int(size) for size in rng.integers(2, 5 if self._known else 11, 2)]
        centre = rng.uniform(0.15, 0.85, 2)
        self._shape = Shape(
            _curve_through(centre, rng, exchanged=False, aligned=self._known and self._link in STEEP_LINKS),
            centre,
            power=rng.choice([0.5, rng.uniform(0.5, 0.9)]),
            width=10 ** rng.uniform(-2.3, -1.5),
            height=rng.uniform(0.1, 0.6),
        )
        self._cheapest = rng.uniform(0.2, 0.8, 2)
        self._cost_curves = [_curve_through(self._cheapest, rng, exchanged, self._known) for exchanged in (False, True)]
        self._budget = rng.uniform(0.05, 0.25) if self._cost in ("kinked", "conical") else rng.uniform(0.02, 0.1)
        self._mixing = rng.choice([0, rng.uniform(0, 0.3)])
        # Powers of two, so that a point of the ranges is exactly one of the square.
        self._widths = 2.0 ** rng.integers(-8, 9, 2)
        self._swapped = rng.random() < 0.5
        first = "Poisson over a known background" if self._known else self._families[0]
        self.label = f"{self._link} link, {first} and {self._families[1]}, {self._cost or 'no'} cost"

    def _square(self, a: Any, b: Any) -> tuple[Any, Any]:
        first, second = a / self._widths[0], b / self._widths[1]
        return (second, first) if self._swapped else (first, second)

    def _levels(self, xp: Any, u: Any, v: Any, s: Any) -> tuple[Any, Any]:
        return LINKS[self._link](xp, u, v, s, self._shape), (1 - self._mixing) * v + self._mixing * u

    def solve(self) -> rp.Optimum:
        def components(a: Any, b: Any) -> list[Any]:
            u, v = self._square(a, b)
            return list(self._levels(jnp, u, v, self._shape.curve.offset(jnp, u, v)))

        def plain(a: Any, b: Any) -> tuple[Any, ...]:
            parts = zip(self._families, components(a, b), self._sizes, strict=True)
            return tuple(FAMILIES[name].component(z, k) for name, z, k in parts)

        def over_background(a: Any, b: Any, background: Any) -> tuple[Any, ...]:
            return rp.Poisson(0.2 + self._sizes[0] * components(a, b)[0] + background), plain(a, b)[1]

        def cost(a: Any, b: Any) -> Any:
            u, v = self._square(a, b)
            return COSTS[str(self._cost)](jnp, *(curve.offset(jnp, u, v) for curve in self._cost_curves))

        ranges = {"a": (0, self._widths[0]), "b": (0, self._widths[1])}
        model = rp.Model(over_background, **ranges, background=BACKGROUND) if self._known else rp.Model(plain, **ranges)
        limit = {"cost": cost, "budget": self._budget} if self._cost else {}
        return rp.solve(model, strict=False, **limit)

    @property
    def _curves(self) -> list[Curve]:
        return [self._shape.curve, *(self._cost_curves if self._cost else [])]

    def _rows(self, u: np.ndarray, v: np.ndarray, offsets: list[np.ndarray]) -> list[np.ndarray]:
        makers = [FAMILIES[name].rows for name in self._families]
        if self._known:
            makers[0] = _background_rows
        levels = self._levels(np, u, v, offsets[0])
        return [make(z[:, None], k) for make, z, k in zip(makers, levels, self._sizes, strict=True)]

    def _offsets(self, u: np.ndarray, v: np.ndarray, pinned: dict[int, float]) -> list[np.ndarray]:
        return [
            np.full(len(u), pinned[k]) if k in pinned else curve.offset(np, u, v)
            for k, curve in enumerate(self._curves)
        ]

    def _terms(self, log_q: np.ndarray, u: np.ndarray, v: np.ndarray, pinned: dict[int, float]) -> np.ndarray:
        """D and the cost less the budget, at points whose offsets from some of the curves are given."""
        offsets = self._offsets(u, v, pinned)
        first, second = self._rows(u, v, offsets)
        entropy = special.entr(first).sum(1) + special.entr(second).sum(1)
        excess = COSTS[self._cost](np, *offsets[1:]) - self._budget if self._cost else np.zeros(len(u))
        return np.column_stack([-entropy - ((first @ log_q) * second).sum(1), excess])

    def check(self, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """The information of a prior, and the least over the cost's price of the highest D that is found under it."""
        u, v = self._square(a, b)
        first, second = self._rows(u, v, self._offsets(u, v, {}))
        terms = partial(self._terms, np.log((first.T * weights) @ second + 1e-300))
        information, excess = weights @ terms(u, v, {})
        if excess > ALLOWANCE:
            return np.nan, np.nan
        seen = terms(u, v, {})
        price, highest = _best_price(seen)
        for _ in range(4 if self._cost else 1):
            seen = np.vstack([seen, *self._peaks(terms, price, np.column_stack([u, v]))])
            before, (price, highest) = highest, _best_price(seen)
            if highest < before + ALLOWANCE:
                break
        return information, highest

    def _peaks(self, terms: Callable[..., np.ndarray], price: float, atoms: np.ndarray) -> list[np.ndarray]:
        """D and the excess at the peaks of D - price · excess: in the open, on each curve, and at special points."""
        found = [_in_the_open(partial(terms, pinned={}), price, np.vstack([atoms, self._shape.centre]))]
        for side in (-HAIR, HAIR):
            for k, curve in enumerate(self._curves):
                found.append(_on_a_curve(partial(terms, pinned={k: side}), price, curve))
        for point in (self._shape.centre, self._cheapest):
            found.append(terms(*point[:, None], {}))
        return found

    @property
    def allowance(self) -> float:
        """The check's own error, which at a cusp is mostly that of placing an atom on it."""
        return ALLOWANCE + ("cusp" in self._link) * 2 * ROUNDING**self._shape.power


def _curve_through(point: np.ndarray, rng: np.random.Generator, exchanged: bool, aligned: bool) -> Curve:
    """Along an axis or, unless it must be ``aligned``, oblique or curved."""
    kind = rng.integers(3) * (not aligned)
    curve = Curve(0, (kind > 0) * rng.uniform(-0.9, 0.9), (kind > 1) * rng.uniform(-0.12, 0.12), exchanged)
    return curve._replace(start=float(curve.offset(np, *point)))


def _best_price(terms: np.ndarray) -> tuple[float, float]:
    """The price at which the highest D - price · excess is least, and that value. It is convex in the price."""
    low, high = 0.0, 1e4
    for _ in range(80):
        middle = (low + high) / 2
        if terms[(terms @ [1, -middle]).argmax(), 1] > 0:
            low = middle
        else:
            high = middle
    return high, float((terms @ [1, -high]).max())


def _in_the_open(terms: Callable[..., np.ndarray], price: float, starts: np.ndarray) -> np.ndarray:
    """Evolve a cloud of trials round each start and each peak of a lattice, shrinking it when it finds nothing."""
    lattice = np.stack(np.meshgrid(*[np.linspace(0, 1, SIDE)] * 2, indexing="ij"), axis=-1)
    table = (terms(*lattice.reshape(-1, 2).T) @ [1, -price]).reshape(SIDE, SIDE)
    is_peak = (table == ndimage.maximum_filter(table, 3)) & (table > table.max() - PEAKS_IN_REACH)
    points = np.vstack([starts, lattice[is_peak][np.argsort(-table[is_peak])[:40]]])
    rng, rows = np.random.default_rng(0), np.arange(len(points))
    spread = np.full(len(points), 1 / SIDE)
    for _ in range(40):
        noise = np.vstack([[0, 0], rng.standard_normal((11, 2))])
        trials = np.clip(points[:, None] + spread[:, None, None] * noise, 0, 1)
        best = (terms(*trials.reshape(-1, 2).T) @ [1, -price]).reshape(len(points), -1).argmax(1)
        points = trials[rows, best]
        spread *= np.where(best > 0, 0.9, 0.5)
    return terms(*points.T)


def _on_a_curve(terms: Callable[..., np.ndarray], price: float, curve: Curve) -> np.ndarray:
    """Scan the part of the curve that is in the square, and scan again, ever closer, round each peak."""

    def scores(along: np.ndarray) -> np.ndarray:
        u, v = curve.at(along.ravel())
        inside = (np.minimum(u, v) >= 0) & (np.maximum(u, v) <= 1)
        values = terms(np.clip(u, 0, 1), np.clip(v, 0, 1)) @ [1, -price]
        return np.where(inside, values, -np.inf).reshape(along.shape)

    along = np.linspace(0, 1, CURVE_POINTS)
    values = scores(along)
    peaks = np.flatnonzero((values == ndimage.maximum_filter(values, 3)) & np.isfinite(values))
    places, step = along[peaks[np.argsort(-values[peaks])[:12]]], along[1]
    while step > 1e-14:
        trials = places[:, None] + step * np.linspace(-1, 1, 17)
        places = trials[np.arange(len(places)), scores(trials).argmax(1)]
        step /= 8
    return terms(*curve.at(places))


def trial(seed: int) -> Verdict:
    case = Case(seed)
    best = case.solve()
    information, highest = case.check(best.points["a"], best.points["b"], best.weights)
    return judge_bound(case.label, best, information, highest, case.allowance)

"""The distribution of a function of one parameter, from the runs along which it rises or falls.

Along a run the function passes a level once, and bisection finds where, be it at a step or a kink. The parameter's
own marginal then gives the mass on each side, with all its digits in both tails.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import expit

from refprior.arrays import Array, blocks, evenly
from refprior.density.marginal import Marginal
from refprior.density.quantity.curve import Atoms, Curve, fit_curve
from refprior.density.quantity.field import LARGEST, crossings, refuse_undefined
from refprior.quadrature.panels import subdivide

_LEVELS = expit(np.sinh(np.linspace(-4.2, 4.2, 2048)))  # of the parameter's CDF, from 3e-15 to 1 - 3e-15
_PARTS = 128  # between two levels, so that no more than 1e-5 of the mass lies between two nodes
_BEYOND = np.geomspace(1e-3, 1e50, 1000)  # steps from the outermost level to the end of the range
_MOST_RUNS = 512  # that are followed; the lightest of any more count as masses at their nodes
_ZOOM = np.linspace(0, 1, 17)  # narrows a bracket eightfold
_ZOOMS = 16
_BISECTIONS = 48
_CURVE_ERROR = 1e-8  # of the curve that gives the quantiles of a function that is not monotone
_FAR = 1e-6  # a tail of which that error would be over 1%
_FIRST_KNOTS = 400


class Runs:
    """A function of one parameter.

    Args:
        parameter: The parameter's marginal.
        function: Of an array of its values.
    """

    def __init__(self, parameter: Marginal, function: Callable[[Array], Array]) -> None:
        self._parameter = parameter
        self._function = lambda x: np.clip(function(x), -LARGEST, LARGEST)
        self._x, self._values = self._defined(_nodes(parameter))
        self._add_turning_points()
        edges = _run_edges(self._values)
        masses = self._between(self._limits(edges[:-1]), self._limits(edges[1:]))
        followed = _heaviest(masses)
        first, last = edges[followed], edges[followed + 1]
        rising = self._values[last] >= self._values[first]
        self._bottom = np.where(rising, first, last)
        self._top = np.where(rising, last, first)
        self._masses = masses[followed]
        self._loose, loose_error = self._loose_nodes(edges, np.setdiff1d(np.flatnonzero(masses), followed))
        # The parameter's error is that of a mass between any two points, twice that of its CDF at the most.
        self.error = min(len(followed), 2) * parameter.error + loose_error

    def _defined(self, x: Array) -> tuple[Array, Array]:
        """The nodes at which the function is not NaN, and its values there."""
        values = self._function(x)
        undefined = np.isnan(values)
        inner = np.flatnonzero(undefined[:-1] & undefined[1:])
        refuse_undefined(self._between(x[inner], x[inner + 1]).sum())
        return x[~undefined], values[~undefined]

    def _limits(self, node: Array) -> Array:
        """The parameter at some nodes, with the outermost standing for all that lies beyond."""
        return np.select([node == 0, node == len(self._x) - 1], [-np.inf, np.inf], self._x[node])

    def _between(self, one: Array, other: Array) -> Array:
        """The mass between two values of the parameter, from the tail that keeps its digits."""
        if not len(one):
            return np.zeros(0)
        ends, index = np.unique(np.append(one, other), return_inverse=True)
        below = self._parameter.cdf(ends)[index].reshape(2, -1)
        above = self._parameter.sf(ends)[index].reshape(2, -1)
        return np.abs(np.where(below.min(0) < above.min(0), below[1] - below[0], above[1] - above[0]))

    def _add_turning_points(self) -> None:
        """Close in on the peaks, troughs and poles at the ends of the runs that will be followed."""
        edges = _run_edges(self._values)
        followed = _heaviest(self._between(self._limits(edges[:-1]), self._limits(edges[1:])))
        turns = np.intersect1d(edges[1:-1], edges[np.append(followed, followed + 1)])
        if not len(turns):
            return
        signs = np.sign(self._values[turns] - self._values[turns + 1])[:, None]
        rows = np.arange(len(turns))
        low, middle, high = (self._x[turns + step] for step in (-1, 0, 1))
        for _ in range(_ZOOMS):
            x = np.sort(np.column_stack([middle, low[:, None] + (high - low)[:, None] * _ZOOM[1:-1]]))
            best = np.nanargmax(signs * self._function(x.ravel()).reshape(x.shape), axis=1)
            middle = x[rows, best]
            step = (high - low) * _ZOOM[1]
            low, high = np.maximum(middle - step, low), np.minimum(middle + step, high)
        self._x, order = np.unique(np.append(self._x, middle), return_index=True)
        self._values = np.append(self._values, self._function(middle))[order]

    def _loose_nodes(self, edges: Array, runs: Array) -> tuple[Atoms, float]:
        """The runs that are not followed, as masses at their nodes; and the error of that, half a cell to a run."""
        run = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        cell = np.flatnonzero(np.isin(run, runs))
        masses = self._between(self._x[cell], self._x[cell + 1])
        values = np.append(self._values[cell], self._values[cell + 1])
        order = np.argsort(values)
        error = (masses / np.diff(edges)[run[cell]]).sum() / 2
        return Atoms(values[order], np.tile(masses / 2, 2)[order]), float(error)

    def _passage(self, run: Array, levels: Array) -> tuple[Array, Array, Array]:
        """Where each run passes a level: the last x at or below it, the first above, and the width of their cell."""
        under, over = self._bottom[run], self._top[run]
        while (np.abs(over - under) > 1).any():
            middle = (under + over) // 2
            is_under = self._values[middle] <= levels
            under, over = np.where(is_under, middle, under), np.where(is_under, over, middle)
        under, over = self._x[under], self._x[over]
        width = over - under
        for _ in range(_BISECTIONS):
            middle = (under + over) / 2
            is_under = self._function(middle) <= levels
            under, over = np.where(is_under, middle, under), np.where(is_under, over, middle)
        return under, over, width

    def _over_passages(self, x: Array, term: Callable[[Array, Array], Array]) -> Array:
        """For each x, the sum of ``term(run, level)`` over the runs that pass it."""
        levels, index = np.unique(x, return_inverse=True)
        sums = np.zeros(len(levels))
        for block in blocks(len(levels), len(self._masses), 2**19):
            _, run, level = crossings(levels[block], self._values[self._bottom], self._values[self._top])
            if len(run):
                sums[block] = np.bincount(level, term(run, levels[block][level]), len(levels[block]))
        return sums[index]

    def cdf(self, x: Array) -> Array:
        def part(run: Array, levels: Array) -> Array:
            return self._between(self._limits(self._bottom[run]), self._passage(run, levels)[0])

        whole = _sorted_atoms(self._values[self._top], self._masses).below(x)
        return whole + self._over_passages(x, part) + self._loose.below(x)

    def sf(self, x: Array) -> Array:
        def part(run: Array, levels: Array) -> Array:
            return self._between(self._limits(self._top[run]), self._passage(run, levels)[0])

        values = np.append(self._values[self._bottom], self._loose.values)
        whole = _sorted_atoms(-values, np.append(self._masses, self._loose.masses)).below(np.nextafter(-x, -np.inf))
        return whole + self._over_passages(x, part)

    def pdf(self, x: Array) -> Array:
        """The density of the part that is not in atoms."""

        def part(run: Array, levels: Array) -> Array:
            under, over, width = self._passage(run, levels)
            ends = np.sort([self._x[self._bottom[run]], self._x[self._top[run]]], axis=0)
            behind = np.clip(under - width / _PARTS, *ends)
            ahead = np.clip(over + width / _PARTS, *ends)
            rise = self._function(ahead) - self._function(behind)
            is_step = self._function(over) - self._function(under) > rise / 2
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                return np.where(is_step, 0, self._parameter.pdf(under) * np.abs((ahead - behind) / rise))

        return self._over_passages(x, part)

    def ppf(self, q: Array) -> Array:
        rising = self._top[0] > self._bottom[0]
        if len(self._masses) > 1:
            quantiles = self._curve.ppf(q)
            far = np.minimum(q, 1 - q) < _FAR
        else:
            x = self._parameter.ppf(q if rising else 1 - q)
            quantiles = self._function(np.clip(x, self._x[0], self._x[-1]))
            far = (q < _FAR**2) & ~rising  # where 1 - q has lost the digits of q
        if far.any():
            quantiles[far] = self._searched(q[far])
        return quantiles

    def _searched(self, q: Array) -> Array:
        """Quantiles from the tails themselves: first among the values at the nodes, then between two of them."""
        values = np.unique(self._values)
        rows = np.arange(len(q))

        def bracket(grid: Array, x: Array) -> tuple[Array, Array]:
            """The two entries in each row of ``grid`` between whose values ``x`` the quantile lies."""
            short = np.empty(x.shape, dtype=bool)
            lower = q < 1 / 2
            short[lower] = self.cdf(x[lower].ravel()).reshape(-1, len(_ZOOM)) < q[lower, None]
            short[~lower] = self.sf(x[~lower].ravel()).reshape(-1, len(_ZOOM)) > 1 - q[~lower, None]
            first = np.minimum(short.sum(1), len(_ZOOM) - 1)
            return grid[rows, np.maximum(first - 1, 0)], grid[rows, first]

        low, high = np.zeros(len(q), int), np.full(len(q), len(values) - 1)
        while (high - low > 1).any():
            ranks = np.linspace(low, high, len(_ZOOM), axis=1).round().astype(int)
            low, high = bracket(ranks, values[ranks])
        low, high = values[low], values[high]
        for _ in range(_ZOOMS):
            grid = np.linspace(low, high, len(_ZOOM), axis=1)
            low, high = bracket(grid, grid)
            if (high - low <= _CURVE_ERROR * np.minimum(np.abs(high), high - values[0])).all():
                break
        return high

    @cached_property
    def _curve(self) -> Curve:
        guide, repeats = np.unique(self._values, return_counts=True)
        # A plateau repeats a value more often than the runs that pass it can.
        flats = evenly(guide[repeats > 2], _FIRST_KNOTS**2)
        masses = np.maximum(self.cdf(flats) - self.cdf(np.nextafter(flats, -np.inf)), 0)
        knots = np.append(evenly(guide, _FIRST_KNOTS), self._values[np.append(self._bottom, self._top)])
        return fit_curve(self.cdf, knots, Atoms(flats, masses), guide, max(_CURVE_ERROR, self.error))[0]


def _nodes(parameter: Marginal) -> Array:
    """Values of the parameter, close together where its mass is, and on to the ends of its range."""
    inner = np.unique(parameter.ppf(_LEVELS))
    inner = inner[np.isfinite(inner)]
    outer = []
    for end, last, sign in zip(parameter.ppf([0, 1]), inner[[0, -1]], (-1, 1), strict=True):
        if np.isfinite(end):
            outer.append(end - (end - last) / (1 + _BEYOND))
        else:
            outer.append(last + sign * np.ptp(inner) * _BEYOND)
    return np.unique(np.concatenate([subdivide(inner, _PARTS), *outer]))


def _run_edges(values: Array) -> Array:
    """The first node, each at which the values turn, and the last. A plateau belongs to the run before it."""
    signs = np.sign(np.diff(values))
    moving = np.flatnonzero(signs)
    turns = moving[1:][np.diff(signs[moving]) != 0]
    return np.concatenate([[0], turns, [len(values) - 1]])


def _heaviest(masses: Array) -> Array:
    order = np.argsort(-masses)[:_MOST_RUNS]
    return order[masses[order] > 0]


def _sorted_atoms(values: Array, masses: Array) -> Atoms:
    order = np.argsort(values)
    return Atoms(values[order], masses[order])

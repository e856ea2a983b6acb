"""Refining a table wherever a comparison with the density itself finds it wrong."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.density.misfit import Judge, LogFunction, Misfit
from refprior.density.profile import filled
from refprior.exports.log_table import LogTable
from refprior.quadrature.table import DEGREE, Table, interpolate, nodes_of

_ZERO_DEPTH = 40.0  # a density of 0 is stored this many nats below its neighbours: e^-40 is under float64's rounding
_LEAST_FALL = 1e-3  # a proper density's table that falls more slowly than this at a face has not found a true tail
_PATIENCE = 8  # rounds in which the error must halve. A jump's halves in each; rounding noise never does
_WORTH_SPLITTING = 0.1  # of the largest share of the error that any panel has
_EXPLAINED = 0.1  # a polynomial's last terms that are under this part of its error have not seen the cause
_NARROWEST = 1e-11  # relative to its place, the width under which a panel's nodes would run together
_WALL = 1e-6  # relative to its place, the width of the panel that holds a fall to 0: a few of float32's steps


class Checked(NamedTuple):
    table: LogTable
    error: float


@dataclass(frozen=True)
class Mender:
    """Halves the panels in which a judge finds error, and adds panels where it finds error beyond the table.

    Args:
        function: the log density, which is -inf where the density is 0.
        judge: compares a table with it.
        proper: whether the density must fall away on every side.
        aim: the error at which to stop.
        most: the number of nodes at which to stop.
    """

    function: LogFunction
    judge: Judge
    proper: bool
    aim: float
    most: int

    def __call__(self, raw: Table) -> Checked:
        """The best table that is met on the way from one whose values are the function's own."""
        errors: list[float] = []
        rng = np.random.default_rng(0)
        while True:
            raw = self._with_sharp_walls(raw)
            table = self._completed(raw)
            misfit = self.judge(table, rng)
            if not errors or misfit.error < min(errors):
                best = Checked(table, misfit.error)
            errors.append(misfit.error)
            stalled = not min(errors[-_PATIENCE:]) < min(errors[:-_PATIENCE], default=np.inf) / 2
            if best.error <= self.aim or stalled:
                return best
            additions = _new_edges(table.table, misfit, self.most)
            if not any(additions):
                return best
            for k, added in enumerate(additions):
                if added:
                    raw = raw.with_edges(self.function, k, np.union1d(raw.edges[k], added))

    def _with_sharp_walls(self, raw: Table) -> Table:
        """In one parameter, give each fall to 0 a thin panel. The judge's probes miss the mass that spills over it."""
        if len(raw.edges) > 1:
            return raw
        nodes, zero, finite = nodes_of(raw.edges[0]), raw.values == -np.inf, np.isfinite(raw.values)
        thin = _WALL * (1 + np.abs(nodes[1:]))
        walls = np.flatnonzero(((zero[:-1] & finite[1:]) | (finite[:-1] & zero[1:])) & (np.diff(nodes) > thin))
        if not len(walls):
            return raw
        low, high = nodes[walls], nodes[walls + 1]
        while (wide := high - low > thin[walls]).any():
            middle = (low + high) / 2
            like_low = (self.function(middle[:, None]) == -np.inf) == zero[walls]
            low, high = np.where(wide & like_low, middle, low), np.where(wide & ~like_low, middle, high)
        return raw.with_edges(self.function, 0, np.union1d(raw.edges[0], [low, high]))

    def _completed(self, raw: Table) -> LogTable:
        """With finite values throughout. Where the density is 0 they slope inwards, which leads a sampler back."""
        distances = sum(np.ix_(*(np.abs(nodes_of(edges)) for edges in raw.edges)))
        table = Table(raw.edges, filled(raw).values - np.where(raw.values == -np.inf, _ZERO_DEPTH + distances, 0))
        slopes = np.array([[self._slope(table, k, side) for k in range(len(raw.edges))] for side in (0, -1)])
        return LogTable(table, np.where(self.proper & (slopes > -_LEAST_FALL), -1.0, slopes))

    def _slope(self, table: Table, k: int, side: int) -> float:
        """Outwards through a face: at its highest point for a proper density, and else at its middle."""
        lines = np.moveaxis(table.values, k, -1)
        if self.proper:
            place = np.unravel_index(lines[..., side].argmax(), lines.shape[:-1])
        else:
            place = tuple(np.abs(nodes_of(edges)).argmin() for j, edges in enumerate(table.edges) if j != k)
        line, edges = lines[place], table.edges[k]
        step = 1 if side else -1
        return float(interpolate([edges], line, np.array([edges[side] + step])) - line[side])


def _roughness(table: Table, points: Array) -> Array:
    """For each axis (row) and point, the size of the last terms of the polynomial on the nearest line of nodes."""
    places = [nodes_of(edges)[:-1].searchsorted(u) for edges, u in zip(table.edges, points.T, strict=True)]
    found = []
    for k, edges in enumerate(table.edges):
        shape = list(table.values.shape)
        del shape[k]
        terms = table.panels(k)[1].reshape(len(edges) - 1, *shape)
        found.append(terms[np.maximum(places[k] - 1, 0) // DEGREE, *places[:k], *places[k + 1 :]])
    return np.array(found)


def _blame(table: Table, misfit: Misfit) -> Array:
    """The part of each probe's error that each axis (row) answers for."""
    roughness = _roughness(table, misfit.points)
    total = roughness.sum(0)
    explained = total > _EXPLAINED * np.minimum(misfit.gaps, 1)
    parts = np.where(explained, roughness / np.where(explained, total, 1), 1 / len(roughness))
    outside = np.array([(u < e[0]) | (u > e[-1]) for e, u in zip(table.edges, misfit.points.T, strict=True)])
    return np.where(outside.any(0), outside, parts) * misfit.shares


def _new_edges(table: Table, misfit: Misfit, most: int) -> list[list[float]]:
    """For each axis, the edges that would do most good, within ``most`` nodes in all."""
    offers = []
    for k, (edges, blame) in enumerate(zip(table.edges, _blame(table, misfit), strict=True)):
        shares = np.bincount(edges.searchsorted(misfit.points[:, k]), blame, len(edges) + 1)
        reach = (edges[-1] - edges[0]) / 4
        cuts = np.concatenate([[edges[0] - reach], (edges[:-1] + edges[1:]) / 2, [edges[-1] + reach]])
        shares[1:-1][np.diff(edges) < _NARROWEST * (1 + np.abs(edges[1:]))] = 0
        offers += [(share, k, cut) for share, cut in zip(shares, cuts, strict=True)]
    offers.sort(reverse=True)
    additions: list[list[float]] = [[] for _ in table.edges]
    shape = list(table.values.shape)
    for share, k, cut in offers:
        shape[k] += DEGREE
        if share <= _WORTH_SPLITTING * offers[0][0] or prod(shape) > most:
            break
        additions[k].append(cut)
    return additions

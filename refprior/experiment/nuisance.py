"""Quadrature over parameters that are averaged out of each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np

from refprior.arrays import Array, evenly, product
from refprior.families.family import Family
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.law import Law, laws_of
from refprior.likelihood.link import Link
from refprior.model.model import Model
from refprior.quadrature.panels import rule, subdivide

PANEL_LENGTH = 3.0  # in standard errors: ten nodes resolve a row's bump across it to 1e-12
_MARGIN = 1e-12  # in z, by which a rule stays inside a range, at whose end the model may degenerate
_LIMIT = 699  # a law's y, a log distance, stops at 700


@dataclass(frozen=True)
class InnerAxis:
    """Panels in a coordinate t, with ``place`` giving the box coordinate and the log density of t; and atoms."""

    edges: Array
    place: Callable[[Array], tuple[Array, Array]]
    atoms: tuple[Array, Array] = (np.zeros(0), np.zeros(0))  # values and log masses

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Box coordinates, and log weights."""
        if not len(self.edges):
            return self.atoms
        t, weights = rule(self.edges[:-1], self.edges[1:], 10)
        x, log_density = self.place(t)
        return np.append(x, self.atoms[0]), np.append(log_density + np.log(weights), self.atoms[1])

    @property
    def ends(self) -> tuple[float, float]:
        x = np.append(self.place(self.edges[[0, -1]])[0] if len(self.edges) else [], self.atoms[0])
        return x.min(), x.max()

    def resolving(self, distance: Callable[[Array, Array], Array]) -> "InnerAxis":
        """With no panel much longer than PANEL_LENGTH, by the ``distance`` between box coordinates."""
        if not len(self.edges):
            return self
        x = self.place(subdivide(self.edges, 4))[0]
        lengths = 4 * distance(x[:-1], x[1:]).reshape(-1, 4).max(1)
        return replace(self, edges=subdivide(self.edges, np.clip(lengths / PANEL_LENGTH + 1, 1, 1e4).astype(int)))

    def finer(self) -> "InnerAxis":
        return replace(self, edges=subdivide(self.edges, 2)) if len(self.edges) else self


def known_axes(model: Model, link: Link) -> list[InnerAxis]:
    """The rule for each of a model's known priors, within the range that the model's link gives it."""
    axes = dict(zip(link.space.names, link.space.axes, strict=True))
    return [prior_axis(prior, (axes[name].low, axes[name].high)) for name, prior in model.priors.items()]


def prior_axis(prior: Family, within: tuple[float, float] = (-inf, inf)) -> InnerAxis:
    """The rule for a known prior, without the tails that hold under 1e-13 or that lie outside ``within``."""
    link = Link.constant(prior)
    (law,), state = laws_of(link, link.groups[0]), link.typical
    log_masses = law.log_atoms(state)[0]
    atoms = law.atoms[log_masses > -32], log_masses[log_masses > -32]
    frame, panels = law.integrate(state)

    def place(z: Array) -> tuple[Array, Array]:
        y, log_slope = frame.y(slice(None), z[None])
        return law.value(y[0]), (law.log_density(state, y) + log_slope)[0]

    if law.is_all_atoms(state):
        return InnerAxis(np.zeros(0), place, atoms)
    edges = np.append(np.sort(panels.low), panels.high.max())
    fine = subdivide(edges, 32)
    z, weights = rule(fine[:-1], fine[1:], 4)
    masses = (np.exp(place(z)[1]) * weights).reshape(-1, 4).sum(1)
    kept = np.flatnonzero((masses.cumsum() > 1e-13) & (masses[::-1].cumsum()[::-1] > 1e-13))
    low, high = frame.z(law.coordinate(np.array([within])))[0]
    edges = np.clip(edges, max(fine[kept[0]], low + _MARGIN), min(fine[kept[-1] + 1], high - _MARGIN))
    beyond = _masses_beyond_floats(law, frame.y(slice(None), edges[None, [0, -1]])[0][0])
    return InnerAxis(np.unique(edges), place, (np.append(atoms[0], beyond[0]), np.append(atoms[1], beyond[1])))


def _masses_beyond_floats(law: Law, ends: Array) -> tuple[Array, Array]:
    """As values and log masses, the power-law tails that go on past the y of ``ends``, at the limit of floats.

    Gamma(0.01, 0.01) has a thousandth of its mass below 1e-300, all of which a model takes for the same value.
    """
    ends = ends[(np.abs(ends) > _LIMIT) & (law.axis.kind != "line")]
    if not len(ends):
        return ends, ends
    last, inner = (law.log_density(law.link.typical, y[None])[0] for y in (ends, ends - np.sign(ends)))
    falls = inner > last
    return law.value(ends[falls]), last[falls] - np.log((inner - last)[falls])


@dataclass(frozen=True)
class Nuisance:
    """The trailing axes of the box, and the log density (beyond the axes' own) that weights them."""

    axes: list[InnerAxis]
    log_density: Callable[[Array], Array] | None = None

    @property
    def size(self) -> int:
        return int(np.prod([len(axis.nodes[0]) for axis in self.axes], dtype=float))

    def expand(self, points: Array) -> tuple[Array, Array]:
        """Whole box coordinates as (points, nodes, axes), and weights that sum to 1 for each point."""
        inner = product([axis.nodes[0] for axis in self.axes])
        nodes = np.concatenate([np.repeat(points[:, None], len(inner), 1), np.tile(inner, (len(points), 1, 1))], axis=2)
        logs = np.tile(product([axis.nodes[1] for axis in self.axes]).sum(1), (len(points), 1))
        if self.log_density:
            logs += self.log_density(nodes.reshape(-1, nodes.shape[2])).reshape(logs.shape)
        weights = np.exp(logs - logs.max(1, keepdims=True))
        return nodes, weights / weights.sum(1, keepdims=True)

    def span(self, points: Array) -> Array:
        """Whole box coordinates that reach as far as ``expand`` does, in fewer rows."""
        most = max(int((2e5 / len(points)) ** (1 / len(self.axes))), 5)
        inner = product([np.append(evenly(axis.nodes[0], most), axis.ends) for axis in self.axes])
        return np.hstack([np.repeat(points, len(inner), 0), np.tile(inner, (len(points), 1))])

    def resolving(self, geometry: Geometry, n: int, points: Array, first: int = 0) -> "Nuisance":
        """With the panels of the axes from ``first`` on cut to what n observations resolve, at these points."""
        axes = list(self.axes)
        for k in range(first, len(axes)):
            others = product(
                [np.quantile(axis.nodes[0], [0.3, 0.5, 0.7] if j != k else [0.5]) for j, axis in enumerate(axes)]
            )
            lines = np.hstack([np.repeat(points, len(others), 0), np.tile(others, (len(points), 1))])
            axes[k] = axes[k].resolving(partial(_longest_step, geometry, n, lines, points.shape[1] + k))
        return replace(self, axes=axes)

    def finer(self) -> "Nuisance":
        return replace(self, axes=[axis.finer() for axis in self.axes])


def _longest_step(geometry: Geometry, n: int, lines: Array, column: int, start: Array, stop: Array) -> Array:
    pair = np.tile(lines, (2, len(start), 1, 1))
    pair[..., column] = np.stack([start, stop])[:, :, None]
    first, second = geometry.link.at(pair.reshape(-1, lines.shape[1])).reshape(2, len(start) * len(lines), -1)
    return geometry.distance(first, second, n).reshape(len(start), -1).max(1)

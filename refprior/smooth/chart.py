"""A log density tabulated over where its mass is, which is all that sums and marginals need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from refprior.arrays import Array, product
from refprior.errors import InputError
from refprior.model.space import Space
from refprior.quadrature.axis import Axis
from refprior.quadrature.modes import Modes, climb, starting_points
from refprior.quadrature.panels import mixed_rule, subdivide
from refprior.quadrature.table import Table, nodes_of, on_product, refined, weights_of

LogDensity = Callable[[Array], Array]  # of rows of parameters; NaN where it cannot be worked out
_DEPTH = 150.0  # the table is cut off this far below its peak
_BUDGET = {1: 200_000, 2: 300_000, 3: 1_200_000, 4: 2_000_000}


@dataclass(frozen=True)
class Coordinates:
    """u, with y = shift + matrix u on the unbounded ``axes``."""

    space: Space
    axes: list[Axis]
    shift: Array
    matrix: Array

    @cached_property
    def reach(self) -> Array:
        """The least and the greatest y that floats can tell from the ends."""
        return np.array([axis.reach(1, 120) for axis in self.axes]).T

    def line(self, u: Array) -> Array:
        return self.shift + u @ self.matrix.T

    def parameters(self, u: Array) -> tuple[Array, Array]:
        """The parameters, and the log Jacobian: -inf beyond the reach."""
        y = self.line(u)
        theta, log_jacobian = self.space.from_line(np.clip(y, *self.reach), self.axes)
        beyond = ((y < self.reach[0] - 1e-9) | (y > self.reach[1] + 1e-9)).any(1)
        return theta, np.where(beyond, -np.inf, log_jacobian + np.linalg.slogdet(self.matrix)[1])

    def pulled_back(self, log_density: LogDensity) -> LogDensity:
        def of_u(u: Array) -> Array:
            theta, log_jacobian = self.parameters(u)
            with np.errstate(invalid="ignore"):
                values = log_density(theta) + log_jacobian
            return np.where(values < np.inf, values, -np.inf)

        return of_u

    @classmethod
    def plain(cls, space: Space, axes: list[Axis] | None = None) -> "Coordinates":
        return cls(space, axes or space.axes, np.zeros(len(space)), np.eye(len(space)))

    def leading(self, k: int) -> "Coordinates":
        """The same spread, with y[k] a function of u[k] alone."""
        order = np.array([k, *np.delete(np.arange(len(self.shift)), k)])
        covariance = (self.matrix @ self.matrix.T)[np.ix_(order, order)]
        return replace(self, matrix=np.linalg.cholesky(covariance)[np.ix_(np.argsort(order), np.argsort(order))])

    def aligned(self, k: int) -> bool:
        return np.count_nonzero(self.matrix[k]) == 1


def find_coordinates(space: Space, log_density: LogDensity) -> tuple[Coordinates, list[Array]]:
    """Coordinates in which the main mode is about a standard normal, and first edges that take in every mode."""
    plain = Coordinates.plain(space)
    start = starting_points(plain.pulled_back(log_density), plain.reach)
    if start is None:
        raise InputError("the density is 0 at every point that was tried: narrow the ranges to where the model changes")
    modes = climb(plain.pulled_back(log_density), start)
    if any(axis.kind == "line" for axis in space.axes):
        plain, modes = _recentred(plain, modes)
        modes = climb(plain.pulled_back(log_density), modes)
        if _least_correlation(modes) < 0.02:  # the bend of the asinh would curve so narrow a ridge
            plain, modes = _recentred(plain, modes, stretch=1000)
            modes = climb(plain.pulled_back(log_density), modes)
    spreads = np.minimum(np.linalg.norm(modes.roots, axis=2), 4)
    offsets = np.linalg.solve(modes.roots[0], (modes.means - modes.means[0]).T).T
    others = np.linalg.norm(offsets, axis=1) > 5
    sheared = not others.any() and _least_correlation(modes) < 0.15 and spreads[0].max() < 2
    coordinates = replace(
        plain, shift=np.clip(modes.means[0], *plain.reach), matrix=modes.roots[0] if sheared else np.diag(spreads[0])
    )
    marks = (modes.means[others] + np.array([-6, 0, 6])[:, None, None] * spreads[others] - coordinates.shift) / spreads[
        0
    ]
    first = [-9, -3, 0, 3, 9] if len(space) < 3 else [-7, 0, 7]
    return coordinates, [np.union1d(first, marks[..., k]) for k in range(len(space))]


def _least_correlation(modes: Modes) -> float:
    """The least eigenvalue of the main mode's correlation matrix."""
    root = modes.roots[0] / np.linalg.norm(modes.roots[0], axis=1, keepdims=True)
    return float(np.linalg.eigvalsh(root @ root.T)[0])


def _recentred(plain: Coordinates, modes: Modes, stretch: float = 3) -> tuple[Coordinates, Modes]:
    """On the whole line, put the straight part of the asinh over the mass."""
    noise = np.random.default_rng(0).normal(size=(64, len(plain.axes)))
    y = np.clip(modes.means[:, None] + noise @ modes.roots.mT, *plain.reach)
    axes = list(plain.axes)
    for k, axis in enumerate(plain.axes):
        if axis.kind == "line":
            x = axis.value(y[..., k])
            low, centre, high = np.quantile(x[modes.log_masses >= modes.log_masses[0] - 5], [0.16, 0.5, 0.84])
            axes[k] = replace(axis, centre=centre, scale=max(stretch * (high - low), 1e-13 * abs(centre), 1e-100))
            y[..., k] = axes[k].coordinate(x)
    centred = y - y.mean(1, keepdims=True)
    roots = np.asarray(np.linalg.qr(centred, mode="r")).mT / 8 + 1e-14 * np.eye(len(axes))
    return Coordinates.plain(plain.space, axes), Modes(
        y.mean(1), roots * np.sign(np.diagonal(roots, 0, 1, 2))[:, None], modes.log_masses
    )


def _floored(table: Table) -> Table:
    return Table(table.edges, np.maximum(table.values - table.values.max(), -_DEPTH))


def _mass_errors(raw: Table) -> Iterator[Array]:
    """The share of the mass that each panel may misplace."""
    table, weights = _floored(raw), [weights_of(edges) for edges in raw.edges]
    total = reduce(lambda values, w: values @ w, weights[::-1], np.exp(table.values))
    for k, edges in enumerate(table.edges):
        panels, roughness = table.panels(k)
        across = reduce(np.multiply.outer, weights[:k] + weights[k + 1 :], np.ones(1)).ravel()
        height = np.exp(panels.max(1) + np.minimum(roughness, 1))
        # The next coefficients, which are the true error, are a good deal smaller than the last two.
        yield (np.minimum(roughness / 20, 1) * height) @ across * np.diff(edges) / total


@dataclass(frozen=True)
class Chart:
    coordinates: Coordinates
    table: Table  # of the log density of u, less ``peak``
    peak: float
    error: float  # an estimate of the share of the mass that is misplaced
    function: LogDensity  # the density of u itself, unnormalised

    def log_density(self, u: Array) -> Array:
        """The normalised log density at any rows of u."""
        return self.function(u) - self.log_mass

    def tilted(self, log_factor: LogDensity) -> "Chart":
        """The chart of this density times a factor, which is given at rows of parameters."""
        space, own = self.coordinates.space, self.coordinates

        def log_density(theta: Array) -> Array:
            u = np.linalg.solve(own.matrix, (space.line_of(space.locate(theta)[0], own.axes) - own.shift).T).T
            return self.function(u) - own.parameters(u)[1] + log_factor(theta)

        return Chart.of(log_density, own, self.table.edges)

    @property
    def size(self) -> int:
        return len(self.coordinates.shift)

    @classmethod
    def of(cls, log_density: LogDensity, coordinates: Coordinates, edges: list[Array], effort: float = 1) -> "Chart":
        function, size = coordinates.pulled_back(log_density), len(edges)
        scales = np.diag(coordinates.matrix)
        limits = (coordinates.reach - coordinates.shift) / scales
        limits[:, [not coordinates.aligned(k) for k in range(size)]] *= 2
        edges = [np.unique(np.clip(e, *limits[:, k])) for k, e in enumerate(edges)]
        table = Table(edges, on_product(function, [nodes_of(e) for e in edges]))
        most = int(effort * _BUDGET[size])
        for tol in (1e-3, [1e-11, 1e-9, 1e-7, 1e-6][size - 1]):
            table = _grown(function, table, limits, 32 if size < 3 else 22)
            table, error = refined(function, table, _mass_errors, tol, most // 3 if tol > 1e-4 else most)
        chart = cls(coordinates, _floored(table), float(table.values.max()), error, function)
        return replace(chart, error=min(error, chart._measured_error(function))) if error > 1e-5 else chart

    def _measured_error(self, function: LogDensity) -> float:
        """Against the density itself, between the nodes. The panels' own estimate can be far too gloomy."""
        u, masses = self.grid(2e4)
        u = u[np.random.default_rng(0).choice(len(u), 1000, p=masses)]
        return float(np.abs(np.expm1(np.minimum(function(u) - self.peak - self.table(u), 1))).mean() / 2)

    def with_tails(self) -> "Chart":
        """On a line, carried on as a power law beyond where floats can tell a point from the range's end."""
        edges, values = self.table.edges[0], self.table.values
        for side, sign in ((0, -1), (-1, 1)):
            near, nearer = self.table(edges[side] - sign * np.array([[9.0], [6.0]]))
            if values[side] > -30 and (slope := (nearer - near) / 3) < -0.01:
                distances = nodes_of(np.array([0, -30 / slope]))[1:]
                tail = nearer + slope * (6 + distances)
                edges = np.union1d(edges, edges[side] + sign * distances[-1])
                values = np.append(values, tail) if side else np.append(tail[::-1], values)
        return replace(self, table=Table([edges], values))

    @cached_property
    def _fine_panels(self) -> list[tuple[Array, Array]]:
        """Panels across which the density, and not just its logarithm, is a polynomial; none where it is nil.

        With each axis's edges comes the share of a full rule's nodes that each panel's mass calls for.
        """
        result = []
        for k, edges in enumerate(self.table.edges):
            panels = self.table.panels(k)[0]
            tops = panels.max(1)
            falls = np.where(tops > -14, tops - panels.min(1), 0).max(1)
            used = np.flatnonzero(tops.max(1) > -60)
            parts = (np.sqrt(falls[used[0] : used[-1] + 1]) / 2.5 + 1).astype(int)
            fine = subdivide(edges[used[0] : used[-1] + 2], parts)
            heights = np.interp(
                subdivide(fine, 4), nodes_of(edges), np.append(panels[:, :-1].max(2), panels[-1, -1].max())
            )
            highest = np.maximum(heights[:-1].reshape(-1, 4).max(1), heights[4::4])
            result.append((fine, np.clip(1 + highest / 24, 0.1, 1)))
        return result

    @property
    def fine_edges(self) -> list[Array]:
        return [edges for edges, _ in self._fine_panels]

    def rules(self, most: float, skip: int | None = None) -> list[tuple[Array, Array]]:
        """A Gauss rule for each axis but ``skip``, with about ``most`` nodes in their product."""
        axes = [panels for k, panels in enumerate(self._fine_panels) if k != skip]
        each = (most / np.prod([shares.sum() for _, shares in axes])) ** (1 / max(len(axes), 1))
        parts, result = max(int(each / 10), 1), []
        for edges, shares in axes:
            orders = np.clip(np.round(max(each / parts, 5) * shares), 2 if parts == 1 else 6, 12).astype(int)
            result.append(mixed_rule(subdivide(edges, parts), orders.repeat(parts)))
        return result

    def masses(self, rules: list[tuple[Array, Array]]) -> Array:
        """The mass of each node of a product of rules, relative to the peak."""
        masses = np.exp(self.table.resampled([nodes for nodes, _ in rules]))
        return masses * reduce(np.multiply.outer, [weights for _, weights in rules])

    def grid(self, most: float) -> tuple[Array, Array]:
        """Rows of u and their masses, summing to 1, without those that hold next to nothing."""
        rules = self.rules(most)
        masses = self.masses(rules).ravel()
        kept = np.flatnonzero(masses > 1e-20 * masses.sum())
        indices = np.unravel_index(kept, [len(nodes) for nodes, _ in rules])
        return np.column_stack([nodes[i] for (nodes, _), i in zip(rules, indices, strict=True)]), masses[kept] / masses[
            kept
        ].sum()

    @cached_property
    def log_mass(self) -> float:
        return self.peak + float(
            np.log(
                self.masses(self.rules(min(1000.0 ** len(self.table.edges), 3e5 * len(self.table.edges) ** 1.5))).sum()
            )
        )

    def runs_off(self, log_density: LogDensity) -> int | None:
        """An axis along which mass lies at the very limit of floats, or of where the density can be found."""
        u, masses = self.grid(2e4)
        y, reach = self.coordinates.line(u), self.coordinates.reach.copy()
        heaviest = y[masses.argmax()]
        for k in range(len(heaviest)):
            steps = np.arange(np.ceil(reach[0, k]), reach[1, k])
            probes = np.tile(heaviest, (len(steps), 1))
            probes[:, k] = steps
            with np.errstate(invalid="ignore"):
                values = log_density(self.coordinates.space.from_line(probes, self.coordinates.axes)[0])
            failed = steps[np.isnan(values)]
            low = (failed[failed < heaviest[k]] + 1.5).max(initial=reach[0, k] + 3)
            high = (failed[failed > heaviest[k]] - 1.5).min(initial=reach[1, k] - 3)
            if masses[(y[:, k] < low) | (y[:, k] > high)].sum() > 1e-3:
                return k
        return None

    def sample(self, log_density: LogDensity, count: int, rng: np.random.Generator) -> Array:
        """Draws from small cells, corrected by a few independent Metropolis steps on the density itself."""
        size = len(self.fine_edges)
        parts = max(int((1e6 / np.prod([len(e) - 1.0 for e in self.fine_edges])) ** (1 / size)), 2)
        edges = [subdivide(e, min(parts, 200)) for e in self.fine_edges]
        logs = self.table.resampled([(e[:-1] + e[1:]) / 2 for e in edges])
        ladder = (np.exp(logs) * reduce(np.multiply.outer, map(np.diff, edges))).cumsum()
        function = self.coordinates.pulled_back(log_density)
        u, excess = np.zeros((count, size)), np.full(count, -np.inf)
        for _ in range(2 * size):
            cells = np.unravel_index(ladder.searchsorted(rng.random(count) * ladder[-1]), logs.shape)
            trial = np.column_stack([rng.uniform(e[i], e[i + 1]) for e, i in zip(edges, cells, strict=True)])
            gain = function(trial) - logs[cells]
            taken = gain + rng.exponential(size=count) >= excess
            u[taken], excess[taken] = trial[taken], gain[taken]
        return self.coordinates.parameters(u)[0]


def _grown(function: LogDensity, table: Table, limits: Array, depth: float) -> Table:
    """Add panels outwards until the density on every face is ``depth`` below the peak."""
    growing = True
    while growing:
        growing = False
        for k, side in product([np.arange(len(table.edges)), np.array([0, -1])]):
            edges = table.edges[k]
            if edges[side] != limits[side, k] and table.values.take(side, k).max() > table.values.max() - depth:
                further = np.clip(edges[side] + (2 * side + 1) * -max(abs(edges[side]) * 1.5, 3), *limits[:, k])
                table, growing = table.with_edges(function, k, np.union1d(edges, further)), True
    return table

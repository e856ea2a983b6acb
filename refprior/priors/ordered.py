"""Berger and Bernardo's (1992) reference prior for ordered groups of parameters.

With h_j the information in group j when the later groups are unknown, the last group has the conditional
density √det h, normalised. Each earlier group has exp(E ½ log det h_j), normalised, the mean being over the
later groups. Parameters are integrated out from the last, each leaving a table over those before it.
"""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.density.profile import log_table, trusted_span
from refprior.density.smooth import Formula
from refprior.errors import NotApplicableError
from refprior.fisher.information import Fisher
from refprior.model.space import Space
from refprior.priors.jeffreys import tabled_if_dear
from refprior.quadrature.panels import integrate
from refprior.quadrature.table import Table

Columns = Callable[[Array], Array]
"""From y to a log weight, and then E ½ log det h of each earlier group."""

_BOXES = np.array([3, 4, 5, 6]) / 6  # growing boxes, as fractions of how far y reaches
_CHECKS = 8  # points at which a table is held against its function, each an integral
_CHECKED_SPAN = 3.0  # of their y: the middle nine tenths of a finite range


def ordered_formula(fisher: Fisher, space: Space, sizes: list[int]) -> Formula:
    """For a space in the order of interest, cut into groups of these sizes."""
    starts = [0, *accumulate(sizes)][:-1]

    def by_group(theta: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.roll(np.add.reduceat(fisher.log_scales(theta), starts, axis=1), 1, axis=1)

    columns: Columns = lambda y: by_group(space.from_line(y)[0])  # noqa: E731
    terms: list[Table] = []
    error = fisher.geometry.prior_error
    far = 24 if fisher.traceable else 12  # in y; a numerical Fisher matrix runs out of digits sooner
    for k in range(len(space) - 1, starts[1] - 1, -1):
        mean = _Integrated(columns, space.subspace(space.names[: k + 1]), far)
        most = max([1500, 12_000, 40_000][k - 1] // (1 if terms or k < len(space) - 1 else fisher.cost**0.5), 25**k)
        table = log_table(mean, space.axes[:k], 2e-8 if k < 3 else 1e-6, int(most), far, sure=far / 2.4)
        error += mean.doubt + _table_error(table, mean, k)
        if k in starts:
            term = Table(table.edges, table.values[..., -1] - table.values[..., 0])
            terms.append(Table(term.edges, term.values - term(np.zeros((1, k)))))  # its constant can be huge
            table = Table(table.edges, np.roll(table.values[..., 1:], 1, axis=-1))
        columns = table

    spans = [trusted_span(term) for term in terms]

    def correction(box: Value) -> Value:
        y = space.line_of(box)
        return sum(term(y[..., : len(term.edges)].clip(*span)) for term, span in zip(terms, spans, strict=True))

    def rows(theta: Array) -> Array:
        return fisher.log_scales(theta)[:, starts[-1] :].sum(1) + correction(space.locate(theta)[0])

    def traced(theta: Value) -> Value:
        return fisher.traced_log_scales(theta)[starts[-1] :].sum() + correction(space.fold(theta)[0])

    formula = Formula(space, rows, traced if fisher.traceable else None, error=error, verify=fisher.verify)
    return tabled_if_dear(formula, fisher.cost)


def _table_error(table: Table, function: Columns, size: int) -> float:
    """How far a table over ``size`` axes is from its function, at points between its nodes and up to a constant."""
    y = np.random.default_rng(0).uniform(-_CHECKED_SPAN, _CHECKED_SPAN, (_CHECKS, size))
    with np.errstate(invalid="ignore"):
        misses = table(y) - function(y)
    misses = misses[np.isfinite(misses).all(1)]
    return float(np.ptp(misses, axis=0).max()) if len(misses) else 0.0


def _bridged(steps: Array, values: Array, y: Array) -> Array:
    """Where rounding has lost the columns, the straight line through the nearest steps that kept them.

    To count such a place as empty would bend the prior wherever the loss comes and goes.
    """
    known = np.flatnonzero(~np.isnan(values).any(1))
    if len(known) < 2:
        return np.full((len(y), values.shape[1]), np.nan)
    after = np.clip(steps[known].searchsorted(y), 1, len(known) - 1)
    low, high = known[after - 1], known[after]
    return values[low] + (values[high] - values[low]) * ((y - steps[low]) / (steps[high] - steps[low]))[:, None]


class _Integrated:
    """Integrates the last axis of a space out of the columns: the log of the weight's integral, and the means.

    Where the weight has no finite integral, these are limits over growing boxes, up to constants.
    """

    def __init__(self, columns: Columns, space: Space, far: float) -> None:
        self._columns, self._space, self._exact = columns, space, far > 20
        self._outer = space.subspace(space.names[:-1])
        probes = self._outer.typical(6)
        self._ends = np.array(space.axes[-1].reach(4, 28))
        y = np.linspace(self._ends[0], self._ends[1], 57)
        logs = self._weighted(probes, np.arange(len(probes)), np.tile(y, (len(probes), 1)))[..., 0]
        known = np.flatnonzero(~np.isnan(logs).any(0))
        if len(known) < 8:
            raise NotApplicableError(f"the information in {space.names[-1]} is undefined over most of its range")
        self._ends = y[known[[0, -1]]]
        open_ = (logs[:, known[[0, -1]]] > logs[:, known].max(1, keepdims=True) - 7).any(0)
        self._ends = self._ends if self._exact else np.where(open_, np.clip(self._ends, -far, far), self._ends)
        marks = np.concatenate(
            [np.outer(self._ends[open_], [_BOXES, _BOXES / 2]).ravel(), self._ends, [-14, -7, -2.5, 2.4, 7, 14]]
        )
        self._edges = np.unique(np.clip(marks, *self._ends))
        self._boxes, self._shares = self._ends[None], np.ones(1)
        self.doubt = 0.0  # how far a limit over growing boxes may be off
        if open_.any():
            self._choose_limit(probes, open_)

    def _weighted(self, outer: Array, rows: Array, y: Array) -> Array:
        """The columns at each y, the first now the log weight of y itself."""
        points = np.column_stack([np.repeat(outer[rows], y.shape[1], axis=0), y.ravel()])
        if isinstance(self._columns, Table):
            values = self._columns.along_lines(outer, rows, y)
        else:
            values = self._columns(points).reshape(*y.shape, -1)
        with np.errstate(invalid="ignore"):
            values[..., 0] += self._space.from_line(points)[1].reshape(y.shape)
        return values

    def _over_boxes(self, outer: Array, boxes: Array) -> Array:
        """(boxes, points, columns)."""
        steps = np.linspace(self._ends[0], self._ends[1], 34)
        coarse = self._weighted(outer, np.arange(len(outer)), np.tile(steps, (len(outer), 1)))
        peaks = np.where(np.isfinite(coarse[..., 0]), coarse[..., 0], -700).max(1)

        def integrand(rows: Array, y: Array) -> Array:
            values = self._weighted(outer, rows, y)
            for row in np.unique(rows[np.isnan(values).any((1, 2))]):
                lost = np.isnan(values).any(2) & (rows == row)[:, None]
                values[lost] = _bridged(steps, coarse[row], y[lost])
            usable = (values < np.inf).all(-1, keepdims=True)
            weights = np.where(usable, np.exp(np.minimum(values[..., :1] - peaks[rows, None, None], 600)), 0)
            return np.concatenate([weights, weights * np.where(usable, np.maximum(values[..., 1:], -400), 0)], axis=-1)

        panels = integrate(
            integrand,
            np.tile(self._edges, (len(outer), 1)),
            1e-9 if self._exact else 1e-8,
            lambda t: np.abs(t) + t[:, :1],
            most=len(self._edges) + (40 if self._exact else 10),
        )
        middle = (panels.low + panels.high)[:, None] / 2
        totals = np.array(
            [
                panels._replace(integral=panels.integral * ((middle > low) & (middle < high))).totals(len(outer))
                for low, high in boxes
            ]
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            log_mass = np.log(totals[..., 0]) + peaks - self._outer.from_line(outer)[1]
            return np.concatenate([log_mass[..., None], totals[..., 1:] / totals[..., :1]], axis=-1)

    def _choose_limit(self, probes: Array, open_: Array) -> None:
        """Grow the box evenly and, where both ends are open, lopsidedly. All must give one answer."""
        rates = [(1, 1), (0.5, 1), (1, 0.5)] if open_.all() else [(1, 1)]
        sequences = np.array([np.where(open_, np.outer(_BOXES, rate), 1) * self._ends for rate in rates])
        values = self._over_boxes(probes, sequences.reshape(-1, 2)).reshape(len(rates), len(_BOXES), len(probes), -1)
        values -= values[:, :, :1]
        moves = np.abs(np.diff(values[0], axis=0)).max((1, 2))
        if moves[-1] < 1e-7 or moves[-1] < 0.25 * moves[-2]:
            shares, doubt = np.eye(len(_BOXES))[-1], moves[-1]
        else:  # a logarithmic divergence leaves terms in 1 / y, which extrapolation removes
            shares, rougher = (np.pad(np.linalg.inv(np.vander(1 / _BOXES[skip:]))[-1], (skip, 0)) for skip in (0, 1))
            doubt = np.abs(np.tensordot(shares - rougher, values[0], 1)).max()
        limits = np.tensordot(shares, values, (0, 1))
        if not (doubt < 0.01 and np.abs(limits - limits[0]).max() < 2e-3 + 10 * doubt):
            name = self._space.names[-1]
            raise NotApplicableError(
                f"the reference prior has no single limit as the range of {name} grows: it depends on how the "
                f"range is grown. Give {name} a finite range, clear of any point of infinite information",
                name,
            )
        self.doubt = float(doubt)
        self._boxes, self._shares = sequences[0][shares != 0], shares[shares != 0]

    def __call__(self, outer: Array) -> Array:
        parts = blocks(len(outer), 20 * len(self._edges), 2**19)
        with np.errstate(invalid="ignore"):
            return np.concatenate(
                [np.tensordot(self._shares, self._over_boxes(outer[part], self._boxes), 1) for part in parts]
            )

"""Tables that are accurate in the logarithm itself, far into the tails, and go on straight beyond them."""

from collections.abc import Callable, Iterator

import numpy as np

from refprior.arrays import Array, Value
from refprior.errors import NotApplicableError
from refprior.quadrature.axis import Axis
from refprior.quadrature.table import DEGREE, Table, nodes_of, on_product, refined

_FIRST_EDGES = np.array([-100, -40, -12, -4, 0, 4, 12, 40, 100])


def finite_span(function: Callable[[Array], Array], axes: list[Axis], most: float) -> Array:
    """The y, up to ``most``, between which the function is finite along each axis through the middle."""
    spans = []
    for k, axis in enumerate(axes):
        low, high = axis.reach(7, most)
        steps = np.linspace(low, high, 25)
        y = np.full((len(steps), len(axes)), 0.1)
        y[:, k] = steps
        finite = np.flatnonzero(np.isfinite(function(y).reshape(len(y), -1)).all(1))
        if len(finite) < 2:
            raise NotApplicableError("the prior is 0 or undefined over nearly all of a range: narrow the ranges")
        spans.append(steps[finite[[0, -1]]])
    return np.array(spans).T


def filled(table: Table) -> Table:
    """Where rounding has lost a value, the nearest one towards the middle."""
    values = np.where(np.isfinite(table.values), table.values, np.nan)
    for k, edges in enumerate(table.edges):
        lines, middle = np.moveaxis(values, k, 0), int(np.abs(nodes_of(edges)).argmin())
        if np.isnan(lines).any():
            for i in [*range(middle + 1, len(lines)), *range(middle - 1, -1, -1)]:
                lines[i] = np.where(np.isnan(lines[i]), lines[i - np.sign(i - middle)], lines[i])
    return Table(table.edges, np.where(np.isnan(values), np.nanmin(values), values))


def log_table(
    function: Callable[[Array], Array], axes: list[Axis], tol: float, most: int, reach: float = 24, sure: float = 10
) -> Table:
    """``raw_log_table``, with finite values throughout."""
    return filled(raw_log_table(function, axes, tol, most, reach, sure))


def raw_log_table(
    function: Callable[[Array], Array], axes: list[Axis], tol: float, most: int, reach: float = 24, sure: float = 10
) -> Table:
    """A table of a function's own values, finite or not.

    Args:
        function: of rows of the axes' y.
        axes: the ranges.
        tol: the error to aim at. Less is asked where the function has sunk far below its peak.
        most: the most nodes.
        reach: the greatest size of y in the table.
        sure: the size of y beyond which less is asked, as rounding grows.
    """
    edges = [
        np.unique(np.clip(_FIRST_EDGES if len(axes) < 3 else [-100, -5, 5, 100], *span))
        for span in finite_span(function, axes, reach).T
    ]
    trusted = np.array([np.minimum(np.abs(axis.reach(10, sure)), 100) for axis in axes])

    def errors(raw: Table) -> Iterator[Array]:
        table = filled(raw)
        lost: Value = sum(
            np.ix_(
                *(
                    np.maximum(np.maximum(-s[0] - y, y - s[1]), 0)
                    for s, y in zip(trusted, map(nodes_of, table.edges), strict=True)
                )
            )
        )
        values = table.values.reshape(*lost.shape, -1)
        sunk = np.maximum(values[lost == 0].max(0) - values - 15, 0) if (lost == 0).any() else 0 * values
        slack = Table(table.edges, (lost[..., None] + sunk).reshape(table.values.shape))
        for k, own in enumerate(table.edges):
            error = (table.panels(k)[1] / 20 * np.exp(-slack.panels(k)[0].min(1))).max(1)
            yield np.where(np.diff(own) > 1e-4 * DEGREE, error, 0)

    table = Table(edges, on_product(function, [nodes_of(e) for e in edges]))
    return refined(function, table, errors, tol, most)[0]


def trusted_span(table: Table) -> Array:
    """The least and greatest y to read a table at. Where it ends level, going on would only magnify its noise."""
    ends = np.array([[-200.0], [200.0]]).repeat(len(table.edges), 1)
    for k, edges in enumerate(table.edges):
        for side in (0, -1):
            rise = table.values.take(side, k) - table.values.take(2 + 5 * side, k)
            if np.abs(rise).max() < 1e-5 * abs(edges[side] - nodes_of(edges)[2 + 5 * side]):
                ends[side, k] = edges[side]
    return ends

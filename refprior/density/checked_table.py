"""A table that stands for a density in another program, and has been checked against the density itself."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from refprior.arrays import Array
from refprior.density.coordinates import Coordinates
from refprior.density.mend import Checked, Mender
from refprior.density.misfit import Judge, LevelJudge, LogFunction, MassJudge
from refprior.density.profile import raw_log_table
from refprior.density.smooth import Smooth
from refprior.errors import NotApplicableError
from refprior.exports.log_table import LogTable
from refprior.quadrature.axis import Axis
from refprior.quadrature.table import Table, nodes_of, on_product

# By the number of parameters: the nodes of a first table, the error in the logarithm that it aims at, the error by
# the judge that needs no mending, and the panels a side of a table that is laid over the mass.
_NODES = {1: 3000, 2: 40_000, 3: 120_000, 4: 300_000}
_LOG_TOLERANCE = {1: 1e-8, 2: 1e-8, 3: 1e-6, 4: 1e-6}
_AIM = {1: 1e-7, 2: 1e-5, 3: 1e-4, 4: 3e-4}
_PANELS = {1: 64, 2: 8, 3: 2, 4: 2}
_LEAST_SIDE = 25  # nodes a side that a table may have however dear they are: three panels
_GROWTH = 4  # mending may make a table this many times as large

_MOST_MISPLACED = 1e-3  # of the mass. A sampler needs some 1e6 independent draws to see it
_MOST_RELATIVE_ERROR = 1e-2  # of an improper density, on average: as much as rounding to float32 is allowed
_MOST_CHART_ERROR = 0.1  # above this the chart does not know where the mass is, and so cannot check a table

_GRID = 2e4  # nodes of the chart's rule, from which the probes are drawn
_PROBES = {1: 10_000, 2: 3000, 3: 1500, 4: 1500}  # fewer where a table is dearer to read
_LEAST_PROBES = 300  # however dear the density
_DIGITS = 4  # nearer an end than keeps this many digits, the density's own value is too rough to judge by
_FARTHEST = 120.0  # the y up to which a density is asked for its value
_TAIL = 1e-7  # the mass on each side that a table laid over the mass starts without

# Plain coordinates suit mass whose least variance in them is above the first, and whose mean is within the second.
_PLAIN_VARIANCE = 0.3
_PLAIN_OFFSET = 5.0


def checked_table(density: Smooth) -> tuple[Coordinates, LogTable]:
    """Coordinates u, and a table in them of the normalised log density of y. Refuses what no table follows."""
    if density.proper and density.chart.error > _MOST_CHART_ERROR:
        raise _refusal(density, f"its own probabilities are only good to about {min(density.chart.error, 1):.0e}")
    attempts = []
    for coordinates, checked in _attempts(density) if density.proper else [_improper_attempt(density)]:
        attempts.append((checked.error, coordinates, checked.table))
        if checked.error <= _AIM[len(density.space)]:
            break
    error, coordinates, table = min(attempts, key=lambda attempt: attempt[0])
    if error <= (_MOST_MISPLACED if density.proper else _MOST_RELATIVE_ERROR):
        return coordinates, table
    fault = "misplaces {:.1%} of the mass" if density.proper else "is off by {:.1%} on average"
    raise _refusal(
        density,
        f"the best one {fault.format(min(error, 1))}, as the density has ridges, jumps or peaks that are too fine",
    )


def _refusal(density: Smooth, reason: str) -> NotApplicableError:
    advice = "Use to_numpyro, which needs no table, or narrow" if density.formula.traced else "Narrow"
    return NotApplicableError(
        f"the {density.label} {density.noun} cannot be exported as a table: {reason}. {advice} the ranges"
    )


def _improper_attempt(density: Smooth) -> tuple[Coordinates, Checked]:
    coordinates = Coordinates.plain(density.space)
    function = partial(_log_density, density, coordinates)
    first = _first_table(density, function, density.space.axes)
    return coordinates, _mender(density, function, LevelJudge(function, _probe_count(density)))(first)


def _attempts(density: Smooth) -> Iterator[tuple[Coordinates, Checked]]:
    """A table that is right far into the tails comes first. Failing that, all the nodes go to where the mass is."""
    space, own = density.space, density.chart.coordinates
    u, masses = density.chart.grid(_GRID)
    box = space.locate(own.parameters(u)[0])[0]
    y = space.line_of(box, own.axes)
    inner = np.isfinite(y).all(1)
    box, y, masses = box[inner], y[inner], masses[inner] / masses[inner].sum()
    whitened = Coordinates(space, own.axes, masses @ y, _spread(y, masses))

    def mender_in(coordinates: Coordinates) -> tuple[Mender, Array]:
        function = partial(_log_density, density, coordinates)
        points = np.linalg.solve(coordinates.matrix, (space.line_of(box, coordinates.axes) - coordinates.shift).T).T
        return _mender(density, function, _mass_judge(density, coordinates, function, points, masses)), points

    is_plain = _suits_plain(space.line_of(box), masses)
    first = Coordinates.plain(space) if is_plain else whitened
    mender = mender_in(first)[0]
    try:
        table = _first_table(density, mender.function, space.axes if is_plain else [Axis(-np.inf, np.inf)] * len(space))
    except NotApplicableError:
        pass  # the support is narrower than that table's first steps
    else:
        yield first, mender(table)
    # Whitening straightens a ridge, but slants a jump or a kink that runs along an axis.
    upright = replace(whitened, matrix=np.diag(np.linalg.norm(whitened.matrix, axis=1)))
    for coordinates in [whitened, upright][: len(space)]:
        mender, points = mender_in(coordinates)
        edges = [_edges_over(column, masses, _PANELS[len(space)]) for column in points.T]
        yield coordinates, mender(Table(edges, on_product(mender.function, [nodes_of(e) for e in edges])))


def _spread(y: Array, masses: Array) -> Array:
    """The Cholesky factor of the covariance, by QR, which keeps the width of a narrow ridge."""
    root = np.asarray(np.linalg.qr((y - masses @ y) * np.sqrt(masses)[:, None], mode="r")).T
    return root * np.sign(np.diag(root))


def _suits_plain(y: Array, masses: Array) -> bool:
    least_variance = np.linalg.svd(_spread(y, masses), compute_uv=False)[-1] ** 2
    return bool(least_variance > _PLAIN_VARIANCE and np.abs(masses @ y).max() < _PLAIN_OFFSET)


def _edges_over(values: Array, masses: Array, panels: int) -> Array:
    """Edges that share the mass out evenly, so that no mode of any weight lies between the nodes."""
    levels = np.clip(np.linspace(0, 1, panels + 1), _TAIL, 1 - _TAIL)
    return np.unique(np.quantile(values, levels, weights=masses, method="inverted_cdf"))


def _log_density(density: Smooth, coordinates: Coordinates, u: Array) -> Array:
    """Of y, at rows of u: -inf where the density is 0, and NaN where it cannot be worked out."""
    theta, log_jacobian = coordinates.parameters(u)
    offset = np.linalg.slogdet(coordinates.matrix)[1] + (density.log_normaliser or 0.0)
    with np.errstate(invalid="ignore"):
        values = density.formula.rows(theta) + log_jacobian - offset
    return np.where(np.isfinite(log_jacobian) & (values < np.inf), values, np.nan)


def _mass_judge(density: Smooth, coordinates: Coordinates, function: LogFunction, u: Array, masses: Array) -> MassJudge:
    lows, highs = np.array([axis.reach(_DIGITS, _FARTHEST) for axis in coordinates.axes]).T
    log_volume = np.linalg.slogdet(coordinates.matrix)[1]

    def trusted(points: Array) -> Array:
        y = coordinates.line(points)
        return np.where(((lows <= y) & (y <= highs)).all(1), function(points), np.nan)

    return MassJudge(trusted, u, masses, _probe_count(density), log_volume)


def _probe_count(density: Smooth) -> int:
    return max(int(_PROBES[len(density.space)] * density.formula.effort), _LEAST_PROBES)


def _node_count(density: Smooth) -> int:
    size = len(density.space)
    return int(max(_NODES[size] * density.formula.effort, _LEAST_SIDE**size))


def _first_table(density: Smooth, function: LogFunction, axes: list[Axis]) -> Table:
    return raw_log_table(function, axes, _LOG_TOLERANCE[len(axes)], _node_count(density))


def _mender(density: Smooth, function: LogFunction, judge: Judge) -> Mender:
    return Mender(function, judge, density.proper, _AIM[len(density.space)], _GROWTH * _node_count(density))

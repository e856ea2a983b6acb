"""Checks of a table against the density itself, at points that took no part in building it."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.density.coordinates import FARTHEST, Coordinates
from refprior.errors import InputError
from refprior.quadrature import patches
from refprior.quadrature.mosaic import Mosaic
from refprior.quadrature.patches import LogDensity
from refprior.quadrature.refinement import Witnesses

_NOISE_SPAN = 1e-3  # in standard deviations: across this, a smooth density's eighth-degree terms are far below rounding
_RIM = 3.0  # in y: mass this near an anchor or a failure shows what lies beyond it
_MUCH = 1e-3  # of the mass: more than this is not left to an estimate
_LEVEL = 0.003  # a tail that falls as a smaller power counts as level
_NEAR_AN_END = 5.0  # in the y of the plain axes
_UNDERFLOW = -700.0
_DRAWS = 64


def noise(function: LogDensity, centre: Array) -> float:
    """The roughness that rounding alone gives the log density near the main mode."""
    rng, size = np.random.default_rng(0), len(centre)
    starts = centre + rng.normal(0, 0.5, (9, 1, size))
    points = starts + _NOISE_SPAN * patches.NODES[:, None] * rng.normal(size=(9, 1, size))
    values = function(points.reshape(-1, size)).reshape(9, -1)
    values = values[np.isfinite(values).all(1)]
    if not len(values):
        return 0.0
    roughness = np.abs((values - values[:, :1]) @ patches.HIGHEST_TERMS.T).sum(1)
    return float(5 * np.median(roughness))


def _misses(function: LogDensity, mosaic: Mosaic, points: Array) -> tuple[Array, Array]:
    """The log density at the points, and the log of its distance from the table's, as a share of the mass."""
    values, tabled = patches.finite(function(points)), patches.finite(mosaic(points))
    relative = -np.expm1(-np.abs(values - tabled))
    return values, np.maximum(values, tabled) + np.log(relative + 1e-300) - mosaic.log_mass


def misplaced(function: LogDensity, mosaic: Mosaic, count: int, seed: int) -> tuple[float, Witnesses]:
    """The integral of |density - table| over the mass, which no probability's error can pass.

    Half of the points follow the mass. The others follow the boxes' own errors, as a jump or a pole confines the
    difference to boxes that the first half would never hit.

    Returns:
        The estimate, and the points that contributed most to it.
    """
    rng, half = np.random.default_rng(seed), count // 2
    centres, masses, steps = mosaic.nodes(2000.0 * 4**mosaic.size)
    picks = rng.choice(len(masses), half, p=masses)
    by_mass = centres[picks] + steps[picks] * rng.uniform(-0.1, 0.1, (half, mosaic.size))
    by_mass = np.clip(by_mass, *mosaic.partition.hull)
    log_shares = mosaic.log_errors - np.logaddexp.reduce(mosaic.log_errors)
    boxes = rng.choice(len(log_shares), half, p=np.exp(log_shares) / np.exp(log_shares).sum())
    by_error = mosaic.low[boxes] + mosaic.widths[boxes] * rng.random((half, mosaic.size))
    points = np.vstack([by_mass, by_error])
    values, log_misses = _misses(function, mosaic, points)
    holders = mosaic.partition.leaves.searchsorted(mosaic.partition.locate(points))
    log_proposal = np.logaddexp(
        patches.finite(mosaic(points)) - mosaic.log_mass, (log_shares - np.log(mosaic.widths).sum(1))[holders]
    )
    terms = np.exp(np.minimum(log_misses - np.maximum(log_proposal, _UNDERFLOW), np.log(count))) / half
    worst = np.argsort(-terms)[: count // 10]
    return float(terms.sum() + 2 * np.linalg.norm(terms)), Witnesses(points[worst], values[worst])


class Ends(NamedTuple):
    """What lies at the limits of where the density can be worked out."""

    open_end: int | None  # an axis along which the mass does not die away
    beyond: float  # the share of the mass that lies beyond the anchors
    lost: float  # the share that may be wrong or missing there


def _drawn(y: Array, masses: Array) -> Array:
    return y[np.random.default_rng(0).choice(len(y), _DRAWS, p=masses / masses.sum())]


def _power_law_doubt(rows: LogDensity, coordinates: Coordinates, y: Array, axis: int, side: int) -> float:
    """How far the density beyond an anchor, through these points, is from one falling power law: 1 if it is none.

    A ridge that leaves at a slant shows as slopes that differ between the points; a slowly varying factor, as a
    slope that differs further in.
    """
    assert coordinates.anchors is not None
    anchor, outward = coordinates.anchors[side, axis], 2 * side - 1
    inward = 20.0 if abs(anchor) >= FARTHEST else 0.0  # floats leave no such room at an end other than 0
    probes = np.tile(np.clip(y, *coordinates.anchors), (4, 1, 1))
    probes[..., axis] = anchor + outward * np.array([[40], [39], [-inward or 20], [-inward - 1 if inward else 19]])
    values = coordinates.pulled_back(rows)(coordinates.whitened(probes.reshape(-1, y.shape[1]))).reshape(2, 2, -1)
    with np.errstate(invalid="ignore"):
        slopes = values[:, 0] - values[:, 1]
    if not (np.isfinite(slopes).all() and slopes.max() < -_LEVEL):
        return 1.0
    return float(min(np.ptp(slopes) / -slopes.max(), 1))


def _beside_failures(rows: LogDensity, coordinates: Coordinates, y: Array, masses: Array) -> tuple[float, Array]:
    """The share of the mass within a short step of where the density is NaN, and the y of such a place."""
    size = y.shape[1]
    tempered = masses**0.3 / (masses**0.3).sum()  # reaches light places too
    picks = np.random.default_rng(0).choice(len(y), 8 * _DRAWS, p=tempered)
    steps = np.minimum(_RIM / 2, 3 * np.abs(coordinates.matrix).sum(1)) * np.vstack([np.eye(size), -np.eye(size)])
    probes = np.clip(y[picks, None] + steps, *coordinates.reach)
    failed = np.isnan(coordinates.of_line(rows, probes.reshape(-1, size))).reshape(len(picks), -1)
    weights = failed * (masses / tempered)[picks, None] / len(picks)
    return float(weights.max(1).sum()), probes.reshape(-1, size)[weights.argmax()]


def _end_at(coordinates: Coordinates, y: Array, share: float) -> int | None:
    """The axis towards whose end the density fails, if the mass beside the failure shows that it has not died away.

    A failure in the middle of the ranges is the formula's own.
    """
    space = coordinates.space
    theta = space.from_line(y[None], coordinates.axes)[0]
    depths = np.abs(space.line_of(space.locate(theta)[0])[0])
    if depths.max() < _NEAR_AN_END:
        raise InputError(
            f"the density is NaN at {space.describe(theta[0])}, right beside its mass: check the likelihood and the "
            "ranges there",
            "likelihood",
        )
    level_share = _RIM / 2 / (2 * depths.max())  # of a density that is level out to this depth on both sides
    return int(depths.argmax()) if share > level_share / 2 else None


def ends(rows: LogDensity, coordinates: Coordinates, mosaic: Mosaic) -> Ends:
    """Judge the mass that lies near or beyond the anchors, and beside places where the density fails."""
    assert coordinates.anchors is not None
    u, masses, _ = mosaic.nodes(2000.0 * 3**mosaic.size)
    y = coordinates.line(u)
    open_end, lost = None, 0.0
    for side, outward in enumerate((-1, 1)):
        excess = outward * (y - coordinates.anchors[side])
        rim = np.where(np.abs(coordinates.anchors[side]) >= FARTHEST, _RIM, 0)
        for axis in range(mosaic.size):
            near = excess[:, axis] > -rim[axis]
            if (share := masses[near].sum()) > 1e-12:
                doubt = _power_law_doubt(rows, coordinates, _drawn(y[near], masses[near]), axis, side)
                lost += share * doubt
                open_end = axis if share * doubt > _MUCH else open_end
    if mosaic.failures[mosaic.heavy(-40)].any():
        share, place = _beside_failures(rows, coordinates, y, masses)
        lost += 2 * share
        if share > _MUCH and open_end is None:
            open_end = _end_at(coordinates, place, share)
    beyond = masses[(y != np.clip(y, *coordinates.anchors)).any(1)].sum()
    return Ends(open_end, float(beyond), lost)

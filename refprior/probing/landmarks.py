"""The points of the box that a scan must not step over: the link's bumps, and the cost's wells, kinks and steps."""

from functools import partial
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.probing.cost import MOST_WELLS, Cost
from refprior.probing.extent import Extent
from refprior.probing.features import LATTICE_SIDE, Field, features
from refprior.probing.lines import along
from refprior.probing.named_points import constants_of, pinholes
from refprior.probing.signature import Signature, is_featureless
from refprior.quadrature.axis import Axis

_MOST_WORK = 2**27  # numbers computed for one lattice, about a second's worth: a wider link gets a coarser one
_MOST_NAMED_AXES = 2  # past this the bound is an estimate, and the combinations of constants are many
_FLANK = 2  # cells from a feature's centre to the points on its two sides
_LINE_SIDE = 2**12 + 1  # points on one line across a box of several axes


class Landmarks(NamedTuple):
    """Coordinates for each axis to hold, and points of the box for its lines to pass through."""

    coordinates: list[Array]
    through: Array


def landmarks_of(geometry: Geometry, extent: Extent, cost: Cost | None, typical: Array) -> Landmarks:
    """Probe the whole box.

    Args:
        geometry: the model.
        extent: the part of the box that is scanned.
        cost: over the leading axes, if there is one.
        typical: a few inner points of the box.
    """
    size = len(extent.axes)
    found = [Landmarks([np.zeros(0)] * size, typical[:0])]
    # On a line, Fisher distance is all that D depends on. Only against a cost does the link's own shape matter.
    if size in LATTICE_SIDE and (size > 1 or cost) and not is_featureless(geometry.link):
        signature = Signature(geometry)
        side = min(LATTICE_SIDE[size], int((_MOST_WORK / signature.work) ** (1 / size)))
        found.append(_of_features(signature, [extent.even(k, side) for k in range(size)], typical))
    if size <= _MOST_NAMED_AXES:
        found.append(_of_named_points(geometry.link, extent, typical))
    if cost:
        found += _of_cost(cost, extent, typical)
    coordinates = [extent.inside(k, np.concatenate([one.coordinates[k] for one in found])) for k in range(size)]
    return Landmarks(coordinates, np.vstack([one.through for one in found]))


def _of_named_points(link: Link, extent: Extent, typical: Array) -> Landmarks:
    """The points of no width at which the link differs from all round them, as under ``jnp.where(m == 1.3, ...)``."""
    columns = np.flatnonzero(np.isfinite(link.typical).all(0))[len(link.space) :]
    shares = np.random.default_rng(0).uniform(1, 2, len(columns))

    def field(sign: int, box: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            states, usable = link.try_states(link.space.place(box)[0])
            return np.where(usable, sign * states[:, columns] @ shares, np.nan)

    axes, constants = [Axis(*ends) for ends in extent.ends], constants_of(link.program)
    points = np.vstack([pinholes(partial(field, sign), axes, constants, typical[0]) for sign in (-1, 1)])
    return _around(points, 0 * points, typical)


def _of_cost(cost: Cost, extent: Extent, typical: Array) -> list[Landmarks]:
    size = len(cost.space)
    axes = [extent.even(k, LATTICE_SIDE[size]) for k in range(size)]
    low, high = np.array(extent.ends[:size]).T
    wells = cost.wells[((low <= cost.wells) & (cost.wells <= high)).all(1)]
    if extent.ends[:size] != [(axis.low, axis.high) for axis in cost.space.axes]:
        wells = np.vstack([wells, cost.wells_on(axes)])
    found = [_around(wells, 0 * wells, typical), _of_features(cost.at, axes, typical)]
    if size > 1:
        found += [_across(cost, extent, k, point) for k in range(size) for point in typical]
    return found


def _of_features(field: Field, axes: list[Array], typical: Array) -> Landmarks:
    centres, cells = features(field, axes, MOST_WELLS[len(axes)])
    return _around(centres, _FLANK * cells, typical)


def _around(centres: Array, reaches: Array, typical: Array) -> Landmarks:
    """Points of the leading axes, with one more on either side of each along every one of those axes."""
    size = centres.shape[1]
    coordinates = list(np.vstack([centres - reaches, centres, centres + reaches]).T)
    through = np.hstack([centres, np.tile(typical[0, size:], (len(centres), 1))])
    return Landmarks(coordinates + [np.zeros(0)] * (typical.shape[1] - size), through[: MOST_WELLS[2]])


def _across(cost: Cost, extent: Extent, k: int, point: Array) -> Landmarks:
    """Where one line along axis k crosses a kink, a step or a narrow valley of the cost."""
    on_line = partial(_on_line, cost, k, point)
    centres = features(on_line, [extent.even(k, _LINE_SIDE)], MOST_WELLS[len(cost.space)])[0]
    coordinates = [centres[:, 0] if j == k else np.zeros(0) for j in range(len(point))]
    return Landmarks(coordinates, np.zeros((0, len(point))))


def _on_line(cost: Cost, k: int, point: Array, x: Array) -> Array:
    return cost.at(along(point[None], k, x[:, 0])[:, 0])

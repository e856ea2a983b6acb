"""Parallel lines through each part of a density, placed by a randomly shifted lattice rule.

The lines run in a generic direction across the quantity's level sets. So the mass below a level is a continuous
function of the line, even where the quantity has kinks and steps, and a lattice rule sums it well.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import beta, stdtrit

from refprior.arrays import Array, blocks
from refprior.density.quantity.field import Field, directions, refuse_undefined
from refprior.density.quantity.mixture import Mixture, above, cover

# The lattice is dealt out to this many coarser ones. They are each worse than the whole, so their spread, read as
# if they were independent, overstates its error. An odd number keeps them apart however often the lines are doubled.
REPLICATES = 9
_STANDARD_ERRORS = 3.5  # Student's t with 8 degrees passes this once in 120 times
# By the number of dimensions across the lines: the generator of a rank-1 lattice of 9 × 2^m points. These have the
# longest dual vectors, for m up to 15, of a few thousand that were drawn at random.
_GENERATORS = {0: [], 1: [1], 2: [1, 261473], 3: [1, 46865, 67685]}
_BITS = 20  # of the index of a lattice point
# Lines are spread as Student's t, whose tails are heavier than those of any density of u. Heavier ones make a smooth
# sum converge faster, but waste lines in each dimension.
_DEGREES = {0: 1, 1: 1, 2: 3, 3: 4}
_WIDENING = 1.15  # of that t, over the part's own spread
_STRAIGHT = 3.0  # nodes are evenly spaced to about this many standard deviations along a line, then geometrically
_MARGIN = 1.1  # lines go this much further than the outermost node that matters
_ALLOCATION = 0.6  # the error of a part falls about as lines^-0.8, so its best share of them goes as mass^0.6
_FEWEST = 1 / 16  # of the heaviest part's lines, for any other part
_SHELL_SPAN = (-4.6, 4.6)  # of x, which is 6.6 standard deviations
_BATCH = 2048  # lines that are worked on at once
_GRADIENTS = 256  # that the direction is chosen by
_GRADIENT_STEP = 0.3  # standard deviations: wide enough to see a step
_CANDIDATES = 256  # directions
_SKEW = 0.3  # off the best direction, so that lines also cross a step or pole too weak to have shown in the normals
_FEWEST_WALLS = 8  # of those gradients that meet a wall, for it to be near the mass
_GRAZING = 0.02  # a cosine below which one direction is as bad as another


def replicate_error(estimates: Array) -> float:
    """The error of the mean of the rows of ``estimates``, one to a replicate, in the worst of their columns."""
    return float(_STANDARD_ERRORS * estimates.std(axis=0, ddof=1).max() / np.sqrt(REPLICATES))


class _Part(NamedTuple):
    number: int  # in the mixture
    frame: Array  # its first column is the direction of the lines; the others span their origins
    span: tuple[float, float]  # of x
    share: float  # of the lines
    shift: Array  # of the lattice


@dataclass(frozen=True)
class Lines:
    """A batch of lines of one part. A point of a line is u = origin + direction s(x), where s is a sinh."""

    field: Field
    mixture: Mixture
    part: _Part
    origins: Array
    weights: Array  # the inverse of the density of lines, such that an average line holds a mass of about 1
    replicates: Array
    rng: np.random.Generator

    def __len__(self) -> int:
        return len(self.origins)

    def points(self, line: Array, x: Array) -> Array:
        """Rows of u, for a row of x on each ``line``."""
        along = _STRAIGHT * np.sinh(x / _STRAIGHT)
        u = self.origins[line, None] + along[..., None] * self.part.frame[:, 0]
        return u.reshape(x.size, len(self.part.frame))

    def values(self, line: Array, x: Array) -> Array:
        """The quantity, for a row of x on each ``line``."""
        return self.field.values(self.points(line, x)).reshape(x.shape)

    def values_and_densities(self, line: Array, x: Array) -> tuple[Array, Array]:
        """The quantity and the weighted density of x, for a row of x on each ``line``."""
        u = self.points(line, x)
        values = self.field.values(u).reshape(x.shape)
        densities = np.exp(self.field.chart.log_density(u)) * self.mixture.shares(u)[self.part.number]
        densities = densities.reshape(x.shape) * np.cosh(x / _STRAIGHT) * self.weights[line, None]
        undefined = np.isnan(values)
        refuse_undefined(densities[undefined].sum() / densities.size)
        return values, np.where(undefined, 0, densities)


class Bundle:
    """All the lines that a field may be summed along.

    Args:
        field: The quantity and its density.
        left_out: The mass that may lie beyond each end of the lines.
    """

    def __init__(self, field: Field, left_out: float) -> None:
        self._field = field
        self._mixture = cover(field)
        rng = np.random.default_rng(0)
        # The first rule gets furthest into the tails, but may miss a thin part between its rows.
        u = np.concatenate([field.nodes.u, field.sampled.u])
        masses = self._mixture.shares(u) * np.append(field.nodes.masses, field.sampled.masses) / 2
        self._parts = [self._part(index, u, own, left_out, rng) for index, own in enumerate(masses)]

    def _part(self, index: int, u: Array, masses: Array, left_out: float, rng: np.random.Generator) -> _Part:
        weights, centres, roots = self._mixture
        frame = roots[index] @ _axes(self._field, centres[index], roots[index], rng)
        along = (u - centres[index]) @ np.linalg.inv(frame)[0]
        span = -_extent(-along, masses, left_out), _extent(along, masses, left_out)
        return _Part(index, frame, span, _shares(weights)[index], rng.random(len(frame) - 1))

    def of(self, field: Field) -> "Bundle":
        """The same lines, for another quantity under the same density."""
        twin = copy.copy(self)
        twin._field = field
        return twin

    def with_shells(self, shells: Mixture) -> "Bundle":
        """With lines through ever smaller parts around a pole."""
        return self._with(shells, 0.5 ** np.arange(len(shells.weights)))

    def with_focus(self, parts: Mixture) -> "Bundle":
        """With lines through parts that cover a small region."""
        return self._with(above(parts, self._mixture), _shares(parts.weights))

    def _with(self, shells: Mixture, shares: Array) -> "Bundle":
        """With these shares of lines through more parts, which hold little of the mass but much of some integral."""
        twin = copy.copy(self)
        twin._mixture = Mixture(*map(np.concatenate, zip(self._mixture, shells, strict=True)))
        twin._parts = list(self._parts)
        rng = np.random.default_rng(len(self._parts))
        for centre, root, share in zip(shells.centres, shells.roots, shares.clip(_FEWEST), strict=True):
            frame = root @ _axes(self._field, centre, root, rng)
            twin._parts.append(_Part(len(twin._parts), frame, _SHELL_SPAN, share, rng.random(len(frame) - 1)))
        return twin

    def lines(self, start: int, stop: int) -> Iterator[Lines]:
        """The batches that take each replicate from ``start`` lines to ``stop``, both powers of 2 or 0.

        The masses along all lines up to ``stop`` add up to ``stop`` in each replicate.
        """
        for part in self._parts:
            indices = np.arange(int(start * part.share), int(stop * part.share))
            for block in blocks(len(indices), REPLICATES, _BATCH):
                yield self._batch(part, indices[block])

    def _batch(self, part: _Part, indices: Array) -> Lines:
        across = len(part.frame) - 1
        multiples = np.arange(REPLICATES)[:, None] / REPLICATES + _radical_inverse(indices)
        levels = (multiples.reshape(-1, 1) * _GENERATORS[across] + part.shift) % 1
        degrees = _DEGREES[across]
        t = stdtrit(degrees, levels)
        student = (1 + t**2 / degrees) ** (-(degrees + 1) / 2) / (np.sqrt(degrees) * beta(1 / 2, degrees / 2))
        weights = abs(np.linalg.det(part.frame)) / part.share * (_WIDENING / student).prod(1)
        origins = self._mixture.centres[part.number] + _WIDENING * t @ part.frame[:, 1:].T
        replicates = np.arange(REPLICATES).repeat(len(indices))
        rng = np.random.default_rng([part.number, indices[0]])
        return Lines(self._field, self._mixture, part, origins, weights, replicates, rng)


def _shares(weights: Array) -> Array:
    """Of the lines, for parts with these masses."""
    return np.maximum(2 ** np.ceil(_ALLOCATION * np.log2(weights / weights.max())), _FEWEST)


def _radical_inverse(indices: Array) -> Array:
    """Each index with its binary digits mirrored about the point."""
    places = np.arange(_BITS)
    return ((indices[:, None] >> places) & 1) @ 0.5 ** (places + 1)


def _extent(along: Array, masses: Array, left_out: float) -> float:
    """The x beyond which nodes at the distances ``along`` hold no more than ``left_out``."""
    order = np.argsort(-along)
    rank = int(masses[order].cumsum().searchsorted(left_out))
    outermost = float(along[order[min(rank, len(order) - 1)]])
    return _STRAIGHT * np.arcsinh(_MARGIN * max(outermost, _STRAIGHT) / _STRAIGHT)


def _axes(field: Field, centre: Array, root: Array, rng: np.random.Generator) -> Array:
    """A rotation of a part's standard coordinates: the lines' direction, then the others by how much they matter."""
    normals = _normals(field.values, centre, root, rng)
    if not len(normals):
        normals = directions(rng, 1, len(centre))
    # Lines must cross the walls of the support too, or their mass would jump from one to the next.
    walls = _normals(lambda u: 1.0 * (field.chart.log_density(u) > -np.inf), centre, root, np.random.default_rng(0))
    candidates = directions(rng, _CANDIDATES, len(centre))
    # Half of them lean towards the mean normal, which is the best direction for a monotone quantity.
    candidates[::2] += 5 * normals.mean(0)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    cosines = normals @ candidates.T
    steepness = np.log(np.abs(cosines) + _GRAZING).mean(0)
    if len(walls) > _FEWEST_WALLS:
        steepness += np.log(np.abs(walls @ candidates.T) + _GRAZING).mean(0)
    monotony = np.abs(np.sign(cosines).mean(0))
    direction = candidates[np.argmax(steepness + monotony / 2)]
    askew = _across(direction).sum(1)
    direction = direction + _SKEW * askew / (np.linalg.norm(askew) or 1)
    direction /= np.linalg.norm(direction)
    others = _across(direction)
    across = normals @ others
    by_importance = np.linalg.eigh(across.T @ across)[1][:, ::-1]
    return np.column_stack([direction, others @ by_importance])


def _across(direction: Array) -> Array:
    """Orthonormal columns at right angles to a direction."""
    return np.linalg.svd(direction[None])[2][1:].T


def _normals(function: Callable[[Array], Array], centre: Array, root: Array, rng: np.random.Generator) -> Array:
    """Unit normals of the level sets of a function of u, in standard coordinates, at typical points that show one."""
    size = len(centre)
    points = centre + rng.normal(size=(_GRADIENTS, 1, size)) @ root.T
    steps = _GRADIENT_STEP * root.T
    ahead = function((points + steps).reshape(-1, size))
    behind = function((points - steps).reshape(-1, size))
    slopes = (ahead - behind).reshape(-1, size)
    lengths = np.hypot.reduce(np.abs(slopes), axis=1)
    seen = lengths > 0
    return slopes[seen] / lengths[seen, None]

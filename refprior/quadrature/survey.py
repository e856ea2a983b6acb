"""A scan of a log density over one or two axes, fine enough that none of its peaks lies between the nodes.

A log likelihood is a sum of terms, each of which is smooth across one standard error of a single observation. So nodes
half of that apart show every peak, however many observations sharpen it. The peaks are then zoomed in on, which also
surrounds each with boxes at every scale, where a neighbour that had hidden behind it shows up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from refprior.arrays import Array
from refprior.quadrature import patches
from refprior.quadrature.partition import Partition
from refprior.quadrature.patches import NOTHING, LogDensity, Summits

Speeds = Callable[[Array, Array], Array]
"""From points, the highest first, and short steps along each axis to the standard errors per unit of each axis."""

BOX_LENGTH = 3.0  # in standard errors: a box's nodes are then at most 0.55 apart
DEPTH = 40.0  # in nats: what lies this far below the peak holds no mass that matters
_MOST_PARTS = 8  # of a box along an axis in one round: the speed is measured again in boxes that are still too long
_ALIASED = 10.0  # a function that varies between the nodes may peak at this many times the roughness that they show
_FLAT_TOP = 1.0  # a peak is resolved when the nodes beside it are within this many nats
_ABYSS = 1e4  # in nats: on a range too long to scan whole, what lies deeper is only looked at for signs of a peak
_IMPOSSIBLE = -1e100  # a guide to where the data are possible lies below this
_ESCALATION = 16  # times the budget, for a density that is seen to vary between the nodes
_FEW = 8
_WAVE = 0.1  # in nats
_ROUNDING = 1e-12  # of a log density, relative to its size
_POLISHES = 8
_MOST_ROUNDS = 60
_SHARE_OF_ENDLESS = 0.15  # of the budget, spent where the density is highest, on a range too long to scan whole


class Survey(NamedTuple):
    """What a scan found."""

    peaks: Array  # the local maxima, highest first
    spacings: Array  # of the nodes around each
    points: Array  # the highest node of each box that could hold mass
    doubt: float  # the share of the mass that may lie where the density still varied between the nodes


class _Boxes(NamedTuple):
    numbers: Array
    lengths: Array  # (boxes, axes), in standard errors
    is_peak: Array
    tops: Array
    places: Array
    gains: Array
    drops: Array
    roughness: Array
    turns: Array


class _Scan:
    def __init__(self, function: LogDensity, partition: Partition, speeds: Speeds | None, budget: float) -> None:
        self._function = function
        self._partition = partition
        self._speeds = speeds
        self._budget = budget / len(patches.NODES) ** partition.size  # in boxes
        self._spent = 0
        self._spent_on_length = 0
        leaves = partition.leaves
        self._boxes = self._measure(leaves, np.full((len(leaves), partition.size), np.inf))

    def _measure(self, numbers: Array, lengths: Array) -> _Boxes:
        """Evaluate the density on new leaves, and measure again those whose ``lengths`` are too long."""
        low, widths = self._partition.low[numbers], self._partition.widths(numbers)
        summits = Summits.of(patches.evaluate(self._function, low, low + widths))
        self._spent += len(numbers)
        long = np.flatnonzero((lengths > BOX_LENGTH).any(1))
        if self._speeds and len(long):
            long = long[np.argsort(-summits.tops[long])]
            points = low[long] + widths[long] * np.clip(summits.places[long], 0.1, 0.9)
            lengths[long] = self._speeds(points, widths[long] / 10) * widths[long]
        return _Boxes(numbers, lengths, self._is_peak(low, widths, summits), *summits)

    def _points(self) -> Array:
        numbers = self._boxes.numbers
        return self._partition.low[numbers] + self._partition.widths(numbers) * self._boxes.places

    def _is_peak(self, low: Array, widths: Array, summits: Summits) -> Array:
        """Whether each box's highest node is a local maximum. One on a face is compared with a step beyond it."""
        sloping = summits.drops.max(1) > _ROUNDING * np.abs(summits.tops)
        is_peak = sloping & (summits.tops > NOTHING)
        outward = (summits.places == 1) * 1.0 - (summits.places == 0)
        rows, axes = np.nonzero(outward * is_peak[:, None])
        places = summits.places[rows] + patches.NODES[1] * outward[rows] * np.eye(low.shape[1])[axes]
        if len(rows):
            beyond = patches.finite(self._function(np.clip(low[rows] + widths[rows] * places, *self._partition.hull)))
            is_peak[rows[beyond > summits.tops[rows] + _ROUNDING * np.abs(summits.tops[rows])]] = False
        return is_peak

    def _peaks(self) -> Array:
        """The rows of the boxes whose highest node is a local maximum, highest first."""
        boxes = self._boxes
        rows = np.union1d(np.flatnonzero(boxes.is_peak), boxes.tops.argmax())
        rows = rows[boxes.tops[rows] > (_IMPOSSIBLE if boxes.tops.max() > _IMPOSSIBLE else NOTHING)]
        return rows[np.argsort(-(boxes.tops + boxes.gains.sum(1))[rows])]

    def _wavy(self) -> Array:
        """Along which axes each box has a second peak, which neither rounding nor a wall explains."""
        boxes = self._boxes
        least = np.maximum(_WAVE, 1e3 * _ROUNDING * np.abs(boxes.tops[:, None]))
        return (boxes.turns > 1) & (boxes.roughness > least) & (boxes.roughness < -_IMPOSSIBLE * 1e-10)

    def _parts_for_peaks(self, by_height: Array, zoom: int) -> Array:
        """Zoom in on each peak whose nodes are too far apart, and then on each box that has a second."""
        boxes, peaks, wavy = self._boxes, self._peaks(), self._wavy()
        axes = wavy.copy()
        axes[peaks] |= boxes.drops[peaks] > _FLAT_TOP
        others = by_height[~np.isin(by_height, peaks)]
        return self._within(np.where(axes, zoom, 1), np.append(peaks, others), (self._budget - self._spent) / 8)

    def _aliased(self) -> Array:
        """Along which axes each box is too long for its values, and so rough that it could hide mass."""
        boxes = self._boxes
        rough = self._wavy() & (boxes.lengths > BOX_LENGTH)
        reach = boxes.tops[:, None] + _ALIASED * np.minimum(boxes.roughness, boxes.drops)
        return rough & (reach > boxes.tops.max() - DEPTH)

    def _within(self, parts: Array, rows: Array, allowance: float) -> Array:
        """The parts for as many of these rows, in order, as an allowance of boxes pays for; 1 for all others."""
        rows = rows[(parts[rows] > 1).any(1)]
        rows = rows[parts[rows].prod(1).cumsum() <= allowance]
        chosen = np.ones_like(parts)
        chosen[rows] = parts[rows]
        return chosen

    def _parts_for_length(self, by_height: Array) -> Array:
        """Cut boxes down to BOX_LENGTH: all of them if that can be afforded, else the highest few."""
        if not self._speeds:
            return np.ones(self._boxes.lengths.shape, dtype=int)
        needed = np.ceil(np.clip(self._boxes.lengths / BOX_LENGTH, 1, 1e9))
        parts = np.minimum(needed, _MOST_PARTS).astype(int)
        if needed[(needed > 1).any(1)].prod(1).sum() < self._budget - self._spent:
            return parts
        allowance = _SHARE_OF_ENDLESS * self._budget
        by_height = by_height[self._boxes.tops[by_height] > self._boxes.tops.max() - _ABYSS]
        parts = self._within(parts, by_height, min(allowance / 3, allowance - self._spent_on_length))
        self._spent_on_length += parts[(parts > 1).any(1)].prod(1).sum()
        return parts

    def step(self) -> bool:
        """Split the boxes that are too long, that hold an unresolved peak or that may be aliased."""
        boxes = self._boxes
        left = self._budget - self._spent
        by_height = np.argsort(-boxes.tops)
        zoom = _MOST_PARTS if self._partition.size == 1 else 3
        parts = np.maximum.reduce(
            [
                self._parts_for_length(by_height),
                self._parts_for_peaks(by_height, zoom),
                self._within(np.where(self._aliased(), zoom, 1), by_height, left / 4),
            ]
        )
        parts[~self._partition.can_split(boxes.numbers)] = 1
        rows = np.flatnonzero((parts > 1).any(1))
        if not len(rows):
            return False
        added, origins = self._partition.divide(boxes.numbers[rows], parts[rows])
        order = np.argsort(added)
        fresh = self._measure(added[order], (boxes.lengths / parts)[rows[origins[order]]])
        pairs = zip(boxes, fresh, strict=True)
        self._boxes = _Boxes(*(np.concatenate([np.delete(old, rows, 0), new]) for old, new in pairs))
        return True

    def run(self) -> None:
        for _ in range(_MOST_ROUNDS):
            if not self.step():
                break

    def escalate(self) -> None:
        """Go on with a far larger budget, for the boxes that are aliased."""
        self._budget *= _ESCALATION
        self._spent_on_length = self._budget
        self.run()

    def _log_masses(self) -> Array:
        boxes = self._boxes
        return boxes.tops + (np.log(self._partition.widths(boxes.numbers)) - patches.narrowness(boxes.drops)).sum(1)

    def doubt(self) -> float:
        """The share of the mass that the aliased boxes could hide, if they are too many to be chance."""
        boxes, log_masses = self._boxes, self._log_masses()
        doubtful = np.flatnonzero((self._aliased() & self._partition.can_split(boxes.numbers)).any(1))
        if len(doubtful) < _FEW**self._partition.size:
            return 0.0
        log_hidden = log_masses[doubtful] + _ALIASED * np.minimum(boxes.roughness, boxes.drops)[doubtful].max(1)
        return float(np.exp(min(logsumexp(log_hidden) - logsumexp(log_masses), 0)))

    def result(self) -> Survey:
        peaks, points, log_masses = self._peaks(), self._points(), self._log_masses()
        spacings = self._partition.widths(self._boxes.numbers) / len(patches.NODES)
        bent = (self._boxes.turns > 0) | (self._boxes.gains > _FLAT_TOP)
        unresolved = np.flatnonzero((bent & (self._boxes.drops > _FLAT_TOP)).any(1))
        points[unresolved], heights = _polished(self._function, points[unresolved], spacings[unresolved])
        log_masses[unresolved] += heights - self._boxes.tops[unresolved]
        return Survey(points[peaks], spacings[peaks], points[log_masses > log_masses.max() - DEPTH], self.doubt())


def _polished(function: LogDensity, points: Array, steps: Array) -> tuple[Array, Array]:
    """Points moved uphill by parabolas along each axis in turn, and the log density there."""
    if not len(points):
        return points, np.zeros(0)
    heights = patches.finite(function(points))
    for _ in range(_POLISHES):
        for axis in range(points.shape[1]):
            move = steps * np.eye(points.shape[1])[axis]
            below, above = np.maximum(function(np.vstack([points - move, points + move])), _IMPOSSIBLE).reshape(2, -1)
            bend = np.maximum(2 * np.maximum(heights, _IMPOSSIBLE) - below - above, 1e-100)
            shares = np.nan_to_num(np.clip((above - below) / (2 * bend), -1, 1))
            trials = points + shares[:, None] * move
            tried = patches.finite(function(trials))
            points = np.where((tried > heights)[:, None], trials, points)
            heights = np.maximum(heights, tried)
            steps[:, axis] *= np.maximum(np.abs(shares), 0.1)
    return points, heights


def survey(function: LogDensity, edges: list[Array], speeds: Speeds | None, budget: float) -> Survey:
    """Scan a log density for all of its peaks.

    Args:
        function: The log density.
        edges: For each axis, the edges of the first boxes.
        speeds: The density's resolution, where that is known.
        budget: About the most values of the density to ask for.
    """
    scan = _Scan(function, Partition.of(edges), speeds, budget)
    scan.run()
    if scan.doubt():
        scan.escalate()
    return scan.result()

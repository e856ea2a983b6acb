"""A box cut into smaller boxes by a k-d tree."""

from typing import Self

import numpy as np

from refprior.arrays import Array

_NONE = -1  # the children of a leaf, and the box of a point outside
_RESOLVED = 2.0**-44  # a box narrower than this share of its coordinates has too few floats for distinct nodes


class Partition:
    """Boxes are numbered for good: one that is split keeps its number, and stops being a leaf.

    Attributes:
        low: The lower corner of each box, as (boxes, axes).
        high: The upper corner of each box.
    """

    def __init__(self, low: Array, high: Array) -> None:
        self.low = np.array([low], dtype=float)
        self.high = np.array([high], dtype=float)
        self._axis = np.zeros(1, dtype=int)
        self._children = np.full((1, 2), _NONE)
        self._root = 0

    @classmethod
    def of(cls, edges: list[Array]) -> Self:
        """The product of the panels between sorted edges of each axis."""
        partition = cls(*np.array([cuts[[0, -1]] for cuts in edges]).T)
        for axis, cuts in enumerate(edges):
            partition._cut_across(axis, cuts)
        return partition

    def copy(self) -> Self:
        twin = type(self)(*self.hull)
        twin.__dict__ = {name: np.copy(value)[()] for name, value in self.__dict__.items()}
        return twin

    @property
    def size(self) -> int:
        """The number of axes."""
        return self.low.shape[1]

    @property
    def hull(self) -> Array:
        """The lower and the upper corner of all the boxes together."""
        return np.array([self.low[self._root], self.high[self._root]])

    @property
    def leaves(self) -> Array:
        return np.flatnonzero(self._children[:, 0] == _NONE)

    def widths(self, boxes: Array) -> Array:
        return self.high[boxes] - self.low[boxes]

    def can_split(self, boxes: Array) -> Array:
        """Along which axes each box is wide enough to split."""
        magnitude = np.maximum(np.abs(self.low[boxes]), np.abs(self.high[boxes]))
        return self.widths(boxes) > _RESOLVED * np.maximum(magnitude, 1)

    def _add(self, low: Array, high: Array) -> Array:
        added = len(self.low) + np.arange(len(low))
        self.low = np.vstack([self.low, low])
        self.high = np.vstack([self.high, high])
        self._axis = np.append(self._axis, np.zeros(len(low), dtype=int))
        self._children = np.vstack([self._children, np.full((len(low), 2), _NONE)])
        return added

    def split(self, boxes: Array, axes: Array, cuts: Array) -> tuple[Array, Array]:
        """Cut each leaf across one axis. Returns the lower parts and the upper parts."""
        crossed = axes[:, None] == np.arange(self.size)
        low, high = self.low[boxes], self.high[boxes]
        lower = self._add(low, np.where(crossed, cuts[:, None], high))
        upper = self._add(np.where(crossed, cuts[:, None], low), high)
        self._axis[boxes] = axes
        self._children[boxes] = np.column_stack([lower, upper])
        return lower, upper

    def divide(self, boxes: Array, parts: Array) -> tuple[Array, Array]:
        """Cut each leaf into a number of equal parts along each axis.

        Returns:
            The new leaves, and for each its parent's place in ``boxes``.
        """
        origins = np.arange(len(boxes))
        while (uncut := (parts > 1).any(1)).any():
            chosen, counts = boxes[uncut], parts[uncut]
            axes = counts.argmax(1)
            rows = np.arange(len(chosen))
            below = counts.copy()
            below[rows, axes] //= 2
            above = counts.copy()
            above[rows, axes] -= below[rows, axes]
            cuts = self.low[chosen] + self.widths(chosen) * below / counts
            boxes = np.concatenate([boxes[~uncut], *self.split(chosen, axes, cuts[rows, axes])])
            parts = np.vstack([parts[~uncut], below, above])
            origins = np.concatenate([origins[~uncut], origins[uncut], origins[uncut]])
        return boxes, origins

    def _cut_across(self, axis: int, cuts: Array) -> None:
        """Cut every leaf at each of these sorted places along an axis."""
        while True:
            leaves = self.leaves
            first = cuts.searchsorted(self.low[leaves, axis], side="right")
            last = cuts.searchsorted(self.high[leaves, axis])
            crossed = last > first
            if not crossed.any():
                return
            middle = (first + last)[crossed] // 2
            self.split(leaves[crossed], np.full(len(middle), axis), cuts[middle])

    def carve(self, low: Array, high: Array) -> None:
        """Cut the leaf that holds the middle of a region down to that region, wherever it is much wider."""
        box = self.locate(((low + high) / 2)[None])
        for axis in range(self.size):
            margin = (high[axis] - low[axis]) / 4  # a thinner slice would not repay its nodes
            if self.low[box[0], axis] < low[axis] - margin:
                box = self.split(box, np.array([axis]), low[[axis]])[1]
            if self.high[box[0], axis] > high[axis] + margin:
                box = self.split(box, np.array([axis]), high[[axis]])[0]

    def extend(self, axis: int, end: float) -> int:
        """Add a slab that takes the hull out to ``end`` along an axis. Returns the slab."""
        hull, slab = self.hull, self.hull
        side = int(end > hull[1, axis])
        slab[1 - side, axis] = hull[side, axis]
        slab[side, axis] = hull[side, axis] = end
        added, root = self._add(np.array([slab[0], hull[0]]), np.array([slab[1], hull[1]]))
        self._axis[root] = axis
        self._children[root] = (self._root, added) if side else (added, self._root)
        self._root = root
        return int(added)

    def locate(self, points: Array) -> Array:
        """The leaf that holds each point, or -1 outside the hull."""
        low, high = self.hull
        inside = ((points >= low) & (points <= high)).all(1)
        boxes = np.where(inside, self._root, _NONE)
        descending = np.flatnonzero(inside)
        while len(descending := descending[self._children[boxes[descending], 0] != _NONE]):
            here = boxes[descending]
            axes = self._axis[here]
            cuts = self.high[self._children[here, 0], axes]
            boxes[descending] = self._children[here, (points[descending, axes] > cuts).astype(int)]
        return boxes

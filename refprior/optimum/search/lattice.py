"""The lattice of points at which D is first looked at, and neighbours in Fisher distance."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from refprior.arrays import Array, blocks, product
from refprior.optimum.search.bends import inputs_of
from refprior.optimum.search.creases import Creases
from refprior.optimum.task import Task
from refprior.probing.rulers import Ruler

SCAN_SPACING = 0.4  # for several parameters, where the budget of points allows


@dataclass(frozen=True)
class Scan:
    """The points at which D is first looked at."""

    rulers: list[Ruler]
    axes: list[Array]
    spacing: float
    covers: dict[float, Array] = field(default_factory=dict)  # by radius
    _creases: list[Creases] = field(default_factory=list)  # empty until they are asked for

    @classmethod
    def over(cls, rulers: list[Ruler], most: int = 250_000) -> "Scan":
        if len(rulers) == 1:
            spacing = 0.125 if rulers[0].length < 500 else 0.25
            return cls(rulers, [rulers[0].spaced(spacing, least=65)], spacing)
        spacing, least = SCAN_SPACING, {2: 17, 3: 9}.get(len(rulers), 7)
        most = max(most if len(rulers) == 2 else min(most, 20_000), least ** len(rulers))
        while prod(max(int(ruler.length / spacing) + 2, least) | 1 for ruler in rulers) > most:
            spacing *= 1.1
        return cls(rulers, [ruler.spaced(spacing, least) for ruler in rulers], spacing)

    @property
    def points(self) -> Array:
        return product(self.axes)

    def creases(self, task: Task) -> Creases:
        """Where the link or the cost is rough on the lines of a scan of one or two parameters."""
        if not self._creases:
            inputs = inputs_of(task, np.array([axis[len(axis) // 2] for axis in self.axes]))
            self._creases.append(Creases.on(inputs, self.axes))
        return self._creases[0]

    def spread(self, points: Array, weights: Array, ratio: float) -> tuple[Array, Array] | None:
        """A prior from ``ratio`` times the sample size, blurred over what it could not resolve."""
        if len(self.axes) > 1:
            return None
        grid = self.rulers[0].spaced(0.5, least=33)
        arcs, order = self.rulers[0].position(grid), np.argsort(points[:, 0])
        known, reach = self.rulers[0].position(points[order, 0]), 3 / np.sqrt(ratio)
        below, above = (np.interp(arcs + shift, known, weights[order].cumsum(), left=0) for shift in (-reach, reach))
        masses = above - below + 0.1 * (above - below).mean()
        return grid[:, None], masses / masses.sum()

    def between(self, points: Array) -> tuple[Array, Array]:
        """Pairs of neighbours among the points, and the point halfway between each pair."""
        arcs = self.arcs(points)
        if len(self.axes) == 1:
            order = np.argsort(points[:, 0])
            pairs = np.column_stack([order[:-1], order[1:]])
        else:
            pairs = np.column_stack([np.arange(len(arcs)), nearest(arcs, arcs, skip=min(1, len(arcs) - 1))])
        return pairs, np.column_stack([r.point(arc) for r, arc in zip(self.rulers, arcs[pairs].mean(1).T, strict=True)])

    def arcs(self, points: Array) -> Array:
        return np.column_stack([ruler.position(x) for ruler, x in zip(self.rulers, points.T, strict=True)])


def nearest(here: Array, there: Array, skip: int = 0) -> Array:
    """For each row of ``here``, the index of the nearest row of ``there`` after the ``skip`` nearest."""
    squares = (np.square(here[part, None] - there).sum(2) for part in blocks(len(here), there.size))
    return np.concatenate([np.zeros(0, int), *(np.argpartition(square, skip)[:, skip] for square in squares)])

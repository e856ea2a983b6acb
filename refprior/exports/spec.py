"""A density in plain arrays, and its evaluation in any array library."""

from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array, Value
from refprior.quadrature.axis import Axis
from refprior.quadrature.table import Table, interpolate


@dataclass(frozen=True)
class Tabulated:
    """``table`` holds the log density of y, at u = (y - shift) @ whitening.T, for y on the box's ``axes``."""

    names: list[str]
    axes: list[Axis]
    shift: Array
    whitening: Array
    table: Table
    start: Array  # a typical y
    # For each dependent range, its lower and upper planes in the earlier parameters; None if it has curved edges.
    bounds: dict[str, tuple[Array, Array] | None]

    def log_density_of_line(self, y: Value, xp: Value) -> Value:
        u = ((y - self.shift)[..., None, :] * self.whitening).sum(-1)
        return interpolate(self.table.edges, self.table.values, u, xp)

    def log_density(self, box: Value, xp: Value = np) -> Value:
        """Of the box coordinates, along the last axis."""
        y = [xp.clip(axis.coordinate(box[..., k]), -200, 200) for k, axis in enumerate(self.axes)]
        slopes = sum(axis.log_slope(column) for axis, column in zip(self.axes, y, strict=True))
        return self.log_density_of_line(xp.stack(y, axis=-1), xp) - slopes

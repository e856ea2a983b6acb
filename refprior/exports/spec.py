"""A density in plain arrays, and its evaluation in any array library."""

from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array, Value
from refprior.errors import NotApplicableError
from refprior.exports.log_table import LogTable
from refprior.quadrature.axis import Axis


@dataclass(frozen=True)
class Tabulated:
    """``table`` holds the log density of y, at u = (y - shift) @ whitening.T, for y on the box's ``axes``."""

    names: list[str]
    axes: list[Axis]
    shift: Array
    whitening: Array
    table: LogTable
    # For each dependent range, its lower and upper planes in the earlier parameters; None if it has curved edges.
    bounds: dict[str, tuple[Array, Array] | None]

    def log_density(self, box: Value, xp: Value = np) -> Value:
        """Of the box coordinates, along the last axis."""
        y = [xp.clip(axis.coordinate(box[..., k], xp), -200, 200) for k, axis in enumerate(self.axes)]
        slopes = sum(axis.log_slope(column, xp) for axis, column in zip(self.axes, y, strict=True))
        u = ((xp.stack(y, axis=-1) - self.shift)[..., None, :] * self.whitening).sum(-1)
        return self.table(u, xp) - slopes

    def planes(self, k: int) -> list[list[list[float]]]:
        """The lower and the upper planes of a dependent range: slopes, then the constant. A fixed range has none."""
        bounds = self.bounds.get(self.names[k], (np.zeros(0), np.zeros(0)))
        if bounds is None:
            raise NotApplicableError(
                f"the range of {self.names[k]} has curved edges, which only to_numpyro can follow: "
                "rewrite the parameter as a fraction of its range"
            )
        return [side.tolist() for side in bounds]

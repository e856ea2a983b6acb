"""The map from the real line onto a range, under which power laws at the ends become straight lines."""

from dataclasses import dataclass
from math import isfinite, log

import numpy as np

from refprior.arrays import Value, namespace


@dataclass(frozen=True)
class Axis:
    """y is the logit on a finite range, the logarithm on a half-line, and asinh on the whole line."""

    low: float
    high: float
    centre: float = 0.0  # of the asinh
    scale: float = 1.0

    @property
    def kind(self) -> str:
        return [["line", "below"], ["above", "finite"]][isfinite(self.low)][isfinite(self.high)]

    def value(self, y: Value, xp: Value = None) -> Value:
        """The point of the range at y."""
        xp = xp or namespace(y)
        with np.errstate(over="ignore"):
            if self.kind == "finite":
                near = (self.high - self.low) / (1 + xp.exp(xp.where(y < 0, -y, y)))
                return xp.where(y < 0, self.low + near, self.high - near)
            if self.kind == "line":
                return self.centre + self.scale * xp.sinh(y)
            return self.low + xp.exp(y) if self.kind == "above" else self.high - xp.exp(-y)

    def coordinate(self, x: Value, xp: Value = None) -> Value:
        """The inverse of ``value``; infinite at and beyond the ends."""
        xp = xp or namespace(x)
        if self.kind == "line":
            return xp.arcsinh((x - self.centre) / self.scale)
        with np.errstate(divide="ignore", invalid="ignore"):
            y = xp.log(xp.maximum(x - self.low, 0)) if isfinite(self.low) else 0
            return y - xp.log(xp.maximum(self.high - x, 0)) if isfinite(self.high) else y

    def log_slope(self, y: Value, xp: Value = None) -> Value:
        """log dx/dy."""
        xp = xp or namespace(y)
        if self.kind == "finite":
            return log(self.high - self.low) - 2 * xp.logaddexp(y / 2, -y / 2)
        if self.kind == "line":
            return xp.logaddexp(y, -y) + log(self.scale / 2)
        return y if self.kind == "above" else -y

    def reach(self, digits: float, most: float) -> tuple[float, float]:
        """How far y can go, up to ``most``, while the distance to each end keeps that many digits."""
        ends = []
        for sign, end in ((-1, self.low), (1, self.high)):
            far = sign * most
            if isfinite(end) and end != 0:
                margin = min(abs(end) * 10.0 ** (digits - 16), (self.high - self.low) * 1e-3)
                far = float(self.coordinate(np.float64(end - sign * margin)))
            ends.append(far)
        if self.kind == "above":
            ends[1] = max(ends[1], ends[0] + most)
        if self.kind == "below":
            ends[0] = min(ends[0], ends[1] - most)
        return ends[0], ends[1]

"""Gradients and Hessians of a function at many points of a box, by central differences."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from refprior.arrays import Array


@dataclass(frozen=True)
class Stencil:
    """Derivatives are per ``unit`` of each coordinate. One on the box's boundary is not ``free``: it gets none."""

    points: Array  # (centres, offsets, axes): +e and -e for each axis, then ± the sum of each pair
    steps: Array
    free: Array

    @classmethod
    def around(cls, centres: Array, unit: Array, step: float | Array, low: Array, high: Array) -> "Stencil":
        room = np.minimum(centres - low, high - centres) / unit
        free = room > 0.01 * step
        steps = np.where(free, np.minimum(step, room), step)
        eye = np.eye(centres.shape[1])
        moves = np.array([*eye, *(eye[i] + eye[j] for i, j in combinations(range(len(eye)), 2))])
        offsets = np.stack([moves, -moves], axis=1).reshape(-1, len(eye))
        return cls(np.clip(centres[:, None] + offsets * (steps * unit)[:, None], low, high), steps, free)

    @property
    def flat(self) -> Array:
        return self.points.reshape(-1, self.points.shape[2])

    def derivatives(self, centre: Array, values: Array) -> tuple[Array, Array]:
        size = self.steps.shape[1]
        plus, minus = values.reshape(len(centre), -1, 2).transpose(2, 0, 1)
        bends = plus + minus - 2 * centre[:, None]
        hessian = bends[:, :size, None] * np.eye(size)
        for k, (i, j) in enumerate(combinations(range(size), 2), size):
            hessian[:, i, j] = hessian[:, j, i] = (bends[:, k] - bends[:, i] - bends[:, j]) / 2
        scale = self.free / self.steps
        return (plus - minus)[:, :size] / 2 * scale, hessian * scale[:, :, None] * scale[:, None]

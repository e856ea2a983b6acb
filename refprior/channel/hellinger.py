"""The expected squared Hellinger distance between prior and posterior, dressed as a channel."""

from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array, Value, namespace
from refprior.channel.base import Channel

_POWER = 4 / 3  # gives the objective the curvature of the mutual information, and so the same step size


@dataclass(frozen=True, eq=False)
class Hellinger(Channel):
    """With a = p √W, the mean affinity of prior and posterior is B = a · √q.

    ``divergences`` gives the gradient of -log B, shifted so that its mean under p is the value of -log B. A
    first-order solver then climbs that objective as it would the information.
    """

    root: Value  # √W

    @staticmethod
    def distance(value: float) -> float:
        """1 - B, from the value that the solvers see."""
        return float(-np.expm1(-value / _POWER))

    @property
    def shape(self) -> tuple[int, int]:
        return self.root.shape

    def mix(self, weights: Value) -> Value:
        return namespace(weights).stack([weights @ self.root**2, weights @ self.root])

    def expect(self, values: Value) -> Value:
        return self.root**2 @ values

    def divergences(self, marginal: Value) -> Value:
        xp = namespace(marginal)
        root = xp.sqrt(marginal[0] + 1e-300)
        affinity = marginal[1] @ root
        slopes = self.root @ root + self.expect(marginal[1] / root) / 2
        return _POWER * (1.5 - slopes / affinity - xp.log(affinity))

    def restrict(self, rows: Array) -> Channel:
        return Hellinger(self.root[rows])

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        return self.root[:, columns] ** 2

    def gram(self, marginal: Array) -> Value:
        return super().gram(marginal[0])

    def operator(self) -> Channel:
        return self

"""How the information and D of a sampled channel change with the weight of one data set."""

import numpy as np

from refprior.arrays import TINY, Array, blocks
from refprior.channel.base import Channel
from refprior.information import floored_log


class Influence:
    """Derivatives in the log weight of a data set, where each row is then normalised again.

    With r a row, q the marginal and L = log(r / q), that of the information is Σ_j w_j r_j (L_j - D_j). That of one
    row's D is r (L - D - 1) + Σ_j π_j r_j, where π is the mean posterior under that row's data.

    Args:
        channel: A row for each point of the prior, then one for each further point at which D is wanted.
        weights: The prior.
    """

    def __init__(self, channel: Channel, weights: Array) -> None:
        self._weights = weights
        self._atoms = slice(len(weights))
        self._others = slice(len(weights), None)
        count, size = channel.shape
        marginal = channel.mix(np.pad(weights, (0, count - len(weights))))
        self._divergences = channel.divergences(marginal)
        self._posteriors = np.zeros((count - len(weights), len(weights)))
        self.shares = np.zeros(1 + count - len(weights))
        """The mass that a typical data set stands for: in the marginal, then in each further row."""
        for part in blocks(size, count, 2**20):
            rows = channel.dense(part)
            joint = weights[:, None] * rows[self._atoms]
            self._posteriors += rows[self._others] @ (joint / (marginal[part] + TINY)).T
            self.shares += np.square(np.vstack([marginal[part], rows[self._others]])).sum(1)

    def __call__(self, rows: Array) -> Array:
        """From columns of the channel, a row for the information and then one for each further point's D."""
        atoms, others = rows[self._atoms], rows[self._others]
        excess = floored_log(rows) - floored_log(self._weights @ atoms) - self._divergences[:, None]
        terms = rows * excess
        information = self._weights @ terms[self._atoms]
        return np.vstack([information, terms[self._others] - others + self._posteriors @ atoms])

"""Channels whose rows are bumps along a line, so that only neighbours overlap: the cost grows as √n."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.channel.gram import BandGram, Gram


class Block(NamedTuple):
    rows: Array  # indices into the channel's rows
    columns: slice
    values: Array


def runs(order: Array, start: Array, stop: Array) -> Iterator[tuple[Array, slice]]:
    """Rows, taken in ``order``, in runs whose windows of columns about coincide; and each run's window."""
    start, stop = np.minimum.accumulate(start[order][::-1])[::-1], np.maximum.accumulate(stop[order])
    first = 0
    while first < len(order):
        width = stop[first] - start[first]
        last = min(int(start.searchsorted(stop[first] + max(width // 2, 32))), first + 128)
        yield order[first:last], slice(start[first], stop[last - 1])
        first = last


@dataclass(frozen=True, eq=False)
class Banded(Channel):
    """Dense blocks down the diagonal of the sorted rows."""

    pieces: list[Block]
    entropies: Array
    outcomes: int
    whole = True

    @classmethod
    def build(
        cls,
        layout: Iterator[tuple[Array, slice]],
        rows_of: Callable[[Array, slice], tuple[Array, Array]],
        shape: tuple[int, int],
    ) -> "Banded":
        pieces, entropies = [], np.empty(shape[0])
        for rows, columns in layout:
            values, entropies[rows] = rows_of(rows, columns)
            pieces.append(Block(rows, columns, values))
        return cls(pieces, entropies, shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.entropies), self.outcomes

    def mix(self, weights: Array) -> Array:
        marginal = np.zeros(self.outcomes)
        for rows, columns, values in self.pieces:
            marginal[columns] += weights[rows] @ values
        return marginal

    def expect(self, values: Array) -> Array:
        result = np.empty((len(self.entropies), *values.shape[1:]))
        for rows, columns, block in self.pieces:
            result[rows] = block @ values[columns]
        return result

    def restrict(self, rows: Array) -> Channel:
        return Dense(self.dense()[rows], np.ones(len(rows)), self.entropies[rows])

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        matrix = np.zeros(self.shape)
        for rows, window, values in self.pieces:
            matrix[rows, window] = values
        return matrix[:, columns]

    def gram(self, marginal: Array) -> Gram:
        inverse = 1 / np.maximum(marginal, 1e-280)
        norms = [np.sqrt(np.square(block.values) @ inverse[block.columns]) for block in self.pieces]
        strips = []
        for index, (rows, columns, values) in enumerate(self.pieces):
            weighted, products = values * inverse[columns] / norms[index][:, None], []
            for later in range(index, len(self.pieces)):
                _, window, other = self.pieces[later]
                if (shared := columns.stop - window.start) <= 0:
                    break
                products.append(weighted[:, window.start - columns.start :] @ other[:, :shared].T / norms[later])
            # Padding and reshaping shears the strip, so that its diagonals become columns.
            width = sum(product.shape[1] for product in products)
            strip = np.hstack([*products, np.zeros((len(rows), len(rows)))])
            sheared = np.append(strip, np.zeros(len(rows))).reshape(len(rows), -1)[:, :width]
            strips.append(sheared[:, : np.flatnonzero(sheared.max(0) > 1e-15)[-1] + 1].copy())
        order = np.concatenate([block.rows for block in self.pieces])
        return BandGram(strips, np.concatenate(norms), order)

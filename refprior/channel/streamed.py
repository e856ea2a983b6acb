"""Channels that do not fit in memory: blocks of rows are made again for each pass."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks
from refprior.channel.base import Channel
from refprior.channel.gram import DenseGram, Gram
from refprior.channel.memory import usable_memory
from refprior.errors import InputError

Build = Callable[[Array], Channel]

_DEFAULT_SHARE = 0.25  # of the usable memory: a solver also holds working copies of the channel


@cache
def _default_budget() -> float:
    return _DEFAULT_SHARE * usable_memory()


def memory_budget(memory: float | None) -> float:
    """The bytes that a stored channel may take: by default, a quarter of the machine's or container's memory."""
    return _default_budget() if memory is None else checks.number("memory", memory, 0)


def require_memory(what: str, entries: float, budget: float, remedy: str) -> None:
    if 8 * entries > budget:
        raise InputError(
            f"{what} needs {8 * entries / 1e9:.3g} GB, above the memory budget of {budget / 1e9:.3g} GB. "
            f"{remedy}, or raise memory=",
            "memory",
        )


def within_memory(build: Build, rows: Array, outcomes: int, stored: int, budget: float) -> Channel:
    """The channel over ``rows``, stored if its ``stored`` numbers a row fit the budget, else streamed."""
    if 8.0 * len(rows) * stored <= budget:
        return build(rows)
    require_memory(f"a pass over {outcomes:,} outcomes", 8 * outcomes, budget, "Lower n or narrow the ranges")
    return Streamed(build, rows, outcomes, stored, budget)


class Streamed(Channel):
    def __init__(self, build: Build, rows: Array, outcomes: int, stored: int, budget: float) -> None:
        self._build, self._rows, self._outcomes = build, rows, outcomes
        self._stored, self._budget = stored, budget

    def _blocks(self, width: int, entries: float = 2**21) -> Iterator[tuple[slice, Channel]]:
        for part in blocks(len(self._rows), width, int(min(self._budget / 64, entries))):
            yield part, self._build(self._rows[part])

    @cached_property
    def entropies(self) -> Array:  # type: ignore[override]
        return np.concatenate([block.entropies for _, block in self._blocks(self._stored)])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), self._outcomes

    def mix(self, weights: Array) -> Array:
        return sum((block.mix(weights[part]) for part, block in self._blocks(self._stored)), np.zeros(self._outcomes))

    def expect(self, values: Array) -> Array:
        return np.concatenate([block.expect(values) for _, block in self._blocks(self._stored)])

    def divergences(self, marginal: Array) -> Array:
        return np.concatenate([block.divergences(marginal) for _, block in self._blocks(self._stored)])

    def restrict(self, rows: Array) -> Channel:
        return within_memory(self._build, self._rows[rows], self._outcomes, self._stored, self._budget)

    def dense(self, columns: Array | slice = slice(None)) -> Array:
        return np.vstack([block.dense(columns) for _, block in self._blocks(self._stored)])

    def gram(self, marginal: Array) -> Gram:
        count = len(self._rows)
        remedy = "Use solver='blahut-arimoto'"
        require_memory(f"Newton's method on {count:,} active rows", 2 * count**2, self._budget, remedy)
        strips = [
            self.expect((block.dense() / np.maximum(marginal, 1e-280)).T).T
            for _, block in self._blocks(self._outcomes, np.inf)
        ]
        return DenseGram(np.ascontiguousarray(np.vstack(strips)))

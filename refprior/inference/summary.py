"""The table that sums up a posterior."""

import warnings
from collections.abc import Mapping
from typing import Any

from refprior.density.marginal import Marginal

_NOTED_ERROR = 1e-3  # of a CDF: enough to show in the limits of a 95% interval


class Summary(dict[str, dict[str, float]]):
    """By quantity: ``mean``, ``std``, and on a smooth posterior ``median``, ``low`` and ``high``. Prints as a table.

    ``notes`` says what the numbers rest on. On a smooth posterior, ``errors`` has the error of each quantity's CDF.
    """

    notes: list[str]
    errors: dict[str, float]

    @classmethod
    def of_moments(cls, marginals: Mapping[str, Any]) -> "Summary":
        """The means and standard deviations alone, of ``marginals`` by name."""
        summary = cls({name: {"mean": marginal.mean(), "std": marginal.std()} for name, marginal in marginals.items()})
        summary.notes = []
        summary.errors = {}
        return summary

    @classmethod
    def of(cls, marginals: Mapping[str, Marginal], level: float, side: str, notes: list[str]) -> "Summary":
        """The whole table.

        Args:
            marginals: By name.
            level: The probability of the intervals.
            side: "central", "upper" or "lower".
            notes: On the posterior as a whole.
        """
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # they become notes
            summary = cls.of_moments(marginals)
        summary.notes = list(notes)
        for name, marginal in marginals.items():
            low, high = marginal.interval(level, side)
            summary[name] |= {"median": marginal.median(), "low": low, "high": high}
            summary.errors[name] = marginal.error
            summary.notes += [f"for {name}, {note}" for note in marginal.notes]
            if marginal.error > _NOTED_ERROR:
                summary.notes.append(f"for {name}, probabilities are only good to about {marginal.error:.0e}")
        return summary

    def __repr__(self) -> str:
        width = max(map(len, self))
        lines = [" " * width + "".join(f"{column:>14}" for column in next(iter(self.values())))]
        lines += [
            f"{name:<{width}}" + "".join(f"{value:>14.6g}" for value in row.values()) for name, row in self.items()
        ]
        return "\n".join(lines + [f"Note: {note}." for note in self.notes])

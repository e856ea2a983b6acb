"""The table that sums up a posterior."""

from collections.abc import Mapping
from typing import Any


class Summary(dict[str, dict[str, float]]):
    """By quantity: ``mean``, ``std``, and on a smooth posterior ``median``, ``low`` and ``high``. Prints as a table."""

    notes: list[str]

    @classmethod
    def of(cls, marginals: Mapping[str, Any], level: float | None, side: str, notes: list[str]) -> "Summary":
        summary = cls({name: {"mean": m.mean(), "std": m.std()} for name, m in marginals.items()})
        for name, marginal in marginals.items() if level is not None else ():
            low, high = marginal.interval(level, side)
            summary[name] |= {"median": marginal.median(), "low": low, "high": high}
        summary.notes = notes
        return summary

    def __repr__(self) -> str:
        width = max(map(len, self))
        lines = [" " * width + "".join(f"{column:>14}" for column in next(iter(self.values())))]
        lines += [
            f"{name:<{width}}" + "".join(f"{value:>14.6g}" for value in row.values()) for name, row in self.items()
        ]
        return "\n".join(lines + [f"Note: {note}." for note in self.notes])

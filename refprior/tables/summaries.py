"""Rows that sum up other rows, as a total or a mean does, and so are not observations."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from refprior.arrays import Array
from refprior.tables.cells import Row
from refprior.tables.layout import Layout

_SUM = "(?:sub-?)?totals?|totale|totaal|sums?|summe|zwischensumme|gesamt|somme|suma|итого|всего|合计|合計"
_MEAN = "mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|среднее|平均"
_DEVIATION = r"std?\.? ?dev\.?|std|standard deviation|standardabweichung"
TOTAL = re.compile(rf"(grand |column |row )?({_SUM}):?", re.IGNORECASE)
_PLAINLY_SUMMARY = re.compile(rf"(grand )?({_SUM}|{_MEAN}|{_DEVIATION}|median|variance):?", re.IGNORECASE)

# For the names of a statistic, the functions of rows and an axis that they may mean.
_STATISTICS: dict[str, list[Any]] = {
    f"{_SUM}|all|overall": [np.sum, np.mean],
    f"{_MEAN}|media": [np.mean],
    "median": [np.median],
    rf"{_DEVIATION}|s\.?d": [np.std, partial(np.std, ddof=1)],
    "var|variance": [np.var, partial(np.var, ddof=1)],
    "se|sem|standard error": [lambda rows, axis: np.std(rows, axis, ddof=1) / np.sqrt(len(rows))],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
    "range": [np.ptp],
    "n|count": [lambda rows, axis: np.full(rows.shape[1], len(rows))],
}
_ANY_STATISTIC = re.compile(rf"\b(?:{'|'.join(_STATISTICS)})\b", re.IGNORECASE)
_TOTAL_TOLERANCE = 1e-3  # relative: a total of unrounded values, beside the rounded ones that the file shows
_MOST_DECIMALS = 12  # beyond these, a spreadsheet's own rounding shows


def observations(layout: Layout, body: list[Row], values: Array, columns: list[int]) -> int:
    """How many of the rows are observations: all, or all but a last one that is their labelled total.

    Args:
        layout: the table, which notes a total that is left out.
        body: its rows.
        values: their numbers, a row each.
        columns: the places of those numbers. A row with no other cell has no label.

    Raises:
        InputError: for any other row whose label and place, or label and values, show it to be a summary.
    """
    count = len(body)
    is_total = any(TOTAL.fullmatch(cell.strip()) for cell in body[-1].cells)
    if is_total and count > 1 and np.allclose(values[-1], values[:-1].sum(0), rtol=_TOTAL_TOLERANCE):
        layout.skip(body[-1].line, "the total")
        count -= 1
    labelled = _labelled_as_statistics(body[:count], columns)
    for label, indices in labelled.items():
        at_an_end = indices in ([0], [count - 1]) and _PLAINLY_SUMMARY.fullmatch(label)
        if at_an_end or all(_sums_up(values, index, label, labelled.values()) for index in indices):
            raise layout.cells.error(
                body[indices[0]].line,
                f"this row is labelled {label!r}, as a total or another summary is: "
                "remove it, or change its label if it is an observation",
            )
    return count


def _labelled_as_statistics(body: list[Row], columns: list[int]) -> dict[str, list[int]]:
    """For each label that holds the name of a statistic, the indices of its rows."""
    labelled = defaultdict(list)
    for index, row in enumerate(body):
        if len(row.cells) == len(columns):
            continue
        for cell in row.cells:
            if not cell[-1:].isdigit() and _ANY_STATISTIC.search(cell):
                labelled[cell.strip()].append(index)
    return labelled


def _sums_up(values: Array, index: int, label: str, labelled: Iterable[list[int]]) -> bool:
    """Whether a row holds the statistic that its label names, of all the rows above or of the last run of them."""
    others = np.concatenate(list(labelled))
    above = np.setdiff1d(np.arange(index), others)
    if len(above) < 2:
        return False
    run = above[above > others[others < above[-1]].max(initial=-1)]
    named = (group for names, group in _STATISTICS.items() if re.search(rf"\b(?:{names})\b", label, re.IGNORECASE))
    statistics = [statistic for group in named for statistic in group]
    slack = np.array([_half_of_last_digit(value) for value in values[index]])
    with np.errstate(invalid="ignore"):
        return any(
            (np.abs(statistic(values[rows], axis=0) - values[index]) <= slack).all()
            for statistic in statistics
            for rows in (above, run)
            if len(rows) > 1
        )


def _half_of_last_digit(value: float) -> float:
    decimals = next((digits for digits in range(_MOST_DECIMALS) if round(value, digits) == value), _MOST_DECIMALS)
    return 0.5 * 10.0**-decimals + abs(value) * 10.0**-_MOST_DECIMALS

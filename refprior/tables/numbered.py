"""Headings that are numbers, as pandas' 0, 1, 2 and years are, and the signs that tell them from data."""

import re
from collections.abc import Sequence

import numpy as np

from refprior.arrays import Array
from refprior.tables import words
from refprior.tables.cells import Cells, Row, numeric_columns

_WHOLE = re.compile(r"[-+]?\d+")
_BITS = re.compile(r"0[01]+")
_YEARS = 1800, 2200


def is_quoted_above_numbers(cells: Cells, rows: Sequence[Row]) -> bool:
    """Whether the first row is all in quotes, with whole numbers among it, and the next are not, as R writes."""

    def has_bare_number(row: Row) -> bool:
        return any(words.number(cell) is not None for cell in _unquoted(cells, row))

    first, *below = rows
    is_all_quoted = not "".join(_unquoted(cells, first)).strip() and cells.text(first.line).endswith('"')
    is_full = all(first.cells[1:]) and not cells.text(first.line).endswith('""')
    return bool(_whole_numbers(first.cells)) and is_all_quoted and is_full and all(map(has_bare_number, below))


def _whole_numbers(cells: list[str]) -> list[str]:
    """A row's numbers as they are written, if all of them are whole; else none."""
    numbers = [cells[column].strip() for column in numeric_columns(cells)]
    return numbers if all(map(_WHOLE.fullmatch, numbers)) else []


def _unquoted(cells: Cells, row: Row) -> list[str]:
    return re.sub(r'"[^"]*"', "", cells.text(row.line)).split(cells.separator)


def names_outcomes(cells: Cells, rows: Sequence[Row]) -> bool:
    """Whether the first row of a matrix is a heading with whole numbers in it.

    The signs are a corner such as ``in\\out``, names such as 01, a second row that only names the labels, and rows
    that have whole numbers as labels where this one has a word or nothing.
    """
    first, second, last = rows[0].cells, rows[1].cells, rows[-1].cells
    numbers = _whole_numbers(first)
    if not numbers:
        return False
    if "\\" in first[0] or any(map(_BITS.fullmatch, numbers)):
        return True
    if [number for number in numbers if number in ("0", "1")] != ["0", "1"]:
        return False
    if is_lone_name(second) and len(last) == len(first):
        return True
    is_indented = cells.separator == " " and len(first) == len(last) - 1
    has_word_above_labels = words.number(first[0]) is None and len(first) == len(last) and len(numbers) < len(first)
    labels = [row.cells[0].strip() for row in rows[1:]]
    return (is_indented or has_word_above_labels) and labels == [str(label) for label in range(len(labels))]


def is_lone_name(cells: list[str]) -> bool:
    """Whether a row is one word, such as pandas writes above the labels of a cross table."""
    return len(cells) == 1 and not words.resembles_value(cells[0])


def are_years(texts: list[str], below: Array) -> bool:
    """Whether each of a first row's numbers is a year, and none of the values below it is near one."""
    if not all(text.strip().isdecimal() and _YEARS[0] <= int(text) <= _YEARS[1] for text in texts):
        return False
    return bool(len(below)) and bool((below < _YEARS[0] / 2).all())


def count_columns(texts: list[str], below: Array) -> bool:
    """Whether a first row reads 0, 1, 2 and so on, and the rows below are unlike it: none has its first number."""
    counts_up = [text.strip() for text in texts] == [str(column) for column in range(len(texts))]
    is_unlike = (below != np.round(below)).any() or not (below[:, 0] == 0).any()
    return counts_up and bool(len(below)) and bool(is_unlike)

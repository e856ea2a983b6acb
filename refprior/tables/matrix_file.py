"""A channel matrix from a text table or a .npy file."""

import re
from array import array
from decimal import Decimal, InvalidOperation
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.matrix import ROW_SUM_TOLERANCE, as_matrix, checked_row_sums
from refprior.errors import InputError
from refprior.tables.cells import Cells, Row, numeric_columns
from refprior.tables.layout import Layout
from refprior.tables.shape import MOST_ROUNDING, MatrixShape
from refprior.tables.summaries import TOTAL
from refprior.tables.words import number

_TOTAL_TOLERANCE = 0.02  # totals of entries that are printed with two decimals
_LABEL_GAIN = 5  # how many times nearer to 1 the rows must sum without a first column, for it to be labels
_SAMPLE_ROWS = 200  # whose digits show how the file was rounded


class MatrixFile(NamedTuple):
    matrix: Array
    labels: list[str] | None
    notes: list[str]  # how the file was understood


def read_matrix(path: Path) -> MatrixFile:
    """Read a matrix with a row for each input, from a .npy file or else from text."""
    if path.suffix.lower() != ".npy":
        return _TextMatrix(Layout(Cells(path), shape_of=MatrixShape)).read()
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a whole .npy file of plain numbers: {error}") from None
    return MatrixFile(as_matrix(matrix), None, [])


def _values(cells: list[str]) -> list[Any]:
    """None for a cell that is not a number."""
    try:
        return list(map(float, cells))
    except ValueError:
        return list(map(number, cells))


class _TextMatrix:
    """The body of a table as probabilities. Labels may stand on either side of them."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._heading = layout.above_body.cells if layout.above_body else []
        self._notes: list[str] = []
        self._lines: list[int] = []
        self._labels: list[str] = []
        self._doubt: InputError | None = None  # a label in the first row, above what look like entries

    def read(self) -> MatrixFile:
        matrix = self._without_numeric_labels(self._without_totals(self._numbers()))
        exact = min(_misfit(matrix), _misfit(matrix.T)) <= ROW_SUM_TOLERANCE
        slack = ROW_SUM_TOLERANCE if exact else self._rounding(matrix)
        try:
            sums = checked_row_sums(matrix, slack, lambda row: f"row {row + 1} (line {self._lines[row]})", 1)
        except InputError as error:
            raise self._doubt or InputError(f"{self._layout.cells.path}: {error}") from None
        if _misfit(matrix) > ROW_SUM_TOLERANCE:
            self._notes.append(f"rows are off 1 by up to {_misfit(matrix):.2g}, as rounded, and are renormalised")
        self._note_a_doubtful_first_row(matrix)
        labels = self._labels if any(self._labels) else None
        return MatrixFile(matrix / sums[:, None], labels, self._layout.notes() + self._notes)

    def _note_a_doubtful_first_row(self, matrix: Array) -> None:
        """0, 1 is a row of probabilities, and also how pandas heads two columns."""
        if self._layout.heading or matrix[0].tolist() != [0, 1]:
            return
        line = self._lines[0]
        if self._labels[0]:
            self._notes.append(f"line {line} is read as a row: if it is the heading, empty its first cell")
        elif len(matrix) > 2 and "." not in self._layout.cells.text(line):
            self._notes.append(f"line {line} is read as a row: if it is the heading, start it with '# '")

    def _numbers(self) -> Array:
        """The first row shows which columns hold them."""
        rows = self._layout.body()
        first = next(rows, None)
        if first is None:
            raise InputError(f"{self._layout.cells.path} has no row of numbers")
        numeric = numeric_columns(first.cells)
        if not numeric:
            raise self._layout.not_a_number(first, min(self._layout.shape.columns, default=0))
        start, stop = numeric[0], numeric[-1] + 1
        flat = array("d")
        for row in chain([first], rows):
            flat.extend(self._entries(row, first, start, stop))
            self._lines.append(row.line)
            self._labels.append(" ".join(row.cells[:start] or row.cells[stop:]).strip())
        return np.frombuffer(flat).reshape(-1, stop - start)

    def _entries(self, row: Row, first: Row, start: int, stop: int) -> list[float]:
        """A row's numbers, which must stand in the columns from ``start`` to ``stop``, as the first row's do."""
        values = _values(row.cells[start:stop])
        if None in values:
            raise self._layout.not_a_number(row, start + values.index(None))
        for column in (start - 1, stop):
            if 0 <= column < min(len(row.cells), len(first.cells)) and number(row.cells[column]) is not None:
                self._doubt = self._layout.not_a_number(first, column)
        count = len(values) + len(numeric_columns(row.cells[stop:]))
        if count != stop - start:
            message = f"{count} numbers, where line {first.line} has {stop - start}"
            raise self._doubt or self._layout.cells.error(row.line, message)
        return values

    def _without_totals(self, matrix: Array) -> Array:
        labelled = len(matrix) > 2 and TOTAL.fullmatch(self._labels[-1])
        if labelled and np.allclose(matrix[-1], matrix[:-1].sum(0), _TOTAL_TOLERANCE, _TOTAL_TOLERANCE):
            self._layout.skip(self._lines.pop(), "the totals")
            self._labels.pop()
            matrix = matrix[:-1]
        headed = self._heading and TOTAL.fullmatch(self._heading[-1].strip())
        if headed and np.allclose(matrix[:, -1], 1, _TOTAL_TOLERANCE):
            self._notes.append("the last column holds totals, and is left out")
            matrix = matrix[:, :-1]
        return matrix

    def _without_numeric_labels(self, matrix: Array) -> Array:
        """A first column is labels if the rows sum to 1 only without it, and it has a heading or counts up."""
        first, rest = matrix[:, 0], matrix[:, 1:]
        counts_up = len(first) > 1 and first[0] in (0, 1) and (np.diff(first) == 1).all()
        headed = len(self._heading) == matrix.shape[1] and not any(self._labels)
        if not rest.size or not (counts_up or headed):
            return matrix
        unnamed = headed and not self._heading[0].strip()
        allowed = MOST_ROUNDING if unnamed else min(MOST_ROUNDING, _misfit(matrix) / _LABEL_GAIN)
        if not _misfit(rest) < allowed:
            return matrix
        self._labels = [label or f"{value:g}" for label, value in zip(self._labels, first, strict=True)]
        self._notes.append("the first column of numbers is read as the rows' labels")
        return rest

    def _rounding(self, matrix: Array) -> Array | float:
        """How far rounding to the file's digits can have moved each row's sum. One decimal is not rounding."""
        lines = set(self._lines[:: len(self._lines) // _SAMPLE_ROWS + 1])
        rows = (row.cells for row in self._layout.cells if row.line in lines)
        printed = [_digits(cells[column]) for cells in rows for column in numeric_columns(cells)[-matrix.shape[1] :]]
        decimals, significant = np.max(printed, axis=0)
        if decimals < 2:
            return ROW_SUM_TOLERANCE
        with np.errstate(divide="ignore", invalid="ignore"):
            leading = np.floor(np.log10(np.minimum(matrix, 0.5)))
            units = np.fmax(10.0**-decimals, 10 ** (leading + 1 - significant))
        movable = (matrix > 0) | (matrix.sum(1, keepdims=True) < 1)  # a 0 can only have been rounded down
        return np.minimum((units * movable).sum(1) / 2, MOST_ROUNDING) + ROW_SUM_TOLERANCE


def _digits(cell: str) -> tuple[int, int]:
    """How many decimals a number is printed with, and how many significant digits. A fraction has none."""
    try:
        _, digits, exponent = Decimal(re.sub(r"[%\s]", "", cell).replace(",", ".")).as_tuple()
    except InvalidOperation:
        return 0, 0
    if not isinstance(exponent, int):
        return 0, 0
    return 2 * ("%" in cell) - exponent, len(digits)


def _misfit(matrix: Array) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.abs(matrix.sum(1) - 1).max())

"""A channel matrix from a text table or a .npy file."""

import re
from array import array
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.matrix import as_matrix, checked_row_sums
from refprior.cli.cells import TOTAL, Cells, number
from refprior.errors import InputError


class MatrixFile(NamedTuple):
    matrix: Array
    labels: list[str] | None
    notes: list[str]  # how the file was understood


def read_matrix(path: Path) -> MatrixFile:
    if path.suffix.lower() != ".npy":
        return _TextMatrix(Cells(path)).read()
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
    """Above the first row of numbers may stand titles and headings; beside each row, labels."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._notes: list[str] = []
        self._lines: list[int] = []
        self._labels: list[str] = []
        self._heading: list[str] = []
        self._doubt: InputError | None = None  # a label in the first row, above what look like entries

    def _numbers(self) -> Array:
        """The first row of numbers shows which columns hold them."""
        flat, start, stop, first = array("d"), 0, 0, [""]
        for line, cells in self._cells:
            if not stop:
                values = _values(cells)
                numeric = [k for k, value in enumerate(values) if value is not None]
                if _is_heading(cells, values, numeric[0] if numeric else len(cells)):
                    self._heading = cells
                    continue
                first, start, stop = cells, numeric[0], numeric[-1] + 1
            values = _values(cells[start:stop])
            if None in values:
                raise self._cells.not_a_number(line, column := start + values.index(None), cells[column])
            for column in (start - 1, stop):
                if 0 <= column < min(len(cells), len(first)) and number(cells[column]) is not None:
                    self._doubt = self._cells.not_a_number(self._lines[0], column, first[column])
            if (count := len(values) + len(_entries(cells[stop:]))) != stop - start:
                raise self._doubt or self._cells.error(
                    line, f"{count} numbers, where line {self._lines[0]} has {stop - start}"
                )
            flat.extend(values)
            self._lines.append(line)
            self._labels.append(" ".join(cells[:start] or cells[stop:]).strip())
        if not stop:
            raise InputError(f"{self._cells.path} has no row of numbers")
        return np.frombuffer(flat).reshape(-1, stop - start)

    def read(self) -> MatrixFile:
        matrix = self._numbers()
        if (
            len(matrix) > 2
            and TOTAL.fullmatch(self._labels[-1])
            and np.allclose(matrix[-1], matrix[:-1].sum(0), 0.02, 0.02)
        ):
            matrix, self._labels, self._lines = matrix[:-1], self._labels[:-1], self._lines[:-1]
            self._notes.append("the last row holds totals, and is left out")
        if self._heading and TOTAL.fullmatch(self._heading[-1].strip()) and np.allclose(matrix[:, -1], 1, 0.02):
            matrix = matrix[:, :-1]
            self._notes.append("the last column holds totals, and is left out")
        matrix = self._without_numeric_labels(matrix)
        slack = 1e-6 if _misfit(matrix) <= 1e-6 or _misfit(matrix.T) <= 1e-6 else self._rounding(matrix)
        try:
            sums = checked_row_sums(matrix, slack, lambda row: f"row {row + 1} (line {self._lines[row]})", 1)
        except InputError as error:
            raise self._doubt or InputError(f"{self._cells.path}: {error}") from None
        if _misfit(matrix) > 1e-6:
            self._notes.append(f"rows are off 1 by up to {_misfit(matrix):.2g}, as rounded, and are renormalised")
        return MatrixFile(matrix / sums[:, None], self._labels if any(self._labels) else None, self._notes)

    def _without_numeric_labels(self, matrix: Array) -> Array:
        """A first column is labels if the rows sum to 1 only without it, and it has a heading or counts up."""
        first, rest = matrix[:, 0], matrix[:, 1:]
        counts_up = len(first) > 1 and first[0] in (0, 1) and (np.diff(first) == 1).all()
        headed = len(self._heading) == matrix.shape[1] and not any(self._labels)
        unnamed = headed and not self._heading[0].strip()
        if rest.size and (counts_up or headed) and _misfit(rest) < (0.1 if unnamed else min(0.1, _misfit(matrix) / 5)):
            self._labels = [label or f"{value:g}" for label, value in zip(self._labels, first, strict=True)]
            self._notes.append("the first column of numbers is read as the rows' labels")
            return rest
        return matrix

    def _rounding(self, matrix: Array) -> Array | float:
        """How far rounding to the file's digits can have moved each row's sum. One decimal is not rounding."""
        decimals = significant = 0
        lines, width = set(self._lines[:: len(self._lines) // 200 + 1]), matrix.shape[1]
        for cell in (cell for line, cells in self._cells if line in lines for cell in _entries(cells)[-width:]):
            try:
                _, digits, exponent = Decimal(re.sub(r"[%\s]", "", cell).replace(",", ".")).as_tuple()
            except InvalidOperation:
                continue
            if isinstance(exponent, int):
                decimals, significant = max(decimals, 2 * ("%" in cell) - exponent), max(significant, len(digits))
        if decimals < 2:
            return 1e-6
        with np.errstate(divide="ignore", invalid="ignore"):
            units = np.fmax(10.0**-decimals, 10 ** (np.floor(np.log10(np.minimum(matrix, 0.5))) + 1 - significant))
        movable = (matrix > 0) | (matrix.sum(1, keepdims=True) < 1)  # a 0 can only have been rounded down
        return np.minimum((units * movable).sum(1) / 2, 0.1) + 1e-6


def _entries(cells: list[str]) -> list[str]:
    return [cell for cell in cells if number(cell) is not None]


def _misfit(matrix: Array) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.abs(matrix.sum(1) - 1).max())


def _is_heading(cells: list[str], values: list[float | None], start: int) -> bool:
    """A row of words; or of numbers that label the columns, which shows in an empty corner or in their values."""
    numbers = [value for value in values if value is not None]
    if len(numbers) < 2 and len(numbers) < len(cells):
        return not (numbers and 0 < numbers[0] <= 1 and len(cells) > 1)
    if None in values[start:]:
        return not all(0 <= value <= 1 for value in numbers) or 2 * len(numbers) < len(cells) - 1
    steps = np.diff(numbers)
    counts_up = len(numbers) > 1 and (steps == 1).all() and numbers[0] in (0, 1)
    if start == 1 and len(numbers) > 1 and (steps > 0).all() and abs(sum(numbers) - 1) > 0.1:
        return counts_up or not cells[0].strip()
    return bool(counts_up and (numbers != [0, 1] or (start == 1 and not cells[0].strip())))

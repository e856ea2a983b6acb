"""The shape of a table's rows of numbers, against which the rows above them are judged."""

import re
from collections.abc import Sequence
from statistics import mode

from refprior.tables import numbered, words
from refprior.tables.cells import Cells, Row, numeric_columns

MOST_ROUNDING = 0.1  # a row of probabilities that misses 1 by more than this is not merely rounded
_PROBABILITY = re.compile(r"(?<![\w.=])0?[.,]\d|\d ?%")


class Shape:
    """How wide the rows of a table of data are, and which of their columns hold numbers.

    Args:
        sample: the first rows that hold a number. Most of them are rows of the body.
    """

    def __init__(self, sample: Sequence[Row]) -> None:
        # Reversed, so that a tie goes to the later row, which is the less likely to be a title.
        rows = [(row.cells, numeric_columns(row.cells)) for row in reversed(sample)]
        usual_count = mode(len(numeric) for _, numeric in rows)
        usual = [(cells, numeric) for cells, numeric in rows if len(numeric) == usual_count]
        self.width = min(len(cells) for cells, _ in usual)
        self.columns = sorted({column for _, numeric in usual for column in numeric}) or list(range(self.width))
        self._first_column_is_full = bool(sample[-1].cells[0].strip())

    @staticmethod
    def starts_with_heading(cells: Cells, rows: Sequence[Row]) -> bool:
        """Whether the first of a file's first rows is a heading, although it holds numbers."""
        return numbered.is_quoted_above_numbers(cells, rows)

    def entries(self, cells: list[str]) -> list[str]:
        """Those of a row's cells that stand in the columns of numbers."""
        return [cells[column] for column in self.columns if column < len(cells)]

    def spans(self, cells: list[str]) -> bool:
        """Whether a row is as wide as the table."""
        return len(cells) >= self.width

    def has_empty_corner(self, cells: list[str]) -> bool:
        """Whether a row leaves out the first cell, as a heading above the rows' labels does."""
        return self._first_column_is_full and not cells[0].strip()

    def is_data(self, cells: list[str]) -> bool:
        """Whether most of a row's entries are numbers."""
        return 2 * len(numeric_columns(self.entries(cells))) > len(self.columns)

    def may_be_data(self, cells: list[str]) -> bool:
        """Whether a row could be one of the body's, with entries that cannot be read."""
        entries = [cell for cell in self.entries(cells) if cell.strip()]
        if not self.spans(cells):
            lone = [cell for cell in entries if not words.is_phrase(cell)]
            return any(words.is_missing(cell) or words.starts_with_number(cell) for cell in lone)
        if self.has_empty_corner(cells) and not any(map(words.is_missing, entries)):
            return bool(numeric_columns(entries))
        all_alike = len(entries) > 1 and len(set(entries)) == 1  # as marks of missing values are, and names are not
        return not entries or all_alike or self._may_be_entries(entries)

    def _may_be_entries(self, entries: list[str]) -> bool:
        return any(map(words.resembles_value, entries))


class MatrixShape(Shape):
    """The shape of a matrix of probabilities, whose outcomes may be named by numbers, or by words such as "none"."""

    @staticmethod
    def starts_with_heading(cells: Cells, rows: Sequence[Row]) -> bool:
        return Shape.starts_with_heading(cells, rows) or numbered.names_outcomes(cells, rows)

    def is_data(self, cells: list[str]) -> bool:
        return super().is_data(cells) and not self._numbers_outcomes(cells)

    def may_be_data(self, cells: list[str]) -> bool:
        return super().may_be_data(cells) and not self._numbers_outcomes(cells)

    def _may_be_entries(self, entries: list[str]) -> bool:
        unread = [cell for cell in entries if words.number(cell) is None and not words.is_phrase(cell)]
        return (
            any(0 <= value <= 1 for value in _numbers(entries))
            or any(words.is_spreadsheet_error(cell) or _PROBABILITY.search(cell) for cell in unread)
            or all(map(words.is_missing, entries))
        )

    def _numbers_outcomes(self, cells: list[str]) -> bool:
        """Whether a row's numbers count up from 0 or 1, or rise beside an empty corner, and are no probabilities."""
        numbers = _numbers(cells)
        if len(numbers) < 2 or any(map(words.is_spreadsheet_error, cells)):
            return False
        counts_up = numbers[0] in (0, 1) and numbers == [numbers[0] + step for step in range(len(numbers))]
        if counts_up and numbers != [0, 1]:
            return True
        rises = numbers == sorted(set(numbers))
        sums_to_one = abs(sum(numbers) - 1) <= MOST_ROUNDING
        return self.has_empty_corner(cells) and (counts_up or (rises and not sums_to_one))


def _numbers(cells: list[str]) -> list[float]:
    return [value for value in map(words.number, cells) if value is not None]

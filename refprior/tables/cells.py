"""A text file cut into rows of cells, the way spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from refprior import checks, limits
from refprior.errors import InputError
from refprior.tables.words import number

_SEPARATORS = ",;\t| "
_REMARKS = ("# ", "```", "sep=")  # a comment, a Markdown fence, and the line that tells Excel the separator
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_SAMPLE_LINES = 40  # the separator is judged on the last lines, which are the furthest from any titles
_SAMPLE_CHARACTERS = 2000  # of each, so that a wide matrix costs no more than a narrow one


class Row(NamedTuple):
    """The line on which a row starts, and its cells without the empty ones at its end."""

    line: int
    cells: list[str]


class Cells:
    """The rows of a file. Every line is in one of them: a blank line or a comment is a row without cells."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = _lines_of(path)
        sample = _sample(self._lines)
        if not sample:
            raise InputError(f"{path} is empty")
        self.separator = max(_SEPARATORS, key=lambda separator: _fit(sample, separator))

    def __iter__(self) -> Iterator[Row]:
        start = 1

        def without_remarks() -> Iterator[str]:
            for line, text in enumerate(self._lines, 1):
                # Only where a row starts: the later lines of a quoted cell are its own, whatever they hold.
                yield "\n" if line == start and text.startswith(_REMARKS) else text

        reader = _reader(without_remarks(), self.separator)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if reader.line_num > start:
                    self._require_one_row(self._lines[start - 1 : reader.line_num], cells)
                yield Row(start, cells)
                start = reader.line_num + 1
        except csv.Error as error:
            raise self.error(start, f"a quote is left open ({error}): close it, or remove it") from None

    def _require_one_row(self, lines: list[str], cells: list[str]) -> None:
        """Raise ``csv.Error`` unless the quotes that join these lines are closed, and enclose no other row."""
        list(_reader(lines, self.separator, strict=True))
        numeric = {column for column in numeric_columns(cells) if "\n" not in cells[column]}
        alone: list[list[str]] = [next(_reader([line.replace('"', "'")], self.separator), []) for line in lines]
        if sum(len(row) >= len(cells) and numeric <= set(numeric_columns(row)) for row in alone) > 1 and numeric:
            raise csv.Error("the lines that it joins are each a whole row")

    def text(self, line: int) -> str:
        """A line as it is written. Lines count from 1."""
        return self._lines[line - 1].strip()

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def require_one_notation(self, cells: Iterable[tuple[int, str]]) -> None:
        """Refuse numbers, each given with its line, in which a comma or a point may as well group thousands."""
        marked: dict[str, list[tuple[int, str]]] = {",": [], ".": [], "": []}
        for line, cell in cells:
            mark = next(mark for mark in marked if mark in cell)
            marked[mark].append((line, cell.strip()))
        commas, points = marked[","], marked["."]
        doubtful = commas or (points if self.separator == ";" and marked[""] else [])
        if doubtful and ((commas and points) or all(_GROUPED.fullmatch(cell) for _, cell in doubtful)):
            line, cell = doubtful[0]
            raise self.error(
                line,
                f"{checks.brief(cell)} is ambiguous, as its mark may start the decimals or group thousands: "
                "write all numbers with a decimal point and no grouping, between commas",
            )


def numeric_columns(cells: list[str]) -> list[int]:
    """The places, from 0, of the cells that are numbers."""
    return [column for column, cell in enumerate(cells) if number(cell) is not None]


def _lines_of(path: Path) -> list[str]:
    try:
        if path.stat().st_size > limits.TEXT_TABLE_BYTES:
            raise InputError(f"{path} is above the limit of {limits.TEXT_TABLE_BYTES:,} bytes for text: use .npy")
        if path.is_char_device():
            raise InputError(f"{path} is a device, not a file")
        with path.open(encoding="utf-8-sig") as stream:
            return stream.readlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8: save it as CSV UTF-8") from None


def _sample(lines: list[str]) -> list[str]:
    """The last lines that are sure to be no comments; or, if none of them has a digit, those that may be none."""
    possible = [line for line in lines if not line.isspace() and not line.startswith(_REMARKS)][-_SAMPLE_LINES:]
    sure = [line for line in possible if not line.startswith("#")]
    chosen = sure if any(re.search(r"\d", line) for line in sure) else possible
    return [line[:_SAMPLE_CHARACTERS] for line in chosen]


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """Whether a separator cuts most lines, and how few digits it leaves in cells that are not numbers."""
    rows: list[list[str]] = [next(_reader([line], separator), []) for line in lines]
    if 2 * sum(len(row) > 1 for row in rows) < len(rows):
        return False, 0
    stray = sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if number(cell) is None)
    tie_break = 0.5 if separator in ";\t" else 0  # these are seldom in a file for any other reason
    return True, tie_break - stray

"""A text table cut into cells, and cells read as numbers, the way spreadsheets and people write them."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from refprior import checks, limits
from refprior.errors import InputError

TOTAL = re.compile(r"(grand |column |row )?(totals?|sums?|summe|gesamt):?", re.IGNORECASE)
_SEPARATORS = ",;\t| "
_FORMULA = re.compile(r"(?P<top>[^/%]+?) ?(?:/ ?(?P<bottom>.+)|(?P<percent>%))?")
_MARKS = str.maketrans("−,．", "-..")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def number(cell: str) -> float | None:
    """The value of a decimal with a point or a comma, a percentage or a fraction; None for any other text."""
    if "_" in cell or not (match := _FORMULA.fullmatch(cell.strip().translate(_MARKS))):
        return None
    try:
        return float(match["top"]) / float(match["bottom"] or (100 if match["percent"] else 1))
    except (ValueError, ZeroDivisionError):
        return None


class Cells:
    """Blank lines, rules of dashes and lines that start with # are passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > limits.TEXT_TABLE_BYTES:
                raise InputError(f"{path} is above the limit of {limits.TEXT_TABLE_BYTES:,} bytes for text: use .npy")
            if path.is_char_device():
                raise InputError(f"{path} is a device, not a file")
            with path.open(encoding="utf-8-sig") as stream:
                self._lines = stream.readlines()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not text in UTF-8: save it as CSV UTF-8") from None
        sample = [line[:2000] for line in self._lines[-200:] if line.strip() and not _is_comment(line)][-40:]
        if not sample:
            raise InputError(f"{path} is empty")
        self.separator = max(_SEPARATORS, key=lambda separator: _fit(sample, separator))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number, and its cells without the empty ones at its end."""
        reader = _reader(("\n" if _is_comment(line) else line for line in self._lines), self.separator)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells and any(cell.strip(" -=_:") or cell == "-" for cell in cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(reader.line_num, f"{error}: is a quote left open?") from None

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def not_a_number(self, line: int, column: int, cell: str) -> InputError:
        found = checks.brief(cell) if cell.strip() else "an empty cell"
        return self.error(line, f"column {column + 1} has {found}, which is not a number")

    def require_one_notation(self, cells: Iterable[tuple[int, str]]) -> None:
        """Refuse numbers in which a comma or a point may as well group thousands."""
        marked: dict[str, list[tuple[int, str]]] = {",": [], ".": [], "": []}
        for line, cell in cells:
            marked["," if "," in cell else "." if "." in cell else ""].append((line, cell.strip()))
        commas, points = marked[","], marked["."]
        doubtful = commas or (points if self.separator == ";" and marked[""] else [])
        if doubtful and ((commas and points) or all(_GROUPED.fullmatch(cell) for _, cell in doubtful)):
            line, cell = doubtful[0]
            raise self.error(
                line,
                f"{checks.brief(cell)} is ambiguous, as its mark may start the decimals or group thousands: "
                "write all numbers with a decimal point and no grouping, between commas",
            )


def _is_comment(line: str) -> bool:
    """Not a heading or label such as # or #1, nor a spreadsheet's error such as #N/A."""
    return line.startswith(("#", "sep=", "```")) and not re.match(r"#([,;\t\d]|N/A|[A-Z/0]+[!?])", line)


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """Whether a separator cuts most lines, and how few digits it leaves in cells that are not numbers."""
    rows: list[list[str]] = [next(_reader([line], separator), []) for line in lines]
    stray = sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if number(cell) is None)
    cuts = 2 * sum(len(row) > 1 for row in rows) >= len(rows)
    return cuts, -stray + (0.5 if separator in ";\t" else 0) if cuts else 0

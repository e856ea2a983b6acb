"""Which rows of a table are titles, which is the heading, and which are the body.

The body starts right below the heading; without one, at the first row that may be data. The readers read or refuse
each of its rows, and ``Layout.notes`` names every other line that holds anything.
"""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

from refprior import checks
from refprior.errors import InputError
from refprior.tables import numbered, words
from refprior.tables.cells import Cells, Row
from refprior.tables.shape import Shape

_SAMPLE_ROWS = 20  # rows with a number that show the table's shape: enough to outvote the titles that have one
_HEADING_ROWS = 200  # how far down a named heading is looked for
_FIRST_ROWS = 6  # that show whether a first row of numbers is a heading
_LISTED = 10  # skipped lines that the notes quote; the rest are counted
_RULE = re.compile(r"[ +|:]*[-=_]{3}[-=_ +|:]*")


class Layout:
    """A table's heading and body.

    Args:
        cells: the file.
        names: headings that the caller wants. The row that has most of them is the heading.
        shape_of: what judges whether a row is data.
    """

    def __init__(self, cells: Cells, names: Collection[str] = (), shape_of: type[Shape] = Shape) -> None:
        self.cells = cells
        self._rest = iter(cells)
        self._skipped: dict[int, str] = {}  # for a line, what it was taken for
        self._top = list(islice(self._rest, _HEADING_ROWS if names else _FIRST_ROWS))
        self.heading = _naming(self._top, names)
        self.named = self.heading is not None
        first_rows = [row for row in self._top[:_FIRST_ROWS] if row.cells]
        self._is_numbered = not self.named and len(first_rows) > 1 and shape_of.starts_with_heading(cells, first_rows)
        if self._is_numbered:
            self.heading = first_rows[0]
        self.shape = shape_of(self._sample())
        self._first_numbers = self._first_line_of_numbers()
        if self.heading is None:
            self.heading = self._unnamed_heading()
        self._start = self._skip_to_body()

    def _sample(self) -> list[Row]:
        """The first rows with a number, below any heading. They and those before them are kept in ``_top``."""
        below = self.heading.line if self.heading else 0
        sample = [row for row in self._top if row.line > below and _has_number(row)][:_SAMPLE_ROWS]
        while len(sample) < _SAMPLE_ROWS and (row := next(self._rest, None)):
            self._top.append(row)
            if _has_number(row):
                sample.append(row)
        sample = [row for row in sample if not self._is_hashed(row)] or sample
        # Without any number the rows are still judged, so that the first is refused with its line.
        sample = sample or [row for row in self._top if row.cells and row.line > below][self.heading is None :]
        if not sample:
            raise InputError(f"{self.cells.path} has no row of numbers")
        return sample

    def _first_line_of_numbers(self) -> int:
        """The line of the first row that is data beyond doubt; past the end if none is."""
        below = self.heading.line if self.heading else 0
        rows = [row for row in self._top if row.line > below and row.cells and self.shape.is_data(row.cells)]
        sure = [row for row in rows if not self._is_hashed(row)] or rows
        return sure[0].line if sure else self._top[-1].line + 1

    def _unnamed_heading(self) -> Row | None:
        """The first row of names that spans the table and is not marked as a title."""
        above = [row for row in self._top if row.line < self._first_numbers]
        candidates = [row for row in above if self._can_be_heading(row)]
        if not candidates:
            return None
        last = candidates[-1]
        blanks = [row.line for row in above if not row.cells and not self.cells.text(row.line).startswith("#")]
        if blanks and blanks[-1] < last.line:  # a blank line sets the titles off from the table
            above = [row for row in above if row.line > blanks[-1]]
        for row in above:
            if row is last or (row in candidates and not self._is_prose(row, last)):
                return row
            if self._may_be_data(row) and self.shape.spans(row.cells) and not self._is_hashed(row):
                break
        return None

    def _is_prose(self, row: Row, below: Row) -> bool:
        """Whether a row starts with a phrase, or has a sentence's commas, each before a space, unlike a row below."""
        has_commas = ", " in self.cells.text(row.line) and ", " not in self.cells.text(below.line)
        return words.is_phrase(row.cells[0]) or (has_commas and self.cells.separator == ",")

    def _can_be_heading(self, row: Row) -> bool:
        if not self.shape.spans(row.cells) or self._is_hashed(row) or self._is_rule(row) or _is_units(row):
            return False
        return not self._may_be_data(row)

    def _may_be_data(self, row: Row) -> bool:
        return bool(row.cells) and not self._is_rule(row) and self.shape.may_be_data(row.cells)

    def _skip_to_body(self) -> int:
        """Note each row above the body. Returns the index of its first row."""
        first = self._top.index(self.heading) + 1 if self.heading else 0
        self._skip_titles(self._top[: max(first - 1, 0)])
        if self.heading and not self.named:
            self._skipped[self.heading.line] = "the heading"
        for index, row in enumerate(self._top[first:], first):
            if row.line >= self._first_numbers or (kind := self._kind_above_body(row)) is None:
                return index
            if kind:
                self._skipped[row.line] = kind
        return len(self._top)

    def _skip_titles(self, rows: list[Row]) -> None:
        set_off = False
        for row in reversed(rows):
            text = self.cells.text(row.line)
            if not row.cells:
                set_off = set_off or not text.startswith("#")
            elif not (set_off or self._is_hashed(row)) and self.shape.is_data(row.cells):
                raise self.cells.error(
                    row.line, "this row may be data, but it is above the heading: move it, or start it with '# '"
                )
            if text.strip(self.cells.separator + '"'):
                self._skipped[row.line] = "a comment" if text.startswith("#") else "a title"

    def _kind_above_body(self, row: Row) -> str | None:
        """What a row between the heading and the first numbers is: "" if blank, and None if it starts the body."""
        if not row.cells:
            return self._kind_of_empty(row)
        if self._is_rule(row):
            return "a rule"
        if self._is_hashed(row):
            return "a comment" if self._is_comment(row) else None
        if self._is_numbered and self.shape.width > 1 and numbered.is_lone_name(row.cells):
            return "the heading of the labels"
        if self.heading:
            return "units" if _is_units(row) else None
        return None if self._may_be_data(row) else "a title"

    def _kind_of_empty(self, row: Row) -> str | None:
        """Quotes around nothing are how a program writes a missing value, where a bare line would be blank."""
        text = self.cells.text(row.line)
        if text.startswith('"'):
            return None
        if text.strip(self.cells.separator):
            return "a comment"
        return "an empty row" if text else ""

    def _is_hashed(self, row: Row) -> bool:
        """Whether a row starts with #, other than as the heading of a column of row numbers."""
        return self.cells.text(row.line).startswith("#") and (row.cells[:1] != ["#"] or len(row.cells) == 1)

    def _is_comment(self, row: Row) -> bool:
        """Whether a row above the body that starts with # holds no label or missing value that does so."""
        if 0 not in self.shape.columns:
            return not self.shape.spans(row.cells) or not (self.heading or self._may_be_data(row))
        first = row.cells[0].strip()
        under_heading = self.heading is not None and " " not in first
        return not self.shape.spans(row.cells) or not (under_heading or words.is_spreadsheet_error(first))

    def _is_rule(self, row: Row) -> bool:
        """Whether a row is a drawn line. Dashes alone in a cell of numbers are a missing value."""
        text = self.cells.text(row.line)
        if not _RULE.fullmatch(text):
            return False
        if len(row.cells) == 1:
            return self.shape.width > 1 or "=" in text
        return row.line < self._first_numbers

    def body(self) -> Iterator[Row]:
        """Each row that must be read as numbers or refused. This can be run through once."""
        repeated = self.heading.cells if self.heading and (self.named or self.shape.width > 1) else None
        for row in chain(self._top[self._start :], self._rest):
            if not row.cells:
                kind = self._kind_of_empty(row)
            elif row.cells == repeated:
                kind = "the heading again"
            elif len(row.cells) == 1 < self.shape.width and self._is_rule(row):
                kind = "a rule"
            else:
                kind = None
            if kind is None:
                yield row
            elif kind:
                self._skipped[row.line] = kind

    @property
    def above_body(self) -> Row | None:
        """The heading; or else the last title, which may head some of the columns."""
        titles = [row for row in self._top[: self._start] if self._skipped.get(row.line) == "a title"]
        return self.heading or (titles[-1] if titles else None)

    def skip(self, line: int, kind: str) -> None:
        """Record that a reader left a row of the body out, and what it took it for."""
        self._skipped[line] = kind

    def notes(self) -> list[str]:
        """A sentence for each line that was not read as numbers, once the body has been run through."""
        path = self.cells.path
        lines = sorted(self._skipped)
        notes = [
            f"{path}, line {line}: skipped {checks.brief(self.cells.text(line))} as {self._skipped[line]}"
            for line in lines[:_LISTED]
        ]
        if len(lines) > _LISTED:
            notes.append(f"{path}: skipped {len(lines) - _LISTED:,} more such lines, the last at line {lines[-1]}")
        return notes

    def not_a_number(self, row: Row, column: int) -> InputError:
        """The refusal of a cell of the body. Columns count from 0."""
        cell = row.cells[column] if column < len(row.cells) else ""
        found = checks.brief(cell) if cell.strip() else "an empty cell"
        may_be_text = row.cells and (row.line < self._first_numbers or self._is_hashed(row))
        hint = ". If the line is a title or a comment, start it with '# '" if may_be_text else ""
        if hint and self.heading and not self.named:
            hint += f"; if it is the heading, do that to line {self.heading.line}"
        return self.cells.error(row.line, f"column {column + 1} has {found}, which is not a number{hint}")


def _naming(rows: list[Row], names: Collection[str]) -> Row | None:
    """The first row that has as many of the names as any; None if no row has one."""
    wanted = set(map(words.key, names))
    shared = [len(wanted & set(map(words.key, row.cells))) for row in rows]
    return rows[shared.index(max(shared))] if any(shared) else None


def _has_number(row: Row) -> bool:
    return any(words.number(cell) is not None for cell in row.cells)


def _is_units(row: Row) -> bool:
    return all(words.is_unit(cell) for cell in row.cells if cell.strip())

"""Columns of numbers from a text table."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.errors import InputError
from refprior.tables import numbered, summaries, words
from refprior.tables.cells import Cells, Row, numeric_columns
from refprior.tables.layout import Layout

_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]+(,\d+([eE][-+]?\d+)?%?)?")
_SAMPLE_ROWS = 100  # a column with a number in any of these first rows is a column of numbers
_MOST_COLUMNS = 10**6
_TRUTHS = {"true": 1.0, "false": 0.0}


class DataFile(NamedTuple):
    values: Array  # (rows, columns)
    lines: list[int]
    notes: list[str]  # which lines were skipped


def read_columns(path: Path, columns: list[Any]) -> DataFile:
    """Read a table of data.

    Args:
        path: a text file.
        columns: headings, or numbers from 1. With none, every column that holds numbers is read.
    """
    layout = Layout(Cells(path), [column for column in columns if isinstance(column, str)])
    body = list(layout.body())
    if not body:
        raise InputError(f"{path} has no row of numbers")
    heading = layout.above_body.cells if layout.above_body else []
    has_row_names = _has_row_names(layout, body)
    heading = [""] * has_row_names + heading
    chosen = [_index(path, column, heading) for column in columns]
    if layout.cells.separator == "," and len(heading) <= 1:
        body = _with_decimal_commas(layout, body, chosen)
    _require_within_heading(layout, body, heading)
    if layout.cells.separator == " ":
        _require_full_rows(layout, body)
    has_index = not chosen and (has_row_names or _has_index(heading, body))
    numeric = {column for row in body[:_SAMPLE_ROWS] for column in numeric_columns(row.cells)}
    chosen = chosen or sorted(numeric - {0} if has_index else numeric) or [int(has_index)]
    values = np.column_stack([_column(layout, body, column) for column in chosen])
    count = summaries.observations(layout, body, values, chosen)
    _name_blank_lines(layout, body)
    doubts = [] if layout.heading else _doubts_of_first_row(layout, body[0], values, chosen)
    doubts += [f"{path}: the first column is read as the rows' labels"] * has_index
    return DataFile(values[:count], [row.line for row in body[:count]], layout.notes() + doubts)


def _has_row_names(layout: Layout, body: list[Row]) -> bool:
    """Whether each row starts with a quoted name that has no heading, as R's write.table has it."""
    above = layout.above_body
    if above is None or not all(layout.cells.text(row.line).startswith('"') for row in [above, *body]):
        return False
    is_one_wider = all(len(row.cells) == len(above.cells) + 1 for row in body)
    return is_one_wider and layout.cells.text(above.line).endswith('"') and above.line + 1 == body[0].line


def _has_index(heading: list[str], body: list[Row]) -> bool:
    """Whether the first column has no heading and numbers the rows, as pandas and R's write.csv have it."""
    if len(heading) < 2 or heading[0].strip():
        return False
    labels = [row.cells[0].strip() if row.cells else "" for row in body]
    return all(map(str.isdecimal, labels)) and len(set(labels)) == len(labels)


def _name_blank_lines(layout: Layout, body: list[Row]) -> None:
    """A spreadsheet writes an empty cell of a lone column as a blank line."""
    if any(len(row.cells) > 1 for row in body):
        return
    first = layout.heading.line if layout.heading else body[0].line
    for line in range(first, body[-1].line):
        if not layout.cells.text(line):
            layout.skip(line, "a blank line, which may be a missing value")


def _doubts_of_first_row(layout: Layout, first: Row, values: Array, chosen: list[int]) -> list[str]:
    """Refuse a first row of numbers that is most likely a heading, and give a note for one that may be."""
    texts = [first.cells[column] for column in chosen]
    may_count_columns = numbered.count_columns(texts, values[1:])
    if numbered.are_years(texts, values[1:]) or (may_count_columns and layout.shape.has_empty_corner(first.cells)):
        raise layout.cells.error(
            first.line,
            f"{checks.brief(texts[0])} may be a heading or a value. For a heading, give it in quotes under columns; "
            "for a value, put a heading above it",
        )
    if not may_count_columns:
        return []
    return [
        f"{layout.cells.path}, line {first.line}: read as data; if it is the heading, give it in quotes under columns"
    ]


def _index(path: Path, column: Any, heading: list[str]) -> int:
    if not isinstance(column, str):
        return checks.count("a column's number", column, 1, _MOST_COLUMNS) - 1
    found = [k for k, cell in enumerate(heading) if cell.strip() == column]
    found = found or [k for k, cell in enumerate(heading) if words.key(cell) == words.key(column)]
    if len(found) != 1:
        hint = checks.choices(column, map(str.strip, heading)) if heading else "it has no headings, so number them"
        problem = f"has the column {column!r} twice" if found else f"has no column {column!r}: {hint}"
        raise InputError(f"{path} {problem}", "data")
    return found[0]


def _with_decimal_commas(layout: Layout, body: list[Row], chosen: list[int]) -> list[Row]:
    """The rows of a file that may have one column, whose commas are then its numbers' own."""
    cut = next((row for row in body if len(row.cells) > 1), None)
    if cut is None or any(chosen):
        return body
    if layout.named:
        return [Row(row.line, [",".join(row.cells)]) for row in body]
    texts = [layout.cells.text(row.line) for row in body]
    above = layout.above_body
    is_headed = above is not None and not layout.cells.text(above.line).endswith(",")
    is_title = above is not None and not chosen and above.line + 1 < body[0].line
    in_doubt = (is_headed and not is_title) or any("," not in text for text in texts)
    if in_doubt and all(map(_DECIMAL_COMMA.fullmatch, texts)):
        raise layout.cells.error(
            cut.line,
            f"{checks.brief(layout.cells.text(cut.line))} may be one number or two. For one, give its heading under "
            "columns, or write decimals with a point; for two, give each column a heading",
        )
    return body


def _require_within_heading(layout: Layout, body: list[Row], heading: list[str]) -> None:
    """Refuse a row with more cells than headings, in which a cell may stand under another's heading."""
    by_commas = layout.cells.separator == "," and len(heading) > 1
    if not (by_commas or layout.named):
        return
    for line, cells in body:
        if len(cells) > len(heading) and (by_commas or numeric_columns(cells[len(heading) :])):
            cause = "has a number a comma in it?" if by_commas else "give each column a heading"
            raise layout.cells.error(line, f"{len(cells)} cells under {len(heading)} headings: {cause}")


def _require_full_rows(layout: Layout, body: list[Row]) -> None:
    """Between spaces a missing cell leaves no trace, and those after it move into other columns."""
    for line, cells in body:
        if len(cells) < layout.shape.width:
            raise layout.cells.error(line, f"{len(cells)} cells, where the other rows have {layout.shape.width}")


def _column(layout: Layout, body: list[Row], column: int) -> Array:
    texts = [cells[column] if column < len(cells) else "" for _, cells in body]
    if all(text.strip().lower() in _TRUTHS for text in texts):
        return _truths(layout, texts, column)
    try:
        values = np.array(texts, dtype=float)
        plain = layout.cells.separator != ";"
    except ValueError:
        numbers = list(map(words.number, texts))
        if None in numbers:
            raise layout.not_a_number(body[numbers.index(None)], column) from None
        values = np.array(numbers)
        plain = False
    if not plain:
        layout.cells.require_one_notation((row.line, text) for row, text in zip(body, texts, strict=True))
    return values


def _truths(layout: Layout, texts: list[str], column: int) -> Array:
    """A column of True and False, as 1 and 0."""
    above = layout.above_body
    if above and not layout.named and any(cell.strip().lower() in _TRUTHS for cell in above.cells[column : column + 1]):
        raise layout.cells.error(above.line, "a column of True and False needs a heading: put one above this line")
    return np.array([_TRUTHS[text.strip().lower()] for text in texts])

"""Columns of numbers from a text table."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refprior import checks
from refprior.arrays import Array
from refprior.cli.cells import TOTAL, Cells, number
from refprior.errors import InputError

Row = tuple[int, list[str]]
_MISSING = re.compile(r"#?n/?a|null|none|[-?.]|#[a-z/0]+[!?]", re.IGNORECASE)


class DataFile(NamedTuple):
    values: Array  # (rows, columns)
    lines: list[int]


def _key(heading: Any) -> str:
    return "".join(str(heading).casefold().replace("_", " ").replace("-", " ").split())


def read_columns(path: Path, columns: list[Any]) -> DataFile:
    """Columns by heading or by number from 1; with none named, all that hold numbers."""
    cells = Cells(path)
    rows = list(cells)
    start = _first_observation(rows, columns)
    heading = _heading(rows[:start], columns)
    split = cells.separator == "," and len(heading) == 1 and any(len(row) > 1 for _, row in rows[start:])
    if split and any(isinstance(column, str) for column in columns):
        rows = [(line, [",".join(row)]) for line, row in rows]  # one column, whose commas are its numbers' own
    body = [(line, row) for line, row in rows[start:] if row != heading]
    if not body:
        raise InputError(f"{path} has no row of numbers")
    chosen = [_index(path, column, heading) for column in columns] or _numeric_columns(body)
    for line, row in body if len(heading) > 1 and cells.separator == "," else ():
        if len(row) > len(heading):
            raise cells.error(line, f"{len(row)} cells under {len(heading)} headings: has a number a comma in it?")
    texts = [[row[k] if k < len(row) else "" for _, row in body] for k in chosen]
    values = np.column_stack([_column(cells, body, column, k) for column, k in zip(texts, chosen, strict=True)])
    if any(TOTAL.fullmatch(cell.strip()) for cell in body[-1][1]):
        if not np.allclose(values[-1], values[:-1].sum(0), rtol=1e-3):
            raise cells.error(body[-1][0], "this row is labelled as a total, not an observation: remove it")
        body, values = body[:-1], values[:-1]
    return DataFile(values, [line for line, _ in body])


def _first_observation(rows: list[Row], columns: list[Any]) -> int:
    """The row after the headings, and after any units in brackets below them."""
    names = {_key(column) for column in columns if isinstance(column, str)}
    if names:
        shared = [len(names & set(map(_key, row))) for _, row in rows[:100]]
        if max(shared, default=0):
            start = shared.index(max(shared)) + 1
            units = start < len(rows) and all(
                c.strip()[:1] in "([" and not c.strip("([ ")[:1].isdigit() for c in rows[start][1]
            )
            return start + units
    width = max((len(row) for _, row in rows[-20:]), default=0)
    counts = [sum(number(cell) is not None for cell in row) for _, row in rows[:100]]
    most = max(counts, default=0)
    for index, count in enumerate(counts):
        # A row that fills the table's width under a heading is an observation, whatever it holds.
        below_heading = index and len(rows[index - 1][1]) >= width and len(rows[index][1]) >= width
        missing = [bool(_MISSING.fullmatch(cell.strip())) for cell in rows[index][1]]
        mostly_numbers = count and len(missing) >= width > 2 * (width - count) - 1
        if count == most > 0 or mostly_numbers or (below_heading and any(missing)) or all(missing):
            return index
    return len(rows)


def _heading(above: list[Row], columns: list[Any]) -> list[str]:
    names = {_key(column) for column in columns}
    return max((row for _, row in reversed(above)), key=lambda row: len(names & set(map(_key, row))), default=[])


def _index(path: Path, column: Any, heading: list[str]) -> int:
    if not isinstance(column, str):
        return checks.count("a column's number", column, 1, 10**6) - 1
    found = [k for k, cell in enumerate(heading) if cell.strip() == column]
    found = found or [k for k, cell in enumerate(heading) if _key(cell) == _key(column)]
    if len(found) != 1:
        hint = checks.choices(column, map(str.strip, heading)) if heading else "it has no headings, so number them"
        problem = f"has the column {column!r} twice" if found else f"has no column {column!r}: {hint}"
        raise InputError(f"{path} {problem}", "data")
    return found[0]


def _numeric_columns(body: list[Row]) -> list[int]:
    return sorted({k for _, row in body[:100] for k, cell in enumerate(row) if number(cell) is not None})


def _column(cells: Cells, body: list[Row], texts: list[str], index: int) -> Array:
    try:
        values = np.array(texts, dtype=float)
        plain = cells.separator != ";"
    except ValueError:
        numbers, plain = list(map(number, texts)), False
        if None in numbers:
            row = numbers.index(None)
            raise cells.not_a_number(body[row][0], index, texts[row]) from None
        values = np.array(numbers)
    if not plain:
        cells.require_one_notation((line, text) for (line, _), text in zip(body, texts, strict=True))
    return values

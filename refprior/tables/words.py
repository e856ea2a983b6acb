"""What the text of one cell says: a number, a value that cannot be read, a unit, or a name."""

import re

PHRASE_WORDS = 3  # this many words are a phrase; a value has at most a qualifier and a unit, as in "about 4 kg"

_FORMULA = re.compile(r"(?P<top>[^/%]+?) ?(?:/ ?(?P<bottom>.+)|(?P<percent>%))?")
_MARKS = str.maketrans("−,．", "-..")
_SPREADSHEET_ERROR = re.compile(r"#(n/\w|н/д|n[av]|error|[¡¿]?[\w/]+[!?]|#+)|err:\d+", re.IGNORECASE)
_MISSING = re.compile(
    r"n[./]? ?[adr]\.?|k\.a\.|b[dq]l|l?lo[dq]|null|nil|none|missing|unknown|error|x{2,}|not \w+|no (data|value)"
    r"|[-–—?.*_…]+",
    re.IGNORECASE,
)
_QUALIFIED = re.compile(r"(about|approx|around|circa|ca|over|under|above|below|\w+ than)\b\W*\d", re.IGNORECASE)
_DECIMAL = re.compile(r"(?<![\w=])\d+[.,]\d")
_BRACKETED = re.compile(r"[(\[](.*?)[)\]]")
_WORD = re.compile(r"[^\W\d_]{2,}")


def number(cell: str) -> float | None:
    """The value of a decimal with a point or a comma, a percentage or a fraction; None for any other text."""
    if "_" in cell:
        return None
    try:
        return float(cell)
    except ValueError:
        return _formula(cell)


def _formula(cell: str) -> float | None:
    if not (match := _FORMULA.fullmatch(cell.strip().translate(_MARKS))):
        return None
    try:
        return float(match["top"]) / float(match["bottom"] or (100 if match["percent"] else 1))
    except (ValueError, ZeroDivisionError):
        return None


def key(heading: object) -> str:
    """A heading without the differences of letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", str(heading).casefold())


def is_spreadsheet_error(cell: str) -> bool:
    """Whether the cell is one such as #N/A, #DIV/0! or ########."""
    return bool(_SPREADSHEET_ERROR.fullmatch(cell.strip()))


def is_missing(cell: str) -> bool:
    """Whether the cell is one of the usual marks of a missing value."""
    return is_spreadsheet_error(cell) or bool(_MISSING.fullmatch(cell.strip(" <>()[]")))


def is_phrase(cell: str) -> bool:
    """Whether the cell has as many words as a title has, not counting a unit in brackets."""
    return len(_WORD.findall(_BRACKETED.sub("", cell).replace("_", ""))) >= PHRASE_WORDS


def starts_with_number(cell: str) -> bool:
    """Whether a digit comes before any letter, as in <0.5, $4.10 or 4 kg."""
    return bool(re.match(r"\W*\d", cell))


def resembles_value(cell: str) -> bool:
    """Whether the cell may stand for a measurement, readable or not, and so is no safe name for a column."""
    if is_missing(cell) or number(cell) is not None:
        return True
    if is_phrase(cell):
        return False
    return starts_with_number(cell) or bool(_QUALIFIED.match(cell.strip()) or _DECIMAL.search(cell))


def is_unit(cell: str) -> bool:
    """Whether the cell is a unit in brackets, such as (kg), and not a value in brackets, such as (-4.1)."""
    bracketed = _BRACKETED.fullmatch(cell.strip())
    return bracketed is not None and (bracketed[1] == "-" or not resembles_value(bracketed[1]))

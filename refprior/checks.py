"""Checks of plain arguments that several public functions share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from refprior import limits
from refprior.arrays import Array
from refprior.errors import InputError

_MOST_DIMENSIONS = 64  # of a NumPy array


def brief(value: Any) -> str:
    """A value as it goes into a message."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def require_unmasked(name: str, value: Any) -> None:
    """Refuse masked values, also within lists: NumPy's conversions drop the mask, and keep what it hides."""
    if _has_masked(value):
        raise InputError(f"{name} has masked values: leave them out, or fill them in", name)


def _has_masked(value: Any, depth: int = 0) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))
    may_hold_one = any(issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in set(map(type, value)))
    return may_hold_one and depth < _MOST_DIMENSIONS and any(_has_masked(item, depth + 1) for item in value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A real number strictly between ``low`` and ``high``."""
    require_unmasked(name, value)
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real) or not low < value < high:  # type: ignore[operator]
        above = f" above {low:g}" if low > -math.inf else ""
        below = f" and below {high:g}" if high < math.inf else ""
        raise InputError(f"{name} must be a finite number{above}{below}, not {brief(value)}", name)
    return float(value)


def count(name: str, value: Any, low: int = 1, high: int = limits.SAMPLE_SIZE) -> int:
    """A whole number, which may be written as a float such as ``1e6``."""
    require_unmasked(name, value)
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high or value % 1:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {brief(value)}", name)
    return int(value)


def sample_sizes(n: Any) -> list[int]:
    """One size or several."""
    sizes = n if isinstance(n, list | tuple | range) or np.ndim(n) else [n]
    if not 0 < len(sizes) <= limits.SWEEP_SIZES:
        raise InputError(f"n must hold 1 to {limits.SWEEP_SIZES:,} sample sizes, not {len(sizes):,}", "n")
    return [count("n", size) for size in sizes]


def real_array(name: str, value: Any) -> Array:
    """A float64 array."""
    require_unmasked(name, value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} must be an array of numbers, with rows of equal length", name) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {brief(value)}", name)
    return array.astype(float, copy=False)


def choices(given: Any, allowed: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest allowed one, or all of them."""
    by_folded = {word.casefold(): word for word in allowed}
    word = str(given).casefold()[:100]
    near = difflib.get_close_matches(word, by_folded, n=1)
    near = near or [key for key in by_folded if min(len(key), len(word)) > 2 and key[:3] == word[:3]]
    return f"did you mean {by_folded[near[0]]!r}?" if near else "choose from " + ", ".join(by_folded.values())

"""Working in float64 beside the user's own JAX code, which is in float32 by default and may be tracing us."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import jax
import numpy as np
from jax.extend.core import take_current_trace
from jax.interpreters import xla

from refprior.arrays import Array


@contextmanager
def float64() -> Iterator[None]:
    """Compute in float64 and at once, even where the caller is inside a ``jit``, ``grad`` or ``vmap``."""
    with take_current_trace(), jax.enable_x64(True):
        yield


class _Constants:
    """Turns a NumPy array into a constant of JAX's, with one constant for each array and precision.

    JAX keeps one for each array, in the precision of whichever trace met it first, for as long as any trace or
    cache refers to it. An array that both a model and the user's ``jit`` capture would then be rounded in our
    float64, or fail to lower in their float32. Clearing JAX's caches cannot help while their trace is under way.
    """

    def __init__(self) -> None:
        self._constant_type = type(xla.canonicalize_dtype_handlers[np.ndarray](np.zeros(1)))
        self._constants: WeakValueDictionary[Any, Array] = WeakValueDictionary()
        self._sources: WeakValueDictionary[Any, Array] = WeakValueDictionary()  # a dead array's id is used again

    def __call__(self, array: Array) -> Array:
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        key = (id(array), dtype)
        constant = self._constants.get(key)
        if constant is None or self._sources.get(key) is not array:
            constant = self._constant_type(np.asarray(array, dtype))
            self._constants[key] = constant
            self._sources[key] = array
        return constant


xla.canonicalize_dtype_handlers[np.ndarray] = _Constants()

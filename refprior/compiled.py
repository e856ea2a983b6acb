"""Running a JAX function over many points, in float64, at the price of one compilation."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from refprior.arrays import Array
from refprior.errors import InputError
from refprior.precision import float64

# A call of one row pays for a whole chunk, and a call of many pays some 10 µs to start each chunk. At these sizes
# a chunk takes up to a few hundred µs, so that neither is felt.
_CHUNK_ROWS = 512
_CHUNK_NUMBERS = 2**15


class Batched:
    """A function mapped over the rows of NumPy arrays, in chunks of one size.

    Args:
        function: of one row of each array, in JAX. It is compiled at the first call.
        width: about how many numbers the function computes for one row.
    """

    def __init__(self, function: Callable[..., Any], width: float = 1) -> None:
        self._function = function
        self._chunk = int(np.clip(_CHUNK_NUMBERS // max(width, 1), 1, _CHUNK_ROWS))
        self._executable: Any = None

    def __call__(self, *arrays: Array) -> Array:
        count = len(arrays[0])
        starts = range(0, max(count, 1), self._chunk)
        with float64():
            pieces = [self._run([_chunk_of(array, start, self._chunk) for array in arrays]) for start in starts]
        return np.concatenate([np.asarray(piece)[: count - start] for start, piece in zip(starts, pieces, strict=True)])

    def _run(self, chunks: list[Array]) -> Any:
        if self._executable is None:
            self._executable = jax.jit(jax.vmap(self._function)).lower(*chunks).compile()
        return self._executable(*chunks)


def _chunk_of(array: Array, start: int, size: int) -> Array:
    """``size`` rows from ``start`` on. The last row, at which the function is known to make sense, fills it up."""
    rows = np.asarray(array[start : start + size])
    if len(rows) == size:
        return rows
    chunk = np.empty((size, *rows.shape[1:]), rows.dtype)
    chunk[: len(rows)] = rows
    chunk[len(rows) :] = rows[-1] if len(rows) else 0
    return chunk


def is_traced(*values: Any) -> bool:
    """Whether JAX is differentiating or compiling through any of the values."""
    return any(isinstance(value, jax.core.Tracer) for value in values)


def trace(function: Callable[[Any], Any], size: int, subject: str) -> Any:
    """The float64 jaxpr of a user's function, or an error that says how to make it traceable.

    Args:
        function: of one vector.
        size: the length of that vector.
        subject: what the error calls the function.
    """
    try:
        with float64():
            # JAX remembers its trace of each function, and the user's may read globals that have changed since.
            return jax.make_jaxpr(lambda vector: function(vector))(np.zeros(size))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace the {subject}: use jax.numpy and jax.scipy in place of math, NumPy and SciPy, "
            f"and jnp.where in place of if ({str(error).splitlines()[0]})",
            subject,
        ) from error


def depends_on_input(traced: Any) -> list[bool]:
    """For each output of a jaxpr, whether any path leads to it from the inputs."""
    reached = set(map(id, traced.jaxpr.invars))
    for equation in traced.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return [id(variable) in reached for variable in traced.jaxpr.outvars]

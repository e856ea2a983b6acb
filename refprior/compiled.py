"""Running a JAX function over many points, in float64, at the price of one compilation."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from refprior.arrays import Array
from refprior.errors import InputError


class Batched:
    """``function`` mapped over the rows of NumPy arrays, in padded chunks of one size.

    Only the executable is kept. A live trace would pin the arrays that a user's function captures
    to float64 in the user's own code as well.
    """

    def __init__(self, function: Callable[..., Any], width: float = 1) -> None:
        """``width`` is about how many numbers the function computes for one row."""
        self._function = function
        self._chunk = int(np.clip(2**16 // max(width, 1), 1, 4096))
        self._executable: Any = None

    def __call__(self, *arrays: Array) -> Array:
        count, chunk = len(arrays[0]), self._chunk
        padding = -count % chunk if count else chunk
        mode: Any = "edge" if count else "constant"
        arrays = tuple(np.pad(a, [(0, padding)] + [(0, 0)] * (a.ndim - 1), mode=mode) for a in arrays)
        with jax.enable_x64(True):
            if self._executable is None:
                mapped = jax.jit(jax.vmap(self._function))
                self._executable = mapped.lower(*(a[:chunk] for a in arrays)).compile()
            starts = range(0, count + padding, chunk)
            pieces = [self._executable(*(a[i : i + chunk] for a in arrays)) for i in starts]
            return np.concatenate([np.asarray(piece) for piece in pieces])[:count]


def is_traced(*values: Any) -> bool:
    """Whether JAX is differentiating or compiling through any of the values."""
    return any(isinstance(value, jax.core.Tracer) for value in values)


def trace(function: Callable[[Any], Any], size: int, subject: str) -> Any:
    """The float64 jaxpr of a user's function of a vector, or an error that says how to make it traceable."""

    def attempt() -> Any:
        return jax.make_jaxpr(lambda vector: function(vector))(np.zeros(size))

    with jax.enable_x64(True):
        try:
            traced = attempt()
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise InputError(
                f"JAX cannot trace the {subject}: use jax.numpy and jax.scipy in place of math, NumPy and SciPy, "
                f"and jnp.where in place of if ({str(error).splitlines()[0]})",
                subject,
            ) from error
        literals: list[Any] = [getattr(v, "val", None) for equation in traced.eqns for v in equation.invars]
        captured = (c for c in [*traced.consts, *literals] if np.ndim(c) and not isinstance(c, jax.Array))
        if any(constant.dtype == np.float32 for constant in captured):
            # While one of the user's own float32 traces is alive, JAX hands out its rounded copy of the array.
            del traced, literals, captured
            jax.clear_caches()
            traced = attempt()
    return traced


def depends_on_input(traced: Any) -> list[bool]:
    """For each output of a jaxpr, whether any path leads to it from the inputs."""
    reached = set(map(id, traced.jaxpr.invars))
    for equation in traced.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return [id(variable) in reached for variable in traced.jaxpr.outvars]

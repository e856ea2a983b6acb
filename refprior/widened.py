"""A function that works in float64 inside a trace of any precision.

``jax.enable_x64`` around the function is not enough. JAX goes over a trace again to batch, differentiate and lower
it, after that block has ended, and then mixes float32 constants in. So the function is one opaque operation, whose
rules each turn float64 on for themselves.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive, jaxpr_as_fun, subjaxprs
from jax.interpreters import ad, batching, mlir

from refprior.arrays import Value
from refprior.precision import float64

# Forward mode costs a pass for each parameter. Up to this many it is worth that, as it takes no NaN from the
# branch of a ``where`` that is not chosen.
_FORWARD_PARAMETERS = 4


class Widened:
    """A number that depends on a vector, with float64 inside and the caller's precision outside.

    Args:
        function: of one float64 vector, in JAX. It is traced once, here.
        size: the length of the vector.
    """

    def __init__(self, function: Callable[[Value], Value], size: int) -> None:
        with float64():
            traced = jax.make_jaxpr(lambda vector: function(vector))(np.zeros(size))
        differentiate = jax.jacfwd if _suits_forward_mode(traced.jaxpr, size) else jax.jacrev
        self._value = _Derivatives(jaxpr_as_fun(traced), 0, differentiate)

    def __call__(self, points: Value, remainders: Value) -> Value:
        """The function at ``points + remainders``, which have one shape and the vectors along their last axis.

        The remainders are what rounding took from any coordinates that are known to more digits. They are constants.
        """
        return _OPERATION.bind(points, remainders, derivatives=self._value)[0]


def _operations(jaxpr: Any) -> set[str]:
    own = {equation.primitive.name for equation in jaxpr.eqns}
    return own.union(*map(_operations, subjaxprs(jaxpr)))


def _suits_forward_mode(jaxpr: Any, size: int) -> bool:
    """A ``custom_vjp`` has no forward mode, and a ``while_loop`` no reverse mode."""
    operations = _operations(jaxpr)
    if "custom_vjp_call" in operations:
        return False
    return size <= _FORWARD_PARAMETERS or "while" in operations


class _Derivatives:
    """A function and its derivatives up to an order, which are worked out together.

    Args:
        function: gives the list of them at one vector.
        order: of the last in the list.
        differentiate: ``jax.jacfwd`` or ``jax.jacrev``.
    """

    def __init__(self, function: Callable[[Value], list[Value]], order: int, differentiate: Callable[..., Any]) -> None:
        self._function = function
        self.order = order
        self._differentiate = differentiate
        self.compiled = jax.jit(self.at)

    def at(self, points: Value, remainders: Value) -> list[Value]:
        """At an array of vectors, in the precision of ``points``. To be called with float64 on."""
        vectors = points.astype(np.float64) + remainders.astype(np.float64)
        results = jax.vmap(self._function)(vectors.reshape(-1, points.shape[-1]))
        return [result.astype(points.dtype).reshape(points.shape[:-1] + result.shape[1:]) for result in results]

    @cached_property
    def next(self) -> "_Derivatives":
        """The same up to one order higher."""

        def last_and_all(vector: Value) -> tuple[Value, list[Value]]:
            known = self._function(vector)
            return known[-1], known

        def extended(vector: Value) -> list[Value]:
            highest, known = self._differentiate(last_and_all, has_aux=True)(vector)
            return [*known, highest]

        return _Derivatives(extended, self.order + 1, self._differentiate)


def _evaluate(points: Value, remainders: Value, *, derivatives: _Derivatives) -> list[Value]:
    with jax.enable_x64(True):
        return derivatives.compiled(points, remainders)


def _shapes(points: Any, remainders: Any, *, derivatives: _Derivatives) -> list[Any]:
    *batch, size = points.shape
    shapes = [(*batch, *[size] * order) for order in range(derivatives.order + 1)]
    return [jax.core.ShapedArray(shape, points.dtype) for shape in shapes]


def _lower(context: Any, *arguments: Any, derivatives: _Derivatives) -> Any:
    with jax.enable_x64(True):
        return mlir.lower_fun(derivatives.at, multiple_results=True)(context, *arguments)


def _batch(arguments: Any, axes: Any, *, derivatives: _Derivatives) -> tuple[list[Value], list[int]]:
    leading = [a if axis is None else jnp.moveaxis(a, axis, 0) for a, axis in zip(arguments, axes, strict=True)]
    results = _OPERATION.bind(*jnp.broadcast_arrays(*leading), derivatives=derivatives)
    return results, [0] * len(results)


def _push_forward(arguments: Any, tangents: Any, *, derivatives: _Derivatives) -> tuple[list[Value], list[Value]]:
    results = _OPERATION.bind(*arguments, derivatives=derivatives.next)
    step = ad.instantiate_zeros(tangents[0])
    changes = []
    for order, slopes in enumerate(results[1:]):
        along = jnp.expand_dims(step, range(-1 - order, -1))
        changes.append((slopes * along).sum(-1))
    return results[:-1], changes


_OPERATION = Primitive("refprior_float64")
_OPERATION.multiple_results = True
_OPERATION.def_impl(_evaluate)
_OPERATION.def_abstract_eval(_shapes)
mlir.register_lowering(_OPERATION, _lower)
batching.primitive_batchers[_OPERATION] = _batch
ad.primitive_jvps[_OPERATION] = _push_forward

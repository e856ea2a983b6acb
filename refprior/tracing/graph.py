"""Running a user's function one JAX operation at a time, so that some operations can be done another way."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal
from jax.extend.core.primitives import jit_p, logistic_p, pow_p, tanh_p

from refprior.arrays import Value

Item = TypeVar("Item")


def walk(
    program: ClosedJaxpr,
    inputs: Sequence[Item],
    constant: Callable[[Value], Item],
    step: Callable[[JaxprEqn, list[Item]], Sequence[Item]],
) -> list[Item]:
    """The outputs of a traced program, with the body of each nested ``jit`` taken in line.

    Args:
        program: what ``jax.make_jaxpr`` gave.
        inputs: an item for each of its inputs.
        constant: makes an item of a constant.
        step: makes the items of an operation's results from those of its operands.
    """
    items: dict[Any, Item] = dict(zip(program.jaxpr.invars, inputs, strict=True))
    items.update(zip(program.jaxpr.constvars, map(constant, program.consts), strict=True))

    def read(variable: Any) -> Item:
        return constant(variable.val) if isinstance(variable, Literal) else items[variable]

    for equation in program.jaxpr.eqns:
        operands = [read(variable) for variable in equation.invars]
        if equation.primitive is jit_p:
            results: Sequence[Item] = walk(equation.params["jaxpr"], operands, constant, step)
        else:
            results = step(equation, operands)
        items.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in program.jaxpr.outvars]


def apply(equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    """The results of one operation, with derivatives that hold wherever the true ones exist."""
    primitive = equation.primitive
    if primitive in _SAFE and not any(jnp.iscomplexobj(operand) for operand in operands):
        return [_SAFE[primitive](*operands)]
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return results if primitive.multiple_results else [results]


def with_safe_powers(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function of arrays, with derivatives of ``**`` that hold at 0, and of expit and tanh in the tails."""

    def safe(*arguments: Any) -> Any:
        # JAX remembers its trace of each function, and the user's may read globals that have changed since.
        program, shapes = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
        outputs = walk(program, jax.tree.leaves(arguments), lambda value: value, apply)
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    return safe


@jax.custom_jvp
def power(base: Value, exponent: Value) -> Value:
    """``base ** exponent``, with every derivative at a base of 0.

    JAX's own rule takes the slope of x⁰ for 0 × x⁻¹, which is NaN there. Some derivative of each whole power meets
    it, as in the covariance ``rho ** lags``.
    """
    return jax.lax.pow(base, exponent)


@partial(power.defjvp, symbolic_zeros=True)
def _power_slope(primals: tuple[Value, Value], tangents: tuple[Value, Value]) -> tuple[Value, Value]:
    base, exponent = primals
    base_step, exponent_step = tangents
    value = power(base, exponent)
    step = jnp.zeros_like(value)
    if not isinstance(base_step, SymbolicZero):
        lowered = jnp.where(exponent == 0, exponent, exponent - 1)
        # A dose of 0 in (dose / ec50) ** h never moves, and its step of 0 must not meet an infinite slope.
        pinned = (base == 0) & (lowered < 0) & (jnp.ndim(base) > 0)
        slope = exponent * power(jnp.where(pinned, 1, base), lowered)
        step += base_step * jnp.where(pinned, jnp.finfo(value.dtype).max, slope)
    if not isinstance(exponent_step, SymbolicZero):
        step += exponent_step * value * jnp.log(jnp.where(base == 0, 1, base))
    return value, step


@jax.custom_jvp
def _expit(z: Value) -> Value:
    """JAX's own slope is p (1 - p), which is 0 once p rounds to 1."""
    return jax.lax.logistic(z)


@jax.custom_jvp
def _tanh(z: Value) -> Value:
    return jax.lax.tanh(z)


_expit.defjvps(lambda step, value, z: step * value * _expit(-z))
_tanh.defjvps(lambda step, _, z: 4 * step * _expit(2 * z) * _expit(-2 * z))
_SAFE: dict[Any, Callable[..., Value]] = {pow_p: power, logistic_p: _expit, tanh_p: _tanh}

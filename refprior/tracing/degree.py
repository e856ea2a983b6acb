"""The degree of a traced function as a polynomial in its inputs, as far as its operations show it."""

from math import inf
from typing import Any

_LINEAR = {
    "add",
    "broadcast_in_dim",
    "concatenate",
    "neg",
    "reduce_sum",
    "reshape",
    "slice",
    "squeeze",
    "stack",
    "sub",
    "transpose",
}
_PRODUCTS = {"dot_general", "mul"}


def degree_of(traced: Any) -> float:
    """An upper bound on the degree of a closed jaxpr's outputs: infinite unless they are plainly polynomials."""
    return _of_outputs(traced, [1] * len(traced.jaxpr.invars))


def _of_outputs(traced: Any, inputs: list[float]) -> float:
    degrees = dict(zip(map(id, traced.jaxpr.invars), inputs, strict=True))
    for equation in traced.eqns:
        degree = _after(equation, [degrees.get(id(variable), 0) for variable in equation.invars])
        degrees.update(dict.fromkeys(map(id, equation.outvars), degree))
    return max((degrees.get(id(variable), 0) for variable in traced.jaxpr.outvars), default=0)


def _after(equation: Any, operands: list[float]) -> float:
    name = equation.primitive.name
    if not any(operands):
        return 0
    if name in _LINEAR:
        return max(operands)
    if name in _PRODUCTS:
        return sum(operands)
    if name == "jit":
        return _of_outputs(equation.params["jaxpr"], operands)
    if name == "convert_element_type" and equation.params["new_dtype"].kind == "f":
        return operands[0]
    return inf

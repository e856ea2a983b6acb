"""Reading a probability's formula from its trace, so that both p and 1 - p keep their digits.

Each operation's result gets a ``Polynomial``. Sums and products act on those; expit, ndtr, exp and quotients make
new atoms, which know their own complements; any other operation makes an atom that is merely rounded.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite, prod, sqrt
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from refprior.arrays import Value
from refprior.compiled import is_traced
from refprior.tracing import complements, graph
from refprior.tracing.polynomial import Atom, Polynomial
from refprior.tracing.scaled import Scaled, rearranged

# Past these the operands of a sum or product become atoms, as the work of evaluating it grows exponentially.
_MOST_TERMS = 24
_MOST_SPLITS = 4
_DEEPEST = 16  # atoms within atoms; an unrolled recursion would otherwise exhaust Python's stack

# The operations that only pick or rearrange entries, and the operands that those entries come from.
_MOVES = dict.fromkeys(["reshape", "squeeze", "transpose", "rev", "tile", "copy", "split", "unstack"], slice(1))
_MOVES |= dict.fromkeys(["broadcast_in_dim", "slice", "dynamic_slice", "gather"], slice(1))
_MOVES |= dict.fromkeys(["concatenate", "stack", "pad"], slice(None))
_MOVES |= {"select_n": slice(1, None), "scatter": slice(0, 3, 2), "dynamic_update_slice": slice(2)}


@dataclass(frozen=True, eq=False)
class _Node:
    """One array of the traced program.

    Args:
        value: as the user's code computes it.
        formula: the same, up to broadcasting.
        moves: whether it depends on the parameters.
        operation: the name of the operation that made it from ``operands``.
        axes: those that it ran over, if it is a reduction.
    """

    value: Value
    formula: Polynomial
    moves: bool
    operation: str = ""
    operands: tuple["_Node", ...] = ()
    axes: tuple[int, ...] = ()


def formulas(function: Callable[[Mapping[str, Value]], list[Value]], values: Mapping[str, Value]) -> list[Polynomial]:
    """The formula of each array that ``function`` returns, at these values of the parameters."""
    names = list(values)
    program = jax.make_jaxpr(lambda *given: function(dict(zip(names, given, strict=True))))(*values.values())
    inputs = [_Node(value, _exact(value), moves=True) for value in values.values()]
    return [node.formula for node in graph.walk(program, inputs, _constant, _step)]


def _exact(value: Value) -> Polynomial:
    return Polynomial.of(Atom(lambda: Scaled(value), exact=True))


def _rounded(value: Value) -> Polynomial:
    return Polynomial.of(Atom(lambda: Scaled.rounded(value)))


def _constant(value: Value) -> _Node:
    is_real = any(jnp.issubdtype(_dtype(value), kind) for kind in (jnp.integer, jnp.floating))
    is_number = is_real and not is_traced(value) and np.ndim(value) == 0
    if is_number and isfinite(number := float(np.asarray(value))):
        return _Node(value, Polynomial.of(number), moves=False)
    return _Node(value, _exact(value), moves=False)


def _dtype(value: Value) -> Any:
    return jax.typeof(value).dtype


def _step(equation: JaxprEqn, operands: list[_Node]) -> list[_Node]:
    moves = any(operand.moves for operand in operands)
    too_deep = any(operand.formula.depth >= _DEEPEST for operand in operands)
    axes = equation.params.get("axes", ())
    nodes = []
    for index, value in enumerate(graph.apply(equation, [operand.value for operand in operands])):
        formula = None
        if jnp.issubdtype(_dtype(value), jnp.floating) and not too_deep:
            formula = _algebra(equation, operands)
            if formula is None and moves:
                formula = _link(equation, operands) or _moved(equation, operands, index, value)
        if formula is None:
            formula = _rounded(value) if moves else _exact(value)
        nodes.append(_Node(value, formula, moves, equation.primitive.name, tuple(operands), axes))
    return nodes


def _algebra(equation: JaxprEqn, operands: list[_Node]) -> Polynomial | None:
    """The formula of a sum, a product, or an operation that changes no number."""
    parts = [operand.formula for operand in operands]
    match equation.primitive.name:
        case "convert_element_type" if not parts[0].atoms or jnp.issubdtype(_dtype(operands[0].value), jnp.floating):
            return parts[0]
        case "broadcast_in_dim" if _is_numpy_broadcast(**equation.params):
            return parts[0]
        case "neg":
            return parts[0].times(-1.0)
        case "add":
            return _bounded(Polynomial.__add__, *parts)
        case "sub":
            return _bounded(Polynomial.__sub__, *parts)
        case "mul":
            return _product(*parts)
        case "div" if parts[1].terms and not parts[1].atoms:
            return parts[0].times(1 / parts[1].terms[()])
    return None


def _is_numpy_broadcast(shape: tuple[int, ...], broadcast_dimensions: tuple[int, ...], **_: Any) -> bool:
    return tuple(broadcast_dimensions) == tuple(range(len(shape) - len(broadcast_dimensions), len(shape)))


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    """Multiplied out only where a link is involved: (x - a)(x - b) is better as it is written."""
    if left.links or right.links or not (left.atoms and right.atoms):
        return _bounded(Polynomial.__mul__, left, right)

    def value() -> Scaled:
        return Scaled.rounded(1.0) * left.evaluate() * right.evaluate()

    return Polynomial.of(Atom(value, depth=1 + max(left.depth, right.depth)))


def _bounded(combine: Callable[[Polynomial, Polynomial], Polynomial], *parts: Polynomial) -> Polynomial:
    result = combine(*parts)
    if len(result.terms) <= _MOST_TERMS and result.splits <= _MOST_SPLITS:
        return result
    return combine(*map(complements.collapsed, parts))


def _link(equation: JaxprEqn, operands: list[_Node]) -> Polynomial | None:
    """The formula of an operation that knows its own complement."""
    one = Polynomial.of(1.0)
    first = operands[0]
    parts = [operand.formula for operand in operands]
    match name := equation.primitive.name:
        case "logistic":
            return complements.sigmoid("logit", first.value)
        case "tanh":
            return complements.sigmoid("logit", 2 * first.value).times(2.0) - one
        case "erf":
            return complements.sigmoid("probit", sqrt(2) * first.value).times(2.0) - one
        case "erfc":
            return complements.sigmoid("probit", -sqrt(2) * first.value).times(2.0)
        case "select_n" if (erf := _erf_within_ndtr(operands)) is not None:
            return erf.formula + one
        case "exp":
            return complements.exponential(first.value, first.formula)
        case "expm1":
            return complements.exponential(first.value, first.formula) - one
        case "div" if parts[0].links and (axes := _axes_of_own_sum(*operands)):
            return complements.share(first.formula, np.shape(first.value), axes)
        case "div" if parts[0].links or parts[1].links or parts[0].terms.keys() & parts[1].terms.keys():
            return complements.quotient(*parts)
    if not any(part.links for part in parts):
        return None
    match name:
        case "max" | "min":
            return complements.extreme(parts[0], parts[1], largest=name == "max")
        case "pow" if first.formula.links:
            return complements.power(first.formula, operands[1].value)
        case "integer_pow":
            return complements.power(first.formula, float(equation.params["y"]))
        case "square" | "sqrt":
            return complements.power(first.formula, 2.0 if name == "square" else 0.5)
        case "reduce_prod":
            return complements.product(first.formula, np.shape(first.value), equation.params["axes"])
        case "reduce_sum":
            shape, axes = np.shape(first.value), equation.params["axes"]
            return complements.mean(first.formula, shape, axes).times(float(prod(shape[axis] for axis in axes)))
    return None


def _axes_of_own_sum(top: _Node, bottom: _Node) -> tuple[int, ...]:
    """The axes over which ``top`` was summed, if ``bottom`` is that sum, lined up with it."""
    total = bottom
    while total.operation in ("broadcast_in_dim", "reshape"):
        total = total.operands[0]
    if total.operation != "reduce_sum" or total.operands[0] is not top:
        return ()
    kept = tuple(1 if axis in total.axes else length for axis, length in enumerate(np.shape(top.value)))
    return total.axes if np.shape(bottom.value) in (kept, ()) else ()


def _erf_within_ndtr(operands: list[_Node]) -> _Node | None:
    """JAX traces 2 ndtr as where(|w| < c, 1 + erf(w), where(w > 0, 2 - erfc|w|, erfc|w|)): the node of erf(w)."""
    if len(operands) != 3 or (operands[1].operation, operands[2].operation) != ("select_n", "add"):
        return None
    sign, lower, upper = (operands[1].operands * 3)[:3]
    one, erf = operands[2].operands
    if [node.operation for node in (sign, lower, upper, erf)] != ["gt", "erfc", "sub", "erf"]:
        return None
    two, mirrored = upper.operands
    size = lower.operands[0]
    numbers = [node.formula.terms for node in (sign.operands[1], one, two)]
    same_argument = size.operands == erf.operands == sign.operands[:1] and mirrored.operands == lower.operands
    matches = same_argument and (size.operation, mirrored.operation) == ("abs", "erfc")
    return erf if matches and numbers == [{}, {(): 1.0}, {(): 2.0}] else None


def _moved(equation: JaxprEqn, operands: list[_Node], index: int, value: Value) -> Polynomial | None:
    """The formula of result ``index`` of an operation that only picks or rearranges entries."""
    if (places := _MOVES.get(equation.primitive.name)) is None:
        return None
    sources = operands[places]
    if all(source.formula.exact for source in sources):
        return _exact(value)

    def move(*parts: Value) -> Value:
        arrays = [operand.value for operand in operands]
        arrays[places] = [part.astype(_dtype(value)) for part in parts]
        return graph.apply(equation, arrays)[index]

    def side(of_formula: Callable[[Polynomial], Polynomial]) -> Scaled:
        numbers = [of_formula(source.formula).evaluate().broadcast(np.shape(source.value)) for source in sources]
        return rearranged(move, numbers)

    atom = Atom(partial(side, lambda formula: formula), depth=1 + max(source.formula.depth for source in sources))
    if any(source.formula.links for source in sources):
        atom = replace(atom, find_complement=partial(side, Polynomial.complement))
    return Polynomial.of(atom)

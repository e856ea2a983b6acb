"""The value of a parsed expression, by walking its tree."""

import ast
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

import refprior
from refprior import checks
from refprior.arrays import Value, namespace
from refprior.errors import InputError
from refprior.expressions.functions import CONSTANTS, FUNCTIONS, require_size
from refprior.expressions.syntax import Expression, normal
from refprior.families.family import Family

FAMILIES = [name for name in refprior.__all__ if name[0].isupper() and issubclass(getattr(refprior, name), Family)]
_OBSERVATION = ("x", "k")  # what a Density or Mass calls the observation, unless it is written as a lambda


def _power(base: Value, exponent: Value) -> Value:
    """JAX's derivative of a whole power holds at 0 and below."""
    whole = namespace(base) is not np and isinstance(exponent, float) and abs(exponent) <= 64 and exponent % 1 == 0
    return base ** (int(exponent) if whole else exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: _power, ast.Mod: operator.mod, ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: lambda x: x == 0,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
    ast.And: lambda a, b: (a != 0) & (b != 0), ast.Or: lambda a, b: (a != 0) | (b != 0),
}  # fmt: skip


def bindings(expression: Expression, declared: Iterable[str]) -> dict[str, str]:
    """The declared name that each word stands for. Case may differ where that leaves no doubt."""
    exact, words = {normal(name): name for name in declared}, expression.words
    found = {word: exact[word] for word in words if word in exact}
    for word in words - set(found) - set(CONSTANTS) - set(_OBSERVATION):
        alike = [name for key, name in exact.items() if key.casefold() == word.casefold()]
        if len(alike) == 1 and alike[0] not in found.values():
            found[word] = alike[0]
    return found


def evaluate(expression: Expression, values: Mapping[str, Value]) -> Any:
    """A number, an array, a distribution, or a list of these where the expression is one."""
    scope = {word: values[name] for word, name in bindings(expression, values).items()}
    return _Walk(expression, scope, list(values)).guarded(expression.tree)


def as_numbers(value: Any) -> Value:
    """Lists become arrays, and truth 1 or 0."""
    if isinstance(value, list):
        items = [as_numbers(item) for item in value]
        shape = np.broadcast_shapes(*(item.shape for item in items))
        require_size(len(items), *shape)
        xp = namespace(*items)
        return xp.stack([xp.broadcast_to(item, shape) for item in items]) if items else np.zeros(0)
    if isinstance(value, int | float):
        return np.float64(value)
    if not hasattr(value, "dtype"):
        raise InputError("a distribution stands where a number belongs")
    return value.astype(float) if value.dtype == bool else value


class _Walk:
    def __init__(self, expression: Expression, scope: dict[str, Value], declared: list[str]) -> None:
        self._expression, self._scope, self._declared = expression, scope, declared

    def guarded(self, node: ast.expr) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._value(node)
        except (TypeError, ValueError, OverflowError) as error:
            reason = str(error).splitlines()[0].removeprefix(start := f"in {checks.brief(self._expression.text)}: ")
            raise ExpressionError(start + reason, self._expression) from None

    def _apply(self, function: Callable[..., Value], *operands: Any) -> Value:
        values = [as_numbers(self._value(item) if isinstance(item, ast.expr) else item) for item in operands]
        shapes = [value.shape for value in values]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise InputError(f"lists of the shapes {' and '.join(map(str, shapes))} do not match") from None
        require_size(*shape)
        return function(*values)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return np.float64(number)
            case ast.Name(id=word):
                return self._named(normal(word))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(item) for item in items]
            case ast.BinOp(op=ast.MatMult()):
                left, right = as_numbers(self._value(node.left)), as_numbers(self._value(node.right))
                require_size(*left.shape[:-1], *right.shape[:-2], *right.shape[1:][-1:])
                return left @ right
            case ast.BinOp():
                return self._apply(_OPERATORS[type(node.op)], node.left, node.right)
            case ast.UnaryOp():
                return self._apply(_OPERATORS[type(node.op)], node.operand)
            case ast.BoolOp():
                return reduce(lambda a, b: self._apply(_OPERATORS[type(node.op)], a, b), node.values)
            case ast.Compare():
                sides = pairwise(self._value(side) for side in (node.left, *node.comparators))
                tests = [self._apply(_OPERATORS[type(op)], *pair) for op, pair in zip(node.ops, sides, strict=True)]
                return reduce(lambda a, b: self._apply(_OPERATORS[ast.And], a, b), tests)
            case ast.IfExp():
                return self._apply(FUNCTIONS["where"][0], node.test, node.body, node.orelse)
            case ast.Subscript():
                array, index = as_numbers(self._value(node.value)), as_numbers(self._value(node.slice))
                if not array.ndim or namespace(index) is not np:
                    raise InputError("only a list takes an index, which must be a known number")
                return array[checks.count("the index", index, -len(array), len(array) - 1)]
            case ast.Call():
                return self._call(node)
        raise InputError("a lambda belongs only in Density or Mass")

    def _named(self, word: str) -> Value:
        if word in self._scope:
            return self._scope[word]
        if word.casefold() in CONSTANTS:
            return CONSTANTS[word.casefold()]
        if word in FAMILIES:
            raise InputError(f"{word} needs its arguments in brackets")
        hint = checks.choices(word, self._declared) if self._declared else "declare it under constants"
        raise InputError(f"{word!r} is not a parameter or a constant that can be used here: {hint}")

    def _call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            return self._distribution(_numpyro_class(node.func.attr), node)
        assert isinstance(node.func, ast.Name)
        word = normal(node.func.id)
        family = next((name for name in FAMILIES if name.casefold() == word.casefold().replace("_", "")), None)
        if family and not (word == "gamma" and len(node.args) == 1 and not node.keywords):
            return self._distribution(getattr(refprior, family), node)
        if word.casefold() not in FUNCTIONS:
            names = FAMILIES if word[0].isupper() else [*FUNCTIONS, *FAMILIES]
            hint = "write a product with *" if word in self._declared else checks.choices(word, names)
            raise InputError(f"{word!r} is not a family or a function: {hint}")
        function, count = FUNCTIONS[word.casefold()]
        if node.keywords or not node.args or len(node.args) != (count or len(node.args)):
            raise InputError(f"{word} takes {count or 'one or more'} unnamed argument{'s' * (count != 1)}")
        return self._apply(function, *node.args)

    def _distribution(self, kind: Any, node: ast.Call) -> Any:
        signature = inspect.signature(kind)
        spelt = {name.casefold(): name for name in signature.parameters}
        named = {spelt.get(str(k.arg).casefold(), normal(str(k.arg))): k.value for k in node.keywords}
        try:
            given = signature.bind(*node.args, **named).arguments
        except TypeError as error:
            raise InputError(f"{kind.__name__} takes ({', '.join(signature.parameters)}): {error}") from None
        return kind(**{name: self._argument(name, value) for name, value in given.items()})

    def _argument(self, name: str, node: Any) -> Any:
        if name in ("log_pdf", "log_pmf"):
            return self._function_of_observation(node)
        if not isinstance(node, ast.expr):
            raise InputError("a distribution of arbitrarily many arguments cannot be used")
        value = self._value(node)
        if name == "support" and isinstance(value, list):
            return tuple(map(as_numbers, value))
        return value if name in ("family", "base_dist") else as_numbers(value)

    def _function_of_observation(self, node: ast.expr) -> Callable[[Value], Value]:
        names = [word for word in _OBSERVATION if word not in self._declared]
        if isinstance(node, ast.Lambda):
            names, node = [normal(argument.arg) for argument in node.args.args], node.body
            if len(names) != 1:
                raise InputError("the lambda takes one argument, the observation")
        elif "x" in self._scope and not self._expression.words & set(names):
            raise InputError("x is taken, so name the observation yourself: quote it all and write lambda y: ...")

        def log_density(x: Value) -> Value:
            walk = _Walk(self._expression, self._scope | dict.fromkeys(names, x), self._declared + names)
            return as_numbers(walk.guarded(node)) + 0 * namespace(x).ones_like(x)

        return log_density


class ExpressionError(InputError):
    def __init__(self, message: str, expression: Expression) -> None:
        super().__init__(message)
        self.expression = expression


def _numpyro_class(name: str) -> type:
    try:
        from numpyro import distributions
    except ImportError:
        raise InputError("NumPyro is not installed: install refprior with its numpyro extra") from None
    kinds = {key: getattr(distributions, key) for key in distributions.__all__ if key[0].isupper()}
    if name not in kinds:
        raise InputError(f"NumPyro has no distribution {name!r}: {checks.choices(name, kinds)}")
    return kinds[name]

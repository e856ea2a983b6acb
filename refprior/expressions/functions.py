"""The functions that an expression may call. They use NumPy on plain numbers, and JAX on parameters."""

import math
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from refprior import checks, limits
from refprior.arrays import Value, namespace
from refprior.errors import InputError

CONSTANTS = {"pi": np.float64(math.pi), "π": np.float64(math.pi), "inf": np.float64(math.inf)}
CONSTANTS |= {"infinity": CONSTANTS["inf"], "nan": np.float64(math.nan)}

_UNARY = "abs sqrt cbrt square exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh "
_UNARY += "arccosh arctanh floor ceil round sign"
_SPECIAL = {"expit": 1, "logit": 1, "erf": 1, "erfc": 1, "ndtr": 1, "log_ndtr": 1, "ndtri": 1, "gamma": 1}
_SPECIAL |= {"gammaln": 1, "digamma": 1, "xlogy": 2, "i0": 1, "i0e": 1}
_ALIASES = {"ln": "log", "sigmoid": "expit", "logistic": "expit", "lgamma": "gammaln", "pow": "power"}
_ALIASES |= {"minimum": "min", "maximum": "max", "atan2": "arctan2"}
_ALIASES |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}


def require_size(*shape: int) -> None:
    if math.prod(shape) > limits.EXPRESSION_VALUES:
        raise InputError(f"it makes an array of {math.prod(shape):,} numbers, above {limits.EXPRESSION_VALUES:,}")


def _elementwise(name: str) -> Callable[..., Value]:
    return lambda *values: getattr(namespace(*values), name)(*values)


def _special(name: str) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        return getattr(import_module("scipy.special" if namespace(*values) is np else "jax.scipy.special"), name)(
            *values
        )

    return apply


def _reduction(name: str) -> Callable[..., Value]:
    return lambda x: getattr(namespace(x), name)(namespace(x).atleast_1d(x), axis=-1)


def _extreme(name: str) -> Callable[..., Value]:
    """Of several arguments, or along the last axis of one."""
    return lambda *values: reduce(_elementwise(f"{name}imum"), values) if values[1:] else _reduction(name)(*values)


def _softmax(x: Value) -> Value:
    powers = namespace(x).exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _spaced(name: str) -> Callable[..., Value]:
    def apply(low: Value, high: Value, count: Value) -> Value:
        if namespace(count) is not np:
            raise InputError(f"the count of {name} must not depend on a parameter")
        size = checks.count(f"the count of {name}", count, 1, limits.EXPRESSION_VALUES // np.broadcast(low, high).size)
        return getattr(namespace(low, high), name)(low, high, size)

    return apply


_gammaln = _special("gammaln")

# Each with the number of its arguments; None for one or more.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    **{name: (_elementwise(name), 1) for name in _UNARY.split()},
    **{name: (_elementwise(name), 2) for name in ("arctan2", "hypot", "logaddexp", "power")},
    **{name: (_elementwise(name), 3) for name in ("clip", "where")},
    **{name: (_special(name), count) for name, count in _SPECIAL.items()},
    **{name: (_reduction(name), 1) for name in ("sum", "mean", "prod", "cumsum")},
    **{name: (_extreme(name), None) for name in ("min", "max")},
    **{name: (_spaced(name), 3) for name in ("linspace", "geomspace")},
    "softplus": (lambda x: namespace(x).logaddexp(x, 0), 1),
    "softmax": (_softmax, 1),
    "betaln": (lambda a, b: _gammaln(a) + _gammaln(b) - _gammaln(a + b), 2),
}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in _ALIASES.items()}

"""A prior as PyMC variables, made of plain tensor operations so that every sampler can compile them."""

from collections.abc import Callable
from functools import reduce
from math import isfinite
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from refprior.arrays import Array, Value
from refprior.exports.spec import Tabulated


class _Tensors:
    """PyTensor as an array namespace."""

    asarray = staticmethod(pt.as_tensor_variable)

    @staticmethod
    def searchsorted(edges: Value, u: Value) -> Value:
        return (u[..., None] > edges).sum(-1)

    def __getattr__(self, name: str) -> Any:
        return getattr(pt, name)


def smooth_variables(
    spec: Tabulated, names: list[str], name: str | None, sample: Callable[..., dict[str, Array]] | None
) -> Any:
    """One parameter is a variable of its own. Several are functions of a vector of unbounded coordinates."""
    xp = _Tensors()
    if len(names) == 1:
        axis = spec.axes[0]
        ends = [end if isfinite(end) else None for end in (axis.low, axis.high)]

        def logp(value: Value) -> Value:
            inside = (value >= axis.low) & (value <= axis.high)
            return pt.where(inside, spec.log_density(value[..., None], xp), -np.inf)

        def random(rng: np.random.Generator, size: Any = None) -> Array:
            assert sample is not None
            return sample(int(np.prod(size or 1)), int(rng.integers(2**31)))[names[0]].reshape(size or ())

        start = float(axis.value(spec.shift[0]))
        return pm.CustomDist(
            name or names[0],
            logp=logp,
            random=random if sample else None,
            support_point=lambda rv, size: pt.full_like(rv, start),
            default_transform=None if axis.kind == "line" else pm.distributions.transforms.Interval(*ends),
        )
    prefix = f"{name}_" if name else ""
    # Whitened, so that PyMC's own start at 0 is in the mass. With an ``initval`` it refuses to transform the model.
    u = pm.Flat(f"{prefix}{'_'.join(names)}_unbounded", shape=len(names))
    spread = np.linalg.inv(spec.whitening)
    y = spec.shift + (u * spread).sum(-1)
    pm.Potential(f"{prefix}{'_'.join(names)}_prior", spec.table(u, xp) + np.linalg.slogdet(spread)[1])
    values: list[Value] = []
    for k, axis in enumerate(spec.axes):
        low, high = (
            [plane[-1] + sum(a * v for a, v in zip(plane, values, strict=False)) for plane in side]
            for side in spec.planes(k)
        )
        x = axis.value(y[k], xp)
        start = reduce(pt.maximum, low) if low else reduce(pt.minimum, high) if high else 0
        values.append(start + x * (reduce(pt.minimum, high) - start if low and high else 1))
    return tuple(pm.Deterministic(prefix + key, values[spec.names.index(key)]) for key in names)


def atom_variables(points: dict[str, Array], weights: Array, name: str) -> Any:
    index = pm.Categorical(name, p=weights)
    variables = tuple(pm.Deterministic(key, pt.as_tensor_variable(values)[index]) for key, values in points.items())
    return variables[0] if len(variables) == 1 else variables

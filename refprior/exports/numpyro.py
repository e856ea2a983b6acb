"""A smooth density as a NumPyro distribution."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions
from numpyro.distributions import constraints, transforms

from refprior.arrays import Array, Value
from refprior.compiled import is_traced
from refprior.errors import InputError, NotApplicableError
from refprior.quadrature.axis import Axis


class NoDrawsError(NotApplicableError, NotImplementedError):
    """The density cannot be drawn from. NumPyro's initialisers fall back to a uniform start on this kind of error."""


class Region(NamedTuple):
    """The support, by functions of one vector."""

    axes: list[Axis]
    constrain: Callable[[Value], tuple[Value, Value]]  # from unbounded coordinates, with the log Jacobian
    release: Callable[[Value], Value]
    contains: Callable[[Value], Value]


class _Static:
    """NumPyro passes its objects through JAX as trees; these hold functions and no arrays."""

    region: Region

    def __init__(self, region: Region) -> None:
        self.region = region

    def tree_flatten(self) -> Any:
        return (), ((), {"region": _Identity(self.region)})

    @classmethod
    def tree_unflatten(cls, aux: Any, _: Any) -> Any:
        return cls(aux[1]["region"].value)

    def eq(self, other: Any, static: bool = False) -> bool:
        return getattr(other, "region", None) is self.region

    __eq__ = eq  # type: ignore[assignment]

    def __hash__(self) -> int:
        return id(self.region)


class _Identity:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


class _Inside(_Static, constraints.Constraint):
    event_dim = 1

    def __call__(self, x: Value) -> Value:
        return jnp.vectorize(self.region.contains, signature="(d)->()")(x)

    def feasible_like(self, prototype: Value) -> Value:
        return _Onto(self.region)(jnp.zeros_like(prototype))


class _Onto(_Static, transforms.Transform):
    domain = constraints.real_vector

    @property
    def codomain(self) -> Any:
        return _Inside(self.region)

    def __call__(self, y: Value) -> Value:
        return jnp.vectorize(self.region.constrain, signature="(d)->(d),()")(y)[0]

    def _inverse(self, x: Value) -> Value:
        return jnp.vectorize(self.region.release, signature="(d)->(d)")(x)

    def log_abs_det_jacobian(self, y: Value, x: Value, intermediates: Any = None) -> Value:
        return jnp.vectorize(self.region.constrain, signature="(d)->(d),()")(y)[1]


transforms.biject_to.register(_Inside)(lambda constraint: _Onto(constraint.region))


def _interval(axis: Axis) -> Any:
    return {
        "finite": lambda: constraints.interval(axis.low, axis.high),
        "above": lambda: constraints.greater_than(axis.low),
        "below": lambda: constraints.less_than(axis.high),
        "line": lambda: constraints.real,
    }[axis.kind]()


def _draws(pool: Callable[[Any], Array]) -> Array:
    try:
        return pool(jax.dtypes.canonicalize_dtype(float))
    except NotApplicableError as error:
        raise NoDrawsError(
            f"NumPyro cannot draw from this distribution, though MCMC and SVI can use it: {error}", error.subject
        ) from error


def smooth_distribution(log_density: Callable[[Value], Value], region: Region, pool: Callable[[Any], Array]) -> Any:
    """A distribution of a number for one parameter, else of a vector.

    Args:
        log_density: of an array with the parameters along its last axis.
        region: the support.
        pool: gives many rows of exact draws in a given precision, from which ``sample`` picks.
    """
    single = len(region.axes) == 1

    class SmoothPrior(distributions.Distribution):
        arg_constraints: dict[str, Any] = {}  # noqa: RUF012
        support = _interval(region.axes[0]) if single else _Inside(region)

        def log_prob(self, value: Value) -> Value:
            # Plain numbers stay out of JAX, which would round them to float32.
            value = jnp.asarray(value) if is_traced(*jax.tree.leaves(value)) else np.asarray(value)
            if not single and value.shape[-1:] != self.event_shape:
                raise InputError(f"give vectors of {len(region.axes)} parameters, not an array of shape {value.shape}")
            logs = log_density(value[..., None] if single else value)
            # A pole holds no mass, but rounding can land a sampler on it, which would then never leave.
            return jnp.where(logs == jnp.inf, -jnp.inf, logs)

        def sample(self, key: Value, sample_shape: tuple[int, ...] = ()) -> Value:
            draws = jax.random.choice(key, jnp.asarray(_draws(pool)), sample_shape)
            return draws[..., 0] if single else draws

    return SmoothPrior(event_shape=() if single else (len(region.axes),))

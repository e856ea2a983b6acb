"""A group's log density and score, compiled once for all of its components."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp

from refprior.arrays import Value
from refprior.compiled import Batched
from refprior.families.custom import Censored
from refprior.families.family import as_real
from refprior.families.foreign import Hurdle
from refprior.families.named import Cauchy, Exponential, LogNormal, Normal, Weibull
from refprior.families.survival import SURVIVAL_COST
from refprior.families.wrapper import log_continuous
from refprior.likelihood.link import Group, Link
from refprior.likelihood.parts import clues
from refprior.quadrature.panels import NODES
from refprior.tracing.graph import with_safe_powers

# With a closed survival function, and no end that could pass the limit: one compilation serves density and atom.
_CHEAPLY_CENSORED = (Cauchy, Exponential, LogNormal, Normal, Weibull)
_CLUES = 16  # about how many a mixture of two has


class Pair(NamedTuple):
    """Functions of rows of (parameters, the component's index, a panel of x, the same panel as y)."""

    log: Batched
    score: Batched


class Kernels(NamedTuple):
    density: Pair
    atoms: Pair  # apart, so that no node of the density pays for an integral over the censored values
    clues: Batched  # to the density's parts, with the arguments of a Pair
    limits: Batched  # of a Censored family, at rows of parameters


_KERNELS: WeakKeyDictionary[Link, dict[int, Kernels]] = WeakKeyDictionary()


def kernels_of(link: Link, group: Group) -> Kernels:
    """The kernels of one of a link's groups. Each compiles when it is first called."""
    known = _KERNELS.setdefault(link, {})
    if group.index not in known:
        known[group.index] = _kernels(link.function, link.space.names, group)
    return known[group.index]


def _kernels(function: Callable[..., Any], names: list[str], group: Group) -> Kernels:
    def family_at(theta: Value) -> Any:
        return function(dict(zip(names, theta, strict=True)))[group.index]

    def log_density(theta: Value, element: Value, x: Value, y: Value) -> Value:
        family = family_at(theta).element(element)
        if hasattr(family, "log_density_of_logit"):
            return family.log_density_of_logit(y) + 2 * jnp.logaddexp(y / 2, -y / 2)
        return jax.vmap(partial(log_continuous, family))(x) + 0 * x

    def log_mass(theta: Value, element: Value, x: Value, _: Value) -> Value:
        return jax.vmap(family_at(theta).element(element).log_density)(x) + 0 * x

    def clues_at(theta: Value, element: Value, x: Value, _: Value) -> Value:
        log_function = partial(log_continuous, family_at(theta).element(element))
        return jax.vmap(lambda one: clues(log_function, one, group.shape, element))(x)

    def limits(theta: Value) -> Value:
        return jnp.broadcast_to(as_real(family_at(theta).above), group.shape).ravel()

    def pair(log_function: Callable[..., Value], width: float) -> Pair:
        score = jax.jacfwd(with_safe_powers(log_function))
        return Pair(Batched(log_function, width), Batched(score, width * max(len(names), 1)))

    evaluated = group.size if len(group.columns) == 2 else 1  # a family without arguments works out every component
    density = atoms = pair(log_density, NODES * evaluated)
    if group.kind is Censored and group.base in _CHEAPLY_CENSORED:
        density = atoms = pair(log_mass, NODES)
    elif group.kind in (Censored, Hurdle):
        atoms = pair(log_mass, SURVIVAL_COST * evaluated)
    return Kernels(density, atoms, Batched(clues_at, _CLUES * NODES * evaluated), Batched(limits, group.size))

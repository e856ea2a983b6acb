"""From a NumPyro distribution to a family, with its true support.

NumPyro's ``support`` serves its samplers, and is too wide or too narrow for a transform, a mixture or an inflated
zero. Those are taken apart here, and put together again from the families of their parts.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from math import inf
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jax.scipy.special import expit, logsumexp

from refprior.arrays import Value
from refprior.errors import InputError
from refprior.families import named as families
from refprior.families.family import Family, as_real
from refprior.families.foreign import Foreign, Hurdle, Joint, is_a, is_plain_transform, unchecked_log_prob
from refprior.families.wrapper import log_density_within

_LOOKED_UP = 10_000  # a distribution on fewer counts than this may use them as indices

# NumPyro classes that are one of ours, whose exact statistics then apply.
_EQUIVALENTS: dict[str, tuple[type[Family], tuple[str, ...]]] = {
    "BernoulliLogits": (families.Bernoulli, ("probs",)),
    "BernoulliProbs": (families.Bernoulli, ("probs",)),
    "Beta": (families.Beta, ("concentration1", "concentration0")),
    "BinomialLogits": (families.Binomial, ("total_count", "probs")),
    "BinomialProbs": (families.Binomial, ("total_count", "probs")),
    "CategoricalLogits": (families.Categorical, ("probs",)),
    "CategoricalProbs": (families.Categorical, ("probs",)),
    "Cauchy": (families.Cauchy, ("loc", "scale")),
    "Exponential": (families.Exponential, ("rate",)),
    "Gamma": (families.Gamma, ("concentration", "rate")),
    "LogNormal": (families.LogNormal, ("loc", "scale")),
    "Normal": (families.Normal, ("loc", "scale")),
    "Poisson": (families.Poisson, ("rate",)),
    "StudentT": (families.StudentT, ("df", "loc", "scale")),
    "Uniform": (families.Uniform, ("low", "high")),
    "Weibull": (families.Weibull, ("concentration", "scale")),
}

_TOLD_WHAT_IS_CENSORED = (
    "is told which values were censored, so it is the likelihood of one data set and not a distribution of data. "
    "Say how the experiment censors: rp.Censored(family, above=limit) for a known upper limit, the same of the "
    "negated values for a lower one, or rp.Categorical with the probabilities of known intervals"
)
_NO_DISTRIBUTION = "is a term of a log density, and not a distribution that data could be drawn from"
_REFUSALS = {
    "RightCensoredDistribution": _TOLD_WHAT_IS_CENSORED,
    "LeftCensoredDistribution": _TOLD_WHAT_IS_CENSORED,
    "IntervalCensoredDistribution": _TOLD_WHAT_IS_CENSORED,
    "MaskedDistribution": (
        "gives its masked components no distribution. Leave them out of its arguments and of the data, as in "
        "Normal(mu[mask], 1)"
    ),
    "Delta": (
        "has all its mass at one point, and so no density. Give a known value as a number, and write a mass at 0 "
        "beside a density as a HurdleDistribution"
    ),
    "ImproperUniform": _NO_DISTRIBUTION,
    "Unit": _NO_DISTRIBUTION,
}


def family_of(distribution: Any) -> Family:
    """The family that equals a NumPyro distribution, or an error that says why there is none."""
    if is_a(distribution, "Independent") or _masks_nothing(distribution):
        return family_of(distribution.base_dist)
    for name, reason in _REFUSALS.items():
        if is_a(distribution, name):
            raise InputError(f"NumPyro's {name} {reason}", "likelihood")
    for name, (kind, attributes) in _EQUIVALENTS.items():
        if is_a(distribution, name):
            return kind(*(getattr(distribution, attribute) for attribute in attributes))
    if is_a(distribution, "ExpandedDistribution"):
        return _expanded(distribution)
    if is_plain_transform(distribution):
        return _transformed(distribution)
    if distribution.event_shape:
        return Joint(distribution)
    for name, build in _COMPOUNDS.items():
        if is_a(distribution, name):
            return build(distribution)
    return _simple(distribution)


def _masks_nothing(distribution: Any) -> bool:
    return is_a(distribution, "MaskedDistribution") and distribution._mask is True


def _simple(distribution: Any) -> Foreign:
    from numpyro.distributions import constraints

    support = distribution.support
    low = getattr(support, "lower_bound", 0 if support is constraints.boolean else -inf)
    high = getattr(support, "upper_bound", 1 if support is constraints.boolean else inf)
    is_index = support.is_discrete and isinstance(high, int) and high < _LOOKED_UP

    def log_density(x: Value) -> Value:
        return unchecked_log_prob(distribution, jnp.asarray(x, dtype=int if is_index else float))

    return Foreign(distribution, log_density, (low, high), distribution.batch_shape, support.is_discrete)


def _expanded(distribution: Any) -> Family:
    base = family_of(distribution.base_dist)
    if isinstance(base, Joint):
        return Joint(distribution)
    shape = distribution.shape()
    if isinstance(base, Foreign | Hurdle):
        return replace(base, shape=shape)
    arguments = [jnp.broadcast_to(argument, shape) for argument in base.arguments()]
    if isinstance(base, families.Categorical):
        return families.Categorical(jnp.stack(arguments, -1))
    return type(base)(*arguments)


def _part(distribution: Any, whole: Any) -> Family:
    """The family of a distribution from which ``whole`` is built."""
    family = family_of(distribution)
    if isinstance(family, Hurdle):
        raise InputError(
            f"NumPyro's {type(whole).__name__} treats the mass that a hurdle has at 0 as a density: "
            "put the hurdle outermost",
            "likelihood",
        )
    return family


def _transformed(distribution: Any) -> Family:
    base = _part(distribution.base_dist, distribution)
    transforms = [step for transform in distribution.transforms for step in _steps(transform)]
    if base.discrete:
        raise InputError(
            "NumPyro's TransformedDistribution treats counts as if they had a density: transform the data back, "
            "or write the mass with rp.Mass",
            "likelihood",
        )
    if any(type(transform).__name__ == "AbsTransform" for transform in transforms):
        raise InputError(
            "NumPyro's TransformedDistribution loses half of the mass under an AbsTransform: use a "
            "FoldedDistribution, and put it outermost",
            "likelihood",
        )
    if isinstance(base, Joint) or any(transform.domain.event_dim for transform in transforms):
        return Joint(distribution)

    def log_density(x: Value) -> Value:
        log_jacobian = 0.0
        for transform in reversed(transforms):
            earlier = transform.inv(x)
            log_jacobian += transform.log_abs_det_jacobian(earlier, x)
            x = earlier
        return base.standard().log_density(x) - log_jacobian

    shape = distribution.shape()
    ends = [reduce(_moved_end, transforms, jnp.broadcast_to(as_real(end), shape)) for end in base.bounds()]
    return Foreign(distribution, log_density, (jnp.minimum(*ends), jnp.maximum(*ends)), shape)


def _steps(transform: Any) -> list[Any]:
    if type(transform).__name__ != "ComposeTransform":
        return [transform]
    return [step for part in transform.parts for step in _steps(part)]


def _moved_end(end: Value, transform: Any) -> Value:
    """Where a monotone transform takes an end. An infinite end must not spoil the gradient."""
    forward = expit if type(transform).__name__ == "SigmoidTransform" else transform  # NumPyro's stops short of 0 and 1
    fixed = stop_gradient(forward(end))
    finite = jnp.isfinite(end) & jnp.isfinite(fixed)
    return jnp.where(finite, forward(jnp.where(finite, end, 0.5)), fixed)


def _folded(distribution: Any) -> Foreign:
    base = _part(distribution.base_dist, distribution)
    low, high = (as_real(end) for end in base.bounds())

    def log_density(x: Value) -> Value:
        return jnp.logaddexp(log_density_within(base, x), log_density_within(base, -x))

    support = jnp.maximum(jnp.maximum(low, -high), 0), jnp.maximum(high, -low)
    return Foreign(distribution, log_density, support, distribution.batch_shape)


def _mixture(distribution: Any) -> Foreign:
    shape = distribution.batch_shape
    if is_a(distribution, "MixtureSameFamily"):
        parts = [_part(distribution.component_distribution, distribution)]
        ends = [jnp.broadcast_to(end, (*shape, distribution.mixture_size)) for end in parts[0].bounds()]

        def log_parts(x: Value) -> Value:
            return log_density_within(parts[0], x[..., None])
    else:
        parts = [_part(component, distribution) for component in distribution.component_distributions]
        ends = [jnp.stack([jnp.broadcast_to(part.bounds()[side], shape) for part in parts], -1) for side in (0, 1)]

        def log_parts(x: Value) -> Value:
            return jnp.stack([log_density_within(part, x) for part in parts], -1)

    if len({part.discrete for part in parts}) > 1:
        raise InputError("a mixture's components must be all counts or all continuous", "likelihood")
    log_weights = jax.nn.log_softmax(distribution.mixing_distribution.logits)

    def log_density(x: Value) -> Value:
        return logsumexp(log_weights + log_parts(x), axis=-1)

    return Foreign(distribution, log_density, (ends[0].min(-1), ends[1].max(-1)), shape, parts[0].discrete)


def _gated(distribution: Any, is_hurdle: bool) -> Family:
    """A further mass at 0. Behind a hurdle, the base's own zeros are left out."""
    base = _part(distribution.base_dist, distribution)
    if hasattr(distribution, "gate_logits"):
        log_zero = jax.nn.log_sigmoid(distribution.gate_logits)
        log_rest = jax.nn.log_sigmoid(-distribution.gate_logits)
    else:
        log_zero = jnp.log(distribution.gate)
        log_rest = jnp.log1p(-distribution.gate)
    if not base.discrete:
        return Hurdle(distribution, base, log_zero, log_rest, distribution.batch_shape)

    def log_mass(x: Value) -> Value:
        rest = log_rest + log_density_within(base, x)
        if not is_hurdle:
            return jnp.where(x == 0, jnp.logaddexp(log_zero, rest), rest)
        log_not_zero = jnp.log(-jnp.expm1(log_density_within(base, jnp.zeros_like(x))))
        return jnp.where(x == 0, log_zero, rest - log_not_zero)

    low, high = base.bounds()
    support = jnp.minimum(low, 0), jnp.maximum(high, 0)
    return Foreign(distribution, log_mass, support, distribution.batch_shape, counts=True)


_COMPOUNDS: dict[str, Callable[[Any], Family]] = {
    "FoldedDistribution": _folded,
    "HurdleProbs": partial(_gated, is_hurdle=True),
    "MixtureGeneral": _mixture,
    "MixtureSameFamily": _mixture,
    "ZeroInflatedProbs": partial(_gated, is_hurdle=False),
}

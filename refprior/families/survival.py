"""log P(X ≥ limit) from a log density alone, in JAX, with its digits and its gradient in the far tails.

Each side of the limit is integrated in y, the logarithm of the distance from the limit (the logit, where the support
ends). The trapezoid rule is laid in t, with y = peak + width sinh t, and so fits a peak of any place and width.
"""

from collections.abc import Callable
from math import inf, log
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jax.scipy.special import expit, logsumexp, ndtr

from refprior.arrays import Value
from refprior.compiled import is_traced
from refprior.families.family import Family, as_real
from refprior.families.wrapper import log_density_within

LogFunction = Callable[[Value], Value]  # of nodes along the first axis, with the components along the others

SURVIVAL_COST = 1500  # about how many values of the density go into one result
_REACH = 600.0  # of y: exp(600) leaves a formula some room below the largest float
_ZOOM = np.arange(-16.0, 17)  # the points of one look for the peak, in steps
_ZOOM_STEPS = 8.0 / 16 ** np.arange(6)  # the first look spans distances of 1e±55, and the last sees a width of 1e-5
_NODES = 513  # steps in t are then under 0.08, at which a Gaussian peak is summed to rounding error
_NEGLIGIBLE = 100.0  # nats below the largest term: such a node adds nothing, and its gradient may be NaN
_ROUNDING = 1e-13  # a sum is no better than this, nor is a distance to an end known below this share of the end
_GOOD = 1e-10  # a relative error at which the direct integral is kept, whatever the complement offers
_LISTED = 10_000  # a known support of up to this many counts is summed whole
_MISSING = 1e-9  # of the whole mass: a shortfall above this is no rounding error
_EXACT = 200  # counts this near to an end of a sum are added one by one, and the rest are integrated
_HANDOVER = 32.0  # the share that is integrated is a normal CDF of the log distance, with its middle here
_HANDOVER_WIDTH = 0.25  # so that it is 1e-13 at 5 counts from an end, and as near to 1 at _EXACT
_COMPLEMENT_BELOW = 0.99  # 1 - F loses two digits at the most while F is under this


class _Rule(NamedTuple):
    """Nodes along the first axis, fitted to an integrand."""

    x: Value
    log_weights: Value
    terms: Value  # log of weight × integrand, without a gradient


def has_closed_survival(family: Family) -> bool:
    """Whether the family has a ``log_survival`` of its own."""
    return type(family).log_survival is not Family.log_survival


def log_survival(family: Family, limit: Value) -> Value:
    """log P(X ≥ limit) for each component of ``family``."""
    family = family.standard()
    low, high = (as_real(end) for end in family.bounds())
    always = limit <= low
    never = (limit > high) | (limit == inf) if family.discrete else limit >= high
    # A limit outside the support is swapped for one inside, which keeps the gradient finite.
    start = jnp.where(jnp.isfinite(low), low, jnp.minimum(high, 0) - 2)
    stop = jnp.minimum(high, start + 2)
    inside = jnp.where(always | never, stop if family.discrete else (start + stop) / 2, limit)
    logs = family.log_survival(inside) if has_closed_survival(family) else _numerical(family, inside)
    return jnp.where(always, 0, jnp.where(never, -inf, logs))


def _numerical(family: Family, limit: Value) -> Value:
    shape = jnp.broadcast_shapes(family.batch_shape, jnp.shape(limit))
    limit = jnp.broadcast_to(as_real(limit), shape)
    log_density = jax.vmap(lambda x: jnp.broadcast_to(log_density_within(family, x), shape))
    low, high = family.bounds()
    if not family.discrete:
        return _of_density(log_density, limit, as_real(low), as_real(high))
    if is_traced(low, high) or np.max(high) - np.min(low) > _LISTED:
        return _of_counts(log_density, limit, as_real(low), as_real(high))
    counts = _column(np.arange(np.min(low), np.max(high) + 1.0), limit) + 0 * limit
    return logsumexp(jnp.where(counts >= limit, log_density(jnp.clip(counts, low, high)), -inf), axis=0)


def _of_density(log_density: LogFunction, limit: Value, low: Value, high: Value) -> Value:
    """The integral above the limit, or 1 less that below it where a kink, a pole or a second peak spoils the first."""
    above = _fitted_rule(log_density, limit, high)
    below = _fitted_rule(log_density, limit, low)
    log_above = logsumexp(above.terms, axis=0)
    log_below = logsumexp(below.terms, axis=0)
    missing = 1 - jnp.exp(log_above) - jnp.exp(log_below)
    direct_error = _log_error(above, high, missing) - log_above
    complement_error = jnp.logaddexp(_log_error(below, low, missing), log(_ROUNDING)) - jnp.log(-jnp.expm1(log_below))
    complement = (direct_error > log(_GOOD)) & (complement_error < direct_error)
    chosen = _Rule(*(jnp.where(complement, b, a) for a, b in zip(above, below, strict=True)))
    total = _log_integral(log_density, chosen)
    return jnp.where(complement, _log_complement(total, complement), total)


def _of_counts(log_mass: LogFunction, limit: Value, low: Value, high: Value) -> Value:
    """1 less the counts below the limit where they are few and leave digits, and else the counts from it on."""
    steps = _column(np.arange(float(_EXACT)), limit)
    earlier = limit - 1 - steps
    log_below = logsumexp(jnp.where(earlier >= low, log_mass(jnp.maximum(earlier, low)), -inf), axis=0)
    complement = (limit - low <= _EXACT) & (log_below < log(_COMPLEMENT_BELOW))

    def windows(x: Value) -> list[Value]:
        distances = (jnp.clip(stop_gradient(distance), 1, 2 * _EXACT) for distance in (x - limit, high - x))
        return [jnp.log(distance / _HANDOVER) / _HANDOVER_WIDTH for distance in distances]

    def log_integrand(x: Value) -> Value:
        first, second = windows(x)
        return log_mass(x) + jnp.log(ndtr(first) * ndtr(second))

    last = jnp.where(jnp.isfinite(high), high, limit) - steps
    counts = jnp.clip(jnp.concatenate([limit + steps, last]), limit, high)
    is_new = jnp.concatenate([limit + steps <= high, last >= limit + _EXACT])
    first, second = windows(counts)
    own_shares = ndtr(-first) + ndtr(first) * ndtr(-second)
    listed = logsumexp(jnp.where(is_new, log_mass(counts) + jnp.log(own_shares), -inf), axis=0)
    stop = jnp.maximum(high, limit + 1)
    rest = _log_integral(log_integrand, _fitted_rule(log_integrand, limit, stop))
    return jnp.where(complement, _log_complement(log_below, complement), jnp.logaddexp(listed, rest))


def _log_complement(logs: Value, wanted: Value) -> Value:
    """log(1 - exp(logs)) where it is ``wanted``, and something with a finite gradient elsewhere."""
    return jnp.log(-jnp.expm1(jnp.where(wanted, logs, -1)))


def _fitted_rule(log_density: LogFunction, limit: Value, end: Value) -> _Rule:
    """A rule for the integral from ``limit`` to ``end``."""

    def log_terms(y: Value) -> Value:
        x, log_slope = _place(y, limit, end)
        logs = stop_gradient(log_density(x) + log_slope)
        return jnp.where(logs < inf, logs, -inf)  # a formula overflows far from its mass, and has poles at its ends

    peak, width = _peak(log_terms, limit)
    furthest = jnp.arcsinh(_REACH / width)
    t = _column(np.linspace(-1, 1, _NODES), limit) * furthest
    y = jnp.clip(peak + width * jnp.sinh(t), -_REACH, _REACH)
    log_steps = jnp.log(width * jnp.cosh(t) * furthest * 2 / (_NODES - 1))
    x, log_slope = _place(y, limit, end)
    return _Rule(x, log_slope + log_steps, log_terms(y) + log_steps)


def _log_error(rule: _Rule, end: Value, missing: Value) -> Value:
    """The log of a rule's error, given the mass that is ``missing`` from both sides together.

    The even and the odd nodes are two coarser rules. Mass at the very ``end`` stands for what floats cannot reach.
    A spike among the terms, however low, is the flank of a peak that may hold what is missing.
    """
    total = logsumexp(rule.terms, axis=0)
    shares = jnp.exp(rule.terms - jnp.where(total > -inf, total, 0))
    at_end = (jnp.abs(end - rule.x) < _ROUNDING * jnp.abs(end)) | (rule.x == rule.x[-1])
    error = jnp.abs(shares[::2].sum(0) - shares[1::2].sum(0)) + jnp.where(at_end, shares, 0).sum(0)
    rises = jnp.diff(rule.terms, axis=0)
    has_spike = ((rises[:-1] > 0) & (rises[1:] < -1)).any(0)
    unseen = jnp.where(has_spike & (missing > _MISSING), missing, 0)
    return jnp.logaddexp(total + jnp.log(error), jnp.log(unseen))


def _place(y: Value, limit: Value, end: Value) -> tuple[Value, Value]:
    """The point at y between ``limit`` and ``end``, and log |dx/dy|."""
    finite = jnp.isfinite(end)
    last = jnp.where(finite, end, limit + jnp.sign(end))
    span = last - limit
    between = jnp.where(y < 0, limit + span * expit(y), last - span * expit(-y))
    log_slope = jnp.log(jnp.abs(span)) - 2 * jnp.logaddexp(y / 2, -y / 2)
    return jnp.where(finite, between, limit + jnp.sign(span) * jnp.exp(y)), jnp.where(finite, log_slope, y)


def _peak(log_terms: LogFunction, like: Value) -> tuple[Value, Value]:
    """Where in y the integrand is greatest, and about how far it stays within a nat of that."""

    def look(found: tuple[Value, Value], step: Value) -> tuple[tuple[Value, Value], None]:
        peak, width = found
        y = peak + step * _column(_ZOOM, like)
        logs = log_terms(y)
        level = (logs > logs.max(0) - 1).sum(0)
        is_resolved = (level > 1) & (width == 0)
        best = jnp.take_along_axis(y, logs.argmax(0)[None], axis=0)[0]
        return (best, jnp.where(is_resolved, step * level / 2, width)), None

    zeros = jnp.zeros_like(like)
    peak, width = jax.lax.scan(look, (zeros, zeros), as_real(_ZOOM_STEPS))[0]
    return stop_gradient(peak), stop_gradient(jnp.clip(width, _ZOOM_STEPS[-1], 1))


def _log_integral(log_density: LogFunction, rule: _Rule) -> Value:
    """The rule's sum, with its gradient. Nodes that add nothing are moved onto the best one, where that is finite."""
    matters = rule.terms > rule.terms.max(0) - _NEGLIGIBLE
    best = jnp.take_along_axis(rule.x, rule.terms.argmax(0)[None], axis=0)
    logs = log_density(jnp.where(matters, rule.x, best)) + rule.log_weights
    return logsumexp(jnp.where(matters, logs, -inf), axis=0)


def _column(values: Value, like: Value) -> Value:
    return as_real(values).reshape(-1, *[1] * jnp.ndim(like))

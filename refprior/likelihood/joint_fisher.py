"""Exact Fisher matrices of multivariate NumPyro distributions, each summed over the distribution's batch."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln

from refprior.arrays import Value
from refprior.families.family import as_real
from refprior.families.foreign import is_a, unchecked_log_prob
from refprior.families.special import trigamma
from refprior.tracing.graph import with_safe_powers

DistributionAt = Callable[[Value], Any]  # of one vector of parameters
Formula = Callable[[DistributionAt, Value], Value]


def formula_for(distribution: Any) -> Formula | None:
    """The exact Fisher matrix of this kind of distribution, as a function of (distribution at θ, θ), if known."""
    if is_a(distribution, "ExpandedDistribution"):
        base = formula_for(distribution.base_dist)
        copies = prod(distribution.batch_shape) // prod(distribution.base_dist.batch_shape)
        return base and (lambda at, theta: copies * base(lambda t: at(t).base_dist, theta))
    return next((formula for names, formula in _FORMULAS.items() if is_a(distribution, *names)), None)


def _with_slopes(function: Callable[[Value], Any], theta: Value) -> tuple[Any, Any]:
    """The function's arrays, and their derivatives, with the parameters along a last axis."""
    safe = with_safe_powers(function)
    slopes, values = jax.jacfwd(lambda t: (safe(t),) * 2, has_aux=True)(theta)
    return values, slopes


def _gram(slopes: Value, weights: Value = 1.0) -> Value:
    """Σ weight × slope slopeᵀ. An entry that does not move adds nothing, even under an infinite weight."""
    weighted = jnp.where(slopes == 0, 0, as_real(weights)[..., None] * slopes)
    size = slopes.shape[-1]
    return weighted.reshape(-1, size).T @ slopes.reshape(-1, size)


def _multinomial(at: DistributionAt, theta: Value) -> Value:
    here = at(theta)
    probs, slopes = _with_slopes(lambda t: jnp.broadcast_to(as_real(at(t).probs), here.shape()), theta)
    return _gram(slopes, as_real(here.total_count)[..., None] / jnp.maximum(probs, 0))


def _dirichlet(at: DistributionAt, theta: Value) -> Value:
    shape = at(theta).shape()
    alpha, slopes = _with_slopes(lambda t: jnp.broadcast_to(as_real(at(t).concentration), shape), theta)
    return _gram(slopes, trigamma(alpha)) - _gram(slopes.sum(-2), trigamma(alpha.sum(-1)))


def _dirichlet_multinomial(at: DistributionAt, theta: Value) -> Value:
    """Minus the mean Hessian, which needs only each cell's own count: a beta-binomial."""
    here = at(theta)
    alpha, slopes = _with_slopes(lambda t: jnp.broadcast_to(as_real(at(t).concentration), here.shape()), theta)
    total, trials = alpha.sum(-1), as_real(here.total_count)
    most = here.total_count_max or int(np.max(here.total_count))
    a, b = alpha[..., None], (total[..., None] - alpha)[..., None]
    counts = jnp.minimum(jnp.arange(most + 1.0), trials[..., None, None])
    rest = trials[..., None, None] - counts
    logs = gammaln(a + counts) - gammaln(counts + 1) + gammaln(b + rest) - gammaln(rest + 1)
    masses = jax.nn.softmax(jnp.where(counts == jnp.arange(most + 1), logs, -jnp.inf))
    own = (masses * (trigamma(a) - trigamma(a + counts))).sum(-1)
    return _gram(slopes, own) - _gram(slopes.sum(-2), trigamma(total) - trigamma(total + trials))


def _whitened(location_and_root: Callable[[Value], tuple[Value, Value]], theta: Value) -> tuple[Value, Value]:
    """L⁻¹ ∂μ and L⁻¹ ∂Σ L⁻ᵀ, from the location μ and the Cholesky root L of the scale matrix Σ."""
    (_, root), (location_slopes, root_slopes) = _with_slopes(location_and_root, theta)
    half = jax.vmap(lambda slope: solve_triangular(root, slope, lower=True), -1, -1)(root_slopes)
    return solve_triangular(root, location_slopes, lower=True), half + half.swapaxes(-2, -3)


def _location_and_root(distribution: Any) -> tuple[Value, Value]:
    shape = distribution.shape()
    location = jnp.broadcast_to(as_real(distribution.loc), shape)
    return location, jnp.broadcast_to(as_real(distribution.scale_tril), shape + shape[-1:])


def _normal(at: DistributionAt, theta: Value) -> Value:
    """∂μᵀ Σ⁻¹ ∂μ + ½ tr(Σ⁻¹ ∂Σ Σ⁻¹ ∂Σ)."""
    location, scale = _whitened(lambda t: _location_and_root(at(t)), theta)
    return _gram(location) + _gram(scale) / 2


def _other_normal(at: DistributionAt, theta: Value) -> Value:
    """A normal distribution that keeps no Cholesky root: its log density is a quadratic, which gives all away."""
    shape = at(theta).shape()

    def location_and_root(t: Value) -> tuple[Value, Value]:
        slope = jax.grad(lambda x: unchecked_log_prob(at(t), x.reshape(shape)).sum())
        origin = jnp.zeros(prod(shape))
        covariance = jnp.linalg.inv(-jax.jacfwd(slope)(origin))
        return covariance @ slope(origin), jnp.linalg.cholesky(covariance)

    location, scale = _whitened(location_and_root, theta)
    return _gram(location) + _gram(scale) / 2


def _student(at: DistributionAt, theta: Value) -> Value:
    """Lange, Little and Taylor (1989), "Robust statistical modeling using the t distribution", appendix B."""
    here = at(theta)
    size = here.event_shape[0]
    location, scale = _whitened(lambda t: _location_and_root(at(t)), theta)
    df, df_slopes = _with_slopes(lambda t: jnp.broadcast_to(as_real(at(t).df), here.batch_shape), theta)
    trace = jnp.trace(scale, axis1=-3, axis2=-2)
    wider = df + size + 2
    share = (df + size) / wider
    of_shape = _gram(location, share[..., None]) + _gram(scale, share[..., None, None] / 2) - _gram(trace, 0.5 / wider)
    of_df = (trigamma(df / 2) - trigamma((df + size) / 2)) / 4 - size * (wider + 2) / (2 * df * (df + size) * wider)
    cross = -(trace / ((df + size) * wider)[..., None]).reshape(-1, len(theta)).T @ df_slopes.reshape(-1, len(theta))
    return of_shape + _gram(df_slopes, of_df) + cross + cross.T


_FORMULAS: dict[tuple[str, ...], Formula] = {
    ("MultinomialProbs", "MultinomialLogits"): _multinomial,
    ("Dirichlet",): _dirichlet,
    ("DirichletMultinomial",): _dirichlet_multinomial,
    ("MultivariateNormal", "LowRankMultivariateNormal"): _normal,
    ("CAR", "CirculantNormal", "GaussianRandomWalk", "GaussianStateSpace", "MatrixNormal"): _other_normal,
    ("MultivariateStudentT",): _student,
}

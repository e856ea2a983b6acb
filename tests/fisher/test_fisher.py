import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy import inf
from scipy import special, stats

import refprior as rp
from tests.helpers import coin, normal, signal

T = np.arange(-60, 60, 0.05)
COUNTS, POSITIVE = (np.arange(400.0), 1.0), (np.exp(T), np.exp(T) * 0.05)
LINE = (np.sinh(T), np.cosh(T) * 0.05)
UNIT = (special.expit(T[400:-500]), stats.logistic.pdf(T[400:-500]) * 0.05)
FAMILIES = [
    (rp.Bernoulli, [0.3], (np.arange(2.0), 1.0), stats.bernoulli),
    (lambda p: rp.Binomial(7, p), [0.3], (np.arange(8.0), 1.0), lambda p: stats.binom(7, p)),
    (rp.NegativeBinomial, [2.5, 0.3], COUNTS, stats.nbinom),
    (rp.Poisson, [4.2], COUNTS, stats.poisson),
    (
        lambda a, b: rp.Categorical([a, b, 1 - a - b]),
        [0.2, 0.3],
        (np.arange(3.0), 1.0),
        lambda a, b: stats.rv_discrete(values=([0, 1, 2], [a, b, 1 - a - b])),
    ),
    (rp.Normal, [0.3, 1.7], LINE, stats.norm),
    (rp.LogNormal, [0.3, 0.7], POSITIVE, lambda m, s: stats.lognorm(s, scale=np.exp(m))),
    (rp.Exponential, [1.7], POSITIVE, lambda r: stats.expon(scale=1 / r)),
    (rp.Gamma, [2.5, 1.7], POSITIVE, lambda a, r: stats.gamma(a, scale=1 / r)),
    (rp.Beta, [2.5, 1.7], UNIT, stats.beta),
    (rp.Weibull, [1.5, 1.7], POSITIVE, lambda k, s: stats.weibull_min(k, scale=s)),
    (rp.Cauchy, [0.3, 1.7], LINE, stats.cauchy),
    (rp.StudentT, [3.5, 0.3, 1.7], LINE, stats.t),
]


@pytest.mark.parametrize(("family", "theta", "rule", "reference"), FAMILIES)
def test_bartletts_identities_and_the_density(family, theta, rule, reference):
    frozen, (x, widths) = reference(*theta), rule
    with np.errstate(over="ignore"):
        logs = frozen.logpmf(x) if np.isscalar(widths) else frozen.logpdf(x)
    masses = np.exp(logs) * widths
    x, logs, masses = (array[masses > 1e-25] for array in (x, logs, masses))

    def log_prob(point):
        return family(*point).log_prob(x)

    with jax.enable_x64(True):
        point = jnp.array(theta)
        own, scores, hessians = (
            np.asarray(jax.jit(f)(point)) for f in (log_prob, jax.jacfwd(log_prob), jax.hessian(log_prob))
        )
    values = dict(zip("abc", theta, strict=False))
    model = rp.Model(lambda **v: family(*(v[k] for k in values)), **{k: (0.9 * v, 1.1 * v) for k, v in values.items()})
    fisher = rp.fisher_information(model, **values)
    assert own == pytest.approx(logs, abs=1e-9)
    assert masses @ scores == pytest.approx(0, abs=1e-9)
    assert fisher == pytest.approx((scores.T * masses) @ scores, rel=1e-8, abs=1e-9)
    assert fisher == pytest.approx(-np.tensordot(masses, hessians, 1), rel=1e-8, abs=1e-9)


def test_censoring_loses_the_information_of_the_censored():
    model = rp.Model(lambda r: rp.Censored(rp.Exponential(r), above=2), r=(0.1, 5))
    assert rp.fisher_information(model, r=0.7).item() == pytest.approx(-np.expm1(-1.4) / 0.49, rel=1e-9)


def test_a_kink_that_moves():
    model = rp.Model(lambda m: rp.Density(lambda x: -jnp.abs(x - m) - jnp.log(2), (-inf, inf)), m=(-3, 3))
    assert rp.fisher_information(model, m=0.4).item() == pytest.approx(1, rel=1e-9)


def test_an_overflow_far_in_the_tail_is_not_a_moving_support():
    model = rp.Model(lambda a, b: dist.InverseGamma(a, b), a=(0, inf), b=(0, inf))
    expected = np.array([[special.polygamma(1, 2), -1 / 3], [-1 / 3, 2 / 9]])
    assert rp.fisher_information(model, a=2, b=3) == pytest.approx(expected, rel=1e-8)


def test_a_multivariate_numpyro_distribution():
    covariance = np.array([[2, 0.5], [0.5, 1]])
    model = rp.Model(lambda a, b: dist.MultivariateNormal(jnp.stack([a, b]), covariance), a=(-1, 1), b=(-1, 1))
    assert rp.cramer_rao(model, 1, a=0, b=0.5) == pytest.approx(covariance)


def test_the_cramer_rao_bound():
    assert rp.cramer_rao(normal(), 10, mu=0.0, sigma=2.0) == pytest.approx(np.diag([0.4, 0.2]))
    assert rp.fisher_information(coin(), p=0).item() == inf


@pytest.mark.parametrize(
    ("model", "at", "message"),
    [
        (signal(), {"s": -1}, "outside the range"),
        (normal(), {"mu": 0}, "give a value for sigma"),
        (rp.Model(rp.Uniform, low=0, high=(1, 2)), {"high": 1.5}, "support"),
    ],
)
def test_bad_points(model, at, message):
    with pytest.raises(ValueError, match=message):
        rp.fisher_information(model, **at)

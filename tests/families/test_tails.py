"""Probabilities keep both tails: in the likelihood, its gradient and the Fisher matrix."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy import stats
from jax.scipy.special import expit, ndtr
from scipy import special

import refprior as rp
from refprior.expressions.evaluation import evaluate
from refprior.expressions.syntax import Expression
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.statistics.reduction import reduce
from refprior.statistics.statistic import Accuracy

X = np.array([-1.0, 0.9, 1.0])


def logistic(z):
    return 1 / (1 + mp.exp(-z))


def two(z):
    return jnp.stack([0 * z, z], axis=-1)


def doubled(z):
    return z[:, None] * np.array([1.0, 2.0])


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


SPELLINGS = [
    (lambda z: rp.Bernoulli(expit(z)), logistic),
    (lambda z: rp.Bernoulli(ndtr(z)), mp.ncdf),
    (lambda z: rp.Binomial(1, probit=z), mp.ncdf),
    (lambda z: rp.Categorical(logits=two(z)), logistic),
    (lambda z: dist.Bernoulli(logits=z), logistic),
    (lambda z: rp.Bernoulli(0.3 + (1 - 0.3) * expit(z)), lambda z: 0.3 + (1 - mp.mpf(0.3)) * logistic(z)),
    slow(lambda z: rp.Bernoulli(logit=z), logistic),
    slow(lambda z: rp.Bernoulli(stats.norm.sf(z)), lambda z: mp.ncdf(-z)),
    slow(lambda z: rp.Bernoulli(1 / (1 + jnp.exp(-z))), logistic),
    slow(lambda z: rp.Bernoulli(0.5 + 0.5 * jnp.tanh(z)), lambda z: logistic(2 * z)),
    slow(lambda z: rp.Bernoulli(1 - jnp.exp(-jnp.exp(z / 10))), lambda z: 1 - mp.exp(-mp.exp(z / 10))),
    slow(lambda z: rp.Bernoulli(expit(doubled(z)).prod(1)), lambda z: logistic(z) * logistic(2 * z)),
    slow(lambda z: rp.Bernoulli(expit(doubled(z)).mean(1)), lambda z: (logistic(z) + logistic(2 * z)) / 2),
    slow(lambda z: rp.Bernoulli(1 - (1 - expit(z)) ** 5), lambda z: 1 - (1 - logistic(z)) ** 5),
    slow(lambda z: rp.Bernoulli(jnp.clip(expit(z), 0, 1)[::-1][np.array([2, 1, 0])]), logistic),
    slow(lambda z: rp.Bernoulli(expit(z + 1) - expit(z)), lambda z: logistic(z + 1) - logistic(z)),
    slow(lambda z: rp.Bernoulli(jax.nn.softmax(two(z))[:, 1]), logistic),
    slow(lambda z: rp.Categorical(jax.nn.softmax(two(z))), logistic),
]


@pytest.mark.parametrize(("family", "exact"), SPELLINGS)
def test_both_tails_in_the_likelihood_its_slope_and_the_information(family, exact):
    model = rp.Model(lambda b: family(b * X), b=(0, 60))
    link = Link.of(model)

    def logs(b):
        return jnp.stack([link.distributions(b[None])[0].log_prob(y) for y in (1.0, 0.0)])

    with jax.enable_x64(True):
        values, slopes = map(np.array, jax.jit(lambda b: (logs(b), jax.jacrev(logs)(b)))(np.float64(45)))
    with mp.workdps(520):
        step = mp.mpf(10) ** -20
        p = np.array([exact(45 * mp.mpf(x)) for x in X])
        dp = (np.array([exact((45 + step) * mp.mpf(x)) for x in X]) - p) / step
        assert values == pytest.approx(np.vectorize(mp.log)([p, 1 - p]).astype(float), rel=1e-13, abs=1e-14)
        assert slopes == pytest.approx(np.array([dp / p, -dp / (1 - p)], float), rel=1e-12, abs=1e-14)
        half_log = float(mp.log((dp**2 / (p * (1 - p))).sum()) / 2)
    assert rp.jeffreys(model).formula.rows(np.array([[45.0]]))[0] == pytest.approx(half_log, rel=1e-12)


def test_a_guessing_rate_has_its_slope_at_0_and_cancels_in_the_upper_tail():
    z = np.array([-3.0, 0.5, 60.0])
    model = rp.Model(lambda c, b: rp.Bernoulli(c + (1 - c) * expit(b * z)), c=(0, 1), b=(0, 2))
    for c in (0.0, 0.3):
        e, rest = special.expit(z), special.expit(-z)
        slopes = np.array([rest, (1 - c) * e * rest * z])
        expected = slopes / ((c + (1 - c) * e) * (1 - c) * rest) @ slopes.T
        assert rp.fisher_information(model, c=c, b=1) == pytest.approx(expected, rel=1e-12)


def test_a_family_takes_its_logit_as_a_parameter():
    information = rp.fisher_information(rp.Model(rp.Bernoulli, logit=(-50, 50)), logit=45)
    assert information.item() == pytest.approx(np.exp(-45), rel=1e-12, abs=0)
    assert rp.solve(rp.Model(rp.Binomial, trials=1, probit=(-50, 50)), 1).information == pytest.approx(np.log(2))


@pytest.mark.parametrize("text", ["Bernoulli(expit(b))", "Binomial(1, logit=b)", "Categorical(softmax([0, b]))"])
def test_a_config_keeps_the_tails(text):
    model = rp.Model(lambda b: evaluate(Expression.of(text), {"b": b}), b=(0, 50))
    assert rp.fisher_information(model, b=45).item() == pytest.approx(np.exp(-45), rel=1e-12, abs=0)


def test_a_probit_posterior():
    x = np.array([-0.2, -0.1, 0, 0.1, 0.2, 2])
    found = rp.posterior(rp.Model(lambda b: rp.Bernoulli(ndtr(b * x)), b=(0, 50)), [[0, 0, 1, 0, 1, 1]])
    assert found.marginal().ppf([0.025, 0.5, 0.975]) == pytest.approx([0.172, 4.995, 16.613], abs=1e-3)


def test_one_failure_far_in_the_tail():
    model = rp.Model(lambda b: dist.Binomial(np.array([400, 1]), logits=b * np.array([1, 30])), b=(0, 10))
    found = rp.posterior(model, [[400, 0]], "flat")
    assert found.marginal().ppf([0.025, 0.5, 0.975]) == pytest.approx([2.167, 2.523, 2.917], abs=1e-3)


def test_the_exported_gradient_in_float32():
    prior = rp.jeffreys(rp.Model(lambda b: rp.Bernoulli(expit(b * np.array([-2, 0.1, 2]))), b=(0, 10)))
    assert jax.grad(prior.to_numpyro().log_prob)(9.0) == pytest.approx(-0.021153, abs=1e-6)


def test_the_statistics_that_coverage_uses_keep_the_tails():
    link = Link.of(rp.Model(lambda b: rp.Bernoulli(expit(b)), b=(0, 1000)))
    states = link.states(np.array([[1.0], [50], [900]]))
    (statistic,) = reduce(Geometry(link), 3, states, Accuracy(32, 0.01, thin=False))
    logs = special.log_expit(states[:, :1] * [1, -1])
    assert statistic.coefficients(states) == pytest.approx(logs, abs=1e-12)
    expected = logs @ [[0, 1, 2, 3], [3, 2, 1, 0]] + np.log([1, 3, 3, 1])
    assert statistic.log_rows(states) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (lambda p: rp.Bernoulli(p, logit=p), "exactly one of p, logit, probit, but was given p and logit"),
        (lambda p: rp.Categorical(), "exactly one of probs, logits"),
        (lambda p: rp.Normal(jnp.exp(1j * p), 1), "real and imaginary parts as two components"),
        (lambda p: rp.Normal([p, 2j], 1), "real and imaginary parts"),
        (lambda p: rp.Bernoulli(logit=1j * p), "real and imaginary parts"),
        (lambda p: rp.Binomial(np.array([2, 3]), logit=p * X), r"shapes \(2,\) and \(3,\)"),
        (lambda p: rp.Normal([p, p * X], 1), "arrays of one shape"),
        (lambda p: rp.Normal(p, "1"), "takes numbers"),
        (lambda p: rp.Normal(p, np.ma.masked_values([1.0, 9], 9)), "has masked values"),
        (lambda p: rp.Normal(p * np.ma.masked_values([1.0, 9], 9), 1), "masked array"),
        (lambda p: rp.Normal(p, None), "takes numbers"),
        (lambda p: rp.Poisson(rp.Gamma(p, 1)), "takes numbers"),
    ],
)
def test_a_bad_argument_is_named(family, message):
    with pytest.raises(rp.InputError, match=message):
        rp.solve(rp.Model(family, p=(0.1, 0.9)), 1)

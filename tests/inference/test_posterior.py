import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import expit
from numpy import inf, pi
from scipy import stats

import refprior as rp
from tests.helpers import DOSES, coin, normal, signal

FIVE = [4.1, 5.3, 3.8, 6.0, 4.9]


@pytest.mark.parametrize(
    ("model", "count", "limit", "digits"),
    [
        (signal(), 0, 2.72454, 5),
        (signal(), 3, 4.90104, 5),
        (signal(), 10, 13.33649, 5),
        (signal(154.543), 160, 29.8992, 4),
        (signal(rp.Gamma(4, 0.4), 40), 20, 21.323, 3),
        (signal(0), 40_000, stats.gamma.ppf(0.95, 40_000.5), 4),
    ],
)
def test_upper_limits(model, count, limit, digits):
    assert rp.posterior(model, [count]).marginal("s").ppf(0.95) == pytest.approx(limit, abs=0.51 * 10**-digits)


@pytest.mark.parametrize(("prior", "interval"), [(None, (3.71151, 5.92849)), ("jeffreys", (3.90205, 5.73795))])
def test_the_normal_mean(prior, interval):
    post = rp.posterior(normal(), FIVE, prior, order=["mu", "sigma"])
    assert post.marginal("mu").interval(0.95) == pytest.approx(interval, abs=5e-6)
    assert post.summary()["mu"]["median"] == pytest.approx(4.82)
    assert "median" in repr(post.summary())
    assert len(post.plot().axes) == 2


def test_the_same_posterior_in_log_sigma():
    logged = rp.Model(lambda mu, t: rp.Normal(mu, jnp.exp(t)), mu=(-inf, inf), t=(-inf, inf))
    first, second, q = rp.posterior(normal(), FIVE, order="mu"), rp.posterior(logged, FIVE, order="mu"), [0.05, 0.95]
    assert first.marginal("sigma").ppf(q) == pytest.approx(np.exp(second.marginal("t").ppf(q)), rel=1e-7)


@pytest.mark.parametrize(("prior", "mean"), [("jeffreys", 12), ("reference", 7.63035)])
def test_the_length_of_a_normal_mean(prior, mean):
    def likelihood(r, t, u):
        return rp.Normal(r * jnp.stack([jnp.sin(t) * jnp.cos(u), jnp.sin(t) * jnp.sin(u), jnp.cos(t)]), 1)

    post = rp.posterior(rp.Model(likelihood, r=(0, inf), t=(0, pi), u=(-pi, pi)), [[1, 2, 2]], prior, order=["r"])
    assert post.marginal(lambda r: r**2).mean() == pytest.approx(mean, abs=5e-6)


@pytest.mark.filterwarnings("ignore:the posterior of c is cut off")
def test_the_ld50():
    model = rp.Model(lambda m, c: rp.Binomial(5, expit(jnp.exp(c) * (DOSES - m))), m=(-2, 2), c=(-4, 6))
    post = rp.posterior(model, [[0, 1, 3, 5]], rp.jeffreys(model))
    assert post.marginal("m").ppf([0.025, 0.5, 0.975]) == pytest.approx([-0.324, -0.108, 0.219], abs=5e-4)


def test_eight_schools():
    s = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    model = rp.Model(lambda mu, tau: rp.Normal(mu, jnp.sqrt(s**2 + tau**2)), mu=(-inf, inf), tau=(0, inf))
    post = rp.posterior(model, [[28, 8, -3, 7, -1, 1, 18, 12]], order=["mu", "tau"])
    assert post.marginal("tau").ppf([0.5, 0.95]) == pytest.approx([7.217, 17.951], abs=5e-4)


def test_two_arms():
    arms = rp.Model(lambda p, q: (rp.Binomial(8, p), rp.Binomial(9, q)), p=(0, 1), q=(0, 1))
    post = rp.posterior(arms, ([5], [2]), "jeffreys")
    assert post.marginal(lambda p, q: p - q).cdf(0.123) == pytest.approx(0.125963, abs=5e-7)
    difference = rp.Model(
        lambda d, q: (rp.Binomial(8, q + d), rp.Binomial(9, q)),
        d=(-1, 1),
        q=lambda d: (jnp.maximum(0, -d), jnp.minimum(1, 1 - d)),
    )
    assert rp.posterior(difference, ([5], [2]), order="d").marginal("d").cdf(0.123) == pytest.approx(0.1093, abs=5e-4)


def test_a_million_observations_far_from_the_origin():
    data = np.random.default_rng(0).normal(1e5, 0.01, 10**6)
    expected = stats.t.interval(0.95, len(data) - 1, data.mean(), stats.sem(data))
    found = rp.posterior(normal(), data, order="mu").marginal("mu").interval(0.95)
    assert found == pytest.approx(expected, abs=1e-3 * stats.sem(data))


def test_many_observations_without_a_statistic():
    data = np.random.default_rng(0).standard_cauchy(200_000) + 7
    marginal = rp.posterior(rp.Model(rp.Cauchy, mu=(-inf, inf), sigma=1), data).marginal("mu")
    mu = np.linspace(6.97, 7.03, 61)
    logs = np.array([-np.log1p((data - m) ** 2).sum() for m in mu])
    assert marginal.mean() == pytest.approx(np.average(mu, weights=np.exp(logs - logs.max())), abs=1e-8)


def test_two_modes():
    model = rp.Model(lambda m: rp.Normal(m**2, 0.1), m=(-inf, inf))
    assert rp.posterior(model, [25.0]).marginal("m").cdf(0) == pytest.approx(0.5, abs=1e-8)


@pytest.mark.parametrize("size", [3, 4])
def test_a_regression_with_correlated_coefficients(size):
    x, names = np.linspace(10, 14, 15), list("abc"[: size - 1])
    design = np.vander(x, size - 1, increasing=True)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.3, 15)
    model = rp.Model(
        lambda sigma, **c: rp.Normal(design @ jnp.stack([c[k] for k in names]), sigma),
        **dict.fromkeys(names, (-inf, inf)),
        sigma=(0, inf),
    )
    fit, (squares,), *_ = np.linalg.lstsq(design, y)
    scales = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 15)
    post = rp.posterior(model, [y], "jeffreys")
    for name, centre, scale in zip(names, fit, scales, strict=True):
        assert post.marginal(name).cdf(centre + 2 * scale) == pytest.approx(stats.t.cdf(2, 15), abs=1e-4)


def test_moments_that_do_not_exist_are_not_numbers():
    model = rp.Model(lambda r, b: rp.Normal(jnp.stack([r * b, b]), 1), r=(-inf, inf), b=(-inf, inf))
    ratio = rp.posterior(model, [[2.0, 3.0]], order="r").marginal("r")
    assert (np.isnan(ratio.mean()), ratio.std()) == (True, inf)
    mu = rp.posterior(normal(), FIVE[:3], order="mu").marginal("mu")
    assert (mu.mean(), mu.std()) == (pytest.approx(4.4), inf)
    mu = rp.posterior(normal(), FIVE, order="mu").marginal("mu")
    assert mu.std() == pytest.approx(2**0.5 * stats.sem(FIVE), rel=1e-5)


def test_an_irregular_model():
    post = rp.posterior(rp.Model(rp.Uniform, low=0, high=(0, inf)), [1.2, 3.0, 0.4])
    assert post.marginal("high").ppf([0.1, 0.9]) == pytest.approx(stats.pareto.ppf([0.1, 0.9], 3, scale=3), rel=1e-5)


def test_the_result_says_when_the_range_sets_the_answer():
    with pytest.warns(UserWarning, match="cut off by the upper end"):
        assert rp.posterior(signal(3, 10), [30]).edges == [("s", "upper")]
    assert rp.posterior(signal(3, 100), [2]).notes == rp.posterior(coin(), [1, 1, 1]).notes == []


def test_atoms_give_moments_but_no_intervals():
    post = rp.posterior(coin(), [1, 1], rp.solve(coin(), 2))
    assert post.weights == pytest.approx([0, 1 / 16, 15 / 16], abs=1e-6)
    assert post.marginal("p").mean() == pytest.approx(31 / 32, abs=1e-6)
    with pytest.raises(ValueError, match=r"rp\.reference"):
        post.marginal("p").interval(0.95)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (normal(), [1.0], "improper"),
        (rp.Model(lambda s: rp.Density(lambda x: -jnp.abs(x / s) - jnp.log(2 * s)), s=(0, inf)), [0.0], "improper"),
        (rp.Model(rp.NegativeBinomial, successes=2, p=(0, 1)), [-1], "below every value"),
        (coin(), [0, 1, 2], "row 2 of the data"),
        (signal(), [1, 0.5], "row 1 .* whole numbers"),
        (signal(), [np.nan], "row 0 .* not a finite number"),
        (signal(), 3, "wrap it in a list"),
        (rp.Model(lambda m: rp.Normal(m * np.ones(3), 1), m=(0, 1)), [[1, 2]], r"shape \(n, 3\)"),
        (rp.Model(rp.Uniform, low=0, high=(1, 2)), [1, 5], "row 1 .* no value in the ranges"),
    ],
)
def test_bad_data(model, data, message):
    with pytest.raises(ValueError, match=message):
        rp.posterior(model, data, order=model.names)

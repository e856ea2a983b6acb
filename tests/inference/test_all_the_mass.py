"""A posterior holds every mode, and its stated error is true."""

import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, pi
from scipy import integrate, stats

import refprior as rp

LINE = (-inf, inf)
LEVELS = np.linspace(0.001, 0.999, 41)


def log_normal(x, mean, sigma):
    return -(((x - mean) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * pi))


def assert_follows(marginal, law, tol):
    missed = np.abs(marginal.cdf(law.ppf(LEVELS)) - LEVELS).max()
    assert missed <= marginal.error < tol


@pytest.mark.parametrize(("centre", "count"), [(115, 10), (1e6, 100)])
def test_two_clusters(centre, count):
    post = rp.posterior(rp.Model(rp.Cauchy, mu=LINE, sigma=1), [centre - 15] * count + [centre + 15] * count)
    assert post.marginal().cdf(centre) == pytest.approx(0.5, abs=1e-8)


@pytest.mark.filterwarnings("ignore:the posterior of sigma is cut off")
@pytest.mark.parametrize("centre", [-9000, 3000])
def test_two_clusters_that_are_near_each_other_and_far_from_the_origin(centre):
    cluster = np.random.default_rng(0).normal(20, 0.01, 30)
    post = rp.posterior(rp.Model(rp.Cauchy, mu=LINE, sigma=(1e-3, 0.05)), centre + np.append(cluster, -cluster), "flat")
    assert post.marginal("mu").cdf(centre) == pytest.approx(0.5, abs=1e-6)


def test_switched_labels():
    def mixture(a, b):
        return rp.Density(lambda x: jnp.logaddexp(log_normal(x, a, 1), log_normal(x, b, 1)) - np.log(2))

    data = np.random.default_rng(0).normal([160] * 50 + [175] * 50)
    post = rp.posterior(rp.Model(mixture, a=(0, 300), b=(0, 300)), data, "flat")
    assert post.marginal("a").cdf(167.5) == pytest.approx(0.5, abs=1e-7)


def test_mirror_images_in_three_parameters():
    model = rp.Model(lambda a, b, c: rp.Normal(jnp.stack([a * a, b + c, b * c]), 0.1), a=LINE, b=LINE, c=LINE)
    post = rp.posterior(model, [[400, 50, 400]], "flat")
    assert [post.marginal("a").cdf(0), post.marginal("b").cdf(25)] == pytest.approx([0.5, 0.5], abs=1e-4)
    assert post.error < 1e-4


def test_two_folds_whose_modes_are_no_mirror_images():
    def likelihood(a, b, c):
        return rp.Normal(jnp.stack([(a - 7) ** 2, jnp.abs(b - 3), c + a + b]), 0.01)

    post = rp.posterior(rp.Model(likelihood, a=LINE, b=LINE, c=LINE), [[900, 55, 20]], "flat")
    assert [post.marginal("a").cdf(7), post.marginal("b").cdf(3)] == pytest.approx([0.5, 0.5], abs=1e-5)


def test_modes_on_no_line_through_one_another():
    model = rp.Model(lambda a, b, c: rp.Normal(jnp.stack([jnp.sin(a), b - a, c - b]), 0.05), a=(-1, 30), b=LINE, c=LINE)
    marginal = rp.posterior(model, [[0, 0, 0]], "flat").marginal("a")
    assert np.abs(marginal.cdf([1, 10, 20]) - [0.1, 0.4, 0.7]).max() <= marginal.error < 1e-5


def test_hundreds_of_narrow_modes():
    marginal = rp.posterior(rp.Model(lambda t: rp.Normal(jnp.sin(t), 1e-4), t=(0, 600 * pi)), [0.3], "flat").marginal()
    assert marginal.cdf(pi * np.arange(0, 600, 2)) == pytest.approx(np.arange(300) / 300, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (rp.Model(rp.Bernoulli, logit=LINE), [1, 1, 1]),
        (rp.Model(lambda a, b: rp.Bernoulli(logit=a + b * np.array([-2, -1, 1, 2.5])), a=LINE, b=LINE), [[0, 0, 1, 1]]),
    ],
)
def test_a_likelihood_that_levels_off_under_a_flat_prior(model, data):
    with pytest.raises(rp.InputError, match="improper"):
        rp.posterior(model, data, "flat")


def test_a_frequency_among_thousands_of_aliases_in_little_memory():
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 1000, 30)
    y = rng.normal(np.sin(4.09 * times), 0.3)
    tracemalloc.start()
    post = rp.posterior(rp.Model(lambda w: rp.Normal(jnp.sin(w * times), 0.3), w=(0, 6)), [y])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert post.marginal().interval() == pytest.approx((4.09, 4.09), abs=6e-4)
    assert peak < 3e8


def test_a_frequency_with_its_amplitude_and_phase():
    rng = np.random.default_rng(1)
    times = rng.uniform(0, 100, 30)
    model = rp.Model(lambda w, a, f: rp.Normal(a * jnp.sin(w * times + f), 0.3), w=(0, 6), a=(0, 3), f=(-pi, pi))
    post = rp.posterior(model, [rng.normal(np.sin(4.09 * times + 1), 0.3)], "flat")
    assert post.marginal("w").median() == pytest.approx(4.09, abs=0.01)


def test_a_spike_at_each_observation():
    def spiked(m):
        return rp.Density(
            lambda x: jnp.logaddexp(np.log(0.7) + log_normal(x, m, 1), np.log(0.3) + log_normal(x, m, 1e-3))
        )

    data, m = np.array([0.3, -1.1, 0.9, 2.2, 0.45]), np.linspace(-4, 5, 900_001)
    density = np.prod([0.7 * stats.norm.pdf(m, x) + 0.3 * stats.norm.pdf(m, x, 1e-3) for x in data], axis=0)
    cdf = integrate.cumulative_trapezoid(density, initial=0)
    marginal = rp.posterior(rp.Model(spiked, m=LINE), data, "flat").marginal()
    assert marginal.cdf(m[::1000]) == pytest.approx(cdf[::1000] / cdf[-1], abs=1e-6)


def test_a_density_that_underflows_is_right_or_refused():
    def exponential(m):
        return rp.Density(lambda x: jnp.log(jnp.exp(-((x - m) ** 2) / 2) / np.sqrt(2 * pi)))

    def opaque(m):
        return rp.Density(lambda x: jnp.log(jnp.sinh(1e-9 * jnp.exp(log_normal(x, m, 1))) * 1e9))

    data = [0] * 9 + [44]
    assert_follows(
        rp.posterior(rp.Model(exponential, m=LINE), data, "flat").marginal(), stats.norm(4.4, 0.1**0.5), 1e-9
    )
    with pytest.raises(rp.InputError, match="underflows"):
        rp.posterior(rp.Model(opaque, m=LINE), data, "flat")


@pytest.mark.parametrize(("trials", "tol"), [(10**6, 1e-8), (10**8, 1e-6)])
def test_all_successes(trials, tol):
    marginal = rp.posterior(rp.Model(lambda p: rp.Binomial(trials, p), p=(0, 1)), [trials]).marginal()
    rest = stats.beta(0.5, trials + 0.5)
    p = 1 - rest.ppf(LEVELS)
    assert np.abs(marginal.cdf(p) - rest.sf(1 - p)).max() <= marginal.error < tol


@pytest.mark.parametrize("width", [0.1, pytest.param(0.01, marks=pytest.mark.slow)])
def test_a_curved_ridge(width):
    model = rp.Model(lambda a, b: rp.Normal(jnp.stack([a, b - a * a]), np.array([1, width])), a=LINE, b=LINE)
    assert_follows(rp.posterior(model, [[0, 0]], "flat").marginal("a"), stats.norm(), 1e-5)


@pytest.mark.slow
def test_a_ridge_too_thin_to_follow_says_so():
    model = rp.Model(lambda a, b: rp.Normal(jnp.stack([a, b - a * a]), np.array([1, 1e-4])), a=LINE, b=LINE)
    with pytest.warns(UserWarning, match="only good to"):
        assert_follows(rp.posterior(model, [[0, 0]], "flat").marginal("a"), stats.norm(), inf)


def test_a_regression_on_timestamps():
    steps = np.arange(10)
    y = np.random.default_rng(0).normal(2 * steps)
    post = rp.posterior(rp.Model(lambda a, b: rp.Normal(a + b * (1.7e9 + steps), 1), a=LINE, b=LINE), [y], "jeffreys")
    assert_follows(post.marginal("b"), stats.norm(np.polyfit(steps, y, 1)[0], 82.5**-0.5), 1e-4)


def test_mass_below_the_least_float():
    model = rp.Model(lambda s, b: (rp.Poisson(s), rp.Poisson(b)), s=(0, inf), b=rp.Gamma(0.01, 0.01))
    marginal, b = rp.posterior(model, ([3], [0]), "flat").marginal("b"), np.array([1e-300, 1e-30, 1e-3])
    assert marginal.cdf(b) == pytest.approx(stats.gamma(0.01, scale=1 / 1.01).cdf(b), abs=1e-7)


def test_far_tails_keep_their_digits():
    alone = rp.posterior(rp.Model(rp.Normal, mu=LINE, sigma=1), [0]).marginal()
    assert [alone.sf(9), alone.cdf(-12), alone.pdf(inf)] == pytest.approx(
        [stats.norm.sf(9), stats.norm.sf(12), 0], 1e-6, 0
    )
    pair = rp.posterior(rp.Model(lambda a, b: rp.Normal(jnp.stack([a, b]), 1), a=LINE, b=LINE), [[0, 0]], "flat")
    assert pair.marginal("a").sf(9) == pytest.approx(stats.norm.sf(9), 1e-3, 0)


def test_a_posterior_as_the_next_prior():
    model = rp.Model(rp.Cauchy, mu=LINE, sigma=1)
    first = rp.posterior(model, [1000] * 50)
    together = rp.posterior(model, [1000] * 50 + [-500])
    assert rp.posterior(model, [-500], first).marginal().median() == pytest.approx(
        together.marginal().median(), abs=1e-8
    )


def test_a_likelihood_that_is_nan_beside_the_mass():
    with pytest.raises(rp.InputError, match=r"NaN|must be"):
        rp.posterior(rp.Model(lambda t: rp.Normal(jnp.sqrt(t + 1), 1), t=(-5, 5)), [0.2], "flat")


@pytest.mark.parametrize(("n", "truth"), [(1, 10), (1000, 1e3)])
def test_coverage_sees_the_mirror_image(n, truth):
    model = rp.Model(lambda t: rp.Normal(t * t, 1), t=LINE)
    assert rp.coverage(model, n, {"t": truth}, 0.9, "flat", side="lower").value == pytest.approx(1)


def test_coverage_with_switched_labels():
    """Half of the mass lies far below the truth, so the central 90% interval misses it in a tenth of the data sets."""
    model = rp.Model(lambda a, b: rp.Normal(jnp.stack([a + b, a * b]), 0.1), a=LINE, b=LINE)
    found = rp.coverage(model, 1, {"a": 10, "b": 3}, 0.9, "flat", parameter="a", draws=2000)
    assert found.value == pytest.approx(0.9, abs=3 * found.standard_error)

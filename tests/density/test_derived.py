from functools import cache
from math import inf, nan

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import refprior as rp

LINE = (-inf, inf)
COUNTS = (10, 11, 9, 10)
LEVELS = special.expit(np.linspace(-12, 12, 601))
slow = pytest.mark.slow


@cache
def normals(*means):
    """Independent unit normals a, b, ..."""
    names = "abcd"[: len(means)]
    model = rp.Model(lambda **p: rp.Normal(jnp.stack([p[name] for name in names]), 1), **dict.fromkeys(names, LINE))
    return rp.posterior(model, [list(means)], "flat")


@cache
def rates(size):
    names = "abcd"[:size]
    model = rp.Model(lambda **p: tuple(rp.Binomial(20, p[name]) for name in names), **dict.fromkeys(names, (0, 1)))
    return rp.posterior(model, tuple([count] for count in COUNTS[:size]), "flat")


@cache
def student(df):
    return rp.posterior(rp.Model(lambda a: rp.StudentT(df, a, 1), a=LINE), [0.0], "flat")


def largest_rate(size):
    return lambda x: np.prod([stats.beta.cdf(x, count + 1, 21 - count) for count in COUNTS[:size]], axis=0)


def absolute_moment(power, size=1):
    """Of the length of a standard normal vector."""
    return 2 ** (power / 2) * special.gamma((size + power) / 2) / special.gamma(size / 2)


def check_cdf(marginal, cdf, tolerance):
    x = marginal.ppf(LEVELS)
    x = np.append(x, (x[1:] + x[:-1]) / 2)
    worst = np.abs(marginal.cdf(x) - cdf(x)).max()
    assert worst < tolerance
    assert worst <= marginal.error < 10 * tolerance


@pytest.mark.parametrize(
    ("function", "cdf"),
    [
        (lambda a: jnp.exp(a), stats.lognorm(1).cdf),
        (lambda a: -a, stats.norm.cdf),
        (lambda a: a * a, stats.chi2(1).cdf),
        (lambda a: 1 / a, lambda x: 0.5 + (x > 0) - stats.norm.cdf(1 / x)),
        (lambda a: 1.0 * (a > 0.3), lambda x: np.where(x < 1, stats.norm.cdf(0.3), 1)),
        (lambda a: jnp.floor(abs(3 * a)), lambda x: stats.halfnorm.cdf((np.floor(x) + 1) / 3)),
    ],
)
def test_a_function_of_one_parameter_is_as_exact_as_the_parameter(function, cdf):
    check_cdf(normals(0).marginal(function), cdf, 1e-9)


@pytest.mark.parametrize(
    ("function", "cdf", "tolerance"),
    [
        (lambda a, b: a - 2 * b, stats.norm(0, 5**0.5).cdf, 1e-7),
        (lambda a, b: a * a + b * b, stats.chi2(2).cdf, 2e-5),
        (lambda a, b: (a - b) ** 2 / 2, stats.chi2(1).cdf, 2e-5),
        (lambda a, b: jnp.floor(a + b), lambda x: stats.norm.cdf(np.floor(x) + 1, 0, 2**0.5), 1e-7),
        (lambda a, b: jnp.maximum(a + b, 0), stats.norm(0, 2**0.5).cdf, 1e-6),
        pytest.param(lambda a, b: a / b, stats.cauchy.cdf, 1e-4, marks=slow),
    ],
)
def test_folds_steps_and_poles_in_two_parameters(function, cdf, tolerance):
    check_cdf(normals(0, 0).marginal(function), cdf, tolerance)


@pytest.mark.parametrize("size", [2, pytest.param(4, marks=slow)])
def test_the_largest_of_several_rates(size):
    marginal = rates(size).marginal(lambda **p: jnp.max(jnp.stack(list(p.values()))))
    check_cdf(marginal, largest_rate(size), 1e-4)
    assert list(marginal.ppf([0, 1])) == [0, 1]


@slow
@pytest.mark.parametrize("size", [3, 4])
def test_a_sum_of_squares(size):
    marginal = normals(*[0] * size).marginal(lambda **p: sum(value**2 for value in p.values()))
    check_cdf(marginal, stats.chi2(size).cdf, 1e-4)
    assert (marginal.mean(), marginal.var()) == pytest.approx((size, 2 * size), rel=3e-5)


def test_two_modes_far_apart():
    model = rp.Model(lambda a, b: rp.Normal(jnp.stack([abs(a), b]), 1), a=LINE, b=LINE)
    marginal = rp.posterior(model, [[30.0, 0.0]], "flat").marginal(lambda a, b: a + b)
    check_cdf(marginal, lambda x: stats.norm.cdf(x[:, None], [-30, 30], 2**0.5).mean(1), 1e-5)


def test_the_ends_and_the_far_tails():
    marginal = normals(0).marginal(lambda a: jnp.exp(a))
    assert marginal.interval(0.95, "lower") == (pytest.approx(stats.lognorm.ppf(0.05, 1)), inf)
    assert marginal.ppf(0) == marginal.pdf(inf) == normals(0).marginal().pdf(inf) == 0
    assert marginal.sf(np.exp(9)) == pytest.approx(stats.norm.sf(9), rel=1e-3, abs=0)
    assert marginal.pdf([0.5, 2]) == pytest.approx(stats.lognorm.pdf([0.5, 2], 1), rel=1e-6)
    assert list(normals(0, 0).marginal(lambda a, b: (a - 1) ** 2 + b * b).ppf([0, 1])) == [0, inf]
    assert list(normals(0).marginal(lambda a: jnp.sin(a)).ppf([0, 1])) == pytest.approx([-1, 1])
    assert normals(0).marginal(lambda a: jnp.log(abs(jnp.tanh(a - 0.3)))).ppf(0) == -inf


def test_moments_that_heavy_tails_carry():
    arms = rp.Model(lambda p, q: (rp.Binomial(8, p), rp.Binomial(9, q)), p=(0, 1), q=(0, 1))
    assert rp.posterior(arms, ([5], [2]), "jeffreys").marginal(lambda p, q: p / q).std() == pytest.approx(4.96879)
    assert normals(0).marginal(lambda a: jnp.exp(2 * a)).std() == pytest.approx(stats.lognorm.std(2), rel=1e-6)
    assert student(2.4).marginal().var() == pytest.approx(6, rel=1e-6)


@pytest.mark.parametrize(
    ("means", "function", "first", "second"),
    [
        ((0,), lambda a: jnp.log(abs(a)), -0.6351814227, 0.6351814227**2 + np.pi**2 / 8),
        ((0,), lambda a: abs(a) ** -0.2, absolute_moment(-0.2), absolute_moment(-0.4)),
        ((0,), lambda a: abs(a) ** -0.7, absolute_moment(-0.7), inf),
        ((0,), lambda a: a > 4, stats.norm.sf(4), stats.norm.sf(4)),
        ((0, 0), lambda a, b: abs((a + b) / 2**0.5) ** -0.41, absolute_moment(-0.41), absolute_moment(-0.82)),
        ((0, 0), lambda a, b: 1 / jnp.hypot(a, b), absolute_moment(-1, 2), inf),
    ],
)
def test_moments_with_poles_and_steps(means, function, first, second):
    marginal = normals(*means).marginal(function)
    assert (marginal.mean(), marginal.var()) == pytest.approx((first, second - first**2), rel=3e-5)


@pytest.mark.parametrize(
    ("marginal", "mean"),
    [
        (lambda: normals(1, 2).marginal(lambda a, b: a / b), nan),
        (lambda: normals(1, 2).marginal(lambda a, b: a + 1e-3 / b), nan),
        (lambda: normals(0).marginal(lambda a: -((a - 6) ** -2)), -inf),
        (lambda: student(1.0).marginal(), nan),
        (lambda: student(30.0).marginal(lambda a: jnp.exp(a)), inf),
    ],
)
def test_a_mean_that_diverges(marginal, mean):
    marginal = marginal()
    np.testing.assert_equal((marginal.mean(), marginal.std(), marginal.notes), (mean, inf, []))


def test_a_pole_does_not_hide_a_tail_that_diverges():
    marginal = student(1.0).marginal(lambda a: abs(a) + abs(a) ** -0.2)
    with pytest.warns(UserWarning, match="given as NaN"):
        assert np.isnan(marginal.mean())


def test_a_moment_on_the_edge_of_diverging_is_nan_with_a_note():
    with pytest.warns(UserWarning, match="edge of diverging"):
        assert np.isnan(student(2.002).marginal().var())
    summary = student(2.002).summary()
    assert "for a, the variance is on the edge of diverging" in repr(summary)
    assert summary.errors["a"] == student(2.002).marginal().error


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda a: jnp.log(a), "NaN"), (lambda a: 2.0, "constant 2"), (lambda a: jnp.exp(1j * a), "complex")],
)
def test_a_quantity_without_a_distribution_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        normals(0).marginal(function)


@slow
def test_a_density_that_jumps_to_zero_along_a_slanted_wall():
    data = np.linspace(1, 3, 10)
    model = rp.Model(rp.Uniform, low=LINE, high=lambda low: (low, inf))
    marginal = rp.posterior(model, data, "flat").marginal(lambda low, high: 2 / (high - low))
    check_cdf(marginal, stats.beta(8, 2).cdf, 1e-4)

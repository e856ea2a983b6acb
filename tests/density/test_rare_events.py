"""Derived quantities whose answer lies in very little of the mass."""

import warnings
from math import inf

import numpy as np
import pytest
from scipy import stats

from tests.density.test_derived import normals, slow

TAILS = np.array([1e-6, 1e-9, 1e-13])


@pytest.mark.parametrize(
    ("means", "function", "law"),
    [
        ((0, 0), lambda a, b: a + b, stats.norm(0, 2**0.5)),
        ((0, 0), lambda a, b: a / b, stats.cauchy()),
        pytest.param((0, 0), lambda a, b: a * a + b * b, stats.chi2(2), marks=slow),
        pytest.param((0, 0, 0), lambda a, b, c: a + b - c, stats.norm(0, 3**0.5), marks=slow),
    ],
)
def test_far_tails_of_several_parameters(means, function, law):
    marginal = normals(*means).marginal(function)
    with pytest.warns(UserWarning, match="a tail of 1e-13 lies inside the error"):
        low, high = marginal.ppf([TAILS, 1 - TAILS])
    for found in (law.cdf(low), law.sf(high), marginal.cdf(law.ppf(TAILS)), marginal.sf(law.isf(TAILS))):
        assert found == pytest.approx(TAILS, rel=0.1, abs=0)
    x = np.linspace(*law.ppf([1e-10, 1 - 1e-10]), 2001)
    assert (np.diff(marginal.cdf(x)) >= 0).all()
    assert marginal.cdf(x) + marginal.sf(x) == pytest.approx(1, abs=1e-15)


def test_ordinary_levels_and_draws_do_not_warn():
    marginal = normals(0, 0).marginal(lambda a, b: a * a + b * b)
    with warnings.catch_warnings(action="error"):
        assert list(marginal.ppf([0, 0.99, 1])) == pytest.approx([0, stats.chi2(2).ppf(0.99), inf], rel=1e-3)
        assert marginal.rvs(200_000, 0).mean() == pytest.approx(2, abs=0.02)


def test_far_quantiles_of_one_parameter_that_falls_or_folds():
    folded = normals(0).marginal(lambda a: a * a)
    assert stats.chi2(1).sf(folded.ppf(1 - TAILS)) == pytest.approx(TAILS, rel=1e-2, abs=0)
    assert stats.chi2(1).cdf(folded.ppf(TAILS[:2])) == pytest.approx(TAILS[:2], rel=1e-3, abs=0)
    assert normals(0).marginal(lambda a: -a).ppf(1e-18) == pytest.approx(stats.norm.ppf(1e-18), rel=1e-4)


@pytest.mark.parametrize(
    ("means", "function", "mass"),
    [
        ((0, 0), lambda a, b: (a - 1) ** 2 + (b - 1) ** 2 < 0.0025, stats.ncx2(2, 2).cdf(0.0025)),
        ((0,), lambda a: abs(a - 0.3) < 1e-5, 2e-5 * stats.norm.pdf(0.3)),
    ],
)
def test_the_indicator_of_a_small_region(means, function, mass):
    marginal = normals(*means).marginal(function)
    assert marginal.mean() == pytest.approx(mass, rel=1e-4)
    assert list(marginal.ppf([0, 1])) == [0, 1]


def test_a_thin_strip_is_as_good_as_it_says():
    marginal = normals(0, 0).marginal(lambda a, b: abs(a - b) < 1e-3)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert marginal.mean() == pytest.approx(2 * stats.norm.cdf(1e-3 / 2**0.5) - 1, rel=5e-3)

"""Under a budget, a sweep compares with Jeffreys' prior tilted to meet it."""

from math import log

import numpy as np
import pytest
from scipy import integrate, special, stats

import refprior as rp
from tests.helpers import coin, normal


@pytest.mark.parametrize("ends", [(-12, 12), (-np.inf, np.inf)])
def test_a_power_limit_tilts_the_flat_prior_into_a_normal(ends):
    rows = rp.sweep(normal(ends, 1), [1, 10], cost=lambda mu: mu**2, budget=1)
    assert [row.jeffreys_information for row in rows] == pytest.approx([log(2) / 2, log(11) / 2], abs=1e-9)
    assert rows.limit.marginal("mu").cdf([-1, 2]) == pytest.approx(stats.norm.cdf([-1, 2]), abs=1e-8)
    assert rows[0].optimum.limit().label == rows.limit.label == "tilted Jeffreys"
    best = rows[1].optimum
    above = best.weights.cumsum() - stats.norm.cdf(best.points["mu"])
    assert rows[1].kolmogorov == pytest.approx(np.abs([above, above - best.weights]).max(), abs=1e-8)


def test_a_mean_limit_tilts_the_poissons_prior_into_a_gamma():
    (row,) = rp.sweep(rp.Model(rp.Poisson, rate=(0, np.inf)), 1, cost=lambda rate: rate, budget=1)

    def noise(root):
        return special.entr(stats.poisson.pmf(np.arange(400), root**2)).sum() * 2 * stats.norm.pdf(root)

    expected = stats.nbinom(0.5, 1 / 3).entropy() - integrate.quad(noise, 0, 12)[0]
    assert row.jeffreys_information == pytest.approx(expected, abs=1e-8)


def test_a_prior_that_meets_the_budget_is_not_tilted():
    rows = rp.sweep(coin(), 1, cost=lambda p: p, budget=0.6)
    assert rows.limit.label == "Jeffreys"
    assert rows[0].jeffreys_information == pytest.approx(1 - log(2), abs=1e-8)


def test_a_step_in_the_cost_moves_mass_across_it():
    rows = rp.sweep(coin(), 1, cost=lambda p: 1.0 * (p > 0.4), budget=0.1)
    arcsine = stats.beta(0.5, 0.5).cdf
    assert rows.limit.marginal("p").cdf([0.2, 0.4]) == pytest.approx([0.9 * arcsine(0.2) / arcsine(0.4), 0.9], abs=1e-8)

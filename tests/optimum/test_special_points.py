"""Jumps at 0, points of no width, costs that are infinite at an end, and budgets that only the cheapest points meet."""

from math import inf

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import refprior as rp
from refprior.optimum.views import sections

pytestmark = pytest.mark.filterwarnings("error")


def normal(ends):
    return rp.Model(rp.Normal, mu=ends, sigma=1)


def information(means, weights):
    """Of a unit normal with these means, in NumPy."""
    x = np.arange(means.min() - 10, means.max() + 10, 0.02)
    return special.entr(stats.norm.pdf(x[:, None], means) @ weights).sum() * 0.02 - stats.norm.entropy()


@pytest.mark.parametrize(
    ("ends", "cost"),
    [
        ((0, 5), lambda mu: 1.0 * (mu > 0)),
        ((-3, 5), lambda mu: 1.0 * (mu != 0)),
        ((0, 5), lambda mu: 1.0 * (mu**2 > 0)),
    ],
)
def test_the_budget_holds_in_numpy_where_the_cost_jumps_at_zero(ends, cost):
    best = rp.solve(normal(ends), cost=cost, budget=0.2)
    assert best.weights @ cost(best.points["mu"]) == pytest.approx(0.2, abs=1e-9)


@pytest.mark.parametrize("link", [lambda xp, m: m + 3 * (m > 0), lambda xp, m: 2 * xp.sign(m) + m])
def test_the_information_holds_in_numpy_where_the_link_jumps_at_zero(link):
    best = rp.solve(rp.Model(lambda m: rp.Normal(link(jnp, m), 1), m=(-2, 3)))
    assert information(link(np, best.points["m"]), best.weights) == pytest.approx(best.information, abs=1e-9)


@pytest.mark.parametrize("free", [0.0, 1.3])
def test_a_free_point_of_no_width_is_used(free):
    best = rp.solve(normal((-3.3, 5.1)), cost=lambda mu: jnp.where(mu != free, 1 + mu**2, 0), budget=2)
    rival = information(np.array([-2.5, free, 2.5]), np.array([0.137, 0.726, 0.137]))
    assert best.information > rival > np.log(2) / 2
    assert best.weights[best.points["mu"] == free].sum() > 0.4


def test_a_cost_that_counts_nonzero_parameters_splits_between_independent_ones():
    one = rp.solve(
        rp.Model(lambda a: rp.Bernoulli(logit=a), a=(-2.3, 3)), 3, cost=lambda a: 1.0 * (a != 0), budget=0.15
    )
    model = rp.Model(lambda a, b: rp.Bernoulli(logit=jnp.stack([a, b])), a=(-2.3, 3), b=(-2.3, 3))
    both = rp.solve(model, 3, cost=lambda a, b: 1.0 * (a != 0) + 1.0 * (b != 0), budget=0.3)
    assert both.information == pytest.approx(2 * one.information, abs=1e-6)


def test_the_tip_of_a_thin_wedge_is_reached():
    model = rp.Model(lambda a, b: rp.Bernoulli(jnp.stack([a, b])), a=(0, 1), b=(0, 1))
    best = rp.solve(model, 3, cost=lambda a, b: 1.0 * (abs(b - 0.3 * a - 0.31) >= 0.08 * (0.93 - a)), budget=0.05)
    assert np.hypot(best.points["a"] - 0.93, best.points["b"] - 0.589).min() < 1e-5


def test_a_budget_of_zero_confines_the_prior_to_where_the_cost_is_zero():
    best = rp.solve(normal((-inf, inf)), cost=lambda mu: jnp.maximum(abs(mu) - 2, 0), budget=0)
    assert best.information == pytest.approx(rp.solve(normal((-2, 2))).information, abs=1e-8)
    best = rp.solve(normal((-5, 5)), cost=lambda mu: (mu**2 - 2) ** 2, budget=0)
    assert best.information == pytest.approx(information(np.sqrt(2) * np.array([-1, 1]), np.full(2, 0.5)), abs=1e-8)
    with pytest.raises(rp.InputError, match="no prior can meet"):
        rp.solve(normal((-5, 5)), cost=lambda mu: (mu**2 - 2) ** 2 + 1e-20, budget=0)


def test_an_end_at_which_the_cost_is_infinite_is_left_out():
    options = {"n": 10, "cost": lambda p: -jnp.log(p * (1 - p)), "budget": 2}
    inner = rp.solve(rp.Model(rp.Bernoulli, p=(1e-6, 1 - 1e-6)), **options)
    assert rp.solve(rp.Model(rp.Bernoulli, p=(0, 1)), **options).information == pytest.approx(
        inner.information, abs=1e-8
    )


def test_an_infinite_cost_between_finite_ones_is_refused_with_its_place():
    with pytest.raises(rp.InputError, match="is inf at mu="):
        rp.solve(normal((-6, 6)), cost=lambda mu: jnp.where((abs(mu) < 1) | (abs(mu - 4) < 0.2), mu**2, inf), budget=2)


def test_no_density_is_compared_where_the_affordable_points_have_no_volume():
    rows = rp.sweep(normal((0, 5)), [1], cost=lambda mu: 1.0 * (mu > 0), budget=0.2)
    assert rows.limit is None
    assert rows[0].jeffreys_information is None


def test_an_atom_that_is_shared_among_close_points_is_drawn_as_one():
    best = rp.solve(normal((-inf, inf)), cost=lambda mu: jnp.minimum((mu - 4) ** 2, abs(mu + 6)), budget=0.5)
    (panel,) = sections([best], None)["atoms"][1]
    assert panel.keywords["weights"][panel.keywords["resolved"]].sum() > 0.99


@pytest.mark.parametrize("special_value", [0.0, 1.3])
def test_a_point_of_no_width_in_the_link_is_used(special_value):
    best = rp.solve(rp.Model(lambda m: rp.Normal(jnp.where(m == special_value, 40, m), 1), m=(-1.1, 2.3)))
    assert np.exp(best.information) == pytest.approx(1 + np.exp(rp.solve(normal((-1.1, 2.3))).information), abs=1e-8)


def test_a_jump_at_zero_raises_no_warning():
    model = rp.Model(lambda m: rp.Bernoulli(jnp.where(m > 0, 0.6 + 0.3 * m, 0.1 - 0.1 * m)), m=(-1, 1))
    ends = rp.solve(rp.Model(rp.Bernoulli, p=(0.1, 0.9)), 3)
    assert rp.solve(model, 3).information == pytest.approx(ends.information, abs=1e-9)

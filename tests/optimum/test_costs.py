"""A bound over a range holds with any cost, and a bump in the link is found."""

from math import log

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import ndtr
from scipy import optimize, special, stats

import refprior as rp
from tests.helpers import coin, normal

LINE = (-np.inf, np.inf)
COINS = rp.Model(lambda a, b: (rp.Bernoulli(a), rp.Bernoulli(b)), a=(0, 1), b=(0, 1))


def lowest_bound(divergences, excess):
    """The least, over prices, of the largest D - price · excess."""
    low, high = 0.0, 1e3
    for _ in range(80):
        price = (low + high) / 2
        low, high = (price, high) if excess[(divergences - price * excess).argmax()] > 0 else (low, price)
    return (divergences - high * excess).max()


def test_a_well_where_the_link_is_saturated():
    model = rp.Model(lambda x: rp.Poisson(1 + 20 * x**4 / (1 + x**4)), x=(0, 100))
    best = rp.solve(model, cost=lambda x: jnp.minimum(x**2, (x - 40) ** 2), budget=0.1)

    def rows(x):
        return stats.poisson.pmf(np.arange(90), 1 + 20 * x[:, None] ** 4 / (1 + x[:, None] ** 4))

    x = np.linspace(0, 100, 20_001)
    divergences = special.rel_entr(rows(x), best.weights @ rows(best.points["x"])).sum(1)
    assert best.information > 0.92152
    assert lowest_bound(divergences, np.minimum(x**2, (x - 40) ** 2) - 0.1) <= best.upper_bound + 1e-12


@pytest.mark.parametrize("ends", [(-50, 50), LINE])
def test_wells_beyond_where_the_link_changes(ends):
    model = rp.Model(lambda x: rp.Bernoulli(ndtr(x)), x=ends)
    best = rp.solve(model, cost=lambda x: jnp.minimum((x - 20) ** 2, (x + 20) ** 2), budget=0.01)
    assert best.information == pytest.approx(log(2), abs=1e-9)

    def z_channel(share):
        p = special.ndtr(-np.sqrt(0.01 / share))
        mean = share * p + 1 - share
        return special.entr([mean, 1 - mean]).sum() - share * special.entr([p, 1 - p]).sum()

    best = rp.solve(model, cost=lambda x: jnp.minimum(x**2, (x - 20) ** 2), budget=0.01)
    expected = -optimize.minimize_scalar(lambda share: -z_channel(share), bounds=(0.1, 0.9)).fun
    assert best.information == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("cost", "budget"),
    [
        (lambda p, xp: 1 - xp.exp(-(((p - 0.31) / 1e-4) ** 2)) - 0.9 * xp.exp(-(((p - 0.83) / 2e-4) ** 2)), 0.1),
        (lambda p, xp: p + 0.003 * xp.floor(200.3 * p), 0.3),
        (lambda p, xp: p + 0.05 * xp.sin(300 * p), 0.1),
    ],
    ids=["narrow wells", "small steps", "ripples"],
)
def test_an_awkward_cost(cost, budget):
    best = rp.solve(coin(), 10, cost=lambda p: cost(p, jnp), budget=budget)
    p = np.linspace(0, 1, 100_001)
    marginal = best.weights @ stats.binom.pmf(np.arange(11), 10, best.points["p"][:, None])
    divergences = special.rel_entr(stats.binom.pmf(np.arange(11), 10, p[:, None]), marginal).sum(1)
    assert best.weights @ cost(best.points["p"], np) <= budget + 1e-12
    assert lowest_bound(divergences, cost(p, np) - budget) <= best.upper_bound + 1e-12


def test_narrow_wells_in_two_parameters():
    def cost(a, b):
        wells = [jnp.exp(-((a - x) ** 2 + (b - y) ** 2) / 0.003**2) for x, y in ((0.213, 0.77), (0.813, 0.17))]
        return 1 - wells[0] - wells[1]

    best = rp.solve(COINS, 8, cost=cost, budget=1e-12)
    heads = np.arange(9)
    rows = [
        np.outer(stats.binom.pmf(heads, 8, a), stats.binom.pmf(heads, 8, b)).ravel()
        for a, b in ((0.213, 0.77), (0.813, 0.17))
    ]
    assert best.information == pytest.approx(rp.capacity(rows).information, abs=1e-6)


def test_the_least_cost_is_the_true_one():
    with pytest.raises(rp.InputError, match=r"the least cost is 1$"):
        rp.solve(COINS, cost=lambda a, b: 1 + 100 * abs(a - 0.77 * b - 0.11) + abs(a + b - 0.93), budget=0.5)
    with pytest.raises(rp.InputError, match=r"on this grid: the least cost at its points is 0\.3$"):
        rp.solve(coin(), grid={"p": [0, 1]}, cost=lambda p: abs(p - 0.3), budget=0.1)


@pytest.mark.parametrize(("centre", "width"), [((0.377, 0.612), 0.003), ((0.377, 0.612, 0.93), 0.03)])
def test_a_bump_in_the_link(centre, width):
    def likelihood(**values):
        x = jnp.stack(list(values.values()))
        bump = jnp.maximum(1 - jnp.sum((x - np.array(centre)) ** 2) / (width / 2) ** 2, 0) ** 2
        return rp.Bernoulli(0.2 + 0.3 * x.mean() + (0.7 - 0.3 * x.mean()) * bump)

    best = rp.solve(rp.Model(likelihood, **dict.fromkeys("abc"[: len(centre)], (0, 1))))
    assert best.information == pytest.approx(rp.capacity([[0.2, 0.8], [0.9, 0.1]]).information, abs=1e-6)


@pytest.mark.parametrize(("n", "centre"), [(1, 0), (100, 12345.6)])
def test_a_power_limit_on_the_whole_line(n, centre):
    best = rp.solve(normal(sigma=1), n, cost=lambda mu: (mu - centre) ** 2, budget=1)
    assert best.information - 1e-11 <= log(1 + n) / 2 <= best.upper_bound <= best.information + 1e-9
    assert best.bound == "searched"
    assert not best.resolved[np.abs(best.points["mu"] - centre) < 2].any()


def test_a_second_well_far_out_on_the_line_is_worth_a_bit():
    best = rp.solve(normal(sigma=1), cost=lambda mu: jnp.minimum(mu**2, (mu - 500) ** 2), budget=1)
    assert best.information == pytest.approx(1.5 * log(2), abs=1e-9)


def test_a_poisson_with_only_a_mean_limit():
    best = rp.solve(rp.Model(rp.Poisson, rate=(0, np.inf)), cost=lambda rate: rate, budget=1)
    counts, rates = np.arange(1200), np.linspace(0, 30, 3001) ** 2
    # A trace of a heavy-tailed law makes this a bound at rates far beyond the last atom.
    marginal = best.weights @ stats.poisson.pmf(counts, best.points["rate"][:, None])
    marginal = (1 - 1e-11) * marginal + 1e-11 / (counts + 1) / (counts + 2)
    divergences = special.rel_entr(stats.poisson.pmf(counts, rates[:, None]), marginal).sum(1)
    assert best.information == pytest.approx(0.6016388038, abs=1e-9)
    assert lowest_bound(divergences, rates - 1) <= best.upper_bound + 1e-12


def test_one_infinite_range_of_two():
    model = rp.Model(lambda a, p: (rp.Normal(a, 1), rp.Bernoulli(p)), a=LINE, p=(0, 1))
    best = rp.solve(model, cost=lambda a: a**2, budget=1)
    assert best.information <= 1.5 * log(2) <= best.upper_bound


@pytest.mark.parametrize(
    ("model", "cost", "where"),
    [
        (normal(sigma=1), lambda mu: jnp.exp(mu), "mu nears -inf"),
        (normal(sigma=1), lambda mu: 2000 * (1 - jnp.exp(-(mu**2))), "mu nears -inf"),
        (rp.Model(rp.Exponential, rate=(0, np.inf)), lambda rate: rate, "rate nears 0"),
    ],
)
def test_a_cost_that_does_not_hold_the_prior_in_is_refused(model, cost, where):
    with pytest.raises(ValueError, match=f"information is infinite.*{where}, and the cost does not rise"):
        rp.solve(model, 1000, cost=cost, budget=1)


@pytest.mark.parametrize("top", [30, np.inf])
def test_the_rayleigh_channel_has_two_atoms(top):
    model = rp.Model(lambda x: rp.Exponential(1 / (1 + x**2)), x=(0, top))
    best = rp.solve(model, cost=lambda x: x**2, budget=1)
    assert best.information == pytest.approx(0.19554697, abs=5e-9)
    assert best.points["x"][best.resolved] == pytest.approx([0, 2.4222], abs=1e-4)
    assert best.weights[best.resolved].sum() > 1 - 1e-6

"""Bounds where the link or the cost has kinks, cusps, cones and jumps."""

import jax.numpy as jnp
import numpy as np
import pytest

import refprior as rp
from benchmarks.campaigns.two_parameters import Case

SQUARE = {"a": (0, 1), "b": (0, 1)}
slow = pytest.mark.slow


def coins(chances):
    return rp.Model(lambda a, b: tuple(map(rp.Bernoulli, chances(a, b))), **SQUARE)


def coin_capacity(low, high, n):
    return rp.solve(rp.Model(rp.Bernoulli, p=(low, high)), n).information


def assert_brackets(best, capacity):
    assert best.information - 1e-8 <= capacity <= best.upper_bound + 1e-8
    assert best.gap <= 1e-6


def test_a_kinked_cost():
    best = rp.solve(coins(lambda a, b: (a, b)), 8, cost=lambda a, b: abs(a - 0.3) + abs(b - 0.7), budget=0.15)
    assert 0.987953827 <= best.upper_bound <= 0.987953827 + 1e-6
    assert best.resolved.all()


def test_an_oblique_cusp():
    best = rp.solve(coins(lambda a, b: (0.97 - 0.6 * abs(a - 0.77 * b - 0.17) ** 0.5, 0.1 + 0.8 * b)), 10)
    assert 1.587929810 <= best.upper_bound <= 1.587929810 + 1e-6
    assert best.resolved.all()


# Each covers [0, 1] as s passes 0, and nears 0 only there. The coins then fill a rectangle, and their capacities add.
DEPTHS = {
    "fold": lambda s: jnp.minimum(4 * abs(s), 1),
    "cube root": lambda s: jnp.minimum(4 * abs(s), 1) ** (1 / 3),
    "jump": lambda s: jnp.where(s > 0, jnp.minimum(4 * s, 1), 0.5),
}


@pytest.mark.parametrize("name", ["fold", pytest.param("cube root", marks=slow)])
def test_a_curved_crease(name):
    model = coins(lambda a, b: (0.95 - 0.8 * DEPTHS[name](a - 0.2 - 0.5 * b * b), 0.1 + 0.8 * b))
    assert_brackets(rp.solve(model, 5), coin_capacity(0.15, 0.95, 5) + coin_capacity(0.1, 0.9, 5))


def test_a_point_cusp():
    def chances(a, b):
        return (0.95 - 0.8 * jnp.minimum(3 * jnp.hypot(a - 0.41 + 0.6 * (b - 0.57), b - 0.57), 1) ** 0.4,)

    assert_brackets(rp.solve(coins(chances), 5), coin_capacity(0.15, 0.95, 5))


@slow
def test_a_jump_inside_a_density():
    def likelihood(a, b):
        mean = 2 * DEPTHS["jump"](a - 0.2 - 0.5 * b)
        return rp.Density(lambda x: -((x - mean) ** 2 + np.log(2 * np.pi)) / 2), rp.Bernoulli(0.1 + 0.8 * b)

    normal = rp.solve(rp.Model(rp.Normal, mu=(0, 2), sigma=1)).information
    assert_brackets(rp.solve(rp.Model(likelihood, **SQUARE)), normal + coin_capacity(0.1, 0.9, 1))


@slow
def test_a_cusp_in_three_parameters():
    def likelihood(a, b, c):
        depth = (abs(a - 0.2 - 0.2 * b - 0.1 * c) / (0.8 - 0.2 * b - 0.1 * c)) ** 0.5
        return rp.Bernoulli(0.95 - 0.8 * depth), rp.Binomial(6, 0.1 + 0.8 * b), rp.Bernoulli(0.1 + 0.8 * c)

    capacity = coin_capacity(0.15, 0.95, 1) + coin_capacity(0.1, 0.9, 6) + coin_capacity(0.1, 0.9, 1)
    assert_brackets(rp.solve(rp.Model(likelihood, **SQUARE, c=(0, 1))), capacity)


def test_a_point_cusp_where_the_support_moves():
    def likelihood(a, b):
        return rp.Uniform(0, 1 + 1.5 * jnp.hypot(a - 0.41, b - 0.57) ** 0.3), rp.Bernoulli(0.1 + 0.8 * b)

    best = rp.solve(rp.Model(likelihood, **SQUARE))
    a, b = best.points["a"], best.points["b"]
    # At the tip the data are uniform on (0, 1), where every atom's density is flat.
    heights = best.weights / (1 + 1.5 * np.hypot(a - 0.41, b - 0.57) ** 0.3)
    q = np.array([heights @ (0.1 + 0.8 * b), heights @ (0.9 - 0.8 * b)])
    p = np.array([0.556, 0.444])
    assert p @ np.log(p / q) <= best.upper_bound


@pytest.mark.parametrize(("tip", "slope"), [(4, -3), (1, 3)])
def test_a_cusp_where_the_support_moves(tip, slope):
    best = rp.solve(rp.Model(lambda t: rp.Uniform(0, tip + slope * abs(t - 0.37) ** 0.3), t=(0, 1)), 3)
    ends = sorted([tip, tip + slope * 0.63**0.3])
    plain = rp.solve(rp.Model(lambda t: rp.Uniform(0, t), t=tuple(ends)), 3, tol=1e-4)
    assert plain.information <= best.upper_bound <= plain.upper_bound + 1e-3


def test_the_campaign_sees_an_atom_just_off_a_cusp():
    case = Case(52)
    best = case.solve()
    a, b = best.points["a"], best.points["b"]
    assert case.check(a, b, best.weights)[1] <= best.upper_bound + case.allowance
    information, highest = case.check(a * (1 - 1e-8), b, best.weights)
    assert highest > information + 1e-5

"""The capacities are from an independent NumPy solver, bracketed by its gap to the digits shown."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import expit
from numpy import inf, log
from scipy import stats

import refprior as rp
from tests.helpers import SOLVERS, coin, normal, signal

COIN = [
    (1, log(2), [0], [0.5]),
    (2, log(17 / 8), [0, 0.5], [15 / 34, 4 / 34]),
    (3, log(19 / 8), [0, 0.5], [15 / 38, 8 / 38]),
    (4, 0.9512065516, [0, 0.5], [0.370028, 0.259944]),
    (5, 1.0106269374, [0, 0.39577], [0.35050, 0.14950]),
    (10, 1.2324566122, [0, 0.22085, 0.5], [0.27761, 0.16812, 0.10855]),
    (20, 1.4841680698, [0, 0.11785, 0.31893, 0.5], [0.21547, 0.13716, 0.10734, 0.08007]),
]
KNOWN = [
    (coin(), 100, 2.1511848308, None),
    (coin(), 1000, 3.2197881746, None),
    (normal((-1, 1), 1), 1, 0.3368308203, [-1, 1]),
    (normal((-1.6, 1.6), 1), 1, 0.5545753564, [-1.6, 1.6]),
    (normal((-1.7, 1.7), 1), 1, 0.5791023554, [-1.7, 0, 1.7]),
    (normal((-5, 5), 1), 1, 1.2188311884, [-5, -2.2653, 0, 2.2653, 5]),
    (normal((-10, 10), 1), 1, 1.7583480262, None),
    (normal((-1, 1), 1), 100, 1.7583480262, None),
    (normal(0, (0.1, 10)), 1, 0.7594983629, [0.1, 0.5526, 1.025, 1.8735, 10]),
    (normal(0, (0.1, 10)), 10, 1.7543720591, None),
    (signal(0, 3), 1, 0.5944306109, [0, 3]),
    (signal(0, 10), 1, 0.9158463723, [0, 2.519, 3.594, 10]),
    (signal(0, 1), 10, 0.9158463723, None),
    (signal(3, 20), 1, 0.8947127805, [0, 6.144, 9.396, 20]),
    (rp.Model(rp.Exponential, rate=(0.1, 10)), 1, 0.6441962819, None),
    (rp.Model(rp.Exponential, rate=(0.1, 10)), 10, 1.4876658397, None),
    (rp.Model(rp.Exponential, rate=(0.1, 10)), 100, 2.4921959066, None),
    (rp.Model(rp.Gamma, shape=2.5, rate=(0.1, 10)), 4, 1.4876658397, None),
    (rp.Model(rp.Weibull, shape=2, scale=(0.1, 1)), 10, 1.4876658397, None),
    (rp.Model(rp.LogNormal, mu=(-1, 1), sigma=1), 1, 0.3368308203, [-1, 1]),
    (rp.Model(rp.Binomial, trials=5, p=(0, 1)), 2, 1.2324566122, None),
    (rp.Model(lambda t: rp.Bernoulli(expit(1e5 * (t - 0.62))), t=(0, 1)), 10, 1.2324566122, None),
    (rp.Model(lambda t: rp.Bernoulli(expit(t)), t=(-inf, inf)), 10, 1.2324566122, None),
    (rp.Model(lambda t: rp.Normal(jnp.clip(t, -1, 1), 1), t=(-500, 9000)), 1, 0.3368308203, None),
    (rp.Model(lambda t: rp.Poisson(3 * jnp.sin(jnp.pi * t) ** 2), t=(0, 256)), 1, 0.5944306109, None),
    (rp.Model(lambda t: rp.Bernoulli(jnp.abs(t - 0.3) / 0.7), t=(0, 1)), 1000, 3.2197881746, None),
    (rp.Model(lambda t: rp.Bernoulli(jnp.floor(t) / 2), t=(0, 2.5)), 2, log(17 / 8), None),
]


@pytest.mark.parametrize(("n", "capacity", "atoms", "weights"), COIN)
def test_the_coin(n, capacity, atoms, weights):
    best = rp.solve(coin(), n)
    assert (best.bound, best.converged, best.standard_error) == ("searched", True, 0)
    assert best.information == pytest.approx(capacity, abs=1e-9)
    assert best.points["p"] == pytest.approx(np.union1d(atoms, 1 - np.array(atoms)), abs=1e-5)
    assert best.weights[: len(weights)] == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize(("model", "n", "capacity", "atoms"), KNOWN)
def test_known_capacities(model, n, capacity, atoms):
    best = rp.solve(model, n)
    assert best.gap <= 1e-9
    assert best.information - 1e-10 <= capacity <= best.upper_bound + 1e-10
    assert atoms is None or best.points[model.names[0]] == pytest.approx(atoms, abs=6e-4)


@pytest.mark.parametrize(
    ("n", "capacity", "end"),
    [
        (10**4, 4.343786843, 0.012310),
        (10**6, 6.634835083, 0.0012453),
        pytest.param(10**8, 8.936260630, 0.00012467, marks=pytest.mark.slow),
    ],
)
def test_large_n(n, capacity, end):
    best = rp.solve(coin(), n)
    assert best.information == pytest.approx(capacity, abs=2e-9)
    assert best.weights[0] == pytest.approx(end, rel=1e-4)
    assert best.resolved[0]
    assert not best.resolved[len(best.weights) // 2]


@pytest.mark.parametrize(("amplitude", "count"), [(1.665, 2), (1.667, 3), (2.906, 3), (2.909, 4)])
def test_where_the_gaussian_optimum_gains_atoms(amplitude, count):
    assert len(rp.solve(normal((-amplitude, amplitude), 1)).weights) == count


@pytest.mark.parametrize(("n", "capacity"), [(10, 1.2324565718), (100, 2.1511826614)])
def test_a_given_grid(n, capacity):
    grid = np.linspace(0, 1, 1001)
    best = rp.solve(coin(), n, {"p": grid})
    assert best.bound == "grid"
    assert (best.points["p"] == grid).all()
    assert best.information == pytest.approx(capacity, abs=1e-9)


def test_a_counted_grid_is_even_in_fisher_distance():
    assert rp.solve(coin(), 5, 21).points["p"] == pytest.approx(np.sin(np.linspace(0, np.pi / 2, 21)) ** 2, abs=2e-4)


def test_the_likelihood_matrix():
    p = np.array([0, 0.2, 0.7, 1])
    assert rp.likelihood_matrix(coin(), 900, {"p": p}) == pytest.approx(
        stats.binom.pmf(np.arange(901), 900, p[:, None]), abs=1e-14
    )
    failures = rp.likelihood_matrix(rp.Model(rp.NegativeBinomial, successes=1.5, p=(0.2, 1)), 2, {"p": p[1:]})
    assert failures == pytest.approx(stats.nbinom.pmf(np.arange(failures.shape[1]), 3, p[1:, None]), abs=1e-13)
    assert rp.capacity(rp.likelihood_matrix(normal((-1, 1), 1), 1, 5)).information == pytest.approx(
        0.3368308203, abs=1e-9
    )


def test_invariance_under_the_logit():
    plain = rp.Model(rp.Bernoulli, p=(1 / (1 + np.exp(3)), 1 / (1 + np.exp(-2))))
    logit = rp.Model(lambda t: rp.Bernoulli(expit(t)), t=(-3, 2))
    first, second = rp.solve(plain, 25), rp.solve(logit, 25)
    assert first.information == pytest.approx(second.information, abs=1e-9)
    assert first.points["p"] == pytest.approx(stats.logistic.cdf(second.points["t"]), abs=1e-5)
    t = np.linspace(-2.9, 1.9, 7)
    assert rp.jeffreys(logit).marginal("t").cdf(t) == pytest.approx(
        rp.jeffreys(plain).marginal("p").cdf(stats.logistic.cdf(t)), abs=1e-9
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_power_limited_gaussian_channel(solver):
    best = rp.solve(normal((-12, 12), 1), solver=solver, cost=lambda mu: mu**2, budget=1)
    assert best.weights @ best.points["mu"] ** 2 <= 1 + 1e-12
    assert best.information - 1e-12 <= log(2) / 2 <= best.upper_bound + 1e-12


@pytest.mark.parametrize("n", [1, 7, 100])
def test_the_uniform(n):
    best = rp.solve(rp.Model(rp.Uniform, low=0, high=(1, 4)), n)
    assert best.information <= log(1 + n * log(4) / np.e) <= best.upper_bound <= best.information + 1e-3


def test_hellinger_claims_no_certificate():
    best = rp.solve(coin(), divergence="hellinger")
    assert best.objective == pytest.approx(1 - 0.5**0.5, abs=1e-6)
    assert (best.upper_bound, best.gap, best.bound, best.converged) == (None, None, None, True)


def test_a_result_pickles():
    best = rp.solve(rp.Model(lambda p: rp.Bernoulli(p), p=(0, 1)), 2)
    assert (pickle.loads(pickle.dumps(best)).weights == best.weights).all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (rp.Model(rp.Bernoulli, p=(0, 2)), {}, "p must be between 0 and 1"),
        (normal(sigma=1), {}, "information is infinite"),
        (normal(0, (0, 1)), {}, "information is infinite"),
        (normal((-1e6, 1e6), 1), {"n": 10**6}, "too many standard errors"),
        (rp.Model(lambda t: rp.Poisson(jnp.sqrt(t)), t=(-1, 1)), {}, "nan"),
        (coin(), {"n": 0}, "n must be a whole number"),
        (coin(), {"n": 2.5}, "n must be a whole number"),
        (coin(), {"grid": {"q": [0.5]}}, "grid has 'q'"),
        (coin(), {"grid": {"p": [0.5, 2]}}, "outside its range"),
        (coin(), {"grid": 10**7}, "grid must be"),
        (coin(), {"cost": lambda p: p + 1, "budget": 0.5}, "no prior can meet"),
        (coin(), {"divergence": "hellinger", "solver": "blahut-arimoto"}, "gradient solver"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        rp.solve(model, **options)

import numpy as np
import optax
import pytest
from scipy import stats

import refprior as rp
from tests.helpers import SOLVERS, coin, information_and_gap

BINOMIAL = stats.binom.pmf(np.arange(101), 100, np.linspace(0, 1, 1001)[:, None])
SMALL = np.random.default_rng(0).dirichlet(np.ones(6), 12)


@pytest.mark.parametrize(("solver", "tol", "steps"), [("newton", 1e-9, 90), *((s, 1e-6, 2500) for s in SOLVERS[1:])])
def test_steps_on_the_binomial(solver, tol, steps):
    best = rp.capacity(BINOMIAL, solver)
    assert len(best.history) <= steps
    assert information_and_gap(best.weights, BINOMIAL)[1] <= tol
    assert best.information - 1e-10 <= 2.1511826614 <= best.upper_bound + 1e-10
    assert best.history.gap[-1] == pytest.approx(best.gap, abs=1e-12)


def test_the_plain_iteration_is_blahut_arimoto():
    weights, expected = np.full(12, 1 / 12), []
    for _ in range(20):
        divergences = stats.entropy(SMALL, weights @ SMALL, axis=1)
        expected.append(weights @ divergences)
        weights = weights * np.exp(divergences) / (weights @ np.exp(divergences))
    best = rp.capacity(SMALL, rp.BlahutArimoto(accelerated=False, max_steps=20), strict=False)
    assert best.history.information == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize(
    "solver",
    [
        rp.Gradient(optax.adam(0.1)),
        rp.Gradient(optax.lbfgs()),
        rp.Gradient(optax.sgd(1.0), natural=True),
        rp.Gradient(optax.chain(optax.clip(1.0), optax.adabelief(0.05))),
    ],
)
def test_the_users_optimiser(solver):
    best = rp.capacity(SMALL, solver, tol=1e-4)
    assert best.information <= rp.capacity(SMALL).upper_bound <= best.information + 1e-4


def test_a_missed_tolerance_is_loud():
    solver = rp.BlahutArimoto(max_steps=3)
    with pytest.raises(rp.ConvergenceError, match=r"gap of .* above tol") as caught:
        rp.capacity(SMALL, solver)
    loose = rp.capacity(SMALL, solver, strict=False)
    assert not loose.converged
    assert caught.value.result.gap == loose.gap == pytest.approx(information_and_gap(loose.weights, SMALL)[1])


def test_a_tolerance_below_rounding_ends():
    best = rp.solve(coin(), 30, tol=1e-18, strict=False)
    assert best.gap < 1e-11


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize(("n", "capacity"), [(10, 1.2324566122), (10_000, 4.343786843)])
def test_first_order_solvers_over_the_whole_range(solver, n, capacity):
    best = rp.solve(coin(), n, solver=solver, tol=None if n == 10 else 1e-4)
    assert best.information - 1e-9 <= capacity <= best.upper_bound + 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_budget_matches_cvxpy(solver):
    import cvxpy as cp

    cost, weights = np.arange(12.0), cp.Variable(12, nonneg=True)
    objective = cp.sum(cp.entr(SMALL.T @ weights)) - stats.entropy(SMALL, axis=1) @ weights
    for budget in (0, 1.5, 20):
        expected = cp.Problem(cp.Maximize(objective), [cp.sum(weights) == 1, cost @ weights <= budget]).solve(
            "CLARABEL"
        )
        best = rp.capacity(SMALL, solver, cost=cost, budget=budget)
        assert best.weights @ cost <= budget + 1e-12
        assert best.information - 1e-7 <= expected <= best.upper_bound + 1e-7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "newtn"}, "did you mean 'newton'"),
        ({"solver": optax.adam(0.1)}, "rp.Gradient"),
        ({"tol": -1}, "tol must be"),
        ({"cost": np.ones(12), "budget": 0.5}, "no prior can meet the budget"),
        ({"cost": np.ones(12)}, "needs a budget"),
        ({"cost": np.ones(3), "budget": 2}, "each of the 12 rows"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        rp.capacity(SMALL, **options)

import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import expit
from scipy import stats

import refprior as rp
from tests.helpers import DOSES, information_and_gap, normal, signal, trinomial

TIMES = np.array([1.0, 3.0])
KNOWN = [
    (trinomial(), 2, 1.21639532),
    (trinomial(), 5, 1.69195159),
    (trinomial(), 10, 2.11275054),
    (normal((-1, 1), (0.5, 2)), 5, 1.47918458),
    (rp.Model(lambda s, b: (rp.Poisson(s + b), rp.Poisson(2 * b)), s=(0, 10), b=(0.5, 5)), 1, 1.40665099),
    (rp.Model(lambda a, b: rp.Bernoulli(expit(a + b * DOSES)), a=(-4, 4), b=(0, 10)), 5, 2.05741144),
    (
        rp.Model(lambda a, b: rp.Normal((jnp.exp(-a * TIMES) + jnp.exp(-b * TIMES)) / 2, 0.1), a=(0, 5), b=(0, 5)),
        1,
        1.65726181,
    ),
]


@pytest.mark.parametrize(("model", "n", "capacity"), KNOWN)
def test_known_capacities(model, n, capacity):
    best = rp.solve(model, n)
    assert best.bound == "searched"
    assert best.gap <= 1e-6
    assert best.information - 3e-8 <= capacity <= best.upper_bound + 3e-8


@pytest.mark.parametrize("count", [2, 3, 4])
def test_independent_coins_add_their_capacities(count):
    model = rp.Model(lambda **p: rp.Bernoulli(jnp.stack(list(p.values()))), **dict.fromkeys("abcd"[:count], (0, 1)))
    best = rp.solve(model, 2)
    assert best.bound == ("searched" if count == 2 else "estimated")
    assert best.information == pytest.approx(count * np.log(17 / 8), abs=1e-6)


def test_a_grid_keeps_the_points_inside_a_dependent_range():
    axis = np.linspace(0, 1, 5)
    best = rp.solve(trinomial(), 1, {"a": axis, "b": axis})
    assert len(best.weights) == 15
    assert best.information == pytest.approx(np.log(3), abs=1e-6)


def test_the_gamma_statistic_matches_quadrature():
    grid = {"shape": [1.0, 2.0, 4.0], "rate": [0.5, 2.0]}
    best = rp.solve(rp.Model(rp.Gamma, shape=(1, 4), rate=(0.5, 2)), 2, grid, tol=1e-9)
    x = np.exp(np.arange(-24, 5, 0.125))
    single = stats.gamma.pdf(x, best.points["shape"][:, None], scale=1 / best.points["rate"][:, None]) * x / 8
    matrix = (single[:, :, None] * single[:, None]).reshape(6, -1)
    assert (best.information, 0) == pytest.approx(information_and_gap(best.weights, matrix), abs=1e-8)


def test_a_known_prior_is_shared_by_the_observations():
    s = np.linspace(0, 12, 7)
    best = rp.solve(signal(rp.Gamma(4, 0.4), 12), 3, {"s": s})
    counts = np.arange(500)
    background = stats.nbinom.pmf(counts, 4, 0.4 / 3.4)
    matrix = np.array([np.convolve(stats.poisson.pmf(counts, 3 * rate), background)[:500] for rate in s])
    assert list(best.points) == ["s"]
    assert (best.information, 0) == pytest.approx(information_and_gap(best.weights, matrix), abs=2e-9)


def test_the_parameter_of_interest_decides_the_limit():
    model = normal((-1, 1), (0.5, 2))

    def distances(best, power):
        order = np.argsort(best.points["sigma"])
        sigma = np.linspace(0.5, 2, 400)
        cdf = np.append(0, best.weights[order].cumsum())[best.points["sigma"][order].searchsorted(sigma, "right")]
        limit = np.log(2 * sigma) / np.log(4) if power == 1 else (2 - 1 / sigma) / 1.5
        return np.abs(cdf - limit).mean()

    small, large = (rp.solve(model, n, interest=["sigma"], tol=1e-4) for n in (5, 60))
    assert list(large.points) == ["sigma"]
    assert distances(large, 1) < min(distances(small, 1), distances(large, 2)) / 2
    small, large = (rp.solve(model, n, tol=1e-4) for n in (5, 60))
    assert distances(large, 2) < min(distances(small, 2), distances(large, 1)) / 2


def test_too_many_parameters_need_a_grid():
    model = rp.Model(lambda **p: rp.Bernoulli(jnp.stack(list(p.values()))), **dict.fromkeys("abcde", (0, 1)))
    with pytest.raises(ValueError, match="pass a grid"):
        rp.solve(model)
    assert rp.solve(model, grid=2).information == pytest.approx(5 * np.log(2), abs=1e-6)

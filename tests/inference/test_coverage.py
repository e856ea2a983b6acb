import numpy as np
import pytest
from numpy import inf
from scipy import stats

import refprior as rp
from tests.helpers import coin, normal, signal


@pytest.mark.parametrize(("n", "p", "value"), [(10, 0.1, 0.987205), (10, 0.25, 0.923959), (20, 0.01, 0.983141)])
def test_an_exact_sum(n, p, value):
    """These agree with github.com/rnburn/bbai."""
    found = rp.coverage(coin(), n, {"p": p})
    assert found.standard_error == 0
    assert found.value == pytest.approx(value, abs=5e-7)


def test_along_a_range_and_one_sided():
    rates, counts = np.array([0.5, 4.0, 300.0]), np.arange(500)
    found = [rp.coverage(signal(0), 1, {"s": rates}, 0.9, prior, side="upper") for prior in ("reference", "flat")]
    for result, shape in zip(found, (0.5, 1), strict=True):
        held = stats.gamma.ppf(0.9, counts + shape) >= rates[:, None]
        assert result.value == pytest.approx((stats.poisson.pmf(counts, rates[:, None]) * held).sum(1), abs=1e-9)
    assert len(found[0].plot(found[1]).axes[0].get_legend().get_texts()) == 3


@pytest.mark.parametrize(("prior", "value"), [("reference", 0.95), ("jeffreys", 0.9221)])
def test_simulation(prior, value):
    found = rp.coverage(normal(), 5, {"mu": 0, "sigma": 1}, prior=prior, order=["sigma", "mu"])
    assert 0 < found.standard_error < 0.003
    assert found.value == pytest.approx(value, abs=3 * found.standard_error)


@pytest.mark.parametrize(
    "model",
    [
        rp.Model(lambda t: rp.Cauchy(t, 1), t=(-inf, inf)),
        rp.Model(lambda t: rp.Uniform(0, t), t=(0, inf)),
        rp.Model(lambda t: rp.Uniform(t - 1, t + 1), t=(-inf, inf)),
    ],
)
def test_location_and_scale_intervals_cover_exactly(model):
    found = rp.coverage(model, 20, {"t": 2.0}, 0.9)
    assert found.value == pytest.approx(0.9, abs=3 * found.standard_error)


def test_refusals():
    with pytest.raises(ValueError, match="pass parameter, or order"):
        rp.coverage(normal(), 5, {"mu": 0, "sigma": 1})
    with pytest.raises(ValueError, match="outside the range"):
        rp.coverage(coin(), 5, {"p": 2})
    with pytest.raises(ValueError, match=r"rp\.reference"):
        rp.coverage(coin(), 5, {"p": 0.5}, prior=rp.solve(coin(), 5))

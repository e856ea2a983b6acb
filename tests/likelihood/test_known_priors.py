from math import inf

import numpy as np
import pytest
from scipy import stats

import refprior as rp
from refprior.likelihood.link import Link


def counting(background, top):
    return rp.Model(lambda s, b: rp.Poisson(s + b), s=(0, top), b=background)


@pytest.mark.slow
def test_a_normal_background_far_from_0():
    posterior = rp.posterior(counting(rp.Normal(40000, 1000), 1e4), [40000])
    assert posterior.marginal("s").ppf(0.95) == pytest.approx(1999, abs=1)


def test_a_range_stops_where_the_model_does_and_no_sooner():
    model = rp.Model(lambda p, e, b: rp.Bernoulli(p * e + 0 * b), p=(0, 1), e=rp.Normal(0.8, 0.01), b=rp.Normal(5, 1))
    link = Link.of(model)
    assert link.space.ranges["e"] == pytest.approx((0, 1), abs=1e-12)
    assert link.space.ranges["b"] == (-inf, inf)
    assert np.abs(link.typical[:, 1] - 0.8).max() < 0.02


def test_a_negligible_mass_of_invalid_values_is_left_out():
    b, counts = np.linspace(0.01, 220, 2201), np.arange(400)[:, None]
    rows = stats.poisson.pmf(counts, 5 + b) * stats.norm.pdf(b, 100, 15) * (b[1] - b[0])
    truth = ((rows * (counts / (5 + b) - 1)).sum(1) ** 2 / rows.sum(1)).sum()
    assert rp.fisher_information(counting(rp.Normal(100, 15), 50), s=5).item() == pytest.approx(truth, rel=1e-6)


def test_a_real_mass_of_invalid_values_is_named():
    with pytest.raises(rp.InputError, match=r"known prior of b has 0.023 of its mass below 0, where the model"):
        rp.jeffreys(counting(rp.Normal(2, 1), 50))


@pytest.mark.parametrize("s", [1e-3, 2])
def test_a_background_with_mass_below_the_least_float(s):
    counts = np.arange(4000)
    law = np.convolve(stats.poisson.pmf(counts[:60], s), stats.nbinom.pmf(counts, 0.01, 0.01 / 1.01))[:4000]
    truth = (np.diff(law, prepend=0) ** 2 / law).sum()
    assert rp.fisher_information(counting(rp.Gamma(0.01, 0.01), inf), s=s).item() == pytest.approx(truth, rel=1e-6)

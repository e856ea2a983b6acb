"""NumPyro's distributions that are built on the beta function, against SciPy."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

from refprior.families.beta_masses import log_beta
from refprior.families.from_numpyro import family_of


@pytest.mark.parametrize(
    ("distribution", "reference"),
    [
        (lambda: dist.BetaBinomial(8.5, 2.0, 20), stats.betabinom(20, 8.5, 2)),
        (lambda: dist.BetaNegativeBinomial(3.0, 9.0, 4.0), stats.betanbinom(4, 9, 3)),
        (lambda: dist.GammaPoisson(8.5, 1.5), stats.nbinom(8.5, 0.6)),
        (lambda: dist.NegativeBinomial2(5.0, 20.0), stats.nbinom(20, 0.8)),
    ],
)
def test_masses_are_good_to_rounding(distribution, reference):
    counts = np.arange(21.0)
    with jax.enable_x64(True):
        found = family_of(distribution()).log_density(counts)
    np.testing.assert_allclose(found, reference.logpmf(counts), atol=1e-12, rtol=0)


@pytest.mark.parametrize("a", [2.0, 15.0, 40.0])
def test_the_curvature_holds_where_the_arguments_are_equal(a):
    with jax.enable_x64(True):
        curvature = float(jax.grad(jax.grad(log_beta))(a, a))
    assert curvature == pytest.approx(special.polygamma(1, a) - special.polygamma(1, 2 * a), rel=1e-10)

"""The tables that PyMC and Stan are given, against densities that are known in closed form."""

import json
import re

import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf
from scipy import integrate, stats

import refprior as rp
from tests.helpers import normal, output_of, python

LINE = (-inf, inf)
FIVE = np.array([4.1, 5.3, 3.8, 6.0, 4.9])
SPREAD = np.array([1, 2, 1.3, 1.7, 1.8])


def exported(density, *columns):
    return np.exp(density.tabulated.log_density(np.stack(np.broadcast_arrays(*columns), axis=-1)))


@pytest.mark.filterwarnings("ignore:the posterior of w is cut off")
def test_many_narrow_modes_are_all_in_the_table():
    times, data = np.array([20.0, 33.0]), np.array([0.3, 0.5])
    posterior = rp.posterior(rp.Model(lambda w: rp.Normal(jnp.sin(w * times), 0.1), w=(0, 6)), [data], "flat")
    w = np.linspace(0, 6, 60_001)[1:-1]
    exact = stats.norm.pdf(data, np.sin(w[:, None] * times), 0.1).prod(1)
    assert integrate.trapezoid(np.abs(exported(posterior, w) - exact / integrate.trapezoid(exact, w)), w) < 1e-5


def test_a_table_has_no_mass_where_the_data_rule_it_out():
    pareto = rp.posterior(rp.Model(lambda t: rp.Uniform(0, t), t=(0, inf)), [1, 2, 3])
    t = np.array([0.01, 2, 2.9999, 3.0001, 5, 1e4])
    assert exported(pareto, t) == pytest.approx(stats.pareto(3, scale=3).pdf(t), rel=1e-6, abs=1e-15)
    box = rp.posterior(rp.Model(lambda t: rp.Uniform(t - 1, t + 1), t=LINE), [1, 2.5], "flat")
    assert exported(box, [-50, 1.4999, 1.5001, 1.9999, 2.0001, 50]) == pytest.approx([0, 0, 2, 2, 0, 0], abs=1e-6)


def test_jumps_along_both_axes():
    posterior = rp.posterior(rp.Model(lambda a, b: rp.Uniform(a, b), a=(-inf, 1.5), b=(1.6, inf)), SPREAD, "flat")
    a, b = np.array([0.999, 0.5, 1.001, 0.9]), np.array([2.001, 3, 2.1, 1.999])
    assert exported(posterior, a, b) == pytest.approx(12 * (b - a) ** -5 * (a < 1) * (b > 2), rel=1e-3, abs=1e-12)


def test_far_tails_and_corners_stay_low():
    """A sampler that starts out there must find the density rising towards the mass."""
    posterior = rp.posterior(normal(), FIVE, order="mu")
    rng = np.random.default_rng(0)
    u = rng.normal(size=(4000, 2)) * np.exp(rng.uniform(2, 7, (4000, 1)))
    table = posterior.tabulated.table
    assert table(u[np.abs(u).max(1) > 20]).max() < table(np.zeros(2)) - 15
    mu, sigma = np.array([4.8, 2, 60]), np.array([0.8, 1, 50])
    variance = stats.invgamma(2, scale=5 * FIVE.var() / 2)
    exact = stats.norm.pdf(mu, FIVE.mean(), sigma / 5**0.5) * variance.pdf(sigma**2) * 2 * sigma
    assert exported(posterior, mu, sigma) == pytest.approx(exact, rel=1e-5)


def test_an_improper_prior_that_is_nil_on_half_the_line():
    prior = rp.jeffreys(rp.Model(lambda t: rp.Normal(jnp.maximum(t, 0), 1), t=LINE))
    assert exported(prior, [-100, -0.1, 0.1, 100]) == pytest.approx([0, 0, 1, 1], abs=1e-7)


@pytest.mark.filterwarnings("ignore:probabilities are only good")
def test_what_no_table_follows_is_refused():
    model = rp.Model(lambda m, w: rp.Uniform(m - w, m + w), m=LINE, w=(0, inf))
    with pytest.raises(rp.InputError, match=r"cannot be exported as a table.*Use to_numpyro"):
        rp.posterior(model, SPREAD, "flat").to_stan()
    with pytest.raises(rp.InputError, match=r"off by .* on average"):
        rp.jeffreys(rp.Model(lambda t: rp.Normal(t + jnp.sin(1000 * t) / 2000, 1), t=LINE)).to_stan()


@pytest.mark.slow
def test_pymc_computes_the_log_likelihood_and_starts_in_the_mass():
    code = f"""
import json, arviz, numpy as np, pymc as pm, refprior as rp
from tests.helpers import coin, normal
with pm.Model() as model:
    mu, sigma = rp.posterior(normal(), np.array({FIVE.tolist()}) + 1000, order="mu").to_pymc()
    pm.Normal("x", mu, sigma, observed=1005.0)
    rp.jeffreys(coin()).to_pymc()
    mu_sigma = model.free_RVs[0]
    start = model.initial_point()
    values = [v.eval({{mu_sigma: start[mu_sigma.name]}}) for v in (mu, sigma)]
    draws = arviz.from_dict(posterior={{mu_sigma.name: [[start[mu_sigma.name]]], "p": [[0.5]]}})
    logs = pm.compute_log_likelihood(draws, progressbar=False).log_likelihood["x"]
print(json.dumps([*map(float, values), logs.item()]))
"""
    mu, sigma, log = json.loads(output_of(python(code, PYTENSOR_FLAGS="mode=FAST_COMPILE,cxx=")).splitlines()[-1])
    assert (mu - 1000, sigma) == pytest.approx((FIVE.mean(), 1), abs=0.1)
    assert log == pytest.approx(stats.norm.logpdf(1005, mu, sigma))


def test_stan_starts_an_unbounded_parameter_in_its_mass():
    code = rp.posterior(rp.Model(lambda mu: rp.Normal(mu, 0.01), mu=LINE), [1000.0]).to_stan().code
    offset, multiplier = re.search(r"real<offset=\((.*)\), multiplier=(.*)> mu;", code).groups()
    assert float(offset) == pytest.approx(1000, abs=0.001)
    assert float(multiplier) == pytest.approx(0.01, rel=0.3)

import json
import os
import subprocess
from pathlib import Path

import jax
import numpy as np
import numpyro
import pytest
from numpy import inf
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS
from scipy import stats

import refprior as rp
from tests.helpers import coin, normal, output_of, python, trinomial

FIVE = np.array([4.1, 5.3, 3.8, 6.0, 4.9])
QUARTILES = [0.25, 0.5, 0.75]


def nuts(model):
    sampler = MCMC(NUTS(model), num_warmup=500, num_samples=8000, progress_bar=False)
    sampler.run(jax.random.key(0))
    return np.asarray(sampler.get_samples()["theta"])


def assert_follows(draws, truth):
    assert truth.cdf(np.quantile(draws, QUARTILES)) == pytest.approx(QUARTILES, abs=0.04)


def test_numpyro_recovers_a_beta():
    prior = rp.jeffreys(coin()).to_numpyro()
    draws = nuts(lambda: numpyro.sample("k", dist.Binomial(10, numpyro.sample("theta", prior)), obs=3))
    assert_follows(draws, stats.beta(3.5, 7.5))
    assert_follows(prior.sample(jax.random.key(0), (4000,)), stats.beta(0.5, 0.5))


def test_numpyro_recovers_students_t_from_an_improper_prior():
    prior = rp.reference(normal(), "mu").to_numpyro()
    draws = nuts(lambda: numpyro.sample("x", dist.Normal(*numpyro.sample("theta", prior)), obs=FIVE))
    assert_follows(draws[:, 0], stats.t(4, FIVE.mean(), stats.sem(FIVE)))


def test_numpyro_on_the_simplex():
    prior = rp.jeffreys(trinomial()).to_numpyro()
    assert_follows(nuts(lambda: numpyro.sample("theta", prior))[:, 1], stats.beta(0.5, 1))


def test_atoms_are_a_categorical():
    assert np.asarray(rp.solve(coin(), 2).to_numpyro().probs) == pytest.approx([15 / 34, 4 / 34, 15 / 34])


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["pymc", "numpyro"])
def test_pymc_recovers_known_posteriors(sampler):
    """In a process of its own, as PyMC's JAX backend turns float64 on for good."""
    code = f"""
import json, pymc as pm, refprior as rp
from numpy import inf
coin = rp.Model(rp.Bernoulli, p=(0, 1))
with pm.Model():
    pm.Binomial("k", 10, rp.jeffreys(coin).to_pymc(), observed=3)
    mu, sigma = rp.reference(rp.Model(rp.Normal, mu=(-inf, inf), sigma=(0, inf)), "mu").to_pymc()
    pm.Normal("x", mu, sigma, observed={FIVE.tolist()})
    found = pm.sample(5000, tune=500, chains=1, nuts_sampler="{sampler}", random_seed=0, progressbar=False).posterior
with pm.Model():
    atoms = pm.draw(rp.solve(coin, 2).to_pymc(), 4000, random_seed=0)
print(json.dumps([found["p"].values.ravel().tolist(), found["mu"].values.ravel().tolist(), atoms.tolist()]))
"""
    p, mu, atoms = json.loads(output_of(python(code)).splitlines()[-1])
    assert_follows(p, stats.beta(3.5, 7.5))
    assert_follows(mu, stats.t(4, FIVE.mean(), stats.sem(FIVE)))
    assert np.mean(np.isclose(atoms, 0.5)) == pytest.approx(4 / 34, abs=0.02)


def awkward_names():
    ranges = {"real": (0, 1), "μ": lambda real: (0, 1 - real), "rate": (0, inf)}
    return rp.Model(lambda real, μ, rate: (rp.Categorical([real, μ, 1 - real - μ]), rp.Poisson(rate)), **ranges)


def test_names_stay_names_in_stan():
    model = rp.Model(lambda **v: rp.Normal(v["x; print(1)"], v["sigma"]), **{"x; print(1)": (0, 1), "sigma": (1, 2)})
    program = rp.jeffreys(model).to_stan()
    assert program.names == {"x; print(1)": "x__print_1_", "sigma": "sigma"}
    assert "print(" not in program.code


@pytest.mark.slow
def test_stan_compiles_and_gives_the_same_log_density(tmp_path):
    """CMDSTAN names CmdStan's folder, as conda-forge's package sets it."""
    home, prior = Path(os.environ["CMDSTAN"]), rp.jeffreys(awkward_names())
    for other in (rp.solve(trinomial(), 2), rp.jeffreys(coin()), rp.posterior(normal(), FIVE, order="mu")):
        (tmp_path / "other.stan").write_text(other.to_stan().code)
        subprocess.run([home / "bin/stanc", tmp_path / "other.stan"], check=True)
    program = prior.to_stan()
    (tmp_path / "prior.stan").write_text(program.code)
    (tmp_path / "data.json").write_text(json.dumps(program.data))
    subprocess.run(["make", "-s", "O=0", "PRECOMPILED_HEADERS=false", tmp_path / "prior"], cwd=home, check=True)
    for point in ({"real": 0.2, "μ": 0.3, "rate": 4.0}, {"real": 0.9, "μ": 0.001, "rate": 1e-3}):
        (tmp_path / "point.json").write_text(json.dumps({program.names[key]: value for key, value in point.items()}))
        arguments = "log_prob jacobian=0 constrained_params=point.json data file=data.json output sig_figs=12"
        subprocess.run(["./prior", *arguments.split()], cwd=tmp_path, check=True)
        rows = [line for line in (tmp_path / "output.csv").read_text().splitlines() if not line.startswith("#")]
        assert float(rows[1].split(",")[0]) == pytest.approx(prior.logpdf(**point), abs=1e-5)

"""Arrays that a model and the user's own float32 code both capture."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import distributions as dist

import refprior as rp
from refprior.compiled import Batched
from tests.helpers import trinomial

USES = {
    "operator": lambda x, t: t * x,
    "converted": lambda x, t: t * jnp.asarray(x),
    "list": lambda x, t: t * jnp.stack([x, x])[0],
    "slice": lambda x, t: t * x[::-1][::-1],
    "numpyro": lambda x, t: dist.Normal(x, 1.0).mean * t,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("values", [[0.1, 0.7], [2**24 + 1, 3]], ids=["floats", "integers"])
def test_each_side_keeps_its_precision_before_during_and_after(use, values):
    x = np.array(values)
    found = []

    def ours():
        found.append(Batched(lambda row: use(x, row[0]))(np.ones((1, 1)))[0].tolist())

    def theirs(t):
        first = use(x, t)
        ours()
        return first + use(x, t)

    held = jax.jit(theirs).trace(1.0)
    ours()
    assert found == [values, values]
    result = held.lower().compile()(1.0)
    assert result.dtype == np.float32
    assert np.asarray(result) == pytest.approx(2 * x)


def test_a_scalar_in_an_array_keeps_its_digits():
    scale = np.array(0.1)
    theirs = jax.jit(lambda t: t * scale)
    assert theirs(1.0) == np.float32(0.1)
    assert Batched(theirs)(np.ones(1))[0] == 0.1


def test_a_new_prior_compiles_beside_a_shared_design_and_helper():
    x = np.array([0.1, 0.7, 1.3])
    helper = jax.jit(lambda b: jnp.exp(b * x))
    prior = rp.jeffreys(rp.Model(lambda b: rp.Poisson(helper(b)), b=(0, np.inf)))

    def exact(b):
        return np.log(x**2 @ np.exp(b * x)) / 2

    total = jax.jit(lambda b: (b * x).sum() + prior.logpdf(b=b) + helper(b).sum())(0.5)
    assert float(total) == pytest.approx(0.5 * x.sum() + exact(0.5) + np.exp(0.5 * x).sum(), rel=1e-6)
    assert prior.logpdf(b=0.5) == pytest.approx(exact(0.5), abs=1e-13)
    assert helper(np.ones(3)).dtype == np.float32


def test_a_prior_can_be_made_and_asked_inside_a_trace():
    @jax.jit
    def theirs(t):
        prior = rp.jeffreys(trinomial())
        first, second = prior.names
        return prior.logpdf(**{first: t, second: 0.25}), prior.marginal(second).mean()

    assert np.asarray(theirs(0.25)) == pytest.approx([np.log(32**0.5 / (2 * np.pi)), 1 / 3], rel=1e-5)


@pytest.mark.parametrize("count", [0, 1, 512, 1300])
def test_batches_of_any_length_take_one_trace(count):
    traces = []
    doubled = Batched(lambda row: traces.append(row.shape) or 2 * row)
    rows = np.arange(3.0 * count).reshape(count, 3)
    assert np.array_equal(doubled(rows), 2 * rows)
    assert np.array_equal(doubled(np.ones((2, 3))), np.full((2, 3), 2))
    assert traces == [(3,)]

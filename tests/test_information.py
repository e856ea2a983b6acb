import jax
import numpy as np
import pytest
from scipy import spatial, stats

import refprior as rp
from refprior import information
from tests.helpers import coin, information_and_gap, output_of, python


def test_mutual_information_matches_numpy_under_jit_and_vmap():
    rng = np.random.default_rng(0)
    matrix, weights = rng.dirichlet(np.ones(5), 7), rng.dirichlet(np.ones(7), 3)
    with jax.enable_x64(True):
        found = np.asarray(jax.jit(jax.vmap(rp.mutual_information, (0, None)))(weights, matrix))
    assert found == pytest.approx([information_and_gap(w, matrix)[0] for w in weights], abs=1e-14)


def test_value_and_gradients_are_finite_at_exact_zeros():
    matrix, weights = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0]]), np.array([0.5, 0, 0.5])
    value, gradients = jax.value_and_grad(rp.mutual_information, (0, 1))(weights, matrix)
    assert value.dtype == np.float32
    assert value == pytest.approx(np.log(2), abs=1e-6)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_shapes_must_match():
    with pytest.raises(ValueError, match="do not match"):
        rp.mutual_information([0.5, 0.5], np.eye(3))


def test_divergences_match_scipy():
    p, q = np.array([0.2, 0.8, 0]), np.array([0.5, 0.3, 0.2])
    assert information.entropy(p) == pytest.approx(stats.entropy(p))
    assert information.kl(p, q) == pytest.approx(stats.entropy(p, q))
    assert information.kl(q, p) == information.jeffreys_divergence(p, q) == np.inf
    assert information.jeffreys_divergence(q, q[::-1]) == pytest.approx(stats.entropy(q, q[::-1]))
    assert information.jensen_shannon(p, q) == pytest.approx(spatial.distance.jensenshannon(p, q) ** 2)
    assert information.hellinger(p, q) == pytest.approx(np.sqrt(1 - np.sqrt(p * q).sum()))


@pytest.mark.parametrize("q", [[0.5, 0.6], [1.5, -0.5], [np.nan, 1], [1, 0, 0]])
def test_masses_are_checked(q):
    with pytest.raises(ValueError, match="q"):
        information.kl([0.5, 0.5], q)


def test_kl_between_near_neighbours_is_half_the_fisher_information():
    rows = rp.likelihood_matrix(coin(), 10, {"p": [0.3, 0.30001]})
    expected = 10 * rp.fisher_information(coin(), p=0.3).item() * 1e-10 / 2
    assert information.kl(*rows) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("x64", ["0", "1"])
def test_the_users_precision_is_left_alone(x64):
    code = """
import jax, jax.numpy as jnp, numpy as np, refprior as rp
dose = np.array([0.1, 0.2])
link = jax.jit(lambda p: p * dose)
before = link(0.5).dtype
model = rp.Model(lambda p: rp.Bernoulli(p * dose), p=(0, 1))
best = rp.solve(model, 3, solver="blahut-arimoto")
rp.posterior(model, [[0, 0]])
print(before, jax.jit(lambda p: p * dose)(0.5).dtype, jnp.ones(1).dtype, best.weights.dtype)
"""
    own = "float64" if x64 == "1" else "float32"
    assert output_of(python(code, JAX_ENABLE_X64=x64)).split() == [own, own, own, "float64"]


@pytest.mark.parametrize(
    ("weights", "matrix", "message"),
    [
        ([0.5, 0.5], [[30, 10], [5, 55]], "row 0 of the matrix must sum to 1, not 40. For a table of counts"),
        ([0.5, 0.5], [[0.5, 0.5], [1.5, -0.5]], "row 1 of the matrix must be probabilities, but one is -0.5"),
        ([1, 1], np.eye(2), "the weights must sum to 1, not 2"),
        ([np.nan, 1], np.eye(2), "the weights must be probabilities, but one is nan"),
    ],
)
def test_concrete_arguments_must_be_distributions(weights, matrix, message):
    for convert in (np.asarray, jax.numpy.asarray, list):
        with pytest.raises(rp.InputError, match=message):
            rp.mutual_information(convert(weights), convert(matrix))


@pytest.mark.parametrize("transform", [jax.jit, jax.grad])
def test_a_concrete_matrix_is_checked_beside_traced_weights(transform):
    counts = jax.numpy.array([[30, 10], [5, 55]])
    with pytest.raises(rp.InputError, match="table of counts"):
        transform(lambda p: rp.mutual_information([p, 1 - p], counts))(0.5)

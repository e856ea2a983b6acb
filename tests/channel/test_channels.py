"""Each fast or frugal path against the plain one."""

import socket

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import refprior as rp
from tests.helpers import SOLVERS, information_and_gap, normal, output_of, python, signal

CAUCHY = rp.Model(rp.Cauchy, mu=(-3, 3), sigma=1)


def test_banded_and_thinned_rows_match_the_full_matrix():
    best = rp.solve(signal(3, 20), 400, 600)
    matrix = stats.poisson.pmf(np.arange(600, 10_500), 400 * (best.points["s"][:, None] + 3))
    matrix[matrix < 1e-200] = 0
    matrix /= matrix.sum(1, keepdims=True)
    assert (best.information, best.gap) == pytest.approx(information_and_gap(best.weights, matrix), abs=2e-10)


@pytest.mark.parametrize(("n", "capacity"), [(1, 0.46249689), (2, 0.70046898)])
def test_quadrature_without_a_statistic(n, capacity):
    best = rp.solve(CAUCHY, n, {"mu": np.linspace(-3, 3, 241)})
    assert (best.bound, best.standard_error) == ("grid", 0)
    assert best.information == pytest.approx(capacity, abs=6e-9)


def test_sampling_is_seeded_and_not_certified():
    first, again, other = (rp.solve(CAUCHY, 20, {"mu": np.linspace(-3, 3, 61)}, seed=seed) for seed in (0, 0, 1))
    assert first.bound == "estimated"
    assert first.information == again.information != other.information
    assert first.information == pytest.approx(1.686, abs=0.001 + 3 * first.standard_error)


def test_a_range_too_wide_to_sample_is_refused():
    with pytest.raises(ValueError, match="limit of 2,000 for sampling"):
        rp.solve(CAUCHY, 10**7)


def test_sampling_errors_match_the_standard_error():
    model = rp.Model(lambda m: rp.Density(lambda x: -((x - m) ** 2 + np.log(2 * np.pi)) / 2), m=(-1, 1))
    grid = np.linspace(-1, 1, 9)
    matrix = rp.likelihood_matrix(normal((-1, 1), 1), 6, {"mu": grid})
    results = [rp.solve(model, 6, {"m": grid}, seed=seed) for seed in range(20)]
    errors = [(r.information - information_and_gap(r.weights, matrix)[0]) / r.standard_error for r in results]
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.5


def test_sampling_over_the_whole_range():
    model = rp.Model(lambda r: rp.Density(lambda x: jnp.log(r) - r * x, (0, np.inf)), r=(0.1, 10))
    best = rp.solve(model, 10)
    assert best.information - 4 * best.standard_error <= 1.4876658397 <= best.upper_bound + 4 * best.standard_error


@pytest.mark.parametrize(
    ("written", "named"),
    [
        (lambda m: rp.Density(lambda x: 0 * x - np.log(2), (m - 1, m + 1)), lambda m: rp.Uniform(m - 1, m + 1)),
        (lambda m: rp.Density(lambda x: m - x, (m, np.inf)), lambda m: rp.Uniform(0, jnp.exp(-m))),
        (lambda m: rp.Density(lambda x: jnp.where(x < m, -jnp.log(m), -np.inf), (0, 9)), lambda m: rp.Uniform(0, m)),
    ],
)
def test_a_density_that_is_only_cut_off_has_the_uniforms_statistic(written, named):
    first, second = (rp.solve(rp.Model(likelihood, m=(1, 3)), 5) for likelihood in (written, named))
    assert first.bound == second.bound == "searched"
    assert max(first.information, second.information) <= min(first.upper_bound, second.upper_bound)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_matrix_streams_from_disk(solver, tmp_path):
    matrix = np.random.default_rng(0).dirichlet(np.ones(20), 3000)
    np.save(tmp_path / "matrix.npy", matrix)
    best = rp.capacity(np.load(tmp_path / "matrix.npy", mmap_mode="r"), solver, 1e-4, memory=matrix.nbytes / 2)
    assert (best.information, best.gap) == pytest.approx(information_and_gap(best.weights, matrix), abs=1e-12)


def test_a_model_streams():
    model = normal((-1, 1), (0.5, 2))
    assert rp.solve(model, 1, 90, memory=1e6).information == pytest.approx(rp.solve(model, 1, 90).information, abs=1e-6)


def test_what_cannot_fit_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"needs .* GB.* Lower n"):
        rp.solve(normal((-1, 1), (0.5, 2)), 50, 20, memory=1e4)
    with pytest.raises(ValueError, match=r"both ends needs .* budget of 0\.001 GB"):
        rp.solve(rp.Model(lambda m: rp.Uniform(m - 1, m + 1), m=(1, 3)), 5, memory=1e6)


SHARDED = """
import sys, jax, numpy as np
if sys.argv[1:]:
    jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1],
                               cluster_detection_method="deactivate")
import refprior as rp
from refprior.channel.matrix import on_devices
matrix = np.random.default_rng(0).dirichlet(np.full(3501, 0.1), 300)
results = [rp.capacity(matrix, solver).information for solver in ("newton", "blahut-arimoto")]
print("result", len(on_devices(matrix).matrix.sharding.device_set), *results)
"""


@pytest.mark.parametrize("processes", [1, 2])
def test_a_matrix_spreads_over_devices_and_processes(processes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(4 // processes)}
    running = [python(SHARDED, *[address, rank] * (processes - 1), **settings) for rank in range(processes)]
    expected = rp.capacity(np.random.default_rng(0).dirichlet(np.full(3501, 0.1), 300)).information
    for output in list(map(output_of, running)):
        devices, newton, first_order = map(float, output.split("result")[1].split()[:3])
        assert devices == 4
        assert newton == pytest.approx(expected, abs=1e-9)
        assert first_order == pytest.approx(expected, abs=1e-6)

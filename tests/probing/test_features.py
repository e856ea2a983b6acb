import numpy as np
import pytest

import refprior as rp
from refprior.likelihood.link import Link
from refprior.probing.features import LATTICE_SIDE, features, wells
from refprior.probing.signature import is_featureless


def lattice(size):
    return [np.linspace(0, 1, LATTICE_SIDE[size])] * size


@pytest.mark.parametrize(("size", "width"), [(2, 0.003), (3, 0.03)])
@pytest.mark.parametrize("seed", range(3))
def test_a_low_bump_on_a_steep_slope_is_found_wherever_it_is(size, width, seed):
    centre = np.random.default_rng(seed).random(size)

    def field(x):
        inside = np.maximum(1 - np.square(x - centre).sum(1) / (width / 2) ** 2, 0)
        return np.exp(x.sum(1)) + 0.01 * inside

    found, _ = features(field, lattice(size), 10)
    assert found == pytest.approx(centre[None], abs=width / 10)


def test_a_smooth_function_has_no_features():
    found, _ = features(lambda x: np.sin(3 * x[:, 0]) * np.exp(x[:, 1]), lattice(2), 10)
    assert len(found) == 0


def test_the_floor_of_a_slanting_kinked_valley_is_found():
    def field(x):
        return 100 * np.abs(x[:, 0] - 0.77 * x[:, 1] - 0.11) + np.abs(x.sum(1) - 0.93)

    lowest = np.linalg.solve([[1, -0.77], [1, 1]], [0.11, 0.93])
    assert wells(field, lattice(2), 5)[0] == pytest.approx(lowest, abs=1e-10)


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (lambda a, b: 1 + 2 * a * b - b, True),
        (lambda a, b: 1 + a * a * b * b, False),
        (lambda a, b: 1.0 + (a > b), False),
        (lambda a, b: 1.0 + (9 * a).astype(int), False),
    ],
)
def test_only_a_plain_polynomial_goes_unprobed(rate, expected):
    model = rp.Model(lambda a, b: rp.Poisson(rate(a, b)), a=(0, 1), b=(0, 1))
    assert is_featureless(Link.of(model)) == expected

import numpy as np
import pytest

from refprior.optimum.search.creases import Creases
from refprior.optimum.search.zoom import Aim, Tops, zoom

# Each has its supremum, 0, at s = 0.
PEAKS = {
    "smooth": lambda s: -(s**2),
    "kink": lambda s: np.minimum(s, -30 * s),
    "cusp": lambda s: -(np.abs(s) ** 0.25),
    "lopsided cusp": lambda s: -np.where(s > 0, 50, 1) * np.abs(s) ** 0.25,
    "edge of a jump": lambda s: np.where(s < 0, s, -0.3 - s),
    "cusp at a jump": lambda s: np.where(s < 0, -(np.abs(s) ** 0.5), -2),
}


@pytest.mark.parametrize("tol", [1, 1e-2])
@pytest.mark.parametrize("name", PEAKS)
def test_the_ceiling_is_over_the_tip(name, tol):
    tips = np.random.default_rng(0).random(500)

    def profile(rows, x):
        return Tops.exact(lambda points: PEAKS[name](points[:, 0] - tips[rows]), x[:, None])

    tops = zoom(profile, np.zeros(500), np.ones(500), Aim(0, tol))
    assert tops.ceilings.min() >= 0
    assert (tops.ceilings - tops.values).max() <= tol / 20


LINES = [np.linspace(0, 1, 17)] * 2


def offset(points):
    return points[:, 0] - 0.3 - 0.4 * points[:, 1] ** 2


@pytest.mark.parametrize("link", [np.sin, lambda s: np.tanh(300 * s), lambda s: np.exp(40 * s), np.zeros_like])
def test_a_smooth_link_has_no_crease(link):
    assert len(Creases.on(lambda points: link(offset(points))[:, None], LINES).points) == 0


def test_the_edge_of_a_jump_is_found_where_no_scan_has_a_maximum():
    def risk(points):
        s = offset(points)
        return np.where(s < 0, s, -0.001 + np.minimum(s, 0.0005)) - (points[:, 1] - 0.4321) ** 2

    creases = Creases.on(lambda points: (offset(points) < 0)[:, None] * 1.0, LINES)
    assert np.abs(offset(creases.points)).max() < 1e-13
    tops = creases.peaks(risk, Aim(0, 1e-6), thorough=False)
    assert -5e-8 < tops.values.max() <= 0 <= tops.ceilings.max() < 5e-8

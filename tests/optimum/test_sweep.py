import jax
import jax.numpy as jnp
import numpy as np
import pytest

import refprior as rp
from tests.helpers import coin, normal, signal, trinomial


def test_the_coin_approaches_jeffreys():
    sizes = [1, 10, 100, 1000]
    rows = rp.sweep(coin(), sizes)
    assert [row.n for row in rows] == sizes
    expected = [1 - np.log(2), 1.05357563, 2.08160048, 3.19617208]
    assert [row.jeffreys_information for row in rows] == pytest.approx(expected, abs=1e-8)
    assert [row.asymptote for row in rows] == pytest.approx(np.log(np.pi * np.array(sizes) / 2 / np.e) / 2, abs=1e-8)
    assert (rows[0].kolmogorov, rows[0].wasserstein) == pytest.approx((0.5, 0.25))
    assert rows[-1].kolmogorov == pytest.approx(3.9 / (np.pi * 1000**0.5), rel=0.05)
    assert set(rows.figures()) == {"atoms", "cdfs", "certificate", "information", "distances"}


def test_two_parameters():
    (row,) = rows = rp.sweep(trinomial(), [1])
    assert row.jeffreys_information == pytest.approx(np.log(3) - 2 / 3, abs=1e-5)
    assert row.asymptote == pytest.approx(-1, abs=1e-7)
    assert rows.plot().axes


@pytest.mark.parametrize(
    ("model", "options", "has_limit"),
    [
        (rp.Model(lambda t: rp.Poisson(1 + jnp.sin(t) ** 2), t=(0, 3)), {}, True),
        (coin(), {"cost": lambda p: p, "budget": 0.2}, True),
        (signal(rp.Gamma(4, 0.4), 10), {}, True),
        (normal((-1, 1), (1, 2)), {"interest": ["mu"]}, True),
        (rp.Model(rp.Uniform, low=0, high=(1, 2)), {}, False),
    ],
)
def test_a_field_that_does_not_apply_is_none(model, options, has_limit):
    (row,) = rp.sweep(model, 2, **options)
    assert row.asymptote is None
    assert [field is not None for field in (row.jeffreys_information, row.kolmogorov)] == [has_limit] * 2


def test_fifty_sizes_compile_a_handful_of_times():
    events = []

    def listen(name, seconds, **_):
        events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        rows = rp.sweep(signal(3, 5), range(1, 51))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert 0 < sum(name.endswith("backend_compile_duration") for name in events) <= 5
    assert rows[-1].optimum.information == pytest.approx(rp.solve(signal(3, 5), 50).information, abs=1e-9)


def test_results_plot_themselves():
    assert len(rp.solve(coin(), 5).plot().axes) >= 3
    assert rp.capacity([[1, 0], [0.5, 0.5]]).plot().axes

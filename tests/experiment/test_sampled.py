import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import refprior as rp
from refprior.optimum.study import Study


def hidden_normal(reach):
    """The mean of its four observations is sufficient, with a spread of 1 in t. The product cannot see that."""
    return rp.Model(lambda t: rp.Density(lambda x: -((x - t / 2) ** 2 + np.log(2 * np.pi)) / 2), t=(-reach, reach))


def true_risk(best):
    rows = special.softmax(-((np.arange(-30, 30, 0.1) - best.points["t"][:, None]) ** 2) / 2, axis=1)
    return special.rel_entr(rows, best.weights @ rows).sum(1)


@pytest.mark.parametrize("seed", range(3))
def test_confusions_too_rare_to_be_drawn_count_in_the_standard_error(seed):
    best = rp.solve(hidden_normal(4.8), 4, {"t": np.array([-4.8, 4.8])}, seed=seed)
    assert abs(best.information - best.weights @ true_risk(best)) < 3 * best.standard_error < 1e-4


def test_counts_too_rare_to_be_drawn_count_in_the_standard_error():
    doses = np.delete(np.arange(-8, 9), 8)
    model = rp.Model(lambda t: rp.Poisson(1e-7 * jnp.exp(t * doses)), t=(-0.3, 0.3))
    best = rp.solve(model, 1, {"t": np.array([-0.3, 0.3])})
    rates = 1e-7 * np.exp(best.points["t"][:, None] * doses)
    risk = special.kl_div(rates, best.weights @ rates).sum(1)  # two counts at once have a chance of 1e-11
    assert best.bound == "estimated"
    assert abs(best.information - best.weights @ risk) < 3 * best.standard_error < 1e-4


def test_an_estimated_bound_allows_for_the_noise_of_its_peak():
    """Here D at one point is several times as noisy as the information."""
    grid = {"t": np.linspace(-7, 7, 7)}
    results = [rp.solve(hidden_normal(7), 4, grid, seed=seed) for seed in range(8)]
    assert all(true_risk(best).max() <= best.upper_bound + 3 * best.standard_error for best in results)


def test_the_standard_error_of_d_matches_its_spread():
    points = np.linspace(-3, 3, 5)[:, None]
    weights = np.array([0.4, 0.1, 0.2, 0.3])
    rows = stats.norm.pdf(np.arange(-12, 12, 0.1), points) * 0.1
    truth = special.rel_entr(rows[-1], weights @ rows[:-1]).sum()
    study = Study(hidden_normal(3))
    boxed = study.space.locate(points)[0]
    scores = []
    for seed in range(30):
        study.seed = seed
        experiment = study.experiment(4, boxed)[0]
        channel = experiment.channel(boxed)
        found = channel.divergences(channel.mix(np.append(weights, 0)))[-1]
        scores.append((found - truth) / experiment.outcomes.standard_errors(channel, weights)[1])
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.4

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import refprior as rp
from benchmarks.campaigns import one_parameter, posteriors, sampled
from benchmarks.campaigns.graded import Graded, edges_around
from benchmarks.campaigns.quantities import Problem, of_law, plus
from benchmarks.campaigns.runner import judge
from benchmarks.campaigns.verdict import Tally, Verdict

SLICES = {
    "one_parameter": [*range(24), 168],
    "two_parameters": [21, 28, 49, 52, 55, 56, 57, 63, 71, 84],
    "posteriors": [2, 4, 5, 8, 9, 11, 12, 13, 14, 15, 16],
    "sampled": [3, 4, 7, 8, 9, 11, 12, 15, 16, 18],
}


@pytest.mark.parametrize(("name", "seed"), [(name, seed) for name, seeds in SLICES.items() for seed in seeds])
def test_the_stated_error_holds(name, seed):
    verdict = judge(name, seed)
    assert verdict.sound, str(verdict)


def test_a_light_spike_among_many_is_found_in_two_parameters():
    problem = posteriors.Case(281).problem
    spiked = problem.quantities[0]
    marginal = rp.posterior(problem.model, problem.data, problem.prior).marginal(spiked.which)
    assert np.abs(marginal.cdf(spiked.points) - spiked.cdf(spiked.points)).max() <= marginal.error < 1e-7


@pytest.mark.parametrize(
    ("others", "passed"),
    [
        ([Verdict("", 2.9)], True),
        ([Verdict("", 1.1)] * 2, False),
        ([Verdict("", 3.0)], False),
        ([Verdict("", np.nan)], False),
        ([Verdict("", broken="a bound was passed")], False),
        ([Verdict("", refused="no")] * 3 + [Verdict("", vague="wide")] * 2, True),
        ([Verdict("", refused="no")] * 3 + [Verdict("", vague="wide")] * 3, False),
    ],
)
def test_what_a_hundred_cases_may_hold(others, passed):
    assert not any(verdict.sound for verdict in others)
    assert Tally.of(others + [Verdict("", 0.5)] * (100 - len(others))).passed == passed


@pytest.mark.parametrize(("error", "failed"), [(rp.InputError("no"), False), (ValueError("no"), True)])
def test_a_refusal_is_no_success_and_a_crash_is_a_failure(monkeypatch, error, failed):
    def solve(*arguments, **options):
        raise error

    monkeypatch.setattr(rp, "solve", solve)
    verdict = judge("one_parameter", 0)
    assert not verdict.sound
    assert verdict.failed == failed


def test_the_one_parameter_check_sees_a_poor_prior():
    case = one_parameter.Case(3)
    information, highest = case.check(np.array(case.model().space.ranges["t"][:1]), np.ones(1))
    assert highest > information + 1e-6


def graded(law, width):
    return Graded(law.logpdf, law.support(), edges_around(0, width))


@pytest.mark.parametrize("law", [stats.norm(3, 0.2), stats.t(0.5), stats.laplace(), stats.gamma(3)])
def test_the_graded_quadrature_is_well_within_its_allowance(law):
    x = law.ppf(np.linspace(1e-4, 1 - 1e-4, 50))
    assert graded(law, 0.3).cdf(x) == pytest.approx(law.cdf(x), abs=posteriors.ALLOWANCE / 100)


def test_the_law_of_a_sum_is_well_within_the_allowance():
    cauchy = graded(stats.cauchy(), 0.3)
    cdf = plus(cauchy, cauchy, lambda x: 50 * x, lambda y: [y / 50])
    x = np.array([-1e4, -3.0, 70.0])
    assert cdf(x) == pytest.approx(stats.cauchy(0, 51).cdf(x), abs=posteriors.ALLOWANCE / 100)


def verdict_on(answer, error, which="x", **changes):
    """On a marginal with the law ``answer``, where the truth is Student's t with 3 degrees."""
    methods = {"cdf": answer.cdf, "mean": answer.mean, "std": answer.std, "error": error}
    posterior = SimpleNamespace(error=1e-9, marginal=lambda _: SimpleNamespace(**methods | changes))
    problem = Problem("", None, None, "flat", [of_law("x", which, stats.t(3), tail_power=3)])
    return posteriors.judge_posterior(problem, posterior)


def test_the_posterior_check_sees_each_kind_of_wrong_answer():
    right = stats.t(3)
    assert verdict_on(right, 1e-9).sound
    assert verdict_on(stats.t(3, 1e-7), 1e-9).failed
    assert verdict_on(stats.t(3, 5e-4), 1e-3).sound
    assert verdict_on(stats.t(3, 5e-4), 1e-3, which=lambda x: x).failed
    assert verdict_on(right, 1e-9, std=lambda: np.inf).failed
    assert verdict_on(right, 1e-9, mean=lambda: np.nan).failed
    assert verdict_on(right, 1e-9, cdf=lambda x: x * np.nan).failed
    assert verdict_on(right, 0.1).vague


def test_the_sampled_check_sees_a_wrong_information_and_a_low_bound():
    case = sampled.Case(4)
    best = case.solve()
    assert case.judge(best).sound
    assert case.judge(replace(best, information=best.information + 13 * best.standard_error)).failed
    assert "passes the bound" in case.judge(replace(best, upper_bound=best.information - 1e-3)).broken

import numpy as np
import pytest

import refprior as rp
from benchmarks.campaigns import one_parameter
from benchmarks.campaigns.runner import judge
from benchmarks.campaigns.verdict import Tally, Verdict

SLICES = {
    "one_parameter": [*range(24), 168],
}


@pytest.mark.parametrize(("name", "seed"), [(name, seed) for name, seeds in SLICES.items() for seed in seeds])
def test_the_stated_error_holds(name, seed):
    verdict = judge(name, seed)
    assert verdict.sound, str(verdict)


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

import numpy as np
import pytest

from benchmarks import campaign


@pytest.mark.parametrize("seed", [*range(24), 168])
def test_no_gap_is_understated(seed):
    verdict = campaign.trial(seed)
    assert verdict.sound, verdict


def test_the_check_sees_a_poor_prior():
    case = campaign.Case(3)
    information, highest = case.check(np.array(case.model().space.ranges["t"][:1]), np.ones(1))
    assert highest > information + 1e-6

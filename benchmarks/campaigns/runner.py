"""Running the cases of a campaign."""

import importlib
import warnings
from collections.abc import Iterator

from benchmarks.campaigns.verdict import Verdict

NAMES = ("one_parameter", "two_parameters", "posteriors", "sampled")
CASES = 300


def judge(name: str, seed: int) -> Verdict:
    """One case of the campaign ``name``. An error of refprior's own is a refusal, and any other a failure."""
    import refprior as rp

    campaign = importlib.import_module(f"benchmarks.campaigns.{name}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return campaign.trial(seed)
    except (rp.InputError, rp.ConvergenceError) as error:
        return Verdict(campaign.Case(seed).label, refused=str(error))
    except Exception as error:
        return Verdict(campaign.Case(seed).label, broken=f"{type(error).__name__}: {error}")


def run(name: str, count: int, first_seed: int = 0) -> Iterator[tuple[int, Verdict]]:
    """Each of ``count`` seeds in turn, with its verdict."""
    for seed in range(first_seed, first_seed + count):
        yield seed, judge(name, seed)

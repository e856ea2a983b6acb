"""The verdict on an optimum that comes with a bound."""

from typing import Any

from benchmarks.campaigns.verdict import Verdict


def judge_bound(label: str, best: Any, information: float, highest: float, allowance: float) -> Verdict:
    """Whether the information is right, and the bound holds.

    Args:
        label: The problem, in a few words.
        best: What ``solve`` returned.
        information: The true information of the prior of ``best``.
        highest: The highest D under that prior that the check found; with a cost, less the cost's price.
        allowance: The error of the check itself.
    """
    ratio = (highest - best.information) / (best.gap + allowance)
    broken = ""
    if not abs(information - best.information) <= allowance:
        broken = f"the information is off by {best.information - information:.2g}"
    if not highest <= best.upper_bound + allowance:
        broken = f"D passes the bound by {highest - best.upper_bound:.2g}"
    vague = "" if best.converged else f"the gap is {best.gap:.2g}"
    return Verdict(label, float(ratio), broken, vague)

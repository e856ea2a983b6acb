"""The reference prior of one parameter that moves the support of the data.

The definition (Berger, Bernardo and Sun, 2009) is π(θ) ∝ exp E log π*(θ | x₁..x_k) for large k. Where the density
jumps at its ends, that limit can be taken exactly. Let a and b be the rates at which the ends sweep up mass as θ
rises and as it falls. In t = k (θ' - θ) the posterior tends to exp((a - b) t), cut off at independent exponential
distances of rates a and b. The mean of its log density at 0 is log |a - b| + ψ(max(a, b) / |a - b|), plus a constant.

Where the density instead goes as distance^(α - 1) at an end, the Hellinger distance scales as |Δθ|^(α/2), and the
prior is the rate of that scaling.
"""

import numpy as np
from scipy.special import digamma

from refprior.arrays import Array
from refprior.density.smooth import Formula
from refprior.errors import NotApplicableError
from refprior.families.custom import Censored
from refprior.fisher.information import Fisher
from refprior.likelihood.law import Law

_DIGITS = 4  # to which the power at an end is read off, from two points that are good to about six
_DIFFERENCES = 1e-6  # the relative error of an end's speed, from a one-sided step of that size


class _End:
    """One moving end of one component's support."""

    def __init__(self, law: Law, side: int) -> None:
        self._law, self._side = law, side
        self.power = 1.0
        near, nearer = (self._log_height(law.link.typical, offset)[0] for offset in (1e-6, 1e-7))
        slope = np.nan_to_num(np.median((near - nearer) / np.log(10)), nan=9, posinf=9)
        self.power = float(np.round(slope + 1, _DIGITS))

    def _log_height(self, states: Array, offset: float) -> tuple[Array, Array]:
        """log C, where the density is C distance^(power - 1) just inside the end; and where the end is."""
        frame = self._law.frame(states)
        end = frame[2 + self._side]
        distance = np.maximum(offset * np.minimum(frame.scale, frame.high - frame.low), 2 * np.spacing(np.abs(end)))
        logs = self._law.log_density(states, (end + (1 - 2 * self._side) * distance)[:, None])[:, 0]
        return logs - (self.power - 1) * np.log(distance), end

    def rate(self, states: Array, shifted: Array) -> Array:
        """C |speed|^power, positive where the end moves inwards as the parameter rises."""
        log_height, end = self._log_height(states, 1e-7)
        speed = (self._law.frame(shifted)[2 + self._side] - end) / (shifted[:, 0] - states[:, 0]) * (1 - 2 * self._side)
        return np.sign(speed) * np.exp(log_height) * np.abs(speed) ** self.power


def irregular_formula(fisher: Fisher) -> Formula | None:
    """None where the density vanishes so fast at its moving ends that the model is regular after all."""
    geometry, link = fisher.geometry, fisher.link
    if len(link.space) > 1:
        raise NotApplicableError("where the support moves with the parameters, rp.reference takes one parameter only")
    if geometry.has_moving_jump or any(law.group.discrete and any(law.moving_ends) for law in geometry.laws):
        raise NotApplicableError(
            "rp.reference has no limit prior for a density that jumps inside its support at a moving place, or for "
            "counts whose range moves. rp.solve gives the optimum at any n"
        )
    if any(joint.has_moving_support for joint in geometry.joints.values()):
        raise NotApplicableError(
            "rp.reference has no limit prior for a multivariate distribution whose support moves with the parameters"
        )
    if any(len(law.atoms) and law.moving_ends[1] and law.group.kind is Censored for law in geometry.laws):
        raise NotApplicableError(
            "rp.reference has no limit prior for a Censored family whose own upper end moves past the limit, as the "
            "data are far sharper on one side of it than on the other. rp.solve gives the optimum at any n"
        )
    ends = [_End(law, side) for law in geometry.laws for side in (0, 1) if law.moving_ends[side]]
    power, axis = min(end.power for end in ends), link.space.axes[0]
    if power > 2:
        return None

    def rows(theta: Array) -> Array:
        y = axis.coordinate(theta)
        step = 1e-6 * np.maximum(np.exp(axis.log_slope(y)), 1e-3 * np.abs(theta)) * np.where(y > 0, -1, 1)
        (states, usable), (shifted, also) = link.try_states(theta), link.try_states(theta + step)
        usable &= also & (step != 0)[:, 0]
        result = np.full(len(theta), np.nan)
        if usable.any():
            with np.errstate(all="ignore"):
                rates = np.array([end.rate(states[usable], shifted[usable]) for end in ends if end.power == power])
                rising, falling = np.maximum(rates, 0).sum(0), np.maximum(-rates, 0).sum(0)
                larger = np.maximum(rising, falling)
                drift = np.maximum(np.abs(rising - falling), 1e-9 * larger)
                jumps = np.log(drift) + digamma(larger / drift)
                result[usable] = np.where(
                    larger == 0, -np.inf, jumps if power == 1 else np.log(rising + falling) / power
                )
        return result

    return Formula(link.space, rows, effort=0.01, error=_DIFFERENCES if power == 1 else 10.0**-_DIGITS)

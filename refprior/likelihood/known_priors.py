"""Where a parameter with a known prior is probed: where the prior has mass, and the model makes sense.

``Normal(40000, 1000)`` as the prior of a rate allows a negative one, but gives it no mass. Such a parameter's range is
cut where the model stops, and no sooner, so that data may still pull it far into the prior's tail.
"""

from collections.abc import Callable, Mapping
from math import inf

import numpy as np

from refprior.arrays import Array
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.families.family import Family
from refprior.likelihood.frame import find_frame
from refprior.model.space import Space
from refprior.quadrature.axis import Axis
from refprior.quadrature.panels import integrate, rule, subdivide

_NEGLIGIBLE = 1e-9  # the most mass that a known prior may have where the model is invalid
_REACH = {"line": 1e100, "other": 690.0}  # of the coordinate y, within which floats hold the value
_FAR = 1e13  # stands for an infinite end of an unknown parameter's range
_TYPICAL = 8  # points at which a model is first looked at
_PROBES = 512  # with four parameters, each corner is then tried a dozen times
_AT_AN_END = 0.4  # the share of the probes at each end of each range
_BISECTIONS = 60  # take a rung of the ladder down to the spacing of floats


class KnownPrior:
    """A continuous prior's distribution function, in a coordinate z that has its mode at 0.

    Args:
        family: the prior.
        support: its least and greatest value.
    """

    def __init__(self, family: Family, support: tuple[float, float]) -> None:
        self.support = support
        self._axis = Axis(*support)
        self._log_prob = Batched(family.log_prob)
        reach = np.array([_REACH.get(self._axis.kind, _REACH["other"])])
        self._frame = find_frame(lambda _, y: self._log_density(y), -reach, reach, np.zeros((1, 0)))
        self.ladder = np.unique(self._frame.edges())
        panels = integrate(lambda _, z: self._density(z)[..., None], self.ladder[None], _NEGLIGIBLE, np.ones_like)
        self._z = subdivide(np.append(panels.low, panels.high[-1]), 16)
        nodes, weights = rule(self._z[:-1], self._z[1:], 3)
        self._masses = (self._density(nodes) * weights).reshape(-1, 3).sum(1)

    def _log_density(self, y: Array) -> Array:
        logs = self._log_prob(self._value_at(y).ravel()).reshape(y.shape)
        logs = np.where(logs < inf, logs, -inf)
        return logs if self._axis.kind == "line" else logs + self._axis.log_slope(y)

    def _density(self, z: Array) -> Array:
        y, log_slope = self._frame.y(slice(None), z.reshape(1, -1))
        return np.exp(self._log_density(y) + log_slope).reshape(z.shape)

    def _value_at(self, y: Array) -> Array:
        return y if self._axis.kind == "line" else self._axis.value(y)

    def value(self, z: Array | float) -> Array:
        return self._value_at(self._frame.y(slice(None), np.reshape(z, (1, -1)))[0]).reshape(np.shape(z))

    def quantile(self, share: Array | float) -> Array:
        """The z that has this share of the mass below it."""
        below = np.append(0, self._masses.cumsum())
        return np.asarray(np.interp(share * below[-1], below, self._z))

    def mass_beyond(self, z: float, side: int) -> float:
        """The mass below z (side 0) or above it (side 1)."""
        edges = np.unique(np.maximum(self.ladder, z) if side else np.minimum(self.ladder, z))
        if len(edges) < 2:
            return 0.0
        return float(integrate(lambda _, t: self._density(t)[..., None], edges[None], 1e-3).totals(1)[0, 0])


def typical_points(space: Space, priors: Mapping[str, KnownPrior]) -> Array:
    """A few rows of parameters at no special value, with those of the known ``priors`` where these have their mass."""
    if not len(space):
        return np.zeros((1, 0))
    y = space.typical(_TYPICAL)
    theta = space.from_line(y)[0]
    for name, prior in priors.items():
        k = space.names.index(name)
        theta[:, k] = prior.value(prior.quantile(1 / (1 + np.exp(-y[:, k]))))
    return theta


class ValidRanges:
    """The search for the widest ranges of the known priors' parameters on which the model is valid.

    Args:
        space: all of the parameters, each with a known prior on that prior's support.
        priors: the continuous known priors, by name.
        check: raises an InputError if the model is invalid at any of some rows of parameters.
    """

    def __init__(self, space: Space, priors: Mapping[str, KnownPrior], check: Callable[[Array], object]) -> None:
        self._space = space
        self._priors = priors
        self._check = check
        rng = np.random.default_rng(0)
        self._places = rng.choice(3, (_PROBES, len(space)), p=[_AT_AN_END, _AT_AN_END, 1 - 2 * _AT_AN_END])
        self._inner = space.locate(space.from_line(space.typical(_PROBES))[0])[0]
        self._shares = rng.random((_PROBES, len(space)))

    def find(self) -> dict[str, tuple[float, float]]:
        """The ranges, or an error if a prior has real mass where the model is invalid."""
        ranges = {name: prior.support for name, prior in self._priors.items()}
        if self._fault({name: list(prior.ladder[[0, -1]]) for name, prior in self._priors.items()}) is None:
            return ranges
        spans = {name: [float(prior.quantile(0.5))] * 2 for name, prior in self._priors.items()}
        if fault := self._fault(spans):
            raise fault
        # The ends move out in turn, a rung at a time, so that no prior takes up the room that another needs.
        growing = [(name, side) for name in spans for side in (0, 1)]
        while growing:
            name, side = growing.pop(0)
            prior, z = self._priors[name], spans[name][side]
            rungs = prior.ladder[prior.ladder > z] if side else prior.ladder[prior.ladder < z][::-1]
            if not len(rungs):
                continue
            if self._extend(spans, name, side, rungs[0]) is None:
                growing.append((name, side))
                continue
            end = self._last_valid(spans, name, side, rungs[0])
            ranges[name] = (ranges[name][0], end) if side else (end, ranges[name][1])
        return ranges

    def _extend(self, spans: dict[str, list[float]], name: str, side: int, z: float) -> InputError | None:
        """Move one end of a span to z, or give the reason why it cannot go there."""
        wider = list(spans[name])
        wider[side] = z
        fault = self._fault(spans | {name: wider})
        if fault is None:
            spans[name] = wider
        return fault

    def _last_valid(self, spans: dict[str, list[float]], name: str, side: int, invalid: float) -> float:
        """The value at which the model stops, between an end of a span and an invalid z beyond it."""
        prior = self._priors[name]
        fault = self._extend(spans, name, side, invalid)
        for _ in range(_BISECTIONS):
            middle = (spans[name][side] + invalid) / 2
            if self._extend(spans, name, side, middle):
                invalid = middle
        inside, outside = prior.value(np.array([spans[name][side], invalid]))
        end = 0.0 if inside * outside <= 0 else float(inside)
        if (mass := prior.mass_beyond(spans[name][side], side)) > _NEGLIGIBLE:
            raise InputError(
                f"the known prior of {name} has {mass:.2g} of its mass {['below', 'above'][side]} "
                f"{round(end, 12) + 0.0:.6g}, where the model is invalid. Give it a prior that stops there, such as a "
                f"Gamma, a Beta or NumPyro's TruncatedNormal. {fault}",
                name,
            )
        return end

    def _fault(self, spans: Mapping[str, list[float]]) -> InputError | None:
        """What goes wrong, if anything, while each known prior's z lies in its span."""
        box = self._inner.copy()
        for k, (name, axis) in enumerate(zip(self._space.names, self._space.axes, strict=True)):
            ends = np.nan_to_num([axis.low, axis.high], neginf=-_FAR, posinf=_FAR)
            if name in spans:
                low, high = spans[name]
                ends = self._priors[name].value(np.array([low, high]))
                box[:, k] = self._priors[name].value(low + (high - low) * self._shares[:, k])
            box[:, k] = np.choose(self._places[:, k], [*ends, box[:, k]])
        try:
            self._check(self._space.place(box)[0])
        except InputError as error:
            return error
        return None

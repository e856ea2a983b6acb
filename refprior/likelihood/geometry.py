"""How far apart two points of a model are, and whether the model is regular."""

from functools import cached_property
from math import sqrt

import numpy as np

from refprior.arrays import Array, blocks
from refprior.likelihood.joint import JointLaw
from refprior.likelihood.law import Law, laws_of
from refprior.likelihood.law_distance import squared_distance
from refprior.likelihood.link import Group, Link


class Geometry:
    """A link with the numerical laws of those components that have no closed form."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.closed = [group for group in link.groups if group.closed_form]
        others = [group for group in link.groups if not group.closed_form]
        self.joints = {group.index: JointLaw(link, group) for group in others if group.event_shape}
        self._laws = {group.index: laws_of(link, group) for group in others if not group.event_shape}
        self.laws = [law for laws in self._laws.values() for law in laws]

    def law(self, group: Group, element: int) -> Law:
        return self._laws[group.index][element] if group.index in self._laws else Law(self.link, group, element)

    @cached_property
    def has_moving_jump(self) -> bool:
        """Whether some density jumps, inside its support, at a place that depends on the parameters."""
        for law in self.laws:
            rows, y = law.breaks(self.link.typical, depth=30)
            inner = len(rows) - sum(law.moving_ends) * len(self.link.typical) * (not law.group.discrete)
            if inner and len(np.unique(np.round(y[:inner], 7))) > np.bincount(rows[:inner]).max():
                return True
        return False

    @property
    def has_moving_support(self) -> bool:
        if any(joint.has_moving_support for joint in self.joints.values()):
            return True
        return any(any(law.moving_ends) for law in self.laws) or self.has_moving_jump

    def sampling_error(self, theta: Array | None = None) -> float:
        """How far Monte Carlo may put the Fisher matrix off, as a share of itself, at these or typical parameters."""
        theta = self.link.typical[:, : len(self.link.space)] if theta is None else theta
        return max((joint.sampling_error(theta) for joint in self.joints.values()), default=0.0)

    @property
    def prior_error(self) -> float:
        """How far that may put off the log of a prior that is made from the Fisher matrix."""
        return sqrt(len(self.link.space)) / 2 * self.sampling_error()

    def distance(self, first: Array, second: Array, n: int) -> Array:
        """The Fisher distance between pairs of states after n observations: exact for near neighbours,
        and large for the rest. Mass that one support holds and the other lacks adds n times itself.
        """
        squared, sliver = np.zeros(len(first)), np.zeros(len(first))
        for rows in blocks(len(first), self.link.width + 70 * bool(self.laws), 2**18):
            a, b = first[rows], second[rows]
            for group in self.closed:
                squared[rows] += _closed_squared(group, a, b)
            for law in self.laws:
                regular, lost = squared_distance(law, a, b)
                squared[rows] += regular
                sliver[rows] += lost
            for joint in self.joints.values():
                squared[rows] += joint.distance(a, b) ** 2
        return np.nan_to_num(np.sqrt(n * squared) + n * sliver, nan=1e100, posinf=1e100)

    def cover(self, states: Array, n: int, radius: float, most: int) -> Array:
        """Indices of at most ``most`` states, with every state within ``radius`` of one, or as near as can be."""
        while True:
            chosen: list[int] = []
            left = np.arange(len(states))
            while len(left) and len(chosen) <= most:
                chosen.append(left[0])
                centre = np.broadcast_to(states[left[0]], (len(left), states.shape[1]))
                left = left[self.distance(centre, states[left], n) > radius]
            if len(chosen) <= most:
                return np.array(chosen)
            radius *= max(1.2, (len(states) / (len(states) - len(left))) ** (1 / len(self.link.space)))


def _closed_squared(group: Group, first: Array, second: Array) -> Array:
    pairs = list(zip(group.arguments(first), group.arguments(second), strict=True))
    with np.errstate(all="ignore"):
        root = group.kind.fisher_root(*(a / 2 + b / 2 for a, b in pairs)) or []
        steps = {k: b - a for k, (a, b) in enumerate(pairs) if group.varies[k]}
        total = np.zeros(len(first))
        for row in root:
            # The midpoint of 1 and its neighbour rounds to 1, where a probability's entry is infinite.
            terms = [np.where(np.isfinite(row[k]), row[k] * step, np.abs(step) ** 0.5) for k, step in steps.items()]
            total += np.square(sum(terms, np.zeros((len(first), 1)))).sum(1)
    return total

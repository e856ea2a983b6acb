"""One cheap number at each point, which moves wherever the distribution does."""

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.compiled import Batched, trace
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.law import Law
from refprior.likelihood.link import Group, Link
from refprior.tracing.degree import degree_of

_OBSERVATIONS = 3  # at which a log density is read: more than one, as it is stationary at some
_PLAIN_DEGREE = 3  # up to this, the fourth differences by which features are found are all 0
_LEAST_SCALE = 1e-6  # an argument that is smaller than this at typical points is taken as it is


class Signature:
    """A random sum of the families' arguments and, where a family shows none, of its log density at a few values.

    Attributes:
        work: about how many numbers are computed for one point.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._link = link = geometry.link
        rng = np.random.default_rng(0)
        self._columns = _varying_columns(link)
        scales = np.abs(link.typical[:, self._columns]).max(0)
        self._shares = rng.uniform(1, 2, len(scales)) / np.where(scales > _LEAST_SCALE, scales, 1)
        self._observations = {
            group.index: _likely_observations(geometry, group, rng) for group in link.groups if _hides_arguments(group)
        }
        self.work = link.width + sum(observations.size for observations in self._observations.values())
        self._log_densities = Batched(self._summed_log_densities, self.work)

    def __call__(self, box: Array) -> Array:
        """The signature at rows of box coordinates; NaN where the model degenerates."""
        parts = [self._of_block(box[rows]) for rows in blocks(len(box), self.work, 2**18)]
        return np.concatenate([np.zeros(0), *parts])

    def _of_block(self, box: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            theta = self._link.space.place(box)[0]
            states, usable = self._link.try_states(theta)
            total = states[:, self._columns] @ self._shares
        if self._observations:
            total += self._log_densities(theta)
        return np.where(usable, total, np.nan)

    def _summed_log_densities(self, theta: Value) -> Value:
        families, rng = self._link.distributions(theta), np.random.default_rng(0)
        total = jnp.zeros(())
        for index, observations in self._observations.items():
            family = families[index]
            logs = jax.vmap(family.log_density if family.event_shape else family.log_prob)(observations)
            total += (jnp.where(jnp.isfinite(logs), logs, 0) * rng.uniform(1, 2, logs.shape)).sum()
        return total


def is_featureless(link: Link) -> bool:
    """Whether every argument and bound is plainly at most a cubic in the parameters, which has no bump or kink."""

    def arguments(theta: Value) -> list[Value]:
        return [value for family in link.distributions(theta) for value in (*family.arguments(), *family.bounds())]

    if any(_hides_arguments(group) for group in link.groups):
        return False
    return degree_of(trace(arguments, len(link.space), "likelihood")) <= _PLAIN_DEGREE


def _varying_columns(link: Link) -> Array:
    """The columns of the states that hold a finite argument or bound which depends on the parameters."""
    varying = np.zeros(link.width, dtype=bool)
    for group in link.groups:
        for column, varies in zip(group.columns, group.varies, strict=True):
            varying[column] = varies
    return np.flatnonzero(varying & np.isfinite(link.typical).all(0))


def _hides_arguments(group: Group) -> bool:
    """Whether the states hold only the group's two bounds, as for a density of the user's own."""
    return len(group.columns) == 2


def _likely_observations(geometry: Geometry, group: Group, rng: np.random.Generator) -> Array:
    """Observations of a whole group, along the first axis, each of which is likely at a typical point."""
    states = geometry.link.typical[:_OBSERVATIONS]
    if group.event_shape:
        return geometry.joints[group.index].draw(states, rng)
    values = [_near_the_mode(geometry.law(group, element), states) for element in range(group.size)]
    return np.column_stack(values).reshape(len(states), *group.shape)


def _near_the_mode(law: Law, states: Array) -> Array:
    if law.group.discrete:
        return np.resize(law.atoms[np.argsort(-law.log_atoms(states).max(0))], len(states))
    frame = law.frame(states)
    return law.value(np.minimum(frame.centre + frame.scale / 2, frame.centre / 2 + frame.high / 2))

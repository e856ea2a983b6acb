"""A multivariate NumPyro distribution, handled through its own sampler."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.compiled import Batched, trace
from refprior.families.foreign import has_transform
from refprior.likelihood.joint_fisher import formula_for
from refprior.likelihood.link import Group, Link
from refprior.tracing.graph import with_safe_powers

_DRAWS = 2**18  # behind a Fisher matrix that has no formula, which is then good to about 1%
_BATCHES = 64  # of those draws: their spread gives the standard error to a tenth
_STANDARD_ERRORS = 3  # make up a stated error
_SUPPORT_DRAWS = 128  # from each typical point, to be tried at the others
_TINY = 1e-150  # stands for the norm of a parameter that the group does not depend on


class JointLaw:
    """Draws, log densities, distances and the Fisher matrix of one group of vector observations."""

    def __init__(self, link: Link, group: Group) -> None:
        self._link, self._group = link, group
        size = group.size * int(np.prod(group.event_shape))
        self._draw = Batched(lambda theta, seed: self._sample(theta, seed, ()), size)
        self._log_prob = Batched(lambda theta, x: jax.vmap(lambda one: self._total(theta, one))(x), 1024 * size)
        self._distance = Batched(self._hellinger, 256 * size)
        trace(self._inspect, len(link.space), "likelihood")
        self.fisher = Batched(self._fisher, size**2 if self._formula else _DRAWS)

    def _inspect(self, theta: Value) -> None:
        distribution = self._family(theta).distribution
        self._formula = formula_for(distribution)
        self._is_transformed = has_transform(distribution)

    def _family(self, theta: Value) -> Value:
        return self._link.distributions(theta)[self._group.index]

    def _sample(self, theta: Value, seed: Value, shape: tuple[int, ...]) -> Value:
        return self._family(theta).distribution.sample(jax.random.key(seed), shape)

    def _total(self, theta: Value, x: Value) -> Value:
        family = self._family(theta)
        return (family.log_prob(x) if self._is_transformed else family.log_density(x)).sum()

    def _hellinger(self, first: Value, second: Value) -> Value:
        x = self._sample(first, 0, (256,))
        log_ratio = jax.vmap(lambda one: self._total(second, one) - self._total(first, one))(x)
        return 2 * jnp.sqrt(jnp.mean(jnp.expm1(jnp.minimum(log_ratio, 2) / 2) ** 2))

    def _fisher(self, theta: Value) -> Value:
        if self._formula:
            return self._formula(lambda t: self._family(t).distribution, theta)
        return self._sampled_fishers(theta).mean(0)

    def _sampled_fishers(self, theta: Value) -> Value:
        """The mean squared score in each of some independent batches of draws."""
        scores = jax.vmap(jax.grad(with_safe_powers(self._total)), (None, 0))(theta, self._sample(theta, 0, (_DRAWS,)))
        batches = scores.reshape(_BATCHES, -1, len(theta))
        return batches.mT @ batches / batches.shape[1]

    def sampling_error(self, theta: Array) -> float:
        """Three standard errors of the Fisher matrix I as a share of itself, at the worst of these parameters.

        That is the norm of E = I^(-½) δI I^(-½). In d parameters, ½ log det I is off by ½ tr E ≤ ½ √d ‖E‖.
        """
        if self._formula:
            return 0.0
        batches = Batched(self._sampled_fishers, _DRAWS)(theta)
        batches = batches[np.isfinite(batches).all((1, 2, 3))]
        mean = batches.mean(1, keepdims=True)
        norms = np.sqrt(np.diagonal(mean, 0, 2, 3))[..., None] + _TINY
        relative = np.linalg.pinv(mean / norms / norms.mT) @ ((batches - mean) / norms / norms.mT)
        variances = np.einsum("pbij,pbji->p", relative, relative) / (_BATCHES - 1) / _BATCHES
        return _STANDARD_ERRORS * float(np.sqrt(variances.max(initial=0)))

    @cached_property
    def has_moving_support(self) -> bool:
        """Whether some typical point produces values that another cannot. Only a transform can bring that about."""
        if not self._is_transformed:
            return False
        typical = self._link.typical
        draws = self.draw(typical.repeat(_SUPPORT_DRAWS, 0), np.random.default_rng(0))
        possible = self.log_prob(typical, draws) > -np.inf
        return bool((possible.any(0) & ~possible.all(0)).any())

    def _theta(self, states: Array) -> Array:
        return states[:, : len(self._link.space)]

    def draw(self, states: Array, rng: np.random.Generator) -> Array:
        return self._draw(self._theta(states), rng.integers(2**62, size=len(states)))

    def log_prob(self, states: Array, x: Array) -> Array:
        """(states, draws)."""
        padded = np.resize(x, (-(-len(x) // 1024), 1024, *x.shape[1:]))
        theta, rows = self._theta(states), []
        for part in blocks(len(theta), padded.size, 2**21):
            copies = np.concatenate([padded] * len(theta[part]))
            rows.append(self._log_prob(theta[part].repeat(len(padded), 0), copies).reshape(len(theta[part]), -1))
        return np.vstack(rows)[:, : len(x)]

    def distance(self, first: Array, second: Array) -> Array:
        return self._distance(self._theta(first), self._theta(second))

"""A multivariate NumPyro distribution, handled through its own sampler."""

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value, blocks
from refprior.compiled import Batched
from refprior.model.link import Group, Link


class JointLaw:
    """Draws, log densities, distances and the Fisher matrix of one group of vector observations."""

    def __init__(self, link: Link, group: Group) -> None:
        self._link, self._group = link, group
        size = group.size * int(np.prod(group.event_shape))
        self._draw = Batched(lambda theta, seed: self._sample(theta, seed, ()), size)
        self._log_prob = Batched(lambda theta, x: jax.vmap(lambda one: self._total(theta, one))(x), 1024 * size)
        self._distance = Batched(self._hellinger, 256 * size)
        self.fisher = Batched(self._fisher, 2**14)

    def _family(self, theta: Value) -> Value:
        return self._link.distributions(theta)[self._group.index]

    def _sample(self, theta: Value, seed: Value, shape: tuple[int, ...]) -> Value:
        return self._family(theta).distribution.sample(jax.random.key(seed), shape)

    def _total(self, theta: Value, x: Value) -> Value:
        return self._family(theta).log_density(x).sum()

    def _hellinger(self, first: Value, second: Value) -> Value:
        x = self._sample(first, 0, (256,))
        log_ratio = jax.vmap(lambda one: self._total(second, one) - self._total(first, one))(x)
        return 2 * jnp.sqrt(jnp.mean(jnp.expm1(jnp.minimum(log_ratio, 2) / 2) ** 2))

    def _fisher(self, theta: Value) -> Value:
        """Exact for a multinomial and wherever NumPyro knows the KL divergence; else from 2^18 draws."""
        from numpyro.distributions import kl_divergence

        here = self._family(theta).distribution
        if type(here).__name__.startswith("Multinomial"):
            slopes = jax.jacfwd(lambda t: jnp.sqrt(self._family(t).distribution.probs))(theta)
            slopes = (2 * jnp.sqrt(jnp.asarray(here.total_count))[..., None, None] * slopes).reshape(-1, len(theta))
            return slopes.T @ slopes
        try:
            return jax.hessian(lambda t: kl_divergence(here, self._family(t).distribution).sum())(theta)
        except NotImplementedError:
            scores = jax.vmap(jax.grad(self._total), (None, 0))(theta, self._sample(theta, 0, (2**18,)))
            return scores.T @ scores / len(scores)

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

"""A smooth density inside the user's own JAX code."""

from typing import Any

import jax.numpy as jnp

from refprior.arrays import Value


class Traced:
    """The normalised log density of a ``Smooth`` at one vector of parameters."""

    def __init__(self, density: Any) -> None:
        self._density = density

    def __call__(self, theta: Value) -> Value:
        density = self._density
        box, widths = density.space.fold(theta)
        if density.formula.traced:
            value = density.formula.traced(theta) - (density.log_normaliser or 0.0)
        else:
            value = density.tabulated.log_density(box, jnp) - jnp.log(widths).sum()
        return jnp.where(density.space.contains(box).all(), value, -jnp.inf)

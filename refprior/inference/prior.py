"""The prior of an inference: the user's choice, times any known priors."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import checks, limits
from refprior.arrays import Array, Value
from refprior.compiled import Batched
from refprior.density.smooth import Smooth
from refprior.errors import InputError
from refprior.families.custom import Censored
from refprior.families.foreign import Hurdle
from refprior.likelihood.link import Link
from refprior.model.model import Model, check_model
from refprior.priors.jeffreys import flat, jeffreys
from refprior.priors.reference import reference

NAMED = ("reference", "jeffreys", "flat")
_COST_PER_PARAMETER = 20


def chosen_prior(model: Model, prior: Any, order: Any) -> Smooth:
    count = len(check_model(model).names) + len(model.priors)
    if count > limits.GRID_PARAMETERS:
        raise InputError(
            f"the model has {count} parameters; above {limits.GRID_PARAMETERS}, hand the prior to a sampler"
        )
    if any(family.discrete or isinstance(family, Censored | Hurdle) for family in model.priors.values()):
        raise InputError("a known prior must be continuous in a posterior")
    if prior is None or isinstance(prior, str):
        if prior not in (None, *NAMED):
            raise InputError(f"unknown prior {prior!r}: {checks.choices(prior, NAMED)}", "prior")
        return jeffreys(model) if prior == "jeffreys" else flat(model) if prior == "flat" else reference(model, order)
    if not isinstance(prior, Smooth):
        raise InputError(
            f"prior must be a smooth prior, such as rp.reference(model), not {type(prior).__name__}", "prior"
        )
    if set(prior.names) != set(model.names):
        raise InputError(
            f"the prior is over {', '.join(prior.names)}, but the model has {', '.join(model.names)}", "prior"
        )
    return prior


class JointPrior:
    """Unnormalised, at rows whose columns are ``names``."""

    def __init__(self, model: Model, prior: Smooth, names: list[str]) -> None:
        self._known, self._prior, self._names = model.priors, prior, names
        self._columns = [names.index(name) for name in prior.space.names]
        self._known_rows = Batched(self._known_traced)

    @property
    def is_dear(self) -> bool:
        """Whether each value takes an integral."""
        return self._prior.formula.effort < 1

    @property
    def cost(self) -> int:
        """Of a value that is not dear, in log densities of single observations."""
        return _COST_PER_PARAMETER * len(self._names)

    def peaks(self, link: Link) -> Array | None:
        """Where a prior that is itself a posterior has its modes."""
        bulk = self._prior.formula.bulk
        if bulk is None:
            return None
        theta = np.tile(link.typical[0, : len(self._names)], (len(bulk.peaks), 1))
        theta[:, self._columns] = bulk.peaks
        return theta

    def verify(self, theta: Array, masses: Array) -> None:
        """Refuse a prior that rounding has spoilt where these masses are."""
        if self._prior.formula.verify:
            self._prior.formula.verify(theta[:, self._columns], masses)

    def _known_traced(self, theta: Value) -> Value:
        return sum((family.log_prob(theta[self._names.index(name)]) for name, family in self._known.items()), 0.0)

    def traced(self, theta: Value) -> Value:
        own = jnp.stack([theta[self._names.index(name)] for name in self._prior.space.names])
        return self._prior.log_traced(own) + (self._prior.log_normaliser or 0.0) + self._known_traced(theta)

    def __call__(self, theta: Array) -> Array:
        return self._prior.unnormalised(theta, self._names) + (
            self._known_rows(theta) if self._known else np.float64(0)
        )

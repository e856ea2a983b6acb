"""Refusing an answer that rests on digits which a probability's formula has lost."""

import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value
from refprior.compiled import Batched
from refprior.errors import InputError
from refprior.families.probability import ProbabilityFamily, probability_families
from refprior.likelihood.link import Link

# An error in a log density is a relative error in its mass. Noise of this size averages out far below it, and a
# posterior that is pressed against a probability of exactly 0 or 1 passes it by orders of magnitude.
_TOLERANCE = 1e-6


def lost_digits(what: str, where: str) -> InputError:
    """The error for ``what``, which needs a probability that has rounded at the point ``where``."""
    return InputError(
        f"{what} cannot be worked out at {where}: a probability there is so near 0 or 1 that rounding in its "
        "formula has lost the digits that are needed. Give it as logit= or probit= (for a Categorical, logits=), "
        "or write it with expit, ndtr, exp or softmax, which keep both tails",
        "likelihood",
    )


def require_digits(link: Link, parts: list[Array], theta: Array, masses: Array) -> None:
    """Refuse a posterior whose mass lies where rounding moves the likelihood.

    Args:
        link: the model.
        parts: the data of each of its groups, a row for each observation.
        theta: points in the bulk of the posterior, a row each.
        masses: the probability that each point stands for.
    """
    groups = [group for group in link.groups if group.may_lose_digits]
    if not groups:
        return

    def error(point: Value) -> Value:
        families = link.distributions(point)
        return sum(
            _likelihood_error(family, parts[group.index])
            for group in groups
            for family in probability_families([families[group.index]])
        )

    shares = masses * np.nan_to_num(Batched(error, link.width)(theta)).clip(max=1)
    if shares.sum() > _TOLERANCE:
        raise lost_digits("the likelihood", link.space.describe(theta[shares.argmax()]))


def _likelihood_error(family: ProbabilityFamily, data: Array) -> Value:
    """To first order. As the cells sum to 1, errors δp change Σ count log p by Σ (count - expected count) δp / p."""
    cells = family.cells()
    if cells.noise is None:
        return 0.0
    counts = family.tally(data)
    surprise = jnp.abs(counts - counts.sum(-1, keepdims=True) * cells.value())
    precision = jnp.finfo(float)
    errors = precision.eps * cells.noise + precision.tiny / precision.eps  # underflow is a cliff as rounding is
    return jnp.where(surprise > 0, surprise * errors / jnp.abs(cells.mantissa), 0).sum()

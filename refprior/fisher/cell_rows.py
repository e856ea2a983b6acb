"""The rows of the Fisher root that a family of trials gives, however small its probabilities.

A cell of probability p gives the row ∇p / √p. The slope of a probability near 1 is mostly rounding, so it is taken
from the other cells.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from refprior.arrays import Value
from refprior.families.probability import ProbabilityFamily, TwoCells
from refprior.fisher.root import Root
from refprior.tracing.scaled import Scaled
from refprior.tracing.sigmoids import SIGMOIDS

# A cell has lost digits where its rounding error is this many times what rounding the parameters would do to it.
# At p = θ² = 1 it has lost none, and the information is truly infinite.
_AMPLIFIED = 1e3


class Cells(NamedTuple):
    """The parts of ``Scaled`` cells, as (components, cells), and the number of trials of each component."""

    mantissa: Value
    exponent: Value | None
    noise: Value | None
    count: Value

    @classmethod
    def of(cls, family: ProbabilityFamily) -> "Cells":
        cells = family.cells().map(lambda part: part.reshape(-1, part.shape[-1]))
        count = family.information_count if isinstance(family, TwoCells) else 1.0
        return cls(cells.mantissa, cells.exponent, cells.noise, jnp.broadcast_to(count, family.batch_shape).ravel())


class Predictor(NamedTuple):
    """The argument of a sigmoid, and the number of trials, for each component."""

    argument: Value
    count: Value

    @classmethod
    def of(cls, family: TwoCells) -> "Predictor":
        shape = family.batch_shape
        return cls(*(jnp.broadcast_to(part, shape).ravel() for part in (family.given, family.information_count)))


def predictor_root(spelling: str, predictor: Predictor, jacobian: Predictor) -> Root:
    """The root where p is a sigmoid and no more. It is that of ``cell_roots``, at a third of the compiling."""
    rows = jnp.sqrt(predictor.count)[:, None] * jacobian.argument
    return Root(rows, SIGMOIDS[spelling].log_root_information(predictor.argument))


def cell_roots(kind: type[ProbabilityFamily], cells: Cells, jacobian: Cells, theta: Value) -> tuple[Root, Root]:
    """The root; and the root as it could be instead, for all that the digits of the probabilities show.

    Args:
        kind: the family.
        cells: at ``theta``.
        jacobian: of each of their arrays, along a further last axis.
        theta: the parameters.
    """
    slopes = jacobian.mantissa
    if jacobian.exponent is not None:
        slopes = slopes + cells.mantissa[..., None] * jacobian.exponent

    def root(mantissa: Value, slopes: Value) -> Root:
        if issubclass(kind, TwoCells):
            return _two_cells(cells._replace(mantissa=mantissa), slopes, kind.information_power)
        return _many_cells(cells._replace(mantissa=mantissa), slopes)

    if cells.noise is None:
        exact = root(cells.mantissa, slopes)
        return exact, exact
    error = jax.lax.stop_gradient(cells.noise) * jnp.finfo(slopes.dtype).eps
    reach = jnp.abs(slopes) @ jnp.where(theta == 0, 1, jnp.abs(theta))
    lost = cells.noise > _AMPLIFIED * reach
    gone = lost & (cells.mantissa <= error)
    # Its true row is of the order of √ε, or less, unless the link just touches 0 or 1 here.
    likely = root(cells.mantissa, jnp.where(gone[..., None], 0, slopes))
    if cells.exponent is not None:
        # A formula of exponentials never stops moving: its slope has cancelled as its value has.
        stalled = gone & (reach == 0)
        slopes = jnp.where(stalled[..., None], error[..., None], slopes)
        reach = jnp.where(stalled, error, reach)
    # A tail falls by fewer than _AMPLIFIED e-folds as a parameter changes by its own size, or it would underflow.
    least = jnp.where(gone, jnp.minimum(error, reach / _AMPLIFIED), cells.mantissa - error)
    return likely, root(jnp.where(lost, least, cells.mantissa), slopes)


def _over_root(slopes: Value, divisor: Value) -> Value:
    """slopes / √divisor. A component that has stopped moving tells nothing, even where the divisor is 0."""
    nil = (divisor <= 0)[..., None]
    at_nil = jnp.where(slopes == 0, 0, jnp.copysign(jnp.inf, jax.lax.stop_gradient(slopes)))
    return jnp.where(nil, at_nil, slopes / jnp.sqrt(jnp.where(nil, 1, divisor[..., None])))


def _two_cells(cells: Cells, slopes: Value, power: int) -> Root:
    success, failure = cells.mantissa.T
    rare_success = Scaled(success, None if cells.exponent is None else cells.exponent[:, 0]).value() < 0.5
    slope = jnp.where(rare_success[:, None], slopes[:, 0], -slopes[:, 1])
    rows = _over_root(jnp.sqrt(cells.count)[:, None] * slope, success**power * failure)
    if cells.exponent is None:
        return Root(rows)
    of_success, of_failure = cells.exponent.T
    return Root(rows, jnp.where(rare_success, of_success, of_failure) - (power * of_success + of_failure) / 2)


def _many_cells(cells: Cells, slopes: Value) -> Root:
    size = slopes.shape[-1]
    if cells.exponent is None:
        return Root(_over_root(slopes, cells.mantissa).reshape(-1, size))
    logs = Scaled(cells.mantissa, cells.exponent).log()
    likeliest = jnp.arange(logs.shape[-1]) == logs.argmax(-1)[:, None]
    others = jnp.where(likeliest, jnp.finfo(logs.dtype).min, cells.exponent)
    common = jax.lax.stop_gradient(others.max(-1, keepdims=True))
    shares = jnp.where(likeliest, 0, jnp.exp(others - common))
    slopes = jnp.where(likeliest[..., None], -(shares[..., None] * slopes).sum(1, keepdims=True), slopes)
    weights = jnp.where(likeliest, common, cells.exponent) - cells.exponent / 2
    return Root(_over_root(slopes, cells.mantissa).reshape(-1, size), weights.ravel())

"""Fisher information, and the priors that need no order: Jeffreys' and the flat one."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, Value, evenly
from refprior.density.smooth import Formula, Smooth
from refprior.errors import InputError, NotApplicableError
from refprior.fisher.information import DEAR, TOLERANCE, Fisher
from refprior.fisher.root import is_plainly_singular
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.model.model import Model, check_model
from refprior.model.space import Space
from refprior.priors.identified import require_identified as require_identified
from refprior.priors.identified import spectrum
from refprior.probing.rulers import Scanner


def fisher_of(model: Model, space: Space | None = None, geometry: Geometry | None = None) -> Fisher:
    geometry = geometry or Geometry(Link.of(check_model(model), space))
    if not model.priors:
        return Fisher(geometry)
    from refprior.priors.marginal_law import MarginalFisher

    return MarginalFisher(geometry, model)


def require_fixed_support(fisher: Fisher, what: str) -> None:
    if fisher.geometry.has_moving_support:
        raise NotApplicableError(
            f"{what} does not exist: the support of the data, or a jump in their density, moves with the "
            "parameters, which the score cannot see. For one parameter, use rp.reference",
            "likelihood",
        )


def _root_at(model: Model, values: dict[str, Any]) -> tuple[Fisher, Array]:
    """The root at one point, with its columns in the order of the model's names."""
    space = check_model(model).space
    theta = model.point(values)
    fisher = fisher_of(model)
    require_fixed_support(fisher, "the Fisher information")
    if not model.priors:
        for law in fisher.geometry.laws:
            law.check(fisher.link.states(theta))
        fisher.link.states(theta)
    root = _at_limits(fisher, space, fisher.roots, lambda roots: ~roots.any((1, 2)))(theta)[0]
    if np.isnan(root).any():
        raise InputError(f"the Fisher information cannot be worked out at {space.describe(theta[0])}")
    if not (fisher.may_lose_digits and root.any() and not fisher.roots(theta).any()):  # unless it is a limit
        fisher.verify_entries(theta)
    if error := fisher.geometry.sampling_error(None if model.priors else theta):
        warnings.warn(f"the Fisher matrix is a Monte Carlo mean, which is good to about {error:.1%}", stacklevel=3)
    return fisher, root[:, [space.names.index(name) for name in model.names]]


def fisher_information(model: Model, /, **values: Any) -> Array:
    """The Fisher matrix of one observation, with the parameters in the model's order.

    >>> fisher_information(rp.Model(rp.Bernoulli, p=(0, 1)), p=0.5)
    array([[4.]])
    """
    root = _root_at(model, values)[1]
    left, right = root[:, :, None], root[:, None]
    # An infinite entry beside a 0 adds nothing.
    return (np.where(right == 0, 0, left) * np.where(left == 0, 0, right)).sum(0)


def cramer_rao(model: Model, n: int, /, **values: Any) -> Array:
    """The least covariance that an unbiased estimate from n observations can have: the inverse of n I."""
    n = checks.count("n", n)
    fisher, root = _root_at(model, values)
    if np.isinf(root).any():
        raise InputError(
            "the Fisher information is infinite here, at an end of the range, where the bound does not hold"
        )
    if is_plainly_singular(root[None])[0]:
        raise NotApplicableError("the Fisher matrix is singular here: no unbiased estimate has a finite variance")
    # The inverse is off by ε over the root's least singular value, or over its square where I itself was rounded.
    least = spectrum(root[None])[0][0, -1]
    if least ** (1 if fisher.traceable else 2) * TOLERANCE < np.finfo(float).eps:
        raise NotApplicableError(
            "the Fisher matrix is singular here, or so nearly singular that rounding has spoilt its inverse: some "
            "combination of the parameters changes the data little or not at all",
            "likelihood",
        )
    peaks = np.abs(root).max(0)
    inverse = np.linalg.pinv(root / peaks, rcond=0) / peaks[:, None]
    return inverse @ inverse.T / n


def _at_limits(
    fisher: Fisher, space: Space, function: Callable[[Array], Array], is_nil: Callable[[Array], Value]
) -> Callable[[Array], Array]:
    """Where a link touches its family's edge, as s² does at 0, the formula is 0 × ∞: take the limit instead."""
    if len(space) > 1 or not fisher.traceable:
        return function
    middle = space.axes[0].value(np.float64(0.1))

    def limit(theta: Array) -> Array:
        values = function(theta)
        nil = np.flatnonzero(is_nil(values))
        if len(nil):
            near, nearer = (function(theta[nil] + step * (middle - theta[nil])) for step in (2e-5, 1e-5))
            with np.errstate(invalid="ignore"):
                level = (np.abs(near - nearer) <= 1e-3 * (1e-3 + np.abs(near))).reshape(len(nil), -1).all(1)
            values[nil[level]] = 2 * nearer[level] - near[level]
        return values

    return limit


def tabled_if_dear(formula: Formula, cost: float) -> Formula:
    """A density whose values are dear, behind a table that is right to 1e-8."""
    space = formula.space
    if cost < DEAR or len(space) > 2:
        return replace(formula, effort=1 if cost == 1 else 0.05)
    from refprior.density.profile import log_table, trusted_span

    table = log_table(
        lambda y: formula.rows(space.from_line(y)[0]), space.axes, 3e-8, [400, 4000][len(space) - 1], reach=16
    )

    span = trusted_span(table)

    def of_box(box: Value) -> Value:
        return table(space.line_of(box).clip(*span))

    return replace(
        formula, rows=lambda theta: of_box(space.locate(theta)[0]), traced=lambda theta: of_box(space.fold(theta)[0])
    )


def jeffreys_formula(fisher: Fisher, space: Space, scanner: Scanner | None = None) -> Formula:
    @cache  # a posterior never needs them, and they are dear on a long range
    def marks() -> Array | None:
        if len(fisher.link.space) > 1 or not (fisher.traceable or scanner):
            return None
        try:
            ruler = (scanner or Scanner(fisher.geometry)).ruler(0, 1)
        except NotApplicableError:
            return None
        return np.union1d(ruler.even(int(np.clip(ruler.length, 9, 200))), evenly(ruler.landmarks, 5000))

    def between_marks() -> Array | None:
        found = marks()
        return None if found is None else evenly((found[1:] + found[:-1])[:, None] / 2, 64)

    require_identified(fisher, space, between_marks)
    rows = _at_limits(fisher, space, fisher.log_volume, np.isneginf)
    traced = fisher.traced_log_volume if fisher.traceable else None

    def verify(theta: Array, masses: Array | None) -> None:
        """A value that is a limit does not rest on the digits at its own point."""
        if len(space) == 1 and fisher.traceable and fisher.may_lose_digits:
            own = ~np.isneginf(fisher.log_volume(theta)) | np.isneginf(rows(theta))
            return fisher.verify(theta[own], None if masses is None else masses[own])
        return fisher.verify(theta, masses)

    formula = Formula(space, rows, traced, marks=marks, error=fisher.geometry.prior_error, verify=verify)
    return tabled_if_dear(formula, fisher.cost)


def jeffreys(model: Model) -> Smooth:
    """Jeffreys' prior, √det I(θ).

    >>> round(float(jeffreys(rp.Model(rp.Bernoulli, p=(0, 1))).pdf(p=0.5)), 6)
    0.63662
    """
    fisher = fisher_of(model)
    require_fixed_support(fisher, "Jeffreys' prior")
    return Smooth("Jeffreys", jeffreys_formula(fisher, model.space), model.names)


def flat(model: Model) -> Smooth:
    """The constant density on the ranges."""
    return Smooth("flat", flat_formula(check_model(model).space), model.names)


def flat_formula(space: Space) -> Formula:
    return Formula(space, lambda theta: np.zeros(len(theta)), lambda theta: 0 * theta[0])

"""Fisher information, and the priors that need no order: Jeffreys' and the flat one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, Value, evenly
from refprior.errors import InputError, NotApplicableError
from refprior.model.fisher import Fisher
from refprior.model.geometry import Geometry
from refprior.model.link import Link
from refprior.model.model import Model, check_model
from refprior.model.scan import Scanner
from refprior.model.space import Space
from refprior.smooth.density import Formula, Smooth


def fisher_of(model: Model, space: Space | None = None, geometry: Geometry | None = None) -> Fisher:
    geometry = geometry or Geometry(Link.of(check_model(model), space))
    if not model.priors:
        return Fisher(geometry)
    from refprior.smooth.marginal_law import MarginalFisher

    return MarginalFisher(geometry, model)


def require_fixed_support(fisher: Fisher, what: str) -> None:
    if fisher.geometry.has_moving_support:
        raise NotApplicableError(
            f"{what} does not exist: the support of the data, or a jump in their density, moves with the "
            "parameters, which the score cannot see. For one parameter, use rp.reference",
            "likelihood",
        )


def require_identified(fisher: Fisher, space: Space, extra: Array | None = None) -> None:
    """Refuse a model that leaves its family's domain, or whose Fisher matrix is singular at every point tried."""
    if len(fisher.link.space) == len(space):
        reach = np.array([axis.reach(3, 30) for axis in space.axes]).T
        fisher.link.try_states(space.from_line(np.clip(space.typical(512, 1) ** 3 * 40, *reach))[0])
    for count, spread in ((6, 1.5), (max(2000 // fisher.cost, 6), 6)):
        theta = space.from_line(space.typical(count, spread))[0]
        theta = theta if extra is None or count == 6 else extra
        roots = fisher.roots(theta)
        roots, theta = roots[finite := np.isfinite(roots).all((1, 2))], theta[finite]
        roots = np.pad(roots, [(0, 0), (0, max(len(space) - roots.shape[1], 0)), (0, 0)])
        norms = np.linalg.norm(roots, axis=1) + 1e-300
        _, values, vectors = np.linalg.svd(roots / norms[:, None], full_matrices=False)
        if (values[:, -1] > (1e-13 if fisher.traceable else 3e-7)).any():
            return
    if not len(theta):
        raise NotApplicableError("the Fisher information is infinite or undefined at every point tried", "likelihood")
    best = values[:, max(len(space) - 2, 0)].argmax()
    direction = vectors[best, -1] / norms[best]
    direction /= direction[np.abs(direction).argmax()]
    moves = ", ".join(f"{name} by {d:+.3g}" for name, d in zip(space.names, direction, strict=True) if abs(d) > 1e-6)
    raise NotApplicableError(
        f"the model is not identifiable: its Fisher matrix is singular. At {space.describe(theta[best])} the data "
        f"say nothing of the direction that changes {moves}. Fix a parameter, or combine them",
        "likelihood",
    )


def _matrix_at(model: Model, values: dict[str, Any]) -> tuple[Array, list[int]]:
    """The root at one point, and where each of the model's names stands in it."""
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
    return root, [space.names.index(name) for name in model.names]


def fisher_information(model: Model, /, **values: Any) -> Array:
    """The Fisher matrix of one observation, with the parameters in the model's order.

    >>> fisher_information(rp.Model(rp.Bernoulli, p=(0, 1)), p=0.5)
    array([[4.]])
    """
    root, order = _matrix_at(model, values)
    columns = root[:, order]
    terms = np.where((columns[:, :, None] == 0) | (columns[:, None] == 0), 0, columns[:, :, None]) * np.where(
        columns[:, :, None] == 0, 0, columns[:, None]
    )
    return terms.sum(0)


def cramer_rao(model: Model, n: int, /, **values: Any) -> Array:
    """The least covariance that an unbiased estimate from n observations can have: the inverse of n I."""
    n, (root, order) = checks.count("n", n), _matrix_at(model, values)
    if np.isinf(root).any():
        raise InputError(
            "the Fisher information is infinite here, at an end of the range, where the bound does not hold"
        )
    norms = np.linalg.norm(root, axis=0) + 1e-300
    if np.linalg.matrix_rank(root / norms, tol=1e-7 if root.shape[0] == len(order) and model.priors else 1e-12) < len(
        order
    ):
        raise NotApplicableError("the Fisher matrix is singular here: no unbiased estimate has a finite variance")
    inverse = np.linalg.pinv(root / norms, rcond=0)[order] / norms[order, None]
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
    if cost < 10_000 or len(space) > 2:
        return replace(formula, effort=1 if cost == 1 else 0.05)
    from refprior.smooth.profile import log_table, trusted_span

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
    marks = None
    if len(fisher.link.space) == 1 and (fisher.traceable or scanner):
        try:
            ruler = (scanner or Scanner(fisher.geometry)).ruler(0, 1)
            marks = np.union1d(ruler.even(int(np.clip(ruler.length, 9, 200))), evenly(ruler.landmarks, 5000))
        except NotApplicableError:
            marks = None
    require_identified(fisher, space, None if marks is None else evenly((marks[1:] + marks[:-1])[:, None] / 2, 64))
    rows = _at_limits(fisher, space, lambda theta: fisher.log_scales(theta).sum(1), np.isneginf)
    traced = (lambda theta: fisher.traced_log_scales(theta).sum()) if fisher.traceable else None
    return tabled_if_dear(Formula(space, rows, traced, marks=marks), fisher.cost)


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

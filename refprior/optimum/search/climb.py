"""Newton's method on D from many points at once, and a check of whether its quadratic model holds where it ends."""

from typing import NamedTuple

import numpy as np

from refprior.arrays import TINY, Array
from refprior.optimum.search.line import corners, units
from refprior.optimum.search.rails import Rails
from refprior.optimum.search.zoom import CHORDS_TO_TIP, Aim, Risk
from refprior.probing.rulers import Ruler
from refprior.quadrature.stencil import Stencil

# Lengths are in standard errors.
_FIRST_RADIUS, _LEAST_RADIUS, _WIDEST_RADIUS = 0.5, 1e-5, 2.0  # of the trust region
_STEP_SHARE = 1 / 20  # of the radius, for the stencil
_LEAST_STEP, _LONGEST_STEP = 1e-4, 0.02  # between these, neither rounding nor the third derivative spoils the model
_MOST_STEPS = 30
_KEPT_PROMISE = 0.2  # a step that gains this share of what the model promised leaves the trust region as it is
# A gain that the stencil's size or the trust region has cut short says little of what is left, which is taken to be:
_AFTER_STENCIL, _AFTER_LIMIT = 30, 4
_CHECK_STEP = 2e-3  # a smooth D departs from a quadratic by some 1e-9 over this, and a kink by 1e-3 of its slope
# Newton's promise is g² / 2k for a slope g and a curvature k. Twice that allows for a curvature that halves on the way.
_PROMISES_TO_TOP = 2


class _Step(NamedTuple):
    moves: Array  # in units of each axis
    length: Array
    promised: Array  # the gain, if D is quadratic


def _newton_step(gradient: Array, hessian: Array, radius: Array) -> _Step:
    """The quadratic's maximum, held to the radius along each of its principal axes."""
    curvature, frame = np.linalg.eigh(hessian)
    slope = np.einsum("pij,pi->pj", frame, gradient)
    moves = slope / np.maximum(-curvature, np.abs(slope) / radius[:, None] + TINY)
    promised = np.vecdot(moves, slope + curvature * moves / 2)
    return _Step(np.einsum("pij,pj->pi", frame, moves), np.abs(moves).max(1), promised)


def climbed(
    risk: Risk, rulers: list[Ruler], points: Array, values: Array, aim: Aim, rails: Rails | None = None
) -> tuple[Array, Array]:
    """Newton's method in a trust region; a better point of the stencil is taken too.

    Args:
        risk: D.
        rulers: The scale of each axis.
        points: The starts, which are overwritten.
        values: D at the starts, likewise.
        aim: When to stop.
        rails: The creases to stay on.
    """
    low, high = corners(rulers)
    radii = np.full(len(points), _FIRST_RADIUS)
    active = np.arange(len(points))
    for _ in range(_MOST_STEPS):
        centres, before, radius = points[active], values[active], radii[active]
        unit = units(rulers, centres)
        spacing = np.clip(_STEP_SHARE * radius[:, None], _LEAST_STEP, _LONGEST_STEP)
        stencil = Stencil.around(centres, unit, spacing, low, high)
        if rails:
            stencil = rails.take(active).bent(stencil, centres)
        near = risk(stencil.flat).reshape(len(active), -1)
        step = _newton_step(*stencil.derivatives(before, near), radius)
        trials = np.clip(centres + step.moves * stencil.free * unit, low, high)
        if rails:
            trials = rails.take(active).kept_on(centres, trials)
        tried = risk(trials)

        options = np.column_stack([before, tried, near])
        choices = np.hstack([centres[:, None], trials[:, None], stencil.points])
        best = options.argmax(1)
        points[active] = choices[np.arange(len(active)), best]
        values[active] = options.max(1)

        stencil_won = best > 1
        at_limit = step.length > 0.99 * radius
        trusted = (tried - before > _KEPT_PROMISE * step.promised) | stencil_won & (step.length == 0)
        wider = np.minimum(radius * (1 + at_limit), _WIDEST_RADIUS)
        narrower = np.maximum(step.length, radius / 4) / 3
        radii[active] = np.where(trusted, wider, narrower)
        left = np.maximum(step.promised, values[active] - before)
        left *= np.select([stencil_won, at_limit], [_AFTER_STENCIL, _AFTER_LIMIT], 1)
        active = active[(left > aim.allowance(values[active])) & (radii[active] > _LEAST_RADIUS)]
        if not len(active):
            break
    return points, values


class Check(NamedTuple):
    """What a quadratic says of the peak near each point.

    Attributes:
        promise: How much higher the peak may be, if the quadratic holds.
        misfit: What to add for D's departure from the quadratic. It is far below any tolerance where D is smooth.
    """

    promise: Array
    misfit: Array


def checked(risk: Risk, rulers: list[Ruler], points: Array, values: Array) -> Check:
    """Fit a quadratic on a stencil, and hold it against D halfway to each of the stencil's points."""
    stencil = Stencil.around(points, units(rulers, points), _CHECK_STEP, *corners(rulers))
    halfway = (stencil.points + points[:, None]) / 2
    near = risk(stencil.flat).reshape(len(points), -1)
    plus, minus = near[:, 0::2], near[:, 1::2]
    odd = (plus - minus) / 4
    even = (plus + minus - 2 * values[:, None]) / 8
    expected = values[:, None, None] + np.stack([even + odd, even - odd], axis=2)
    misfits = np.abs(risk(halfway.reshape(stencil.flat.shape)).reshape(expected.shape) - expected).max(2)
    # A move off a face of the box has no mirror image, and so no quadratic. There D has only to fall.
    is_whole = ~((stencil.points[:, 0::2] != stencil.points[:, 1::2]) & ~stencil.free[:, None]).any(2)
    inward_gain = np.where(is_whole, 0, np.maximum(plus, minus) - values[:, None])
    misfit = np.maximum(np.where(is_whole, misfits, 0), inward_gain).max(1)
    step = _newton_step(*stencil.derivatives(values, near), np.full(len(points), _FIRST_RADIUS))
    return Check(_PROMISES_TO_TOP * step.promised, CHORDS_TO_TIP * misfit)

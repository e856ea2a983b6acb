"""The density of greatest entropy with given means."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from refprior import checks, limits
from refprior.arrays import Array, Value, product
from refprior.density.derived import as_quantity
from refprior.density.smooth import Formula, Smooth
from refprior.errors import InputError
from refprior.model.model import Model, arguments_of
from refprior.model.space import Space
from refprior.priors.jeffreys import flat_formula
from refprior.quadrature.axis import Axis

Features = Callable[[Array], Array]  # of rows of parameters: each function less its required mean

# How far the first rule goes towards a finite and an infinite end, in log distance. A wider rule is coarser, and
# starts Newton's method further from the answer, so each is tried only if those before it fail.
_REACHES = ((30, 30), (1000, 30), (30, 1000), (120, 120), (1000, 1000))
_WIDE_NODES = (2001, 301, 61, 25)  # on each axis of that rule, by the number of parameters
_STRAIGHT = 3.0  # its nodes are evenly spaced within about this far of the middle
_FLOAT_REACH = 120.0  # the log distance up to which a feature is evaluated: its fifth power is still a float
_DIGITS = 4  # that the distance to an end must keep for that
_FAINT = 40.0  # nats below the whole mass, at which a wide node adds nothing unless the tails rise
_MOST_FITS = 40
_SETTLED = 1e-8  # a change in the means, in standard deviations, at which the fits have converged
_PATIENCE = 6  # fits, after which what is left of that change is the quadrature's rounding
_NOISE = 1e-4  # the most that is then accepted, and stated as an error


def maxent(ranges: Mapping[str, Any], constraints: Sequence[tuple[Callable[..., Any], float]] = ()) -> Smooth:
    """The density exp(Σ λ f) on ``ranges`` under which each function f has its required mean.

    >>> round(maxent({"x": (0, np.inf)}, [(lambda x: x, 2.0)]).marginal("x").std(), 6)
    2.0
    """
    if not isinstance(ranges, Mapping) or not 1 <= len(ranges) <= limits.GRID_PARAMETERS:
        raise InputError(
            f"ranges must be a dict of 1 to {limits.GRID_PARAMETERS} ranges, such as {{'x': (0, 1)}}", "ranges"
        )
    model = Model(lambda **_: None, **ranges)
    if model.known or model.priors:
        raise InputError("each of the ranges must be a tuple (low, high), or a function that returns one", "ranges")
    space = model.space
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 and callable(pair[0]) for pair in constraints):
        raise InputError("constraints must be a list of (function, required mean) pairs", "constraints")
    if not constraints:
        return Smooth("maximum-entropy", flat_formula(space), model.names)
    means = np.array([checks.number("a required mean", mean) for _, mean in constraints])
    functions = [as_quantity(function, space.names, "a constraint") for function, _ in constraints]

    def features(theta: Array) -> Array:
        return np.column_stack([function(theta) for function in functions]) - means

    def density(multipliers: Array, error: float = 0.0) -> Smooth:
        def traced(theta: Value) -> Value:
            values = dict(zip(space.names, theta, strict=True))
            terms = [f(**{n: values[n] for n in arguments_of(f, space.names, "", "")}) for f, _ in constraints]
            return sum(
                m * (term - mean) for m, term, mean in zip(multipliers.tolist(), terms, means.tolist(), strict=True)
            )

        formula = Formula(space, lambda theta: features(theta) @ multipliers, traced, error=error)
        return Smooth("maximum-entropy", formula, model.names)

    for reach in _REACHES:
        if (found := _multipliers(space, features, density, reach)) is not None:
            return density(*found)
    raise InputError(
        "no density on these ranges has the greatest entropy with these means: they are impossible, or leave "
        "the mass free to spread without end (on the whole line, fix a second moment too)",
        "constraints",
    )


def _multipliers(
    space: Space, features: Features, density: Callable[[Array], Smooth], reach: tuple[int, int]
) -> tuple[Array, float] | None:
    """The multipliers, and how far the means may be off in standard deviations; or None if there seem to be none.

    They are fitted first on a wide rule that goes as far as ``reach``, and then on each fit's own quadrature.
    """
    wide_y, wide_logs = _wide_rule(space, reach)
    wide = _features_along(space, space.axes, features, wide_y)
    values, logs = wide, wide_logs
    multipliers = np.zeros(wide.shape[1])
    for attempt in range(_MOST_FITS):
        multipliers, moved = _fit(values, logs, multipliers)
        if attempt and moved < (_SETTLED if attempt < _PATIENCE else _NOISE):
            return multipliers, moved
        if not (prior := density(multipliers)).proper:
            return None
        # Nodes over the present mass, and beyond it the wide ones, which keep the tails from rising.
        chart = prior.chart
        u, masses = chart.grid(min(2000.0 ** len(space), 3e5))
        near = _features_along(space, chart.coordinates.axes, features, chart.coordinates.line(u))
        with np.errstate(invalid="ignore", over="ignore"):
            exponents, wide_exponents = near @ multipliers, wide @ multipliers
        if max(np.nanmax(exponents), np.nanmax(wide_exponents)) < -1:  # its mean would be 0 under a density that fits
            return None
        near_logs = np.log(masses) + chart.log_mass - exponents
        outside = wide_exponents + wide_logs < chart.log_mass - _FAINT
        values = np.vstack([near, wide[outside]])
        logs = np.append(near_logs, wide_logs[outside])
    return None


def _features_along(space: Space, axes: list[Axis], features: Features, y: Array) -> Array:
    """The features at rows of the axes' coordinates, carried on as straight lines beyond the reach of floats.

    That is exact for the logarithm of the distance to an end, the one feature that can keep mass there.
    """
    held = np.clip(y, *np.array([axis.reach(_DIGITS, _FLOAT_REACH) for axis in axes]).T)
    with np.errstate(invalid="ignore", over="ignore"):
        at_held = features(space.from_line(held, axes)[0])
        values = at_held.copy()
        for k, axis in enumerate(axes):
            rows = np.flatnonzero(y[:, k] != held[:, k])
            inner = held[rows]
            inner[:, k] -= np.sign(y[rows, k] - held[rows, k])
            # Where the two points truly are, once rounded to floats.
            last, before = (axis.coordinate(axis.value(points[:, k])) for points in (held[rows], inner))
            rises = at_held[rows] - features(space.from_line(inner, axes)[0])
            values[rows] += rises * ((y[rows, k] - last) / (last - before))[:, None]
    return values


def _wide_rule(space: Space, reach: tuple[int, int]) -> tuple[Array, Array]:
    """Rows of the axes' coordinates out to ``reach``, closest together in the middle, and their log weights."""
    t = np.linspace(-1, 1, _WIDE_NODES[len(space) - 1])
    lines = []
    for axis in space.axes:
        furthest = np.where(np.isfinite(np.where(t < 0, axis.low, axis.high)), *reach)
        lines.append(_STRAIGHT * np.sinh(np.arcsinh(furthest / _STRAIGHT) * t))
    rows = product(lines)
    held = np.clip(rows, *np.array([axis.reach(_DIGITS, _FLOAT_REACH) for axis in space.axes]).T)
    log_jacobian = space.from_line(held)[1]
    for k, axis in enumerate(space.axes):
        log_jacobian = log_jacobian + axis.log_slope(rows[:, k]) - axis.log_slope(held[:, k])
    return rows, log_jacobian + np.log(product([np.gradient(line) for line in lines])).sum(1)


def _fit(features: Array, log_weights: Array, multipliers: Array) -> tuple[Array, float]:
    """Newton's method on the log of the normaliser, until the nodes are too few for the density.

    Also gives the first step's length, in standard deviations.
    """
    usable = np.isfinite(features).all(1) & np.isfinite(log_weights)
    features, log_weights = features[usable], log_weights[usable]
    first, start = None, logsumexp(log_weights + features @ multipliers)
    for _ in range(500):
        logs = log_weights + features @ multipliers
        value = logsumexp(logs)
        masses = np.exp(logs - value)
        mean = masses @ features
        if 1 / (masses @ masses) < 4 and first is not None and value < start - 3:
            break
        root = np.linalg.qr((features - mean) * np.sqrt(masses)[:, None], mode="r")
        norms = np.linalg.norm(root, axis=0) + 1e-300
        inverse = np.linalg.pinv(root / norms, rcond=1e-13) / norms[:, None]
        step, length = -inverse @ (inverse.T @ mean), float(np.linalg.norm(inverse.T @ mean))
        first = length if first is None else first
        size = min(1, 1 / max(length, 1e-300))
        while size > 1e-30 and not logsumexp(logs + size * features @ step) <= value + 1e-14 * abs(value):
            size /= 2
        multipliers = multipliers + size * step
        if length < 1e-11 or size <= 1e-30:
            break
    return multipliers, first or 0.0

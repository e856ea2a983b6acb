"""The density of greatest entropy with given means."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from refprior import checks, limits
from refprior.arrays import Array, Value, product
from refprior.errors import InputError
from refprior.model.model import Model, arguments_of
from refprior.model.space import Space
from refprior.smooth.density import Formula, Smooth
from refprior.smooth.derived import as_quantity
from refprior.smooth.jeffreys import flat_formula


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

    def density(multipliers: Array) -> Smooth:
        def traced(theta: Value) -> Value:
            values = dict(zip(space.names, theta, strict=True))
            terms = [f(**{n: values[n] for n in arguments_of(f, space.names, "", "")}) for f, _ in constraints]
            return sum(
                m * (term - mean) for m, term, mean in zip(multipliers.tolist(), terms, means.tolist(), strict=True)
            )

        return Smooth(
            "maximum-entropy", Formula(space, lambda theta: features(theta) @ multipliers, traced), model.names
        )

    far, far_logs = _wide_rule(space)
    theta, logs, multipliers = far, far_logs, np.zeros(len(means))
    for attempt in range(40):
        multipliers, moved = _fit(features(theta), logs, multipliers)
        if attempt and moved < 1e-8:
            return density(multipliers)
        if not (prior := density(multipliers)).proper:
            break
        # Nodes over the present mass, and beyond it the wide ones, which keep the tails from rising.
        chart = prior.chart
        u, masses = chart.grid(min(2000.0 ** len(space), 3e5))
        near = chart.coordinates.parameters(u)[0]
        exponents, far_exponents = prior.formula.rows(near), prior.formula.rows(far)
        if max(exponents.max(), np.nanmax(far_exponents)) < -1:  # its mean would be 0 under a density that fits
            break
        outside = far_exponents < exponents.min()
        theta = np.vstack([near, far[outside]])
        logs = np.append(np.log(masses) + chart.log_mass - exponents, far_logs[outside])
    raise InputError(
        "no density on these ranges has the greatest entropy with these means: they are impossible, or leave "
        "the mass free to spread without end (on the whole line, fix a second moment too)",
        "constraints",
    )


def _wide_rule(space: Space) -> tuple[Array, Array]:
    t = np.linspace(-1, 1, [2001, 301, 61, 25][len(space) - 1])
    reaches = [axis.reach(3, 30) for axis in space.axes]
    axes = [np.sinh(3 * t) / np.sinh(3) * np.where(t < 0, -low, high) for low, high in reaches]
    theta, log_jacobian = space.from_line(product(axes))
    return theta, log_jacobian + np.log(product([np.gradient(axis) for axis in axes])).sum(1)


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

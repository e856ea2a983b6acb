"""An optimum against its smooth limit: the distances between the two, and whether the asymptote holds."""

import numpy as np

from refprior import limits
from refprior.arrays import Array
from refprior.density.smooth import Smooth
from refprior.errors import NotApplicableError
from refprior.likelihood.geometry import Geometry
from refprior.optimum.search.window import near_the_budget
from refprior.optimum.study import Study
from refprior.optimum.tilt import tilted


def limit_of(study: Study) -> Smooth | None:
    """The smooth prior that the optimum tends to, tilted where it must be to meet a budget; None if there is none."""
    if study.cost is None:
        return study.limit
    if len(study.model.names) > limits.GRID_PARAMETERS:
        return None
    try:
        return tilted(study.smooth_prior, study.cost, near_the_budget(study).rulers(1))
    except NotApplicableError:
        return None


def distances(limit: Smooth, points: dict[str, Array], weights: Array) -> tuple[float, float]:
    """Kolmogorov's distance, and W1 in the limit's own quantile; each the largest over the marginals."""
    found = []
    for name, values in points.items():
        order = np.argsort(values)
        u = np.concatenate([[0], limit.marginal(name).cdf(values[order]), [1]])
        levels = np.append(0, weights[order].cumsum())  # the optimum's CDF between each u and the next
        before, after = u[:-1] - levels, u[1:] - levels
        area = (after * np.abs(after) - before * np.abs(before)).sum() / 2
        found.append((max(np.abs(before).max(), np.abs(after).max()), area))
    kolmogorov, wasserstein = np.max(found, axis=0)
    return float(kolmogorov), float(wasserstein)


def is_one_to_one(geometry: Geometry, limit: Smooth) -> bool:
    """Whether no two separate points give one distribution, by Gauss–Newton from many starts to many targets."""
    link, space = geometry.link, geometry.link.space
    u, masses = limit.chart.grid(4000)
    rng = np.random.default_rng(0)
    box = space.locate(
        limit.chart.coordinates.parameters(u[rng.choice(len(u), 1024, p=masses**0.3 / (masses**0.3).sum())])[0]
    )[0]
    low, high = box.min(0), box.max(0)
    columns = np.flatnonzero(np.isfinite(link.typical).all(0))[len(space) :]
    nodes = [
        law.frame(link.typical).centre if law.has_density and not law.group.discrete else None for law in geometry.laws
    ]

    def signature(x: Array) -> Array:
        states = link.try_states(space.place(x)[0])[0]
        parts = [states[:, columns]]
        for law, y in zip(geometry.laws, nodes, strict=True):
            parts.append(
                law.log_atoms(states)[:, :16] if y is None else law.log_density(states, np.tile(y, (len(x), 1)))
            )
        for joint in geometry.joints.values():
            parts.append(joint.log_prob(states, joint.draw(link.typical, np.random.default_rng(0))))
        return np.arcsinh(np.clip(np.nan_to_num(np.hstack(parts)), -1e100, 1e100))

    targets, x = box[:512], box[512:]
    scale = signature(box).std(0) + 1e-300
    scale[scale < 1e-14] = 1
    wanted = signature(targets)
    for _ in range(12):
        here, steps = signature(x), 1e-7 * (high - low) * np.where(x < (low + high) / 2, 1, -1)
        slopes = np.stack([(signature(x + steps * e) - here) / scale for e in np.eye(len(space))], axis=-1)
        x = np.clip(
            x + steps * (np.linalg.pinv(slopes, rcond=1e-7) @ ((wanted - here) / scale)[..., None])[..., 0], low, high
        )
    misses = [np.abs((signature(point) - wanted) / scale).max(1) for point in (x, 0.38 * x + 0.62 * targets)]
    return not ((misses[0] < 1e-11) & (misses[1] > 1e-6)).any()

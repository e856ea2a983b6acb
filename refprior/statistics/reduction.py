"""From a model's components to as few independent statistics as are sufficient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from refprior.arrays import Array, evenly
from refprior.families import named as families
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.law import Law
from refprior.likelihood.link import Group, Link
from refprior.statistics import continuous, counts
from refprior.statistics.nodes import Nodes
from refprior.statistics.span import Span
from refprior.statistics.statistic import Accuracy, Reading, Statistic
from refprior.statistics.tallies import Cells, Tallies


@dataclass
class _Component:
    """One element of a group, observed n times, over the states that the work can reach."""

    link: Link
    group: Group
    element: int
    n: int
    states: Array
    accuracy: Accuracy
    alone: bool = False  # whether it is the model's only component

    def column(self, k: int) -> int:
        return self.group.columns[k].start + self.element

    def read(self, k: int, transform: Callable[[Array], Array] = np.asarray) -> Reading:
        column = self.column(k)
        return lambda states: transform(states[:, column])

    def read_logs(self) -> Reading | None:
        """Gives the log probability of each cell, for a family of trials that keeps its tails."""
        if not self.group.has_tails:
            return None
        return lambda states: self.link.log_cells(states, self.group)[:, self.element]

    def known(self, k: int) -> float | None:
        values = self.states[:, self.column(k)]
        return values[0] if (values == values[0]).all() else None

    def gamma(self, shape: float, log_mean: Reading) -> Statistic:
        return continuous.GammaScale(lambda s: np.full(len(s), shape), log_mean, self.states, self.accuracy)


def _bernoulli(c: _Component) -> list[Statistic]:
    return [counts.BinomialSum(c.n, c.read(0), c.states, c.accuracy, c.read_logs())]


def _binomial(c: _Component) -> list[Statistic]:
    trials = c.known(0)
    return [counts.BinomialSum(c.n * trials, c.read(1), c.states, c.accuracy, c.read_logs())] if trials else []


def _negative_binomial(c: _Component) -> list[Statistic] | None:
    successes = c.known(0)
    if successes is None:
        return None
    return [counts.FailureSum(c.n * successes, c.read(1), c.states, c.accuracy, c.read_logs())]


def _categorical(c: _Component) -> list[Statistic]:
    columns = [c.column(k) for k in range(len(c.group.columns) - 2)]
    read_logs = None if c.accuracy.thin else c.read_logs()  # only underflow is at stake, which a sum of masses ignores
    return _repeated(Cells(lambda states: states[:, columns], c.states, read_logs), c)


def _normal(c: _Component) -> list[Statistic]:
    """With an unknown spread: the sample's mean and its sum of squares are independent."""
    log_variance = c.read(1, lambda sigma: 2 * np.log(sigma))
    if c.known(0) is not None:
        return [c.gamma(c.n / 2, log_variance)]
    mean = continuous.ScaledNormalMean(c.read(0), c.read(1, lambda sigma: sigma / sqrt(c.n)), c.states, c.accuracy)
    return [mean, c.gamma((c.n - 1) / 2, log_variance)] if c.n > 1 else [mean]


def _exponential(c: _Component) -> list[Statistic]:
    return [c.gamma(c.n, c.read(0, lambda rate: -np.log(rate)))]


def _gamma(c: _Component) -> list[Statistic]:
    if (known := c.known(0)) is not None:
        return [c.gamma(c.n * known, c.read(1, lambda rate: -np.log(rate)))]
    shape, rate = c.read(0), c.read(1)
    total = continuous.GammaSum(lambda s: c.n * shape(s), lambda s: np.log(shape(s) / rate(s)), c.states, c.accuracy)
    return [total, continuous.GammaRatio(c.n, shape, c.states, c.accuracy)] if c.n > 1 else [total]


def _weibull(c: _Component) -> list[Statistic] | None:
    shape = c.known(0)
    return None if shape is None else [c.gamma(c.n, c.read(1, lambda scale: shape * np.log(scale)))]


def _uniform(c: _Component) -> list[Statistic] | None:
    low, high = c.read(0), c.read(1)
    if c.known(0) is None and c.known(1) is None:
        return [Span(low, high, c.n, c.states)] if c.alone else None
    return [continuous.Extreme(lambda s: c.n * np.log(high(s) - low(s)), c.states, c.accuracy)]


def _truncated(c: _Component, law: Law) -> list[Statistic] | None:
    """The user's own density, where the parameters only move its ends: a uniform in some coordinate."""
    if c.group.discrete or len(law.atoms) or not any(law.moving_ends):
        return None
    probes = evenly(c.states, 32)
    frame = law.frame(probes)
    start, stop = frame.edges(np.array([-4.0, 4.0])).T[:, :, None]
    y = frame.y(slice(None), start + (stop - start) * np.linspace(0.03, 0.97, 17))[0]
    logs = law.log_density(probes, np.tile(y.ravel(), (len(probes), 1)))
    ratios = np.ma.masked_invalid(logs)
    if not all(law.moving_ends):
        ratios = ratios - ratios[np.isfinite(logs).sum(1).argmax()]
    if np.ma.ptp(ratios, axis=1).max() > 1e-10:
        return None
    if all(law.moving_ends):
        declared = np.allclose([frame.low, frame.high], [c.read(-2)(probes), c.read(-1)(probes)], 1e-14, 0)
        return [Span(c.read(-2), c.read(-1), c.n, c.states)] if c.alone and declared else None
    shared = y.ravel()[np.isfinite(logs).all(0)]

    def log_width(states: Array) -> Array:
        return -c.n * law.log_density(states, np.full((len(states), 1), np.median(shared)))[:, 0]

    usable = len(shared) and np.isfinite(log_width(c.states)).all()
    return [continuous.Extreme(log_width, c.states, c.accuracy)] if usable else None


def _repeated(single: Statistic, c: _Component) -> list[Statistic]:
    if c.n == 1:
        return [single]
    if single.size == 2 and single.exact:

        def read_logs(states: Array) -> Array:
            return np.minimum(single.log_rows(states)[:, ::-1], 0)

        return [counts.BinomialSum(c.n, lambda s: np.exp(read_logs(s)[:, 0]), c.states, c.accuracy, read_logs)]
    return [Tallies(single, c.n, c.states, c.accuracy)]


# A family that is not listed here, or for which this gives None, goes by quadrature.
_KNOWN: dict[type, Callable[[_Component], list[Statistic] | None]] = {
    families.Bernoulli: _bernoulli,
    families.Binomial: _binomial,
    families.NegativeBinomial: _negative_binomial,
    families.Categorical: _categorical,
    families.Normal: _normal,
    families.LogNormal: _normal,
    families.Exponential: _exponential,
    families.Gamma: _gamma,
    families.Weibull: _weibull,
    families.Uniform: _uniform,
}


def _components(geometry: Geometry, n: int, states: Array, accuracy: Accuracy) -> list[_Component]:
    """Those that depend on the parameters, with identical ones taken as further observations of the first."""
    distinct: dict[object, _Component] = {}
    for group in geometry.link.groups:
        for element in range(0 if group.event_shape else group.size):
            component = _Component(geometry.link, group, element, n, states, accuracy)
            arguments = range(len(group.columns) - 2)
            if arguments and all(component.known(k) is not None for k in arguments):
                continue
            values = states[:, [component.column(k) for k in range(len(group.columns))]]
            key = (group.kind, group.base, values.tobytes()) if arguments else (group.index, element)
            if distinct.setdefault(key, component) is not component:
                distinct[key].n += n
    return [replace(component, alone=len(distinct) == 1 and not geometry.joints) for component in distinct.values()]


def _normal_means(components: list[_Component], states: Array, accuracy: Accuracy) -> list[Statistic]:
    """Normal components of known spread, turned so that only the directions in which they move remain."""
    columns = [c.column(0) for c in components]
    origin = states[len(states) // 2, columns]
    axes = np.diag([sqrt(c.n) / states[0, c.column(1)] for c in components])
    if len(columns) > 1:
        whitened = (states[:, columns] - origin) * np.diag(axes)
        turn = np.linalg.svd(np.linalg.qr(evenly(whitened, 50_000), mode="r"))[2].T
        axes = axes @ turn[:, np.ptp(whitened @ turn, axis=0) ** 2 > np.exp(-accuracy.tail)]
    return [
        continuous.NormalMean(lambda s, axis=axis: (s[:, columns] - origin) @ axis, states, accuracy)  # type: ignore[misc]
        for axis in axes.T
    ]


def _poisson_sums(components: list[_Component], states: Array, accuracy: Accuracy) -> list[Statistic]:
    """One sum for each set of Poisson components whose rates stay in proportion."""
    pools: list[tuple[Array, dict[int, int]]] = []
    for c in components:
        profile = states[:, c.column(0)] / states[:, c.column(0)].max()
        middle = len(profile) // 2
        alike = (
            p
            for known, p in pools
            if abs(known[middle] - profile[middle]) < 1e-13 and np.allclose(known, profile, 1e-13, 0)
        )
        if (pool := next(alike, None)) is None:
            pools.append((profile, pool := {}))
        pool[c.column(0)] = c.n
    return [
        counts.PoissonSum(lambda s, p=pool: s[:, list(p)] @ np.array([*p.values()], float), states, accuracy)  # type: ignore[misc]
        for _, pool in pools
    ]


def reduce(
    geometry: Geometry, n: int, states: Array, accuracy: Accuracy, single: Callable[[Law], Statistic] | None = None
) -> list[Statistic]:
    """Independent statistics that are sufficient for n observations at any point near ``states``.

    ``single`` replaces quadrature for one observation of a family that has no statistic on fixed outcomes.
    """
    statistics: list[Statistic] = []
    means, rates = [], []
    for c in _components(geometry, n, states, accuracy):
        if issubclass(c.group.kind, families.Normal) and c.known(1) is not None:
            means.append(c)
        elif c.group.kind is families.Poisson:
            rates.append(c)
        elif (known := _KNOWN.get(c.group.kind, lambda _: None)(c)) is not None and not (
            single and known and known[0].moving
        ):
            statistics += known
        else:
            law = geometry.law(c.group, c.element)
            if single:
                statistics += _repeated(single(law), c)
            else:
                statistics += _truncated(c, law) or _repeated(Nodes(law, states, accuracy), c)
    if means:
        statistics += _normal_means(means, states, accuracy)
    return statistics + _poisson_sums(rates, states, accuracy)

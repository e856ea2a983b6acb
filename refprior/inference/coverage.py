"""How often a posterior interval holds the true value.

It does so exactly when the posterior CDF at the truth lies between the interval's two levels. So one quadrature
rule, cut at the truth, serves every data set.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, blocks, evenly, product
from refprior.density.coordinates import Coordinates
from refprior.density.marginal import tail_levels
from refprior.errors import ConvergenceError, InputError, NotApplicableError
from refprior.experiment.nuisance import Nuisance, known_axes
from refprior.inference.atoms import refuse_intervals
from refprior.inference.prior import JointPrior, chosen_prior
from refprior.inference.repetitions import Repetitions
from refprior.inference.rivals import Rivals
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.model.affine import reordered
from refprior.model.model import Model, check_model
from refprior.optimum.result import Optimum
from refprior.priors.reference import groups_of
from refprior.quadrature.panels import rule, subdivide

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEAR_THE_TRUTH = 4.0  # in posterior standard deviations: the rule around the truth resolves a mode within this
_AROUND_A_MODE = np.array([-12, -6, -3, -1.2, 0, 1.2, 3, 6, 12])  # panel edges, in the mode's own widths
_MOST_NODES = 12_000_000


@dataclass(frozen=True, eq=False)
class Coverage:
    """``value`` and ``standard_error`` are numbers at one true point, and arrays along several."""

    value: Any
    standard_error: Any
    at: dict[str, Any]
    parameter: str
    level: float
    label: str

    def plot(self, *others: "Coverage") -> "Figure":
        """Against the true value that varies, with ``others`` at the same points for comparison."""
        from refprior.plots import panels
        from refprior.plots.page import Section, page

        name = max(self.at, key=lambda key: (np.size(self.at[key]), key == self.parameter))
        lines = {c.label: (np.ravel(c.value), np.ravel(c.standard_error)) for c in (self, *others)}
        draw = partial(panels.coverage, name=name, x=np.ravel(self.at[name]), level=self.level, lines=lines)
        return page([Section(f"Coverage of the {100 * self.level:g}% interval for {self.parameter}", [draw])])


def coverage(
    model: Model,
    n: int,
    at: Mapping[str, Any],
    level: float = 0.95,
    prior: Any = None,
    *,
    order: Any = None,
    parameter: str | None = None,
    side: str = "central",
    draws: int = 20_000,
    seed: int = 0,
) -> Coverage:
    """The probability that the posterior interval from n observations at the true point ``at`` holds it.

    It is an exact sum where the outcomes can be listed, and else a mean over ``draws`` seeded data sets. Arrays
    in ``at`` broadcast. A parameter with a known prior that ``at`` leaves out is drawn from that prior.

    >>> round(coverage(rp.Model(rp.Bernoulli, p=(0, 1)), n=10, at={"p": 0.1}).value, 4)
    0.9872
    """
    n, draws, seed = (
        checks.count("n", n),
        checks.count("draws", draws, 100, 10**8),
        checks.count("seed", seed, 0, 2**63),
    )
    levels = tail_levels(level, side)
    if isinstance(prior, Optimum):
        refuse_intervals()
    if parameter is None:
        known_order = order is not None or len(check_model(model).names) == 1
        if not known_order and getattr(prior, "label", "") != "reference":
            raise InputError("say which parameter's interval to check: pass parameter, or order", "parameter")
        parameter = groups_of(model, order)[0][0] if known_order else prior.space.names[0]
    (parameter,) = model.chosen("parameter", [parameter])
    prior = chosen_prior(model, prior, [parameter] if order is None else order)
    space = reordered(model.space, [parameter, *(name for name in model.space.names if name != parameter)])
    geometry = Geometry(Link.of(model, space))
    if not isinstance(at, Mapping):
        raise InputError(f"at must be a dict of true values, such as {{{parameter!r}: 0.5}}", "at")
    true = dict(zip(at, np.broadcast_arrays(*(checks.real_array("at", value) for value in at.values())), strict=True))
    shape = next(iter(true.values())).shape if true else ()
    log_prior = JointPrior(model, prior, geometry.link.space.names)
    latent = known_axes(model, geometry.link)
    rivals = Rivals(geometry, log_prior)
    values, errors = np.zeros(shape), np.zeros(shape)
    for index in np.ndindex(shape):
        point = {name: float(array[index]) for name, array in true.items()}
        trial = _Trial(model, geometry, n, point, Nuisance(latent))
        values[index], errors[index] = trial.coverage(log_prior, rivals, levels, draws, seed)
    value, error = (values, errors) if shape else (float(values), float(errors))
    return Coverage(value, error, dict(at), parameter, level, prior.label)


class _Trial:
    """One true point. The box's first axis is the parameter whose interval is checked."""

    def __init__(self, model: Model, geometry: Geometry, n: int, point: dict[str, float], latent: Nuisance) -> None:
        self._geometry, self._n, self._link = geometry, n, geometry.link
        space, own = geometry.link.space, len(model.names)
        model.point({name: value for name, value in point.items() if name not in model.priors})
        centre = space.subspace(space.names[:own]).locate(np.array([[point[name] for name in space.names[:own]]]))[0]
        truths, shares, spreads = centre, np.ones(1), np.full(len(space), np.inf)
        if model.priors:
            nodes, weights = latent.resolving(geometry, n, centre).expand(centre)
            truths, shares = nodes[0], weights[0]
            y = space.line_of(truths)[:, own:]
            spreads[own:] = np.sqrt(shares @ (y - shares @ y) ** 2)
            for k, name in enumerate(space.names[own:], own):
                truths[:, k] = point.get(name, truths[:, k])
            if all(name in point for name in model.priors):
                truths, shares = truths[:1], np.ones(1)
        self._truths, self._shares = self._link.at(truths), shares
        self._end = [centre[0, 0] == end for end in (space.axes[0].low, space.axes[0].high)]
        self._coordinates = self._fit_coordinates(np.append(centre, shares @ truths[:, own:]), spreads)

    def _metric(self, plain: Coordinates) -> Array:
        """n times the Fisher matrix in y at the truth, from distances."""
        size, steps = len(plain.shift), np.full(len(plain.shift), 1e-2)

        def squares(moves: Array) -> Array:
            states = self._link.states(plain.parameters(np.vstack([0 * moves, moves]))[0])
            return self._geometry.distance(states[: len(moves)], states[len(moves) :], self._n) ** 2

        for _ in range(3):
            steps = np.minimum(steps * 0.1 / np.sqrt(squares(np.diag(steps)) + 1e-300), 1e-2)
        own, pairs = squares(np.diag(steps)), squares((np.diag(steps)[:, None] + np.diag(steps)).reshape(-1, size))
        return (pairs.reshape(size, size) - own - own[:, None]) / 2 / np.outer(steps, steps)

    def _fit_coordinates(self, box: Array, spreads: Array) -> Coordinates:
        """Centred on the truth, with a typical posterior about a standard normal."""
        space = self._link.space
        coordinates = Coordinates.plain(space)
        for last in (False, True):
            shift = np.clip(space.line_of(box, coordinates.axes), *coordinates.reach)
            shift[1:] = np.where(np.isin(shift, coordinates.reach)[1:], np.clip(shift[1:], -6, 6), shift[1:])
            coordinates = replace(coordinates, shift=shift)
            values, vectors = np.linalg.eigh(self._metric(coordinates) + np.diag(spreads**-2.0))
            covariance = vectors / (np.abs(values) + (1 if last else 1e-12)) @ vectors.T
            if not last:
                widths = np.sqrt(np.diag(covariance)) * np.cosh(shift)
                axes = [
                    replace(a, centre=x, scale=3 * w) if a.kind == "line" else a
                    for a, x, w in zip(space.axes, box, widths, strict=True)
                ]
                spreads = np.where([a.kind == "line" for a in axes], np.inf, spreads)
                coordinates = Coordinates.plain(space, axes)
        return replace(coordinates, matrix=np.linalg.cholesky(covariance))

    def _edges_around(self, clouds: list[Array]) -> Array:
        """Rows of panel edges in u, around each of these modes that lies away from the truth."""
        coordinates, space = self._coordinates, self._link.space
        edges = [np.zeros((0, len(space)))]
        for theta in clouds:
            y = np.clip(space.line_of(space.locate(theta)[0], coordinates.axes), *coordinates.reach)
            low, centre, high = np.quantile(coordinates.whitened(y), [0.16, 0.5, 0.84], axis=0)
            if np.abs(centre).max() > _NEAR_THE_TRUTH:
                edges.append(centre + np.outer(_AROUND_A_MODE[:: 1 if len(space) < 3 else 2], (high - low) / 2))
        return np.vstack(edges)

    def _rule(self, log_prior: JointPrior, extra: Array, parts: int) -> tuple[Array, Array, Array]:
        """The states, their log prior masses, and which are below the truth or at the rule's rim."""
        coordinates, size = self._coordinates, len(self._coordinates.shift)
        rules = []
        for scale, further in zip(np.diag(coordinates.matrix), extra.T, strict=True):
            far = np.arcsinh(40 / scale)
            half = np.append(
                np.minimum([0, 0.9, 1.7, 2.5, 3.4] if size < 3 else [0, 1.3, 2.4], far),
                np.linspace(3.4, far, 4 if size < 3 else 2)[1:],
            )
            further = further[np.abs(further) > _NEAR_THE_TRUTH]
            edges = np.unique(np.concatenate([-half, half, np.arcsinh(further)]))
            edges = subdivide(edges, parts * (4 if size == 1 else 1))
            z, weights = rule(edges[:-1], edges[1:], 6 if size < 3 else 4)
            rules.append((np.sinh(z), weights * np.cosh(z)))
        if np.prod([len(nodes) for nodes, _ in rules], dtype=float) > _MOST_NODES:
            raise ConvergenceError("the posteriors have too many modes for one quadrature rule: narrow the ranges")
        u = product([nodes for nodes, _ in rules])
        theta, log_jacobian = coordinates.parameters(u)
        states, usable = self._link.try_states(theta)
        with np.errstate(invalid="ignore"):
            logs = log_prior(theta) + log_jacobian + np.log(product([weights for _, weights in rules])).sum(1)
        kept = usable & np.isfinite(logs)
        rim = (np.abs(u * np.diag(coordinates.matrix)) > 25).any(1) & (coordinates.shift > -20).all()
        return states[kept], logs[kept], np.column_stack([np.ones(len(u)), u[:, 0] < 0, rim])[kept]

    def coverage(
        self, log_prior: JointPrior, rivals: Rivals, levels: tuple[float, float], draws: int, seed: int
    ) -> tuple[float, float]:
        if any(self._end):  # the posterior CDF is 0 or 1 there, whatever the data
            return float(levels[0] == 0 if self._end[0] else levels[1] == 1), 0.0
        size = len(self._coordinates.shift)
        nearby = self._link.states(self._coordinates.parameters(np.random.default_rng(0).normal(size=(64, size)))[0])
        repetitions = Repetitions(self._geometry, self._n, self._truths, self._shares, nearby, draws, seed)
        probabilities, inner = repetitions.probabilities, [level for level in levels if 0 < level < 1]
        extra = self._edges_around(rivals.around(repetitions, self._shares @ self._truths[:, :size]))
        # Finer rules are spent only on the data sets whose CDF lies too near a level to tell.
        unsure = np.arange(len(probabilities))
        cdf = _cdfs(repetitions, unsure, *self._rule(log_prior, extra, 1))
        for parts in ([2, 4, 8, 16, 32, 64, 128], [2, 3, 5, 8, 16], [2, 3, 5], [2])[size - 1]:
            finer, pilot = self._rule(log_prior, extra, parts), unsure if repetitions.exact else evenly(unsure, 400)
            earlier = cdf.copy()
            cdf[pilot] = _cdfs(repetitions, pilot, *finer)
            change = np.abs(cdf[pilot] - earlier[pilot])
            margin = 2 * (change if repetitions.exact else np.quantile(change, 0.99))
            unsure = unsure[np.abs(earlier[unsure, None] - inner).min(1) <= margin]
            if len(rest := np.setdiff1d(unsure, pilot)):
                cdf[rest] = _cdfs(repetitions, rest, *finer)
            if probabilities[unsure].sum() < (1e-9 if repetitions.exact else 0.2 * draws**-0.5):
                break
        else:
            if repetitions.exact or change.mean() > draws**-0.5:
                raise ConvergenceError(
                    "the posteriors vary too much between data sets for one quadrature rule: raise n, or lower draws"
                )
        value = min(float(probabilities[(cdf >= levels[0]) & (cdf <= levels[1])].sum()), 1.0)
        return value, 0.0 if repetitions.exact else float(np.sqrt(max(value * (1 - value), 1 / draws) / draws))


def _cdfs(repetitions: Repetitions, rows: Array, states: Array, log_masses: Array, marks: Array) -> Array:
    """The posterior CDF at the truth, for each of these data sets."""
    peaks, sums = np.full((len(rows), 1), -1e300), np.zeros((len(rows), 3))
    for nodes in blocks(len(states), 1, 4096):
        for part, logs in repetitions.log_likelihoods(states[nodes], rows):
            logs += log_masses[nodes]
            top = np.fmax(peaks[part], np.fmax.reduce(logs, axis=1, keepdims=True))
            logs -= top
            sums[part] = (
                sums[part] * np.exp(peaks[part] - top) + np.exp(np.fmax(logs, -100, out=logs), out=logs) @ marks[nodes]
            )
            peaks[part] = top
    if (sums[:, 2] > 0.02 * sums[:, 0]).any():
        raise NotApplicableError(
            "some data sets that could arise leave the posterior improper: raise n, or narrow the ranges", "n"
        )
    return sums[:, 1] / sums[:, 0]

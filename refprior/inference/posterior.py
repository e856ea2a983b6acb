"""The posterior, by deterministic quadrature."""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from refprior.arrays import Array, product
from refprior.errors import InputError, NotApplicableError
from refprior.inference.atoms import AtomicPosterior
from refprior.inference.likelihood import Likelihood, checked_data
from refprior.inference.prior import JointPrior, chosen_prior
from refprior.inference.resolution import WORK, most_distances, scan_budget, separation
from refprior.inference.summary import Summary
from refprior.model.digits import require_digits
from refprior.model.geometry import Geometry
from refprior.model.link import Link
from refprior.model.model import Model
from refprior.optimum.result import Optimum
from refprior.smooth.bulk import Bulk
from refprior.smooth.coordinates import Coordinates
from refprior.smooth.density import Formula, Smooth
from refprior.smooth.exploration import Exploration

_BINNING_TOL = 1e-6  # nats by which binned data may change the shape of the log likelihood
_UNDERFLOW_PROBES = 2000
_DIGIT_PROBES = 256


class Posterior(Smooth):
    """Has the methods of a smooth prior, a summary, and ``notes`` on what the answer rests on."""

    noun = "posterior"

    def __init__(self, label: str, formula: Formula, names: list[str], link: Link, likelihood: Likelihood) -> None:
        super().__init__(label, formula, names)
        self._link, self._likelihood = link, likelihood

    @cached_property
    def _runs_off(self) -> int | None:
        return self._chart.open_end

    def summary(
        self, level: float = 0.95, side: str = "central", derived: Mapping[str, Callable[..., Any]] | None = None
    ) -> Summary:
        """The mean, standard deviation, median and interval of each parameter, and of each ``derived`` function."""
        marginals = {name: self.marginal(name) for name in self.names}
        marginals |= {name: self.marginal(function) for name, function in (derived or {}).items()}
        return Summary.of(marginals, level, side, self.notes)

    @cached_property
    def edges(self) -> list[tuple[str, str]]:
        """Each (parameter, "lower" or "upper") at which the range, and not the data, cuts the posterior off.

        An end where the model itself stops is not one. Nor is an end at 0, unless the data call for a value
        over three standard errors beyond it.
        """
        u, masses = self.chart.grid(3e4)
        box = self.space.locate(self.chart.coordinates.parameters(u)[0])[0]
        found = []
        for k, (name, axis) in enumerate(zip(self.space.names, self.space.axes, strict=True)):
            for word, end, sign in (("lower", axis.low, -1), ("upper", axis.high, 1)):
                if not np.isfinite(end):
                    continue
                order = np.argsort(distances := np.abs(box[:, k] - end))
                ladder = masses[order].cumsum()
                near, first, third = distances[order[ladder.searchsorted([0.002, 0.25, 0.75])]]
                # The density at the end is a tenth of that between the quartiles, or more.
                if near < 0.04 * (third - first) and self._goes_on(
                    box[order[ladder.searchsorted(0.25)]], k, end, sign * third
                ):
                    found.append((name, word))
        return found

    def _goes_on(self, typical: Array, k: int, end: float, step: float) -> bool:
        """Whether the model is valid just beyond an end, and gives new distributions there."""
        probes = np.tile(typical, (14, 1))
        slight = max(1e-3, 4 * np.spacing(abs(end)) / abs(step)) if step else 0
        probes[:, k] = end + step * np.append([0, -slight, slight], 2.0 ** np.arange(-2, 20, 2))
        theta, logs = np.zeros(probes.shape), np.full(len(probes), -np.inf)
        for row in range(len(probes)):
            try:
                theta[row] = self.space.place(probes[row : row + 1])[0]
                self._link.states(theta[row : row + 1])
            except InputError:
                break
            logs[row] = np.nan_to_num(self._likelihood(theta[row : row + 1])[0], nan=-np.inf, neginf=-np.inf)
        if not np.isfinite(logs[2]):
            return False
        if abs(theta[0, k]) < 1e-12 * abs(step) or not self.space.is_box:
            inside = self._likelihood(self.chart.coordinates.parameters(self.chart.grid(200)[0])[0]).max()
            return bool(logs.max() > inside + 4.5)
        turn = np.abs(end / np.pi - np.round(end / np.pi)) < 1e-9  # an angle comes round to where it has been
        return not turn

    @property
    def notes(self) -> list[str]:
        notes = [
            f"the posterior of {name} is cut off by the {word} end of its range: "
            "that end sets the answer, not only the data"
            for name, word in self.edges
        ]
        return notes + [f"probabilities are only good to about {min(self.error, 1):.0e}"] * (self.error > 1e-3)


def posterior(model: Model, data: Any, prior: Any = None, order: Any = None) -> Any:
    """The posterior under ``prior``: by default ``reference(model, order)``; also "jeffreys" or "flat".

    ``data`` has a row for each observation. On the atoms of ``solve`` the result has weights and moments only.

    >>> model = rp.Model(lambda s: rp.Poisson(s + 3), s=(0, np.inf))
    >>> round(float(posterior(model, [3]).marginal("s").ppf(0.95)), 3)
    4.901
    """
    if isinstance(prior, Optimum):
        return AtomicPosterior(model, data, prior)
    link = Link.of(model)
    parts = checked_data(link, data)
    geometry = Geometry(link)  # refuses a density that does not integrate to 1
    given, prior = isinstance(prior, Smooth), chosen_prior(model, prior, order)
    if not given and prior.space.names != model.space.names and not model.space.is_box:
        link = Link.of(model, prior.space)
        geometry = Geometry(link)
    space, log_prior = link.space, JointPrior(model, prior, link.space.names)
    link.try_states(_wide_points(link))
    likelihood = Likelihood(link, parts)
    rough = Likelihood(link, parts, binned=True) if likelihood.can_bin else likelihood
    bulk = _explored(geometry, log_prior, rough)
    near = _around(bulk, 12)
    exact = likelihood(near)
    if not np.isfinite(exact).any():
        probes = np.vstack([near, _wide_points(link)])
        likelihood.require_no_underflow(np.vstack([probes, _around(bulk, _UNDERFLOW_PROBES)]))
        raise likelihood.refuse(probes)
    likelihood.require_no_underflow(_around(bulk, min(_UNDERFLOW_PROBES, int(WORK / 4 / likelihood.cost) + 12)))
    binning_error = np.ptp(exact - rough(near)) if rough is not likelihood and np.isfinite(exact).all() else np.inf
    if binning_error < _BINNING_TOL:
        likelihood = rough
    formula = Formula(
        space,
        rows=lambda theta: log_prior(theta) + likelihood(theta),
        traced=lambda theta: log_prior.traced(theta) + likelihood.traced(theta),
        bulk=bulk,
        effort=min(prior.formula.effort * 4, 1, 3e3 / likelihood.cost),
        error=prior.formula.error + (binning_error if binning_error < _BINNING_TOL else 0),
    )
    result = Posterior(prior.label, formula, [*model.names, *model.priors], link, likelihood)
    typical, masses = result._chart.typical(_DIGIT_PROBES), np.full(_DIGIT_PROBES, 1 / _DIGIT_PROBES)
    require_digits(link, parts, typical, masses)
    if (axis := result._runs_off) is not None:
        raise NotApplicableError(
            f"the posterior is improper: these data do not tame the {prior.label} prior towards an end of the range "
            f"of {space.names[axis]}. Add data, or narrow that range; or, if its values pass 1e±100, change its unit",
            "data",
        )
    log_prior.verify(typical, masses)
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    return result


def _explored(geometry: Geometry, log_prior: JointPrior, likelihood: Likelihood) -> Bulk:
    """Search for the posterior's mass at the likelihood's own resolution."""
    link = geometry.link
    exploration = Exploration(
        link.space,
        log_density=lambda theta: log_prior(theta) + likelihood.guide(theta),
        budget=scan_budget(likelihood.cost + log_prior.cost),
        scanned=likelihood.guide if log_prior.is_dear else None,
        distance=partial(separation, geometry),
        most_distances=most_distances(geometry),
        hints=log_prior.peaks(link),
    )
    return exploration.bulk()


def _around(bulk: Bulk, count: int) -> Array:
    """Rows of parameters at the modes, and scattered up to several of their widths away."""
    rng, modes = np.random.default_rng(0), bulk.modes.take(np.arange(count) % len(bulk.modes.means))
    noise = rng.normal(size=modes.means.shape) * np.linspace(0, 2 if count < 100 else 6, count)[:, None]
    y = modes.means + (modes.roots @ noise[..., None])[..., 0]
    return bulk.coordinates.parameters(bulk.coordinates.whitened(y))[0]


def _wide_points(link: Link) -> Array:
    """Points at every scale, and in every corner."""
    space = link.space
    y = np.vstack([space.typical(200, 1) ** 3 * 20, product([np.array([-30.0, 0.1, 30.0])] * len(space))])
    return space.from_line(np.clip(y, *Coordinates.plain(space).reach))[0]

"""The posterior, by deterministic quadrature."""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from refprior.arrays import Array, product
from refprior.density.bulk import Bulk
from refprior.density.coordinates import Coordinates
from refprior.density.exploration import Exploration
from refprior.density.smooth import Formula, Smooth
from refprior.errors import NotApplicableError
from refprior.fisher.digits import require_digits
from refprior.inference.atoms import AtomicPosterior
from refprior.inference.likelihood import Likelihood, checked_data
from refprior.inference.prior import JointPrior, chosen_prior
from refprior.inference.range_ends import RangeEnds
from refprior.inference.resolution import WORK, most_distances, scan_budget, separation
from refprior.inference.summary import Summary
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.model.model import Model
from refprior.optimum.result import Optimum

_BINNING_TOL = 1e-6  # nats by which binned data may change the shape of the log likelihood
_UNDERFLOW_PROBES = 2000
_NEAR_PROBES = 12
_DIGIT_PROBES = 256
_NOTED_ERROR = 1e-3
_CHEAP = 3e3  # log densities of single observations in one value of the likelihood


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
        """Each (parameter, "lower" or "upper") at which the range, and not the data, cuts the posterior off."""
        return RangeEnds(self.chart, self._link, self._likelihood).cutting()

    @property
    def notes(self) -> list[str]:
        notes = [
            f"the posterior of {name} is cut off by the {word} end of its range: "
            "that end sets the answer, not only the data"
            for name, word in self.edges
        ]
        if self.error > _NOTED_ERROR:
            notes.append(f"probabilities are only good to about {self.error:.0e}")
        return notes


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
    log_prior = JointPrior(model, prior, link.space.names)
    link.try_states(_wide_points(link))  # refuses ranges that leave a family's domain
    exact = Likelihood(link, parts)
    binned = Likelihood(link, parts, binned=True) if exact.can_bin else exact
    bulk = _explored(geometry, log_prior, binned)
    _require_possible(link, exact, bulk)
    likelihood, binning_error = _cheaper(exact, binned, bulk)
    formula = Formula(
        link.space,
        rows=lambda theta: log_prior(theta) + likelihood(theta),
        traced=lambda theta: log_prior.traced(theta) + likelihood.traced(theta),
        bulk=bulk,
        effort=min(prior.formula.effort * 4, _CHEAP / likelihood.cost, 1),
        error=prior.formula.error + binning_error,
    )
    result = Posterior(prior.label, formula, [*model.names, *model.priors], link, likelihood)
    typical = result._chart.typical(_DIGIT_PROBES)
    masses = np.full(_DIGIT_PROBES, 1 / _DIGIT_PROBES)
    require_digits(link, parts, typical, masses)
    if (axis := result._runs_off) is not None:
        raise NotApplicableError(
            f"the posterior is improper: these data do not tame the {prior.label} prior towards an end of the range "
            f"of {link.space.names[axis]}. Add data, or narrow that range; or, if its values pass 1e±100, change "
            "its unit",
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


def _require_possible(link: Link, likelihood: Likelihood, bulk: Bulk) -> None:
    """Refuse data that no value can produce, or that only an underflow makes impossible beside the mass."""
    count = int(np.clip(WORK / 4 / likelihood.cost, _NEAR_PROBES, _UNDERFLOW_PROBES))
    likelihood.require_no_underflow(_around(bulk, count, widths=6))
    near = _around(bulk, _NEAR_PROBES, widths=2)
    if not np.isfinite(likelihood(near)).any():
        probes = np.vstack([near, _wide_points(link)])
        likelihood.require_no_underflow(probes)
        raise likelihood.refuse(probes)


def _cheaper(exact: Likelihood, binned: Likelihood, bulk: Bulk) -> tuple[Likelihood, float]:
    """The binned likelihood if it has the exact one's shape around the modes, and by how much it differs."""
    if binned is exact:
        return exact, 0.0
    near = _around(bulk, _NEAR_PROBES, widths=2)
    values = exact(near)
    error = float(np.ptp(values - binned(near))) if np.isfinite(values).all() else np.inf
    return (binned, error) if error < _BINNING_TOL else (exact, 0.0)


def _around(bulk: Bulk, count: int, widths: float) -> Array:
    """Rows of parameters at the modes, and scattered by up to this many of their widths."""
    modes = bulk.modes.take(np.arange(count) % len(bulk.modes.means))
    noise = np.random.default_rng(0).normal(size=modes.means.shape) * np.linspace(0, widths, count)[:, None]
    y = modes.means + (modes.roots @ noise[..., None])[..., 0]
    return bulk.coordinates.parameters(bulk.coordinates.whitened(y))[0]


def _wide_points(link: Link) -> Array:
    """Points at every scale, and in every corner."""
    space = link.space
    y = np.vstack([space.typical(200, 1) ** 3 * 20, product([np.array([-30.0, 0.1, 30.0])] * len(space))])
    return space.from_line(np.clip(y, *Coordinates.plain(space).reach))[0]

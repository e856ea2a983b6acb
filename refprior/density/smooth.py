"""A smooth prior or posterior, as users hold it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, Self

import jax.numpy as jnp
import numpy as np

from refprior import checks, limits
from refprior.arrays import Array, Value, namespace
from refprior.compiled import is_traced
from refprior.density.axis_marginal import AxisMarginal
from refprior.density.bulk import Bulk
from refprior.density.chart import Chart
from refprior.density.derived import DerivedMarginal, derived_marginal
from refprior.density.exploration import Exploration
from refprior.density.marginal import Marginal
from refprior.density.rays import Rays
from refprior.density.traced import Traced
from refprior.errors import InputError, NotApplicableError
from refprior.exports.spec import Tabulated
from refprior.model.affine import reordered
from refprior.model.space import Dependent, Space
from refprior.quadrature.patches import LogDensity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_SCAN_BUDGET = 60_000  # values of a cheap density, in the search for its mass
_NORMALISER_TOL = 0.01  # a density whose integral is not known to this is left unnormalised
_ENTROPY_NODES = {1: 2e3, 2: 1e5, 3: 1e6, 4: 1e6}  # by the number of parameters
_PROBES = 256  # points of the bulk at which a formula is checked for lost digits


@dataclass(frozen=True)
class Formula:
    """An unnormalised log density over a space."""

    space: Space
    rows: LogDensity
    traced: Callable[[Value], Value] | None = None  # of one vector, where JAX can do it all
    # For one parameter: finds values between which the density holds no surprise, if it has a finite mass.
    marks: Callable[[], Array | None] = lambda: None
    bulk: Bulk | None = None  # where the mass is, if that has been found
    effort: float = 1  # below 1 where each value is dear
    error: float = 0.0  # how far ``rows`` itself may be off, where the mass is
    # Raises if rounding has spoilt ``rows`` at these points: at any of them, or given their masses, on average.
    verify: Callable[[Array, Array | None], None] | None = None


class Smooth:
    """A density on the parameters' ranges. All but ``logpdf`` and ``pdf`` need it to be proper."""

    noun = "prior"

    def __init__(self, label: str, formula: Formula, names: list[str]) -> None:
        self.label, self.formula, self.names = label, formula, names
        self.space = formula.space
        self._marginals: dict[str, Marginal] = {}

    def __repr__(self) -> str:
        return f"<{self.label} {self.noun} on {', '.join(self.names)}>"

    def named(self, label: str) -> Self:
        """The same density, and all that has been worked out of it, under another label."""
        twin = copy.copy(self)
        twin.label = label
        return twin

    @cached_property
    def _rays(self) -> Rays:
        return Rays(self.space, self.formula.rows)

    @cached_property
    def _chart(self) -> Chart:
        formula = self.formula
        if formula.bulk is not None:
            bulk = formula.bulk
        elif (marks := formula.marks()) is not None:
            bulk = Bulk.marked(self.space, [marks])
        else:
            bulk = Exploration(self.space, formula.rows, formula.effort * _SCAN_BUDGET).bulk()
        chart = Chart.of(formula.rows, bulk, formula.effort, formula.error)
        if formula.verify and chart.open_end is None:
            formula.verify(chart.typical(_PROBES), np.full(_PROBES, 1 / _PROBES))
        return chart

    @cached_property
    def _runs_off(self) -> int | None:
        """An axis along which the mass is infinite."""
        if self.formula.marks() is not None:
            return None
        if (axis := self._rays.runs_off()) is not None or len(self.space) > limits.GRID_PARAMETERS:
            return axis
        return self._chart.open_end

    @property
    def proper(self) -> bool:
        """Whether the density has a finite integral."""
        return self._runs_off is None

    @property
    def chart(self) -> Chart:
        if self._runs_off is not None:
            name = self.space.names[self._runs_off]
            raise NotApplicableError(
                f"the {self.label} {self.noun} is improper: it has infinite mass towards an end of the range of "
                f"{name}. Only logpdf and pdf apply; narrow that range for the rest",
                name,
            )
        if len(self.space) > limits.GRID_PARAMETERS:
            raise NotApplicableError(f"above {limits.GRID_PARAMETERS} parameters only logpdf, pdf and to_numpyro apply")
        return self._chart

    @cached_property
    def log_normaliser(self) -> float | None:
        """The log integral of the defining formula, such as ∫ √det I. None if infinite or out of reach."""
        if not self.proper:
            return None
        if len(self.space) > limits.GRID_PARAMETERS:
            return self._rays.log_mass()
        return self._chart.log_mass if self._chart.error < _NORMALISER_TOL else None

    @property
    def error(self) -> float:
        """An estimate of the error in any probability."""
        return self.chart.error

    def stacked(self, values: dict[str, Any]) -> Value:
        """Values by name as one array, with the parameters along its last axis."""
        for name in values:
            if name not in self.names:
                raise InputError(f"the {self.noun} has no parameter {name!r}: {checks.choices(name, self.names)}", name)
        if missing := [name for name in self.names if name not in values]:
            raise InputError(f"give a value for {', '.join(missing)}", missing[0])
        if is_traced(*values.values()):
            return jnp.stack(jnp.broadcast_arrays(*(jnp.asarray(values[n], dtype=float) for n in self.space.names)), -1)
        theta = np.stack(np.broadcast_arrays(*(checks.real_array(n, values[n]) for n in self.space.names)), -1)
        if np.isnan(theta).any():
            raise InputError(f"{self.space.names[np.argwhere(np.isnan(theta))[0][-1]]} is NaN")
        return theta

    def logpdf(self, /, **values: Any) -> Any:
        """The log density, normalised where ``proper``. Arrays broadcast, and JAX can compile and differentiate it."""
        theta = self.stacked(values)
        if not isinstance(theta, np.ndarray):
            return self.log_traced([values[name] for name in self.space.names])
        return self.log_rows(theta.reshape(-1, len(self.space))).reshape(theta.shape[:-1])[()]

    def pdf(self, /, **values: Any) -> Any:
        logs = self.logpdf(**values)
        return namespace(logs).exp(logs)

    def _inside(self, theta: Array) -> Array:
        inside = self.space.contains(self.space.locate(theta)[0]) & np.isfinite(theta)
        return reduce(np.logical_and, inside.T)  # many times faster than all() along so short an axis

    def unnormalised(self, theta: Array, names: list[str] | None = None) -> Array:
        """The formula at rows whose columns are ``names``: -inf outside the ranges, NaN where it fails."""
        theta = theta if names is None else theta[:, [names.index(name) for name in self.space.names]]
        inside = self._inside(theta)
        result = np.full(len(theta), -np.inf)
        result[inside] = self.formula.rows(theta if inside.all() else theta[inside])
        return result

    def log_rows(self, theta: Array) -> Array:
        result = self.unnormalised(theta) - (self.log_normaliser or 0.0)
        if self.formula.verify:
            inside = result != -np.inf
            inside[~inside] = self._inside(theta[~inside])
            if inside.any():
                self.formula.verify(theta if inside.all() else theta[inside], None)
        if np.isnan(result).any():
            where = self.space.describe(theta[np.isnan(result)][0])
            raise InputError(
                f"the {self.label} {self.noun} cannot be worked out at {where}, where the model degenerates"
            )
        return result

    @cached_property
    def _traced(self) -> Traced:
        return Traced(self)

    def log_traced(self, theta: Value) -> Value:
        """The normalised log density at one vector, inside the user's own JAX code."""
        return self._traced(theta)

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        u, masses = self.chart.grid([2000, 2e4, 5e4, 1e5][len(self.space) - 1])
        kept = np.flatnonzero(masses > 1e-14)
        kept = kept[np.lexsort(u[kept].T[::-1])]
        return self.chart.coordinates.parameters(u[kept])[0], masses[kept] / masses[kept].sum()

    def _named(self, theta: Array) -> dict[str, Array]:
        return {name: theta[:, self.space.names.index(name)].copy() for name in self.names}

    @property
    def points(self) -> dict[str, Array]:
        """The nodes of a quadrature rule for this density."""
        return self._named(self._grid[0])

    @property
    def weights(self) -> Array:
        """The mass that each of ``points`` stands for."""
        return self._grid[1]

    def marginal(self, quantity: str | Callable[..., Any] | None = None) -> Marginal:
        """Of a parameter, by name, or of a function of the parameters."""
        if callable(quantity):
            return derived_marginal(self.chart, quantity, self.marginal)
        name = self.names[0] if quantity is None and len(self.names) == 1 else quantity
        if name not in self.names:
            raise InputError(f"the {self.noun} has no parameter {name!r}: {checks.choices(name, self.names)}")
        if name not in self._marginals:
            self._marginals[name] = self._marginal_of(name)
        return self._marginals[name]

    def _marginal_of(self, name: str) -> Marginal:
        """From a chart in which the parameter has a coordinate to itself, wherever there can be one."""
        k, chart, formula = self.space.names.index(name), self.chart, self.formula
        if isinstance(self.space.ranges[name], Dependent):
            try:
                space = reordered(self.space, [name, *(other for other in self.space.names if other != name)])
            except NotApplicableError:
                return DerivedMarginal(chart, lambda theta: theta[:, k])
            rows = partial(self.unnormalised, names=space.names)
            columns = [self.space.names.index(other) for other in space.names]
            hints = chart.bulk.peaks[:, columns]
            bulk = Exploration(space, rows, formula.effort * _SCAN_BUDGET, hints=hints).bulk()
            return _axis_marginal(Chart.of(rows, bulk, formula.effort, formula.error), 0, chart)
        return _axis_marginal(chart.leading(k), k, chart)

    def sample(self, size: int, seed: int = 0) -> dict[str, Array]:
        rng = np.random.default_rng(checks.count("seed", seed, 0, 2**63))
        return self._named(self.chart.sample(checks.count("size", size), rng))

    def entropy(self) -> float:
        """The differential entropy."""
        u, masses = self.chart.grid(_ENTROPY_NODES[len(self.space)])
        logs = self.chart.log_density(u) - self.chart.coordinates.log_jacobian(u)
        return float(-masses[np.isfinite(logs)] @ logs[np.isfinite(logs)])

    @cached_property
    def tabulated(self) -> Tabulated:
        """The density in plain arrays, as the exports take it."""
        from refprior.density.tabulate import tabulate

        return tabulate(self)

    def to_numpyro(self) -> Any:
        """A NumPyro distribution: of a number for one parameter, else of a vector in the order of ``names``."""
        from refprior.density.tabulate import numpyro_of

        return numpyro_of(self)

    def to_pymc(self, name: str | None = None) -> Any:
        """Add the parameters to the PyMC model in context: a variable, or a tuple in the order of ``names``."""
        from refprior.exports.pymc import smooth_variables

        return smooth_variables(self.tabulated, self.names, name, self.sample if self.proper else None)

    def to_stan(self, name: str = "prior") -> Any:
        """A Stan program that defines and uses ``<name>_lpdf``, as ``.code``, with its table as ``.data``."""
        from refprior.exports.stan import smooth_program

        return smooth_program(self.tabulated, self.names, name)

    def plot(self, *others: "Smooth") -> "Figure":
        """The marginal density of each parameter, with those of ``others``."""
        from refprior.density.views import densities_figure

        return densities_figure([self, *others])


def _axis_marginal(chart: Chart, k: int, original: Chart) -> AxisMarginal:
    """From a chart in other coordinates. Mass that it holds and the original lacks, or the reverse, is error."""
    disagreement = -np.expm1(-abs(chart.log_mass - original.log_mass))
    return AxisMarginal(chart, k, float(disagreement) + original.bulk.doubt)

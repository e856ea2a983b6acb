"""A request for the optimum, checked and compiled once for any number of sample sizes."""

import copy
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from refprior import checks, limits
from refprior.arrays import Array, evenly
from refprior.channel.streamed import memory_budget, require_memory
from refprior.density.smooth import Smooth
from refprior.errors import InputError, NotApplicableError
from refprior.experiment.experiment import Experiment, Sampling
from refprior.experiment.nuisance import InnerAxis, Nuisance, known_axes
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.model.model import Model, check_model
from refprior.optimum.capacity import checked_budget, excess_of
from refprior.optimum.conditional import Conditional
from refprior.priors.jeffreys import fisher_of, jeffreys_formula, require_fixed_support
from refprior.probing.cost import Cost
from refprior.probing.rulers import Ruler, Scanner
from refprior.quadrature.axis import Axis
from refprior.solvers.driver import as_solver
from refprior.solvers.gradient import Gradient
from refprior.solvers.newton import Newton
from refprior.statistics.statistic import Accuracy

_DIVERGENCES = ("kl", "hellinger")


class Study:
    """The box's leading axes are the parameters that the prior is over; the rest are averaged out."""

    def __init__(
        self,
        model: Model,
        solver: Any = "newton",
        tol: float | None = None,
        cost: Any = None,
        budget: float | None = None,
        interest: Any = None,
        divergence: str = "kl",
        seed: int = 0,
        memory: float | None = None,
    ) -> None:
        self.model, self.solver = check_model(model), as_solver(solver)
        self.tol = None if tol is None else checks.number("tol", tol, 0)
        self.budget, self.seed = checked_budget(cost, budget), checks.count("seed", seed, 0, 2**63)
        self.memory = memory_budget(memory)
        if divergence not in _DIVERGENCES:
            raise InputError(
                f"unknown divergence {checks.brief(divergence)}: {checks.choices(divergence, _DIVERGENCES)}",
                "divergence",
            )
        self.hellinger = divergence == "hellinger"
        if self.hellinger and solver == "newton":
            self.solver = Gradient()
        elif self.hellinger and not isinstance(self.solver, Gradient):
            raise InputError("divergence='hellinger' needs the gradient solver", "solver")
        self.names = model.names if interest is None else model.chosen("interest", interest)
        self.conditional = None
        if len(self.names) < len(model.names):
            self.conditional = Conditional(model, self.names)
        self.link = Link.of(model, self.conditional.space if self.conditional else None)
        self.geometry = Geometry(self.link)
        self.space = self.link.space.subspace(self.link.space.names[: len(self.names)])
        self._latent = known_axes(model, self.link)
        self.cost = None if self.budget is None else Cost(cost, self.budget, model, self.space)
        first = len(model.names)
        self._trimmed = {first + k: axis.ends for k, axis in enumerate(self._latent)}

    def excess(self, points: Array) -> Array | None:
        """Cost minus budget at rows of box coordinates, if there is a cost."""
        return None if self.cost is None else excess_of(self.cost.settled(points), self.cost.budget)

    @property
    def axes(self) -> list[Axis]:
        """The range of each axis of the box, without the far tails of the known priors."""
        return [Axis(*self._trimmed.get(k, (a.low, a.high))) for k, a in enumerate(self.link.space.axes)]

    def within(self, window: list[tuple[float, float]]) -> "Study":
        """The same request, to be scanned only between these ends on each of the leading axes."""
        part = copy.copy(self)
        part._trimmed = self._trimmed | dict(enumerate(window))
        vars(part).pop("scanner", None)
        return part

    def named(self, points: Array) -> dict[str, Array]:
        theta = dict(zip(self.space.names, self.space.place(points)[0].T, strict=True))
        return {name: np.array(theta[name]) for name in self.names}

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.geometry, self._trimmed, self.cost if len(self.names) <= limits.GRID_PARAMETERS else None)

    @cached_property
    def smooth_prior(self) -> Smooth:
        """Jeffreys' prior, or the reference prior if only some parameters are of interest. It may be improper."""
        if self.conditional:
            return self.conditional.prior
        fisher = fisher_of(self.model, geometry=self.geometry)
        require_fixed_support(fisher, "Jeffreys' prior")
        scanner = self.scanner if len(self.link.space) == 1 and self.cost is None else None
        return Smooth("Jeffreys", jeffreys_formula(fisher, self.model.space, scanner), self.model.names)

    @cached_property
    def limit(self) -> Smooth | None:
        """The smooth prior, whatever the budget; None if there is no proper one."""
        try:
            return self.smooth_prior if self.smooth_prior.chart else None
        except NotApplicableError:
            return None

    def rulers(self, n: int) -> list[Ruler]:
        return [self.scanner.ruler(k, n) for k in range(len(self.names))]

    def _nuisance(self, n: int, points: Array) -> Nuisance | None:
        if len(self.link.space) == len(self.names):
            return None
        axes: list[InnerAxis] = []
        if self.conditional:
            rulers = [self.scanner.ruler(k, n) for k in range(len(self.names), len(self.model.names))]
            axes = self.conditional.axes(rulers, evenly(points, 5))
        nuisance = Nuisance(axes + self._latent, self.conditional.log_density if self.conditional else None)
        nuisance = nuisance.resolving(self.geometry, n, evenly(points, 17), first=len(axes))
        what = f"averaging over {nuisance.size:,} values of the other parameters"
        require_memory(what, 2000 * nuisance.size, self.memory, "Lower n or narrow their ranges")
        return nuisance

    def experiment(self, n: int, points: Array, thin: bool = True) -> tuple[Experiment, float]:
        """The experiment that reaches every point near ``points``, and the tolerance that applies to it."""
        nuisance = self._nuisance(n, points)
        extent = self.link.at(nuisance.span(points) if nuisance else points)
        irregular = self.geometry.has_moving_support
        sharp = isinstance(self.solver, Newton) and len(self.names) == 1
        tol = self.tol or (1e-3 if irregular else 1e-9 if sharp else 1e-6)
        cover: Callable[[], Array] = cache(lambda: self._cover(extent, n))
        accuracy = Accuracy.reaching(tol)._replace(thin=thin)
        experiment = Experiment(self.geometry, n, extent, accuracy, Sampling(self.seed, cover), self.memory, nuisance)
        return experiment, self.tol or (5e-3 if experiment.sampled else tol)

    def _cover(self, states: Array, n: int) -> Array:
        """States to draw data sets from. Rows far from all of them would be wrong without showing it."""
        geometry, rng = self.geometry, np.random.default_rng(0)
        most = 3000 if geometry.laws or geometry.joints else 40_000
        some = rng.permutation(evenly(states, most) if len(self.link.space) == 1 else states)[:most]
        near = [geometry.distance(np.broadcast_to(one, some.shape), some, n) < 1.2 for one in some[:24]]
        cells = len(states) * np.mean(1 / (1 + (np.sum(near, axis=1) - 1) * len(states) / len(some)))
        if cells > limits.SAMPLED_CELLS:
            raise InputError(
                f"at n={n:,} the outcomes are too many to list, and the ranges hold about {cells:,.0f} distributions "
                f"that the data tell apart, above the limit of {limits.SAMPLED_CELLS:,} for sampling. "
                "Lower n or narrow the ranges",
                "n",
            )
        if geometry.has_moving_support:  # a point can produce data that none of its neighbours can
            return evenly(states, 2000)
        return some[geometry.cover(some, n, 0.6, max(1000, int(1.5 * cells)))]

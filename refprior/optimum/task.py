"""One experiment as an optimisation problem over points of the box."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.channel.base import Channel
from refprior.channel.hellinger import Hellinger
from refprior.channel.streamed import require_memory
from refprior.experiment.experiment import Experiment
from refprior.optimum.study import Study
from refprior.progress import Report, silent
from refprior.solvers.driver import Solution, maximise
from refprior.solvers.problem import Certificate, Problem, certify


class Prior(NamedTuple):
    points: Array
    weights: Array
    certificate: Certificate  # over these points
    channel: Channel


@dataclass
class Task:
    study: Study
    experiment: Experiment
    tol: float
    report: Report = silent
    history: list[Solution] = field(default_factory=list)

    def problem(self, points: Array) -> Problem:
        channel = self.experiment.channel(points)
        if self.study.hellinger:
            require_memory("the Hellinger objective", 2 * prod(channel.shape), self.study.memory, "Lower n")
            channel = Hellinger(np.sqrt(channel.dense()))
        return Problem(channel, self.study.excess(points))

    def weigh(self, points: Array, start: Array | None, tol: float, report: Report = silent) -> Prior:
        """The best prior on these points."""
        problem = self.problem(points)
        solution = maximise(problem, self.study.solver, tol, start, report)
        self.history.append(solution)
        return Prior(points, solution.weights, solution.certificate, problem.channel)

    def assess(self, points: Array, weights: Array) -> Prior:
        problem = self.problem(points)
        return Prior(points, weights, certify(problem, weights), problem.channel)

    def risk(self, prior: Prior, price: float) -> Callable[[Array], Array]:
        """D - price · excess, as a function of points."""
        if self.study.hellinger:
            divergences = self._hellinger_scores(prior)
        else:
            divergences = self.experiment.risk(prior.points, prior.weights, prior.certificate.marginal)
        if not price:
            return divergences
        return lambda points: divergences(points) - price * self.study.excess(points)  # type: ignore[operator]

    def _hellinger_scores(self, prior: Prior) -> Callable[[Array], Array]:
        def scores(points: Array) -> Array:
            channel = self.problem(np.vstack([prior.points, points])).channel
            return channel.divergences(channel.mix(np.pad(prior.weights, (0, len(points)))))[len(prior.points) :]

        return scores

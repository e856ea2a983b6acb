"""The Fisher information of one observation's law, once parameters with a known prior are integrated out."""

import numpy as np

from refprior.arrays import Array, Value
from refprior.channel.streamed import memory_budget
from refprior.errors import InputError
from refprior.experiment.experiment import Experiment
from refprior.experiment.nuisance import Nuisance, known_axes
from refprior.fisher.information import Fisher, matrix_roots
from refprior.likelihood.geometry import Geometry
from refprior.model.model import Model
from refprior.statistics.statistic import Accuracy


class MarginalFisher(Fisher):
    """Σ (∂W)² / W over the outcomes of the averaged channel, by differences 1e-4 standard errors wide."""

    def __init__(self, geometry: Geometry, model: Model) -> None:
        super().__init__(geometry)
        self._complete = Fisher(geometry)
        self._nuisance = Nuisance(known_axes(model, self.link))
        self.size, self.traceable, self.cost = len(model.names), False, 10_000
        self._space = self.link.space.subspace(self.link.space.names[: self.size])

    def roots(self, theta: Array) -> Array:
        return matrix_roots(np.array([self._matrix(point) for point in theta]).reshape(-1, self.size, self.size))

    def _matrix(self, theta: Array) -> Array:
        failed = np.full((self.size, self.size), np.nan)
        box, widths = self._space.locate(theta[None])[0], np.eye(self.size)
        nodes, weights = self._nuisance.expand(box)
        full = self.link.space.place(nodes[0])[0]
        if not self.link.try_states(full)[1].all():
            return failed
        nuisance = self._nuisance.resolving(self.geometry, 1, box)
        upper = np.sqrt(weights[0] @ np.square(self._complete.roots(full)[..., : self.size]).sum(1))
        if nuisance.size > 20_000 or not np.isfinite(upper).all():
            return failed
        steps = np.minimum(1e-4 / (upper + 1e-300), 1e-4 * (1 + np.abs(theta))) * widths
        points, slopes = [theta], np.zeros((self.size, 2 * self.size + 1))
        for k, step in enumerate(steps):
            fits: Value = self._space.contains(self._space.locate(theta + np.outer([-1, 1], step))[0]).all(1)
            a, b = (
                (theta + sign * step - theta)[k]
                for sign in ((-1, 1) if fits.all() else (1, 2) if fits[1] else (-1, -2))
            )
            if abs(a) < 1e-13 * abs(theta[k]):
                return failed
            points += [theta + a * widths[k], theta + b * widths[k]]
            slopes[k, [0, 2 * k + 1, 2 * k + 2]] = -1 / a - 1 / b, b / a / (b - a), a / b / (a - b)
        box = self._space.locate(np.array(points))[0]
        try:
            extent = self.link.at(nuisance.span(box))
            experiment = Experiment(
                self.geometry, 1, extent, Accuracy.reaching(1e-8), None, memory_budget(None), nuisance
            )
        except InputError:
            if np.abs(self._space.line_of(box[0])).max() < 3:
                raise
            return failed
        rows = experiment.channel(box).dense()
        root = (slopes @ rows)[:, rows[0] > 1e-100] / np.sqrt(rows[0, rows[0] > 1e-100])
        return root @ root.T

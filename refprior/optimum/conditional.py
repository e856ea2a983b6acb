"""The conditional reference prior of the parameters that are not of interest, as a quadrature rule."""

from functools import partial

import numpy as np

from refprior.arrays import Array, product
from refprior.experiment.nuisance import PANEL_LENGTH, InnerAxis
from refprior.model.model import Model
from refprior.priors.reference import reference
from refprior.probing.rulers import Ruler
from refprior.quadrature.panels import integrate


class Conditional:
    def __init__(self, model: Model, interest: list[str]) -> None:
        self.prior = reference(model, [interest])
        self.space, self._kept = self.prior.space, len(interest)
        self._inner = np.array([[axis.value(np.float64(y)) for axis in self.space.axes] for y in (-18, 18)])
        self._inner[:, [axis.kind != "finite" for axis in self.space.axes]] = [[-np.inf], [np.inf]]

    def log_density(self, box: Array) -> Array:
        """Up to a term in the parameters of interest. On their boundary it is the limit from inside."""
        box = box[:, : len(self.space)].copy()
        box[:, : self._kept] = np.clip(box, *self._inner)[:, : self._kept]
        theta, log_jacobian = self.space.place(box)
        values = self.prior.formula.rows(theta) + log_jacobian
        return np.where(np.isfinite(values), values, -1e4)

    def axes(self, rulers: list[Ruler], points: Array) -> list[InnerAxis]:
        """Panels short enough for the rows, and for the density at these points of interest."""
        axes = []
        for k, ruler in enumerate(rulers):
            low, high = ruler.ends
            edges = np.arcsin(np.sqrt((ruler.spaced(PANEL_LENGTH / 1.5, least=3) - low) / (high - low)))
            lines = product([np.arange(len(points)), *(r.even(3)[1:2] for r in rulers)])
            lines = np.hstack([points, lines[:, 1:]])
            place = partial(_place, low, high)
            panels = integrate(
                partial(self._densities, lines, self._kept + k, place), edges[None], 1e-10, most=len(edges) + 12
            )
            axes.append(InnerAxis(np.append(panels.low, panels.high[-1]), place))
        return axes

    def _densities(
        self, lines: Array, column: int, place: partial[tuple[Array, Array]], rows: Array, t: Array
    ) -> Array:
        x, log_slope = place(np.clip(t.ravel(), 1e-5, np.pi / 2 - 1e-5))
        box = np.tile(lines, (len(x), 1, 1))
        box[..., column] = x[:, None]
        logs = self.log_density(box.reshape(-1, lines.shape[1])).reshape(len(x), -1) + log_slope[:, None]
        return np.exp(np.minimum(logs - self.log_density(lines), 600)).reshape(*t.shape, -1)


def _place(low: float, high: float, t: Array) -> tuple[Array, Array]:
    """x = low + (high - low) sin² t smooths out the inverse square roots that such priors have at their ends."""
    return np.clip(low + (high - low) * np.sin(t) ** 2, low, high), np.log(np.abs(np.sin(2 * t)) + 1e-300)

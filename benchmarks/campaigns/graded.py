"""The law of one number, from its log density and from where its mass is known to be."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

Function = Callable[[np.ndarray], np.ndarray]

ORDER = 16
NODES, WEIGHTS = legendre.leggauss(ORDER)
TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(NODES, ORDER - 1)).T
PANEL_ERROR = 1e-13  # of the whole mass; a hundred panels that are this far off stay below the campaign's allowance
MOST_HALVINGS = 12  # the first edges are already at every kink, and as close as the narrowest peak
NEAR = 4.0 ** np.arange(10)  # edges round each place, in units of its width
FAR = 4.0 ** np.arange(10, 66)  # out to 1e39, beyond which a tail of power 0.4 holds 1e-15
NEGLIGIBLE = 1e-16


def edges_around(places: ArrayLike, width: float) -> np.ndarray:
    """Edges at each of ``places``, and at distances from it that grow from ``width`` on."""
    places = np.ravel(places)
    near = places[:, None] + width * np.concatenate([-NEAR, [0], NEAR])
    return np.concatenate([near.ravel(), places[0] - width * FAR, places[0] + width * FAR])


def _nodes(edges: np.ndarray) -> np.ndarray:
    return edges[:-1, None] + np.diff(edges)[:, None] * (NODES + 1) / 2


class Graded:
    """Gauss panels, halved until a polynomial fits the density on each.

    Args:
        log_density: Up to a constant, at an array of any shape.
        support: The lowest and the highest value.
        edges: Panels to start from. They must have an edge at each kink, and nodes in each peak.
    """

    def __init__(self, log_density: Function, support: tuple[float, float], edges: np.ndarray) -> None:
        edges = np.unique(np.clip(edges, *support))
        for _ in range(MOST_HALVINGS):
            rough = self._fit(log_density, edges)
            if not rough.any():
                break
            edges = np.union1d(edges, (edges[:-1] + edges[1:])[rough] / 2)
        else:
            raise ArithmeticError("the check's own quadrature did not converge")
        heavy = np.diff(self._below) > NEGLIGIBLE
        self.breaks = np.union1d(edges[:-1][heavy], edges[1:][heavy])

    def _fit(self, log_density: Function, edges: np.ndarray) -> np.ndarray:
        """Fit the panels, and say which are too rough."""
        with np.errstate(over="ignore", divide="ignore"):
            logs = log_density(_nodes(edges))
        masses = np.exp(logs - logs.max()) * np.diff(edges)[:, None] / 2
        masses /= (masses @ WEIGHTS).sum()
        self._edges = edges
        self._masses = masses * WEIGHTS
        self._series = (masses @ TO_COEFFICIENTS).T
        self._integrals = legendre.legint(self._series, lbnd=-1)
        self._below = np.append(0, np.cumsum(masses @ WEIGHTS))
        noise = 1e3 * np.finfo(float).eps * abs(logs.max()) * self._series[0]
        return np.abs(self._series[-2:]).sum(0) > PANEL_ERROR + noise

    def _locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The panel of each x, and its place there from -1 to 1."""
        x = np.clip(x, self._edges[0], self._edges[-1])
        panel = np.clip(self._edges.searchsorted(x) - 1, 0, len(self._edges) - 2)
        return panel, 2 * (x - self._edges[panel]) / np.diff(self._edges)[panel] - 1

    def cdf(self, x: np.ndarray) -> np.ndarray:
        panel, place = self._locate(x)
        return self._below[panel] + legendre.legval(place, self._integrals[:, panel], tensor=False)

    def ppf(self, levels: ArrayLike) -> np.ndarray:
        """Rough quantiles, which serve to choose where to compare."""
        masses = self._masses.ravel()
        return np.interp(levels, masses.cumsum() - masses / 2, _nodes(self._edges).ravel())

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        x = _nodes(self._edges)
        mean = (self._masses * x).sum()
        return mean, np.sqrt((self._masses * (x - mean) ** 2).sum())

    def expect(self, function: Function, breaks: Iterable[np.ndarray]) -> float:
        """The mean of a bounded ``function`` that is smooth between ``breaks``."""
        edges = np.unique(np.clip(np.concatenate([self.breaks, *breaks]), self.breaks[0], self.breaks[-1]))
        x = _nodes(edges)
        panel, place = self._locate(x)
        density = legendre.legval(place, self._series[:, panel], tensor=False) / np.diff(self._edges)[panel]
        return float(np.diff(edges) @ (density * function(x)) @ WEIGHTS)

"""Adaptive integration of densities whose whole mass is known, so that a part which the panels miss is noticed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from refprior.arrays import Array, blocks
from refprior.likelihood.frame import Frame
from refprior.quadrature.panels import Panels, integrate, subdivide

_TOLERANCE = 1e-13
# Far from 0, floats are coarse beside a narrow part, and panels that chase that noise leave none for the next part.
_NOISY_TOLERANCE = 1e-9
_MISSING = 1e-9  # an error in the mass that sets off a search for further parts
_LOST = 1e-7  # one that no noise explains
_RETRIED = 256  # densities in one search. If it finds nothing in the worst of them, the formula itself is off
_PANELS_PER_EDGE = 4  # further panels that a search may use: a part has several clues, and needs some 30
_PLACE_DIGITS = 11  # merges the clues to one part, and keeps an edge off a jump, where halving would not reveal it
_FINE_EDGES = subdivide(np.array([-100, -45, -20, -11, 11.03, 20, 45, 100]), np.array([1, 2, 9, 300, 9, 2, 1]))


@dataclass(frozen=True)
class WholeMass:
    """Some densities and what is to be integrated against each.

    Args:
        integrand: maps indices of densities, and z of shape (indices, k), to (indices, k, moments). The first moment
            is the density of z.
        frame: gives each density its z.
        masses: what each density must integrate to.
        scale: from the integrals, the size by which the error of each is judged.
        most: panels for one density.
    """

    integrand: Callable[[Array, Array], Array]
    frame: Frame
    masses: Array
    scale: Callable[[Array], Array]
    most: int

    def panels(self, places: Callable[[Array], Array] | None) -> tuple[Panels, bool]:
        """The panels, and whether some density has a part that only ``places`` revealed.

        Args:
            places: for indices of densities, the y at which each may have a part; None if they have only one.
        """
        panels = integrate(self.integrand, self.frame.edges(), _TOLERANCE, self.scale, self.most)
        panels, found = self._with_parts(panels, places) if places else (panels, False)
        short = np.flatnonzero(self._shortfalls(panels) > _MISSING)[:_RETRIED]
        return self._redone(panels, short, self.frame.rows(short).edges(_FINE_EDGES), _TOLERANCE), found

    def _shortfalls(self, panels: Panels) -> Array:
        return self.masses - panels.totals(len(self.masses))[:, 0]

    def _with_parts(self, panels: Panels, places: Callable[[Array], Array]) -> tuple[Panels, bool]:
        """With an edge at each place, where mass is missing: a panel sees what lies at its end, however narrow."""
        errors = np.abs(self._shortfalls(panels))
        worst_first = np.argsort(-errors)
        wrong = worst_first[errors[worst_first] > _MISSING]
        found = False
        for block in blocks(len(wrong), 1, _RETRIED):
            rows = wrong[block]
            frame = self.frame.rows(rows)
            usual = frame.edges()
            further = np.clip(np.round(frame.z(places(rows)), _PLACE_DIGITS), usual[:, :1], usual[:, -1:])
            if not further.size:
                break
            edges = np.sort(np.hstack([usual, further]))
            mended = self._redone(panels, rows, edges, _TOLERANCE)
            lost = np.abs(self._shortfalls(mended))[rows] > _LOST
            mended = self._redone(mended, rows[lost], edges[lost], _NOISY_TOLERANCE)
            if mended is panels:
                break
            panels = mended
            found |= bool((np.abs(self._shortfalls(panels))[rows] < errors[rows] / 100).any())
        return panels, found

    def _redone(self, panels: Panels, rows: Array, edges: Array, tol: float) -> Panels:
        """With these densities integrated from other edges, where that comes clearly nearer to their mass."""
        if not len(rows):
            return panels
        most = self.most + _PANELS_PER_EDGE * edges.shape[1]
        again = integrate(lambda chosen, z: self.integrand(rows[chosen], z), edges, tol, self.scale, most)
        again = again._replace(row=rows[again.row])
        better = rows[np.abs(self._shortfalls(again))[rows] < np.abs(self._shortfalls(panels))[rows] / 2]
        if not len(better):
            return panels
        kept, taken = ~np.isin(panels.row, better), np.isin(again.row, better)
        return Panels(*(np.concatenate([old[kept], new[taken]]) for old, new in zip(panels, again, strict=True)))

"""The result of a maximisation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from refprior.arrays import Array
from refprior.errors import ConvergenceError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def history_of(information: Array, gap: Array) -> np.recarray:
    return np.rec.fromarrays([information, np.maximum(gap, 0)], names="information,gap")  # type: ignore[call-overload]


@dataclass(frozen=True, eq=False)
class Optimum:
    """A prior on finitely many points, with its information and a bound on what any prior can have."""

    points: dict[str, Array]
    weights: Array
    information: float
    upper_bound: float | None
    bound: str | None  # "grid", "searched" or "estimated"
    converged: bool
    tol: float
    history: np.recarray = field(repr=False)  # information and gap by step
    n: int | None = None
    standard_error: float = 0.0
    objective: float | None = None  # the value of what was maximised, where that is not the information
    resolved: Array | None = field(default=None, repr=False)  # which points are true atoms, on a free grid
    risk: dict[str, Array] | None = field(default=None, repr=False)  # D along one parameter, under "weight"
    limit: Callable[[], Any] | None = field(default=None, repr=False)  # makes the smooth prior to compare with

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "limit": None}  # a model's functions seldom pickle

    @property
    def gap(self) -> float | None:
        return None if self.upper_bound is None else self.upper_bound - self.information

    @property
    def atoms(self) -> int:
        """How many points there are; on a given grid, how many have over a millionth of the largest weight."""
        return len(self.weights) if self.resolved is not None else int((self.weights > 1e-6 * self.weights.max()).sum())

    @property
    def shortfall(self) -> str:
        """What a solver that missed its tolerance did reach."""
        reached = "did not become stationary to" if self.gap is None else f"reached a gap of {self.gap:.2g}, above"
        return f"{reached} tol={self.tol:g}"

    def demand(self, remedy: str) -> "Optimum":
        """This result, or an error if it missed its tolerance."""
        if self.converged:
            return self
        raise ConvergenceError(f"the solver {self.shortfall}. {remedy}, or pass strict=False to accept that", self)

    def plot(self) -> "Figure":
        """The atoms over Jeffreys' density, the two CDFs, and D touching its ceiling at the atoms."""
        from refprior.optimum.views import overview, sections

        return overview(sections([self], self.limit and self.limit()))

    def to_numpyro(self) -> Any:
        """A NumPyro ``Categorical`` over the indices of ``points``."""
        from numpyro.distributions import Categorical

        return Categorical(probs=self.weights)

    def to_pymc(self, name: str = "atom") -> Any:
        """Add a categorical index to the PyMC model in context. Returns the parameter, or a tuple of them."""
        from refprior.exports.pymc import atom_variables

        return atom_variables(self.points, self.weights, name)

    def to_stan(self, name: str = "prior") -> Any:
        """A Stan program, and its data, that sums over the atoms."""
        from refprior.exports.stan import atom_program

        return atom_program(self.points, self.weights, name)

"""The marginal of any function of the parameters."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from refprior.arrays import Array, Value, namespace
from refprior.compiled import Batched, trace
from refprior.density.chart import Chart
from refprior.density.marginal import Marginal
from refprior.density.quantity.curve import Curve
from refprior.density.quantity.distribution import distribution
from refprior.density.quantity.field import Quantity
from refprior.density.quantity.moments import Moments
from refprior.density.quantity.rough_moments import RoughMoments
from refprior.density.quantity.runs import Runs
from refprior.density.quantity.summits import true_ends
from refprior.density.quantity.survey import Survey
from refprior.density.quantity.tails import Tail, mass_in
from refprior.errors import InputError
from refprior.model.model import arguments_of

_WHAT = "the derived quantity"
_ROUGH = 1e-3  # an error above this, ten times the aim, can show in a printed interval


def derived_marginal(chart: Chart, function: Callable[..., Any], marginal_of: Callable[[str], Marginal]) -> Marginal:
    """The marginal of a user's function.

    Args:
        chart: The density of the parameters.
        function: Of some of them, by name.
        marginal_of: Gives the marginal of a parameter from its name.
    """
    names = chart.coordinates.space.names
    quantity = as_quantity(function, names)
    needs = arguments_of(function, names, _WHAT, "quantity")
    if len(needs) == 1:
        return OneParameterMarginal(chart, quantity, lambda: marginal_of(needs[0]))
    return DerivedMarginal(chart, quantity)


class DerivedMarginal(Marginal):
    """Of any function of the parameters, which is followed along many parallel lines."""

    def __init__(self, chart: Chart, quantity: Quantity) -> None:
        super().__init__(chart, quantity)
        self._survey = Survey(self._field)
        nodes = self._field.telling_nodes
        if nodes.flat and not self._survey.rough and self._ends[0] == self._ends[1]:
            raise InputError(
                f"{_WHAT} is the constant {nodes.values[0]:g}, or differs from it on too little mass to be found"
            )

    @cached_property
    def _moments(self) -> Moments:
        return RoughMoments(self._field, self._survey)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        return true_ends(self._field, self._survey.summits)

    @cached_property
    def _distribution(self) -> tuple[Curve, float]:
        curve, error = distribution(self._field)
        if error > _ROUGH:
            warnings.warn(
                f"the CDF of {_WHAT} is only good to about {min(error, 1):.0e}: the density has walls, thin ridges "
                "or very many modes",
                stacklevel=2,
            )
        return curve, error

    @cached_property
    def _tails(self) -> tuple[Tail, Tail]:
        """The lower and the upper."""
        curve = self._distribution[0]
        return Tail(self._field, curve, self.error, -1), Tail(self._field, curve, self.error, 1)

    @property
    def error(self) -> float:
        return min(self._distribution[1] + self._field.chart.error, 1.0)

    def _pdf(self, x: Array) -> Array:
        return self._distribution[0].pdf(x)

    def _cdf(self, x: Array) -> Array:
        return mass_in(x, *self._tails)

    def _sf(self, x: Array) -> Array:
        return mass_in(x, *self._tails[::-1])

    def _inner_ppf(self, q: Array) -> Array:
        quantiles = self._distribution[0].ppf(q)
        for tail, masses in zip(self._tails, (q, 1 - q), strict=True):
            far = masses < tail.level
            if far.any():
                quantiles[far] = tail.quantile(masses[far])
        return quantiles

    def _warn_of_levels(self, q: Array) -> None:
        tails = np.minimum(q, 1 - q)
        tails = tails[tails > 0]
        if len(tails) and tails.min() < self.error:
            warnings.warn(
                f"a tail of {tails.min():.0e} lies inside the error of this quantity's CDF, {self.error:.0e}, "
                "so its quantile is an estimate that the error does not vouch for",
                stacklevel=3,
            )

    def _ppf(self, q: Array) -> Array:
        inner = (q > 0) & (q < 1)
        quantiles = np.zeros(len(q))
        if inner.any():
            quantiles[inner] = self._inner_ppf(q[inner])
        if not inner.all():
            quantiles[~inner] = np.where(q[~inner] == 0, *self._ends)
        return quantiles


class OneParameterMarginal(DerivedMarginal):
    """Of a function of one parameter, from that parameter's own marginal, which ``parameter()`` gives."""

    def __init__(self, chart: Chart, quantity: Quantity, parameter: Callable[[], Marginal]) -> None:
        super().__init__(chart, quantity)
        self._parameter = parameter

    @cached_property
    def _runs(self) -> Runs:
        field = self._field
        return Runs(self._parameter(), lambda x: field.quantity(x[:, None].repeat(field.chart.size, axis=1)))

    @property
    def error(self) -> float:
        return min(self._runs.error, 1.0)

    def _pdf(self, x: Array) -> Array:
        return self._runs.pdf(x)

    def _cdf(self, x: Array) -> Array:
        return self._runs.cdf(x)

    def _sf(self, x: Array) -> Array:
        return self._runs.sf(x)

    def _inner_ppf(self, q: Array) -> Array:
        return self._runs.ppf(q)

    def _warn_of_levels(self, q: Array) -> None:
        """Both tails keep the parameter's own digits."""


def as_quantity(function: Callable[..., Any], names: list[str], what: str = _WHAT) -> Callable[[Array], Array]:
    """A user's function of named numbers, as a function of rows. It may be written with JAX or with NumPy."""
    needs = arguments_of(function, names, what, "quantity")

    def of_vector(theta: Value) -> Value:
        value = function(**{name: theta[names.index(name)] for name in needs})
        if np.shape(value) != theta.shape[1:] and np.ndim(value):
            raise InputError(f"{what} must be one number, not an array of shape {np.shape(value)}")
        if np.iscomplexobj(value):
            raise InputError(f"{what} must be real, not complex: take its real part or its absolute value")
        return value + namespace(theta).zeros_like(theta[0])

    try:
        trace(of_vector, len(names), "quantity")
    except InputError as error:
        if error.__cause__ is None:
            raise

        def of_rows(theta: Array) -> Array:
            with np.errstate(all="ignore"):
                try:
                    values = of_vector(theta.T)
                    if np.allclose(values[-1], of_vector(theta[-1]), equal_nan=True):
                        return values
                except (TypeError, ValueError):
                    pass
                return np.array([of_vector(row) for row in theta])

        return of_rows
    return Batched(of_vector)

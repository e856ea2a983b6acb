"""The posterior on the atoms of an optimum: weights and moments, but no intervals."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy.special import logsumexp

from refprior import checks
from refprior.arrays import Array
from refprior.density.derived import as_quantity
from refprior.errors import InputError
from refprior.experiment.nuisance import Nuisance, known_axes
from refprior.inference.likelihood import Likelihood, checked_data
from refprior.inference.summary import Summary
from refprior.likelihood.geometry import Geometry
from refprior.likelihood.link import Link
from refprior.model.model import Model
from refprior.optimum.result import Optimum


def refuse_intervals(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "on a prior of a few atoms, intervals and quantiles only say where the atoms are. "
        "Use the smooth limit, rp.reference(model), which is the default prior",
        "prior",
    )


class AtomicMarginal:
    """A quantity's values at the atoms, and their masses."""

    ppf = interval = median = pdf = refuse_intervals

    def __init__(self, values: Array, masses: Array) -> None:
        held = masses > 0
        self._values = values[held]
        self._masses = masses[held]

    def mean(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(self._masses @ self._values)

    def var(self) -> float:
        if np.isinf(self._values).any():
            return np.inf
        return float(self._masses @ (self._values - self.mean()) ** 2)

    def std(self) -> float:
        return float(np.sqrt(self.var()))

    def cdf(self, x: Any) -> Any:
        return (checks.real_array("x", x)[..., None] >= self._values) @ self._masses

    def sf(self, x: Any) -> Any:
        return (checks.real_array("x", x)[..., None] < self._values) @ self._masses

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        return np.random.default_rng(random_state).choice(self._values, size, p=self._masses)


class AtomicPosterior:
    def __init__(self, model: Model, data: Any, prior: Optimum) -> None:
        link = Link.of(model)
        if set(prior.points) != set(model.names):
            raise InputError(
                f"the atoms are over {', '.join(prior.points)}, but the model has {', '.join(model.names)}", "prior"
            )
        parts = checked_data(link, data)
        likelihood, self.points, self.names = Likelihood(link, parts), prior.points, list(prior.points)
        box = model.space.locate(np.column_stack([prior.points[name] for name in model.space.names]))[0]
        nodes, shares = box[:, None], np.ones((len(box), 1))
        if model.priors:
            nuisance = Nuisance(known_axes(model, link))
            nodes, shares = nuisance.resolving(Geometry(link), len(parts[0]), box).expand(box)
        theta = link.space.place(nodes.reshape(shares.size, -1))[0]
        with np.errstate(divide="ignore"):
            logs = logsumexp(likelihood(theta).reshape(shares.shape) + np.log(shares), axis=1) + np.log(prior.weights)
        if not np.isfinite(logs).any():
            raise InputError("none of the prior's atoms can produce these data: use rp.reference(model)", "data")
        self.weights: Array = np.exp(logs - logsumexp(logs))

    def marginal(self, quantity: str | Callable[..., Any] | None = None) -> AtomicMarginal:
        if callable(quantity):
            return AtomicMarginal(
                as_quantity(quantity, self.names)(np.column_stack(list(self.points.values()))), self.weights
            )
        name = self.names[0] if quantity is None and len(self.names) == 1 else quantity
        if name not in self.points:
            raise InputError(f"the posterior has no parameter {name!r}: {checks.choices(name, self.names)}")
        return AtomicMarginal(self.points[name], self.weights)

    def sample(self, size: int, seed: int = 0) -> dict[str, Array]:
        picks = np.random.default_rng(seed).choice(len(self.weights), checks.count("size", size), p=self.weights)
        return {name: values[picks] for name, values in self.points.items()}

    def summary(self) -> Summary:
        return Summary.of_moments({name: self.marginal(name) for name in self.names})

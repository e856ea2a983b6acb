"""The compiled map from parameters to the arguments of the families, with the checks on its values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import limits
from refprior.arrays import Array, Value
from refprior.compiled import Batched, depends_on_input, trace
from refprior.errors import InputError
from refprior.families.custom import Censored
from refprior.families.family import Family, as_real
from refprior.families.foreign import FromNumPyro
from refprior.families.probability import probability_families, with_both_tails
from refprior.likelihood.argument_rules import ArgumentRules
from refprior.likelihood.known_priors import KnownPrior, ValidRanges, typical_points
from refprior.model.model import Model, check_model
from refprior.model.space import Space


@dataclass(frozen=True)
class Group:
    """One distribution of the model's tuple: an array of independent components of one family."""

    index: int
    kind: type[Family]
    base: type[Family]  # the family under a Censored
    shape: tuple[int, ...]
    event_shape: tuple[int, ...]
    discrete: bool
    columns: list[slice]  # of the states: each argument, then the two bounds
    varies: list[bool]  # whether each of those depends on the parameters
    has_tails: bool = False  # whether it holds probabilities that a float could not
    may_lose_digits: bool = False  # whether its probabilities come from a formula whose rounding may matter

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def closed_form(self) -> bool:
        """Whether the family knows its Fisher matrix in the arguments that vary."""
        root = self.kind.fisher_root(*[np.float64(0.5)] * (len(self.columns) - 2))
        return root is not None and not any(
            entry is None and varies for row in root for entry, varies in zip(row, self.varies, strict=False)
        )

    def arguments(self, states: Array) -> list[Array]:
        """Each argument, as (points, components)."""
        return [states[:, column] for column in self.columns[:-2]]

    def bounds(self, states: Array) -> list[Array]:
        return [states[:, column] for column in self.columns[-2:]]


class Link:
    """A model traced for one piece of work. It is never cached, as the user's function may read globals.

    A *state* is a row with the parameters and then every group's arguments and bounds: all that the NumPy
    code needs to know of a point.
    """

    def __init__(
        self,
        function: Callable[[Mapping[str, Value]], list[Family]],
        space: Space,
        priors: Mapping[str, KnownPrior] | None = None,
    ) -> None:
        self.space = space
        self.function = with_both_tails(function)
        self.groups = self._find_groups()
        self._evaluate = Batched(
            lambda theta: jnp.concatenate([theta, *self._outputs(self.distributions(theta))]),
            self.width,
        )
        self._log_cells = [Batched(partial(self._traced_log_cells, g.index), self.width) for g in self.groups]
        self._last_logs: dict[int, tuple[Any, Any]] = {}
        has_rules = any(issubclass(group.base, FromNumPyro) for group in self.groups)
        self._rules = ArgumentRules(self.distributions, space, self.width) if has_rules else None
        if priors:
            self.space = Space(space.ranges | ValidRanges(space, priors, self.try_states).find())
        self.typical = self.states(typical_points(self.space, priors or {}))

    @classmethod
    def of(cls, model: Model, space: Space | None = None) -> "Link":
        """Over the unknown parameters and then those with a known prior, as far as the model is valid in it."""
        ranges = dict((space or check_model(model).space).ranges)
        continuous = {}
        for name, prior in model.priors.items():
            link = cls.constant(prior)
            if link.groups[0].shape or link.groups[0].event_shape:
                raise InputError(f"the known prior of {name} must be over one number, not an array", name)
            low, high = (end.item() for end in link.groups[0].bounds(link.typical))
            ranges[name] = (low, high)
            if not prior.discrete:
                continuous[name] = KnownPrior(prior, (low, high))
        return cls(model.distributions, Space(ranges), continuous)

    @classmethod
    def constant(cls, family: Family) -> "Link":
        return cls(lambda _: [family], Space({}))

    @property
    def width(self) -> int:
        return self.groups[-1].columns[-1].stop

    def distributions(self, theta: Value) -> list[Family]:
        """The groups' distributions at one vector of parameters. Traceable."""
        return self.function({name: theta[i] for i, name in enumerate(self.space.names)})

    @staticmethod
    def _outputs(families: list[Family]) -> list[Value]:
        return [
            jnp.broadcast_to(as_real(value), family.batch_shape).ravel()
            for family in families
            for value in (*family.arguments(), *family.bounds())
        ]

    def _find_groups(self) -> list[Group]:
        groups: list[Group] = []

        def outputs(theta: Value) -> list[Value]:
            families = self.distributions(theta)
            start = len(self.space)
            for index, family in enumerate(families):
                groups.append(_group_of(family, index, start))
                start = groups[-1].columns[-1].stop
            if not 0 < (total := sum(group.size for group in groups)) <= limits.COMPONENTS:
                raise InputError(f"an observation has {total:,} components, not 1 to {limits.COMPONENTS:,}")
            return self._outputs(families)

        self.program = trace(outputs, len(self.space), "likelihood")
        varies = iter(depends_on_input(self.program))
        return [replace(group, varies=[next(varies) for _ in group.columns]) for group in groups]

    def log_cells(self, states: Array, group: Group) -> Array:
        """The log probability of each cell of a group that ``has_tails``, as (points, components, cells)."""
        theta = states[:, : len(self.space)]
        last, logs = self._last_logs.get(group.index, (None, None))
        # Each of the group's components asks in turn.
        if last is None or not np.array_equal(last, theta):
            logs = self._log_cells[group.index](theta)
            self._last_logs[group.index] = theta.copy(), logs
        return logs

    def _traced_log_cells(self, index: int, theta: Value) -> Value:
        (family,) = probability_families([self.distributions(theta)[index]])
        logs = family.cells().log()
        return logs.reshape(-1, logs.shape[-1])

    def states(self, theta: Array) -> Array:
        """The states at rows of parameters, or an error that names a point outside a family's domain."""
        states, usable = self.try_states(theta)
        if not usable.all():
            self._check(states[~usable][:1], strict=True)
        return states

    def try_states(self, theta: Array) -> tuple[Array, Array]:
        """The states, and which are usable. A family may degenerate or overflow; it may not be left."""
        states = self._evaluate(theta)
        if self._rules:
            self._rules.check(theta)
        return states, self._check(states, strict=False)

    def at(self, box: Array) -> Array:
        """The states at rows of box coordinates."""
        return self.states(self.space.place(box)[0])

    def _check(self, states: Array, strict: bool) -> Array:
        usable = np.ones(len(states), dtype=bool)
        for group in self.groups:
            arguments, family = group.arguments(states), group.base
            names = family.argument_names()
            for k, values in enumerate(arguments):
                domain, name = family.domains[min(k, len(names) - 1)], names[min(k, len(names) - 1)]
                if len(values) == 0 or (domain.low < values.min() and values.max() < domain.high):
                    continue
                # 1 - a - b may miss a closed end by a rounding error.
                slack = [1e-14 * closed for closed in domain.closed]
                outside = (values < domain.low - slack[0]) | (values > domain.high + slack[1])
                degenerate = np.isnan(values)
                for end, closed in zip(domain[:2], domain.closed, strict=True):
                    degenerate |= (values == end) & (not closed)
                self._refuse(states, outside | (degenerate & strict), values, family, name, domain.text)
                np.clip(values, domain.low, domain.high, out=values)
                usable &= ~degenerate.any(1)
            if fault := family.fault(*arguments):
                self._refuse(states, fault[0] & usable[:, None], None, family, "", fault[1])
            low, high = group.bounds(states)
            empty = ~((low <= high) if group.discrete or group.kind is Censored else (low < high))
            self._refuse(states, empty & strict, None, family, "", "the support must not be empty")
            usable &= ~empty.any(1)
        return usable

    def _refuse(self, states: Array, bad: Array, values: Array | None, family: type, name: str, rule: str) -> None:
        if not bad.any():
            return
        row, column = np.argwhere(bad)[0]
        where = f" at {self.space.describe(states[row])}" if len(self.space) else ""
        problem = (
            f"{rule}, which fails" if values is None else f"{name} must be {rule}, but is {values[row, column]:.6g}"
        )
        subject = self.space.names[0] if len(self.space) == 1 else "likelihood"
        raise InputError(f"{family.__name__}'s {problem}{where}: check the ranges and the likelihood", subject)


def _group_of(family: Family, index: int, start: int) -> Group:
    """With its columns from ``start`` on, and ``varies`` still to be found."""
    size = prod(family.batch_shape)
    cells = [inner.cells() for inner in probability_families([family]) if inner.has_cells]
    return Group(
        index=index,
        kind=type(family),
        base=type(family.family if isinstance(family, Censored) else family),
        shape=family.batch_shape,
        event_shape=family.event_shape,
        discrete=family.discrete,
        columns=[slice(start + k * size, start + (k + 1) * size) for k in range(len(family.arguments()) + 2)],
        varies=[],
        has_tails=any(part.exponent is not None for part in cells),
        may_lose_digits=any(part.noise is not None for part in cells),
    )

"""What the families with a probability for an argument share: each outcome's probability, exact however small."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, Self

import jax.numpy as jnp

from refprior.arrays import Array, Value
from refprior.errors import InputError
from refprior.families.family import Family, as_real
from refprior.tracing.polynomial import Polynomial
from refprior.tracing.scaled import Scaled, rearranged
from refprior.tracing.sigmoids import SIGMOIDS
from refprior.tracing.tails import formulas

Distributions = Callable[[Mapping[str, Value]], list[Family]]


class ProbabilityFamily(Family):
    """A family built on trials that each fall in one of some *cells*, such as success and failure.

    ``spellings`` names the fields that can give the probabilities: first plainly, then through each link.
    """

    discrete = True
    spellings: ClassVar[tuple[str, ...]] = ("p",)
    _cells: Scaled | None = None

    def __post_init__(self) -> None:
        given = [name for name in self.spellings if getattr(self, name) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise InputError(
                f"{type(self).__name__} takes exactly one of {', '.join(self.spellings)}, but was given {found}",
                "likelihood",
            )

    @property
    def spelling(self) -> str:
        """The field that gives the probabilities."""
        return next(name for name in self.spellings if getattr(self, name) is not None)

    @property
    def has_cells(self) -> bool:
        """Whether ``cells`` knows more than the plain probabilities do."""
        return self._cells is not None or self.spelling != self.spellings[0]

    def cells(self) -> Scaled:
        """The probability of each cell, along a last axis after ``batch_shape``."""
        cells = self._own_cells() if self._cells is None else self._cells
        return cells.broadcast(self.batch_shape + jnp.shape(cells.mantissa)[-1:])

    def _own_cells(self) -> Scaled:
        raise NotImplementedError

    def with_formula(self, formula: Polynomial) -> Self:
        """The same family, with cells from the formula of its plain probabilities."""
        raise NotImplementedError

    def tally(self, data: Array) -> Value:
        """How many trials fell in each cell, over the rows of the data: in the shape of ``cells``."""
        raise NotImplementedError

    def standard(self) -> Self:
        plain = dict(zip(self.argument_names(), self.arguments(), strict=True))
        return self._restated(plain, self.cells() if self.has_cells else None)

    def element(self, index: Value) -> Family:
        plain = type(self)._of_arguments([argument.ravel()[index] for argument in self.arguments()])
        if not self.has_cells:
            return plain
        return _changed(plain, _cells=self.cells().map(lambda part: part.reshape(-1, part.shape[-1])[index]))

    @classmethod
    def _of_arguments(cls, arguments: list[Value]) -> Self:
        return cls(*arguments)

    def _restated(self, plain: dict[str, Value], cells: Scaled | None) -> Self:
        return _changed(self, **plain, **dict.fromkeys(self.spellings[1:]), _cells=cells)


class TwoCells(ProbabilityFamily):
    """Its cells are success and failure, with the probabilities p and 1 - p.

    The information in p is ``information_count`` / (p^a (1 - p)), where a is ``information_power``.
    """

    information_power: ClassVar[int] = 1

    @property
    def information_count(self) -> Value:
        return 1.0

    @property
    def given(self) -> Value:
        """p, or the argument of its sigmoid."""
        return as_real(getattr(self, self.spelling))

    def _argument(self, name: str) -> Value:
        if name == "p" and self.spelling != "p":
            return SIGMOIDS[self.spelling].value(self.given)
        return super()._argument(name)

    def _own_cells(self) -> Scaled:
        if self.spelling == "p":
            return self._stacked(Scaled(self.given), Scaled(1 - self.given))
        return self._stacked(*map(Scaled.of_log, self.logs()))

    def logs(self) -> tuple[Value, Value]:
        """log p and log(1 - p)."""
        if self.spelling != "p":
            return SIGMOIDS[self.spelling].logs(self.given)
        if self._cells is None:
            return Scaled(self.given).log(), Scaled(1 - self.given).log()
        logs = self._cells.log()
        return logs[..., 0], logs[..., 1]

    def standard(self) -> Self:
        if self.spelling == "p":
            return super().standard()
        shape = self.batch_shape
        names = [self.spelling if name == "p" else name for name in self.argument_names()]
        return _changed(self, **{name: jnp.broadcast_to(as_real(getattr(self, name)), shape) for name in names})

    def _stacked(self, success: Scaled, failure: Scaled) -> Scaled:
        shape = self.batch_shape
        return rearranged(lambda *parts: jnp.stack(parts, -1), [success.broadcast(shape), failure.broadcast(shape)])

    def with_formula(self, formula: Polynomial) -> Self:
        if formula.sigmoid and formula.sigmoid[0] in self.spellings:
            name, argument = formula.sigmoid
            return _changed(self, p=None, **{name: jnp.broadcast_to(argument, self.given.shape)})
        return _changed(self, _cells=self._stacked(formula.evaluate(), formula.complement().evaluate()))

    def log_trials(self, successes: Value, failures: Value) -> Value:
        """The log probability of one sequence of trials. A cell that none fell in may have the probability 0."""
        log_p, log_rest = self.logs()
        return successes * jnp.where(successes == 0, 0, log_p) + failures * jnp.where(failures == 0, 0, log_rest)


class ManyCells(ProbabilityFamily):
    """Its cells lie along the last axis of ``probs``, or of ``logits``."""

    spellings = ("probs", "logits")

    def _given(self) -> Value:
        return jnp.atleast_1d(as_real(getattr(self, self.spelling)))

    def _probs(self) -> Value:
        return self._given() if self.spelling == "probs" else self._own_cells().value()

    def _own_cells(self) -> Scaled:
        given = self._given()
        if self.spelling == "probs":
            return Scaled(given)
        powers = Scaled.of_log(given)
        return powers / powers.sum((given.ndim - 1,)).map(lambda part: part[..., None])

    def arguments(self) -> list[Value]:
        """One argument for each cell."""
        return list(jnp.moveaxis(self._probs(), -1, 0))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._given().shape[:-1]

    def standard(self) -> Self:
        return self._restated({"probs": self._probs()}, self.cells() if self.has_cells else None)

    @classmethod
    def _of_arguments(cls, arguments: list[Value]) -> Self:
        return cls(arguments)  # type: ignore[call-arg]

    def with_formula(self, formula: Polynomial) -> Self:
        return _changed(self, _cells=formula.evaluate().broadcast(self._given().shape))


def _changed(family: Any, /, **changes: Any) -> Any:
    """A copy of a frozen family with other attributes, which are not checked again."""
    twin = copy.copy(family)
    vars(twin).update(changes)
    return twin


def _mapped(family: Family, change: Callable[[ProbabilityFamily], Family]) -> Family:
    """With ``change`` applied to each probability family that this is, or wraps."""
    if isinstance(family, ProbabilityFamily):
        return change(family)
    parts = {field.name: getattr(family, field.name) for field in fields(family)} if is_dataclass(family) else {}
    inner = {name: _mapped(part, change) for name, part in parts.items() if isinstance(part, Family)}
    return _changed(family, **inner) if inner else family


def probability_families(families: list[Family]) -> list[ProbabilityFamily]:
    """Those among these distributions, or wrapped by them."""
    found: list[ProbabilityFamily] = []

    def note(family: ProbabilityFamily) -> Family:
        found.append(family)
        return family

    for family in families:
        _mapped(family, note)
    return found


def with_both_tails(function: Distributions) -> Distributions:
    """The same model, with the cells of each family worked out from the formula that gave its probabilities."""

    def plain_probabilities(families: list[Family]) -> list[Value]:
        found = probability_families(families)
        return [getattr(family, family.spelling) for family in found if not family.has_cells]

    def distributions(values: Mapping[str, Value]) -> list[Family]:
        families = function(values)
        if all(any(p is value for value in values.values()) for p in plain_probabilities(families)):
            return families
        found = iter(formulas(lambda given: [as_real(p) for p in plain_probabilities(function(given))], values))

        def change(family: ProbabilityFamily) -> Family:
            if family.has_cells:
                return family
            formula = next(found)
            return family if formula.exact else family.with_formula(formula)

        return [_mapped(family, change) for family in families]

    return distributions

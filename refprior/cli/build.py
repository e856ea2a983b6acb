"""From a checked config to the library's objects."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from math import prod
from typing import Any

import numpy as np

from refprior import checks
from refprior.arrays import Array, Value
from refprior.cli import config as schema
from refprior.cli import report
from refprior.cli.document import Document, PlacedError
from refprior.errors import InputError
from refprior.expressions.evaluation import ExpressionError, as_numbers, bindings, evaluate
from refprior.expressions.syntax import Expression, normal
from refprior.families.custom import is_distribution
from refprior.inference.likelihood import DataError
from refprior.likelihood.link import Link
from refprior.model.model import Model
from refprior.optimum.study import Study
from refprior.solvers.driver import SOLVERS
from refprior.tables.data_file import DataFile, read_columns


class Job:
    """A config with its constants worked out and its model built."""

    def __init__(self, config: schema.Config, document: Document) -> None:
        self.config, self.document = config, document
        self._constants: dict[str, Value] = {}
        self._data_lines: list[int] = []
        self._notes: list[str] = []  # the lines of its files that were skipped
        self._notes_told = 0
        for name, given in config.constants.items():
            with self.placed("constants", name):
                self._constants[name] = self.numbers(given)
                if np.isnan(self._constants[name]).any():
                    raise InputError(f"the constant {name} is NaN")
        with self.placed("parameters"):
            self.model = self._model()

    @contextmanager
    def placed(self, *default: str) -> Iterator[None]:
        """Give an error the line of what it is about, or else of the keys ``default``."""
        try:
            yield
        except PlacedError:
            raise
        except DataError as error:
            if not self._data_lines:
                raise self.document.error(f"observation {error.row + 1} has {error.reason}", "data") from None
            raise PlacedError(
                f"{self.config.data.file}, line {self._data_lines[error.row]} has {error.reason}"
            ) from None
        except InputError as error:
            raise self.document.error(error, *(self._keys_of(error) or default)) from None

    def _keys_of(self, error: InputError) -> tuple[str, ...]:
        config = self.config
        if isinstance(error, ExpressionError):
            places: dict[tuple[str, ...], Any] = {("likelihood",): config.likelihood, ("cost",): config.cost}
            for section in ("parameters", "derived"):
                places |= {(section, name): value for name, value in getattr(config, section).items()}
            return next((keys for keys, value in places.items() if value is error.expression), ())
        if error.subject in config.parameters:
            return "parameters", str(error.subject)
        return (str(error.subject),) if error.subject in config.model_fields_set else ()

    def _read(self, given: schema.Columns) -> DataFile:
        file = read_columns(self.document.path.parent / given.file, given.columns)
        self._notes += [note for note in file.notes if note not in self._notes]
        return file

    def tell_notes(self) -> None:
        """Print each note about the files read so far, once."""
        for note in self._notes[self._notes_told :]:
            report.warn(f"note: {note}")
        self._notes_told = len(self._notes)

    def numbers(self, given: Any) -> Array:
        if isinstance(given, schema.Columns):
            values = self._read(given).values
            return values[:, 0] if values.shape[1] == 1 else values
        if isinstance(given, Expression):
            return self._guarded(lambda: as_numbers(evaluate(given, self._constants)))
        return checks.real_array("the list", given)[()]

    @staticmethod
    def _guarded(action: Callable[[], Any]) -> Any:
        try:
            return action()
        except ValueError as error:
            raise error if isinstance(error, InputError) else InputError(f"the lists do not match: {error}") from None

    def function(self, expression: Expression, finish: Callable[[Any], Any] = as_numbers) -> Callable[..., Any]:
        """Of the parameters that it uses, by name."""
        used = set(bindings(expression, [*self.config.parameters, *self._constants]).values())

        def apply(**values: Value) -> Any:
            everything = dict.fromkeys(self.config.parameters) | self._constants | values
            return self._guarded(lambda: finish(evaluate(expression, everything)))

        apply.needs = [name for name in self.config.parameters if name in used]  # type: ignore[attr-defined]
        return apply

    def _model(self) -> Model:
        parameters = {}
        for name, expression in self.config.parameters.items():
            with self.placed("parameters", name):
                parameters[name] = self._parameter(name, expression)
        likelihood = self.function(self.config.likelihood, lambda value: value)
        model = Model(likelihood, **parameters)
        if unused := [name for name in model.names if name not in likelihood.needs]:  # type: ignore[attr-defined]
            Link.of(model)  # a misspelt name in the likelihood is the better message
            if not any(unused[0] in getattr(ends, "needs", ()) for ends in model.space.ranges.values()):
                raise InputError(f"the likelihood does not use the parameter {unused[0]}", unused[0])
        return model

    def _parameter(self, name: str, expression: Expression) -> Any:
        is_range = isinstance(expression.tree, ast.List | ast.Tuple)
        function = self.function(expression, lambda value: tuple(map(as_numbers, value)) if is_range else value)
        if function.needs:  # type: ignore[attr-defined]
            if not is_range:
                raise InputError(f"only a range may depend on other parameters, and {name} is not one", name)
            return function
        value = function()
        return value if is_range or is_distribution(value) else as_numbers(value)

    def names(self, given: Any) -> Any:
        """Names as the parameters spell them."""
        if isinstance(given, list):
            return [self.names(name) for name in given]
        alike = [name for name in self.config.parameters if normal(name).casefold() == normal(given or "").casefold()]
        return alike[0] if len(alike) == 1 else given

    def by_name(self, given: dict[str, Any]) -> dict[str, Array]:
        return {self.names(name): self.numbers(values) for name, values in given.items()}

    @property
    def order(self) -> Any:
        config = self.config
        return self.names([config.interest] if config.order is None and config.interest else config.order)

    def study(self, solver: schema.Solver) -> Study:
        config = self.config
        cost = config.cost and self.function(config.cost)
        options = (config.budget, self.names(config.interest), config.divergence, config.seed, config.memory)
        return Study(self.model, _solver(solver), config.tol, cost, *options)

    def data(self) -> Any:
        """As ``posterior`` takes them."""
        given, groups = self.config.data, Link.of(self.model).groups
        if not isinstance(given, schema.Columns):
            if len(groups) > 1 and len(given) != len(groups):
                raise InputError(
                    f"data must be {len(groups)} lists, one for each distribution of the likelihood", "data"
                )
            return tuple(given) if len(groups) > 1 else given
        values, self._data_lines, _ = self._read(given)
        shapes = [group.shape + group.event_shape for group in groups]
        sizes = list(map(prod, shapes))
        if values.shape[1] != sum(sizes):
            if values.shape[1] != len(sizes) or set(sizes) != {len(values)}:
                raise InputError(
                    f"an observation is {sum(sizes)} number{'s' * (sum(sizes) > 1)}, but {given.file} gives "
                    f"{values.shape[1]} to a row: choose with columns",
                    "data",
                )
            values, self._data_lines = values.T.reshape(1, -1), []  # one observation, a row for each component
        parts = np.split(values, np.cumsum(sizes)[:-1], axis=1)
        return tuple(part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True))


def _solver(given: schema.Solver) -> Any:
    settings = given.model_dump(exclude_none=True, exclude={"name", "learning_rate"})
    if given.optimizer:
        import optax

        make = getattr(optax, given.optimizer)
        if given.learning_rate is None and inspect.signature(make).parameters["learning_rate"].default is not None:
            raise InputError(f"the optimizer {given.optimizer} needs a learning_rate", "solver")
        settings["optimizer"] = make(given.learning_rate)
    elif given.learning_rate:
        raise InputError("a learning_rate needs an optimizer", "solver")
    kind: Any = SOLVERS[given.name]
    if foreign := set(settings) - {field.name for field in fields(kind)}:
        raise InputError(f"the solver {given.name} has no setting {foreign.pop()}", "solver")
    return kind(**settings) if settings else given.name

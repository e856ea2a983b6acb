"""The user's statement of a model."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from refprior import checks
from refprior.arrays import Array, Value
from refprior.errors import InputError
from refprior.families.custom import as_family, is_distribution
from refprior.families.family import Family
from refprior.model.space import Dependent, Range, Space, fixed_range


class Model:
    """A function from parameters to the distribution of one observation.

    Each keyword gives a parameter as a range ``(low, high)``, a function of other parameters that returns a
    range, a known number or NumPy array, or a distribution, which is a known prior.

    >>> Model(lambda s, b: rp.Poisson(s + b), s=(0, 20), b=3).names
    ['s']
    """

    def __init__(self, likelihood: Callable[..., Any], /, **parameters: Any) -> None:
        if not callable(likelihood):
            raise InputError(
                "a model takes a family such as rp.Poisson, or a function that returns a distribution, "
                f"not {checks.brief(likelihood)}"
            )
        self.likelihood = likelihood
        self.known: dict[str, Any] = {}
        self.priors: dict[str, Family] = {}
        _check_signature(likelihood, list(parameters))
        ranges: dict[str, Any] = {}
        for name, value in parameters.items():
            if name == "weight":
                raise InputError("a parameter cannot be named 'weight': results use that for the mass", name)
            if is_distribution(value):
                self.priors[name] = as_family(value)
            elif isinstance(value, tuple) or callable(value):
                ranges[name] = value
            else:
                self.known[name] = _known_value(name, value)
        if not ranges:
            raise InputError("a model needs an unknown parameter: give one a range, such as p=(0, 1)")
        self.names = list(ranges)
        self.space = Space(_sorted({name: self._range(name, ranges[name]) for name in ranges}))

    def _range(self, name: str, given: Any) -> Range:
        if isinstance(given, tuple):
            return fixed_range(name, given)
        needs = arguments_of(given, [*self.names, *self.known], f"the range of {name}", name)

        def ends(values: Mapping[str, Value]) -> tuple[Value, Value]:
            pair = given(**{key: {**self.known, **values}[key] for key in needs})
            if not isinstance(pair, tuple) or len(pair) != 2 or any(jnp.ndim(end) for end in pair):
                raise InputError(f"the range of {name} must return a tuple of two numbers", name)
            return pair

        unknown = tuple(key for key in needs if key in self.names)
        return Dependent(ends, unknown) if unknown else fixed_range(name, ends({}))

    def distributions(self, values: Mapping[str, Value]) -> list[Family]:
        """The independent parts of one observation, at these values of the parameters."""
        try:
            result = self.likelihood(**self.known, **values)
        except ValueError as error:
            if "masked arrays are not supported" not in str(error):  # JAX has no class for this error
                raise
            raise InputError(
                "the likelihood computes with a masked array: leave the masked values out, and use a plain array",
                "likelihood",
            ) from error
        parts = result if isinstance(result, tuple | list) and result else [result]
        return [as_family(part) for part in parts]

    def chosen(self, argument: str, names: Any) -> list[str]:
        """Check a list of distinct unknown parameters, or the name of one."""
        chosen = [names] if isinstance(names, str) else list(names) if isinstance(names, list | tuple) else []
        if not chosen:
            raise InputError(f"{argument} must be a list of parameter names, not {checks.brief(names)}", argument)
        for index, name in enumerate(chosen):
            if name not in self.names:
                hint = checks.choices(name, self.names)
                raise InputError(
                    f"{argument} has {checks.brief(name)}, which is not an unknown parameter: {hint}", argument
                )
            if name in chosen[:index]:
                raise InputError(f"{argument} has {name!r} twice", argument)
        return chosen

    def point(self, values: Mapping[str, Any]) -> Array:
        """One point, given by name, as a row in the order of ``space``."""
        self.chosen("the point", list(values) or self.names)
        if missing := [name for name in self.names if name not in values]:
            raise InputError(f"give a value for {', '.join(missing)}", missing[0])
        theta = np.array([[checks.number(name, values[name]) for name in self.space.names]])
        inside = self.space.contains(self.space.locate(theta)[0])[0]
        if not inside.all():
            name = self.space.names[inside.argmin()]
            raise InputError(f"{name}={values[name]:g} is outside the range of {name}", name)
        return theta

    def __repr__(self) -> str:
        ranges = {k: "dependent" if isinstance(v, Dependent) else v for k, v in self.space.ranges.items()}
        parameters = ", ".join(f"{k}={v}" for k, v in {**ranges, **self.known, **self.priors}.items())
        return f"Model({getattr(self.likelihood, '__name__', 'likelihood')}, {parameters})"


def check_model(model: Any) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"model must be an rp.Model, not {checks.brief(model)}", "model")
    return model


def arguments_of(function: Callable[..., Any], available: list[str], what: str, subject: str) -> list[str]:
    """The parameters that a user's function asks for by name."""
    needs = []
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind == argument.VAR_KEYWORD:  # it takes them all, unless it lists its ``needs``
            listed = getattr(function, "needs", available)
            if foreign := [name for name in listed if name not in available]:
                raise InputError(f"{what} cannot use {foreign[0]}, only {', '.join(available)}", subject)
            return listed
        if name in available:
            needs.append(name)
        elif argument.default is argument.empty:
            raise InputError(f"{what} uses the unknown name {name!r}: {checks.choices(name, available)}", subject)
    return needs


def _check_signature(likelihood: Callable[..., Any], given: list[str]) -> None:
    arguments = inspect.signature(likelihood).parameters
    if not any(argument.kind == argument.VAR_KEYWORD for argument in arguments.values()):
        for name in given:
            if name not in arguments:
                raise InputError(f"the model has no parameter {name!r}: {checks.choices(name, arguments)}", name)
    for name, argument in arguments.items():
        variadic = argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        if name not in given and argument.default is argument.empty and not variadic:
            raise InputError(f"the model's parameter {name!r} needs a range or a value", name)


def _known_value(name: str, value: Any) -> Any:
    if isinstance(value, list):
        raise InputError(f"{name} is a list: write a tuple for a range, or a NumPy array for known values", name)
    array = checks.real_array(name, value)
    if np.isnan(array).any():
        raise InputError(f"the known value of {name} is NaN", name)
    return np.array(value) if array.ndim else value if isinstance(value, int) else float(array)


def _sorted(ranges: dict[str, Range]) -> dict[str, Range]:
    """In the given order, but each after those that it depends on."""
    done: dict[str, Range] = {}
    while waiting := [name for name in ranges if name not in done]:
        ready = [name for name in waiting if set(getattr(ranges[name], "needs", ())) <= set(done)]
        if not ready:
            raise InputError(f"the ranges of {', '.join(waiting)} depend on one another in a circle", waiting[0])
        done[ready[0]] = ranges[ready[0]]
    return done

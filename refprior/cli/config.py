"""What a config may hold. Checking it needs no JAX."""

import ast
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from refprior import checks, limits
from refprior.cli.document import Document
from refprior.errors import InputError
from refprior.expressions.syntax import Expression, checked_name, normal

OPTIMIZERS = ("adam", "adabelief", "adagrad", "amsgrad", "lbfgs", "nadam", "radam", "rmsprop", "sgd", "yogi")


def _number(value: Any) -> Any:
    """A number, also where it was quoted or is a word such as inf."""
    try:
        if not isinstance(value, bool):
            return value if isinstance(value, int) and abs(value) < 1e300 else float(str(value).replace("−", "-"))
    except ValueError:
        pass
    hint = ": write decimals with a point, and a list in [brackets]" * ("," in str(value) and isinstance(value, str))
    raise InputError(f"expected a number, not {'nothing' if value is None else checks.brief(value)}{hint}")


def _numbers(value: Any) -> Any:
    return [_numbers(item) for item in value] if isinstance(value, list) else _number(value)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _count(low: int = 1, high: int = limits.SAMPLE_SIZE) -> PlainValidator:
    return PlainValidator(lambda value, info: checks.count(info.field_name, _number(value), low, high))


def _real(low: float = -float("inf"), high: float = float("inf")) -> PlainValidator:
    return PlainValidator(lambda value, info: checks.number(info.field_name, _number(value), low, high))


def _word(*allowed: str) -> PlainValidator:
    def check(value: Any, info: Any) -> str:
        word = "-".join(str(value).casefold().replace("_", " ").replace("–", " ").split())
        if word not in allowed:
            what = "solver" if info.field_name == "name" else info.field_name
            raise InputError(f"unknown {what} {checks.brief(value)}: {checks.choices(value, allowed)}")
        return word

    return PlainValidator(check)


def _sizes(value: Any) -> list[int]:
    return list(dict.fromkeys(checks.sample_sizes(_numbers(_listed(value)))))


def _names(value: Any) -> Any:
    return [_names(item) for item in value] if isinstance(value, list) else checked_name(str(value).strip())


def _parameter(value: Any) -> Expression:
    expression = Expression.of(value)
    if isinstance(tree := expression.tree, ast.List | ast.Tuple) and len(tree.elts) != 2:
        raise InputError(f"a range is [low, high], not {checks.brief(expression.text)}: known lists go under constants")
    return expression


def _values(value: Any) -> Any:
    """Numbers as they are, however many; anything else is an expression."""
    if isinstance(value, dict):
        return Columns.model_validate(value)
    try:
        return _numbers(value)
    except InputError:
        expression = Expression.of(value)
    if isinstance(expression.tree, ast.Tuple):
        raise InputError(f"{expression.text!r} is ambiguous: write decimals with a point, and a list in [brackets]")
    return expression


def _data(value: Any) -> Any:
    if isinstance(value, str | dict):
        return Columns.model_validate(value if isinstance(value, dict) else {"file": value})
    return _numbers(_listed(value))


def _grid(value: Any) -> Any:
    if isinstance(value, list):
        raise InputError("grid is a number of points, or a mapping such as {p: [0, 0.5, 1]}")
    if isinstance(value, dict):
        return {name: _values(points) for name, points in value.items()}
    return checks.count("grid", _number(value), 2, limits.GRID_POINTS)


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shown(item) for key, item in value.items()}
    return value.text if isinstance(value, Expression) else value.model_dump() if isinstance(value, Columns) else value


_SHOWN = PlainSerializer(_shown)
Name = Annotated[str, AfterValidator(checked_name)]
Names = Annotated[Any, PlainValidator(lambda value: _names(_listed(value)))]
Formula = Annotated[Any, PlainValidator(lambda value: Expression.of(value)), _SHOWN]
Values = Annotated[Any, PlainValidator(_values), _SHOWN]
Sizes = Annotated[list[int], PlainValidator(_sizes)]
Level = Annotated[float, _real(0, 1)]
Side = Annotated[str, _word("central", "upper", "lower")]


class _KeyError(InputError):
    """``subject`` is the key at fault."""


class _Section(BaseModel):
    """Keys may be in any case, and one without a value is as if left out."""

    synonyms: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise InputError(f"expected keys such as {next(iter(cls.model_fields))}, not {checks.brief(given)}")
        found = {}
        for key, value in given.items():
            name = key.strip().casefold().replace("-", "_")
            name = cls.synonyms.get(name, name)
            if name not in cls.model_fields:
                raise _KeyError(f"unknown key {checks.brief(key)}: {checks.choices(key, cls.model_fields)}", key)
            if name in found:
                raise _KeyError(f"the key {name!r} is given twice", key)
            found[name] = value
        return {name: value for name, value in found.items() if value is not None}


class Columns(_Section):
    """Of a CSV file: by their headings, or by their numbers from 1."""

    synonyms = {"column": "columns"}
    file: str
    columns: Annotated[list[Any], BeforeValidator(_listed)] = []


class Solver(_Section):
    name: Annotated[str, _word("newton", "blahut-arimoto", "gradient")]
    max_steps: Annotated[int | None, _count()] = None
    accelerated: bool | None = None
    optimizer: Annotated[str | None, _word(*OPTIMIZERS)] = None
    learning_rate: Annotated[float | None, _real(0)] = None
    natural: bool | None = None


def _solvers(value: Any) -> Any:
    if value == []:
        raise InputError("name at least one solver")
    return [item if isinstance(item, dict) else {"name": item} for item in _listed(value)]


class Coverage(_Section):
    at: dict[str, Values]
    n: Sizes | None = None
    level: Level | None = None
    side: Side | None = None
    parameter: str | None = None
    draws: Annotated[int, _count(100, 10**8)] = 20_000


class Config(_Section):
    likelihood: Formula
    parameters: dict[Name, Annotated[Any, PlainValidator(_parameter), _SHOWN]]
    constants: dict[Name, Values] = {}
    n: Sizes | None = None
    grid: Annotated[Any, PlainValidator(_grid), _SHOWN] = None
    solver: Annotated[list[Solver], BeforeValidator(_solvers)] = [Solver(name="newton")]
    tol: Annotated[float | None, _real(0)] = None
    cost: Formula = None
    budget: Annotated[float | None, _real()] = None
    interest: Names = None
    divergence: Annotated[str, _word("kl", "hellinger")] = "kl"
    order: Names = None
    seed: Annotated[int, _count(0, 2**63)] = 0
    memory: Annotated[float | None, _real(0)] = None
    data: Annotated[Any, PlainValidator(_data), _SHOWN] = None
    level: Level = 0.95
    side: Side = "central"
    derived: dict[Name, Formula] = {}
    coverage: Coverage | None = None

    @model_validator(mode="after")
    def _whole(self) -> "Config":
        if self.n is None and self.data is None and self.coverage is None and self.order is None:
            raise InputError("the key 'n' is missing: give sample sizes, such as n: [1, 10], or data, or an order")
        seen: set[str] = set()
        for section in ("parameters", "constants", "derived"):
            for name in map(normal, getattr(self, section)):
                if name in seen:
                    raise _KeyError(f"the name {name!r} is declared twice", section)
                seen.add(name)
        return self


def checked(document: Document) -> Config:
    try:
        return Config.model_validate(document.values)
    except ValidationError as errors:
        first = errors.errors()[0]
    keys = [key for key in first["loc"] if isinstance(key, str) and key != "[key]"]
    keys = keys[:1] if keys == ["solver", "name"] and first["type"] != "missing" else keys
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, _KeyError):
        raise document.error(cause, *keys, str(cause.subject))
    if first["type"] == "missing":
        raise document.error(f"the key {keys[-1]!r} is missing", *keys[:-1])
    message = str(
        cause or f"{first['msg'].lower().replace('dictionary', 'mapping')}, not {checks.brief(first['input'])}"
    )
    raise document.error(message if not keys or keys[-1] in message.split()[:2] else f"{keys[-1]}: {message}", *keys)

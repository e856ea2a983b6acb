"""A YAML file as plain values, with the line that each came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, ScalarNode, SequenceNode

from refprior import checks, limits
from refprior.errors import InputError

Keys = tuple[str, ...]
_TAGS = {f"tag:yaml.org,2002:{name}": name in ("int", "float", "bool", "null") for name in
         ("int", "float", "bool", "null", "str", "timestamp", "value", "merge", "seq", "map")}  # fmt: skip
_MERGE = "tag:yaml.org,2002:merge"
_TOO_DEEP = f"the config is nested more than {limits.CONFIG_DEPTH} levels deep"


class PlacedError(InputError):
    """Its message already starts with a file and a line."""


@dataclass
class Document:
    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    _places: dict[Keys, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Document":
        with path.open("rb") as stream:
            content = stream.read(limits.CONFIG_BYTES + 1)
        if len(content) > limits.CONFIG_BYTES:
            raise InputError(f"{path} is above the limit of {limits.CONFIG_BYTES:,} bytes: put data in a CSV file")
        document = cls(path)
        document.values = _Reader(f"{path}, line {{}}", document._places).parse(content, ())
        if not isinstance(document.values, dict):
            problem = "is empty" if document.values is None else "must hold keys such as likelihood and parameters"
            raise InputError(f"{path} {problem}: see `refprior example binomial`")
        return document

    def set(self, assignment: str, known: list[str]) -> None:
        """Apply KEY=VALUE. Dots lead into mappings; a constant's or parameter's bare name leads to it."""
        key, equals, text = assignment.partition("=")
        keys = tuple(part.strip() for part in key.split("."))
        if not equals or not all(keys) or len(keys) > limits.CONFIG_DEPTH:
            raise InputError(f"--set takes KEY=VALUE, such as n=[1,10], not {checks.brief(assignment)}")
        for name, section in self.values.items() if keys[0] not in known else ():
            if name.casefold() in ("constants", "parameters") and isinstance(section, dict) and keys[0] in section:
                keys = (name, *keys)
        target, place = self.values, f"--set {key}".replace("{", "(").replace("}", ")")
        for depth, part in enumerate(keys, 1):
            name = part if part in target else next((k for k in target if k.casefold() == part.casefold()), part)
            if depth == len(keys):
                self._places[_folded(keys)] = place
                target[name] = _Reader(place, self._places).parse(text.encode(errors="replace"), keys)
            else:  # a copy, as an alias may share the mapping
                target[name] = dict(target[name]) if isinstance(target.get(name), dict) else {}
                target = target[name]

    def place(self, *keys: str) -> str:
        """The line of the deepest of these keys that the file has."""
        found = (self._places.get(_folded(keys[:depth])) for depth in range(len(keys), 0, -1))
        return next(filter(None, found), str(self.path))

    def error(self, message: object, *keys: str) -> PlacedError:
        return PlacedError(f"{self.place(*keys)}: {message}")


def _folded(keys: Keys) -> Keys:
    """A config's own keys may be in any case. A user's names, which may differ by case alone, are kept."""
    named = keys[0].strip().casefold() in ("parameters", "constants", "derived")
    return tuple(key if named and depth else key.strip().casefold() for depth, key in enumerate(keys))


class _Built(NamedTuple):
    """A value, how many values it holds, and how deep they go."""

    value: Any
    size: int
    levels: int


def _holding(value: Any, parts: list[_Built]) -> _Built:
    return _Built(value, 1 + sum(part.size for part in parts), 1 + max((part.levels for part in parts), default=0))


class _Reader:
    """Builds values from YAML's nodes, so that no tag is ever obeyed and each alias is counted as it expands."""

    def __init__(self, place: str, places: dict[Keys, str]) -> None:
        self._yaml, self._place, self._places = YAML(typ="safe", pure=True), place, places
        self._built: dict[int, _Built] = {}

    def _at(self, mark: Any) -> str:
        return self._place.replace("line {}", f"line {mark.line + 1}")

    def parse(self, content: bytes, keys: Keys) -> Any:
        whole = self._place.removesuffix(", line {}")
        try:
            node = self._yaml.compose(content)
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            start = error.context_mark
            within = f", {error.context} from line {start.line + 1}" if error.context and start else ""
            hint = ": indent with spaces" if "\\t" in str(error.problem) else ""
            raise PlacedError(f"{self._at(mark)}: not valid YAML: {error.problem}{within}{hint}") from None
        except YAMLError as error:
            raise PlacedError(f"{whole}: not text in UTF-8: {' '.join(str(error).split())}") from None
        except RecursionError:
            raise PlacedError(f"{whole}: {_TOO_DEEP}") from None
        except (AssertionError, ValueError, OverflowError) as error:  # an unknown %YAML version; a bad escape
            raise PlacedError(f"{whole}: not valid YAML: {error}") from None
        return None if node is None else self._build(node, keys, 0).value

    def _build(self, node: Node, keys: Keys, depth: int) -> _Built:
        if id(node) not in self._built and depth <= limits.CONFIG_DEPTH:
            if node.tag not in _TAGS:
                raise self._error(node, f"a config is plain data, and takes no tag such as {checks.brief(node.tag)}")
            if isinstance(node, ScalarNode):
                self._built[id(node)] = _Built(self._scalar(node), 1, 0)
            else:
                self._built[id(node)] = self._collection(node, keys, depth)
        value, size, levels = self._built.get(id(node), (None, 0, 0))
        if depth + levels > limits.CONFIG_DEPTH:
            raise self._error(node, _TOO_DEEP)
        if size > limits.CONFIG_VALUES:
            raise self._error(node, f"aliases expand the config past the limit of {limits.CONFIG_VALUES:,} values")
        return _Built(value, size, levels)

    def _scalar(self, node: ScalarNode) -> Any:
        if not _TAGS[str(node.tag)]:
            return node.value
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, LookupError, YAMLError):
            raise self._error(node, f"{checks.brief(node.value)} is not a value of its kind") from None

    def _collection(self, node: Node, keys: Keys, depth: int) -> _Built:
        if isinstance(node, SequenceNode):
            items = [self._build(item, keys, depth + 1) for item in node.value]
            return _holding([item.value for item in items], items)
        own: dict[str, _Built] = {}
        merges: list[_Built] = []
        values: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "a key must be a name")
            if key.value in own:
                raise self._error(key, f"the key {checks.brief(key.value)} is given twice")
            if key.tag == _MERGE:
                merges.append(self._build(item, keys, depth + 1))
                values = self._merged(values, merges[-1].value, key)
            else:
                own[key.value] = self._build(item, (*keys, key.value), depth + 1)
                values[key.value] = own[key.value].value
                self._places[_folded((*keys, key.value))] = self._at(key.start_mark)
        return _holding(values, [*own.values(), *merges])

    def _merged(self, values: dict[str, Any], sources: Any, key: Node) -> dict[str, Any]:
        """YAML's <<, which adds the keys of a mapping, or of each in a list, that are not there yet."""
        merged = dict(values)
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise self._error(key, f"<< merges a mapping or a list of mappings, not {checks.brief(source)}")
            merged |= {name: value for name, value in source.items() if name not in merged}
        return merged

    def _error(self, node: Node, message: str) -> PlacedError:
        return PlacedError(f"{self._at(node.start_mark)}: {message}")

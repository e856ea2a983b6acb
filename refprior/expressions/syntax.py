"""The grammar of expressions: a small part of Python's, parsed by ``ast`` and never compiled or run."""

import ast
import keyword
import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any

from refprior import checks, limits
from refprior.errors import InputError

_MARK = "_ǂ"  # ends a name that Python reserves, such as lambda, while it is parsed
_GRAMMAR_WORDS = ("if", "else", "and", "or", "not")
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*(?P<argument> \w+ ?:)?")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "∞": "inf"})
_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.keyword, ast.Name, ast.Load),
    *(ast.List, ast.Tuple, ast.Subscript, ast.Constant, ast.Lambda, ast.arguments, ast.arg),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv, ast.MatMult, ast.USub, ast.UAdd),
    *(ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.And, ast.Or, ast.Not),
)


def normal(name: str) -> str:
    """A name as the parser spells it: the micro sign and mu are one letter."""
    return unicodedata.normalize("NFKC", name).removesuffix(_MARK)


def checked_name(name: str) -> str:
    if not name.isidentifier() or name in _GRAMMAR_WORDS or len(name) > 100:
        raise InputError(f"{checks.brief(name)} cannot be a name: use letters, digits and _, and start with a letter")
    return name


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr

    @classmethod
    def of(cls, value: Any) -> "Expression":
        """From text, a number, or a list of them. YAML cuts [f(a, b), c] at each comma: joining mends that."""
        text = " ".join(_text(value).translate(_TYPOGRAPHY).split())
        if len(text) > limits.EXPRESSION_LENGTH:
            raise InputError(f"an expression has {len(text):,} characters, above {limits.EXPRESSION_LENGTH:,}")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_WORD.sub(_marked, text), mode="eval").body
        except (SyntaxError, ValueError) as error:
            reason = str(getattr(error, "msg", error)).split(". Perhaps")[0].split(";")[0]
            hint = ": write a product with *" if re.search(r"\b\d+ ?[^\W\deE]|\) ?\w", text) else ""
            raise InputError(f"cannot read the expression {checks.brief(text)}: {reason}{hint}") from None
        except (RecursionError, MemoryError):
            raise _too_deep() from None
        _check(tree, text, 0)
        return cls(text, tree)

    @property
    def words(self) -> set[str]:
        """The names of values that it uses."""
        nodes = list(ast.walk(self.tree))
        called = {id(part) for node in nodes if isinstance(node, ast.Call) for part in ast.walk(node.func)}
        return {normal(node.id) for node in nodes if isinstance(node, ast.Name) and id(node) not in called}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        found = "nothing" if value is None else checks.brief(value)
        raise InputError(f"expected a number or an expression, not {found}")
    return str(value)


def _marked(match: re.Match[str]) -> str:
    word = match[0].removesuffix(match["argument"] or "")
    reserved = keyword.iskeyword(word) and word not in _GRAMMAR_WORDS and not match["argument"]
    return match[0] + _MARK * reserved


def _too_deep() -> InputError:
    return InputError(f"an expression is nested more than {limits.EXPRESSION_DEPTH} operations deep")


def _check(node: ast.AST, text: str, depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise _too_deep()
    children = list(ast.iter_child_nodes(node))
    fault = None
    if isinstance(node, ast.BitXor):
        fault = "write a power with **, not ^"
    elif isinstance(node, ast.Constant) and type(node.value) not in (int, float):
        fault = f"{checks.brief(node.value)} is not a real number"
    elif isinstance(node, ast.Call) and not isinstance(node.func, ast.Name):
        if not isinstance(node.func, ast.Attribute):
            fault = "only a function's name can be called: write a product with *"
        elif isinstance(node.func.value, ast.Name) and node.func.value.id == "numpyro":
            children.remove(node.func)
    elif isinstance(node, ast.keyword) and node.arg is None:
        fault = "** needs a number on each side"
    elif isinstance(node, ast.Attribute):
        fault = "a name has no attributes: write functions bare, as exp(x), or a distribution as numpyro.Gumbel(m, 1)"
    elif not isinstance(node, _NODES):
        fault = "only arithmetic, comparisons, and, or, not, if-else, lists and function calls are allowed"
    if fault:
        raise InputError(f"in {checks.brief(text)}: {fault}")
    for child in children:
        _check(child, text, depth + 1)

import random

import numpy as np
import pytest

from refprior.errors import InputError
from refprior.expressions.evaluation import FAMILIES, as_numbers, evaluate
from refprior.expressions.functions import FUNCTIONS
from refprior.expressions.syntax import Expression

VALUES = {"a": np.float64(2), "t": np.array([1.0, 3.0]), "lambda": np.float64(0.5)}


def value_of(text):
    return evaluate(Expression.of(text), VALUES)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-a**2 + 7 // 2", -1),
        ("2 ** -1 * lambda", 0.25),
        ("sum(t * [1, 2]) + t[-1]", 10),
        ("1 if 0 < a <= 2 and not a == 3 else 5", 1),
        ("max(t, a)", [2, 3]),
        ("[[1, 0], [1, 1]] @ t", [1, 4]),
        ("gamma(5) × expit(0) − ln(1)", 12),
        ("9**9**9**9", np.inf),
    ],
)
def test_values(text, value):
    assert as_numbers(value_of(text)) == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "a.__class__",
        "t.tofile('x')",
        "__import__('os')",
        "open(1)",
        "eval(1)",
        "numpyro.util.os",
        "numpyro.constraints()",
        "(lambda y: y)(1)",
        "[y for y in t]",
        "f'{a}'",
        "(b := 1)",
        "exp(*t)",
        "1j",
        "9" * 400,
    ],
)
def test_nothing_but_arithmetic_is_reachable(text):
    with pytest.raises(InputError):
        value_of(text)


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*VALUES, "0", "1", "2.5", "-1", "1e308", "inf", "nan", "x", "[]", "Normal"])
    parts = [random_expression(rng, depth - 1) for _ in range(3)]
    name, operator = (
        rng.choice([*FUNCTIONS, *FAMILIES]),
        rng.choice(["+", "-", "*", "/", "**", "%", "//", "@", "<", "==", "and", "or"]),
    )
    forms = ["({0} {o} {1})", "{f}({0})", "{f}({0}, {1})", "{f}({0}, {1}, {2})", "{f}({0}, p={1})", "[{0}, {1}]"]
    forms += ["{0}[{1}]", "({0} if {1} else {2})", "-{0}", "(lambda y: {0})"]
    return rng.choice(forms).format(*parts, f=name, o=operator)


def test_fuzzing_gives_a_value_or_a_message():
    rng, values, messages = random.Random(0), 0, 0
    for _ in range(6000):
        text = list(random_expression(rng, rng.randint(1, 3)))
        for _ in range(rng.choice([0, 0, 1, 3])):
            text.insert(rng.randrange(len(text) + 1), rng.choice("()[]{},.:;'\"\\\0\n*=_ǂe0é#\ud800"))
        try:
            value_of("".join(text))
            values += 1
        except InputError:
            messages += 1
    assert min(values, messages) > 500

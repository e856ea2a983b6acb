import importlib
import pickle
import pkgutil

import numpy as np
import pytest

import refprior as rp
from refprior.expressions.evaluation import ExpressionError
from refprior.expressions.syntax import Expression
from tests.helpers import coin, output_of, python


def copied(value):
    return pickle.loads(pickle.dumps(value))


def our_errors():
    modules = [module.name for module in pkgutil.walk_packages(rp.__path__, "refprior.")]
    for name in modules:
        if not name.endswith(("__main__", ".pymc")):
            for kind in vars(importlib.import_module(name)).values():
                if isinstance(kind, type) and issubclass(kind, Exception) and kind.__module__ == name:
                    yield kind


def test_every_error_pickles_with_its_fields():
    kinds = [kind for kind in our_errors() if issubclass(kind, rp.InputError | rp.ConvergenceError)]
    assert {"DataError", "ExpressionError", "PlacedError"} <= {kind.__name__ for kind in kinds}
    for kind in kinds:
        error = kind.__new__(kind, "a message")
        error.subject = "data"
        error.add_note("a note")
        copy = copied(error)
        assert (type(copy), str(copy), vars(copy)) == (kind, "a message", vars(error))


def test_an_error_keeps_its_expression():
    assert copied(ExpressionError("bad", Expression.of("a + 1"))).expression.words == {"a"}


def test_a_missed_tolerance_keeps_its_result():
    with pytest.raises(rp.ConvergenceError) as caught:
        rp.solve(coin(), 10, 21, rp.BlahutArimoto(max_steps=2))
    assert copied(caught.value).result.gap == caught.value.result.gap > 1e-6


def test_a_bad_datum_does_not_hang_a_pool():
    code = """
import multiprocessing, refprior as rp
from functools import partial
with multiprocessing.get_context("spawn").Pool(1) as pool:
    try:
        pool.map_async(partial(rp.posterior, rp.Model(rp.Bernoulli, p=(0, 1))), [[1, 0, 2]]).get(200)
    except rp.InputError as error:
        print(error.row, error.subject)
"""
    assert output_of(python(code)).split() == ["2", "data"]


HIDING = np.ma.masked_values([1.0, 2, -999, 3], -999)
HALVES = np.ma.masked_array([[0.5, 0.5], [1, 0]], [[0, 0], [1, 1]])


@pytest.mark.parametrize(
    "call",
    [
        lambda: rp.posterior(rp.Model(rp.Normal, mu=(-9, 9), sigma=1), HIDING),
        lambda: rp.posterior(rp.Model(rp.Normal, mu=(-9, 9), sigma=1), list(HIDING)),
        lambda: rp.Model(rp.Normal, mu=(-9, 9), sigma=HIDING),
        lambda: rp.solve(coin(), 2, {"p": HALVES.ravel()}),
        lambda: rp.sweep(coin(), HIDING),
        lambda: rp.capacity(HALVES),
        lambda: rp.capacity(list(HALVES)),
        lambda: rp.capacity(np.eye(4), cost=HIDING, budget=2),
        lambda: rp.capacity(np.eye(2), cost=[0, 1], budget=HIDING[2]),
        lambda: rp.mutual_information([0.5, 0.5], HALVES),
        lambda: rp.information.entropy(HALVES / 2),
    ],
)
def test_masked_values_are_never_used(call):
    with pytest.raises(rp.InputError, match="has masked values"):
        call()


def test_a_mask_that_hides_nothing_is_no_fault():
    assert rp.capacity(np.ma.masked_invalid(np.eye(2))).information == pytest.approx(np.log(2))
    assert rp.mutual_information([0.5, 0.5], np.ma.masked_invalid(np.eye(2))) == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    "call",
    [
        lambda: rp.posterior(coin(), [1, 1j]),
        lambda: rp.capacity(np.eye(2) + 0j),
        lambda: rp.mutual_information([0.5, 0.5], np.eye(2) + 0j),
        lambda: rp.mutual_information([0.5j, 0.5], np.eye(2)),
    ],
)
def test_complex_numbers_are_refused(call):
    with pytest.raises(rp.InputError, match="real numbers"):
        call()

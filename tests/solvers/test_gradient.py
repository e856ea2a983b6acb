import optax
import pytest

import refprior as rp


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.lbfgs(0.1, linesearch=None),
        optax.chain(optax.sgd(1.0), optax.scale_by_backtracking_linesearch(10)),
        optax.inject_hyperparams(optax.polyak_sgd)(1.0),
        optax.contrib.momo(),
    ],
)
def test_an_optimizer_that_needs_the_true_gradient_refuses_the_natural_one(optimizer):
    with pytest.raises(rp.InputError, match="needs its true gradient"):
        rp.Gradient(optimizer, natural=True)


@pytest.mark.parametrize(
    "optimizer", [optax.adam(0.05), optax.chain(optax.sgd(1.0), optax.contrib.reduce_on_plateau())]
)
def test_other_optimizers_take_the_natural_gradient(optimizer):
    best = rp.capacity([[1, 0], [0.5, 0.5]], rp.Gradient(optimizer, natural=True), 1e-4)
    assert best.weights == pytest.approx([0.6, 0.4], abs=1e-3)

"""Gradient ascent on softmax logits, by any optax optimiser."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from refprior import checks
from refprior.arrays import Array, Value
from refprior.errors import InputError
from refprior.solvers.problem import Point, Problem, Progress


@dataclass(frozen=True)
class Gradient:
    """Minimise -I over the logits with ``optimizer``.

    The plain gradient p (D - I) vanishes where p does, which makes it slow; the ``natural`` gradient is D - I.
    The default optimiser is SGD on the natural gradient, with Nesterov's momentum k / (k + 3). An optimiser of
    your own gets the plain gradient unless ``natural=True``, which L-BFGS, line searches and Polyak's
    step size cannot take.

    >>> solver = Gradient(optax.adam(0.1))
    """

    optimizer: Any = None
    natural: bool | None = None
    max_steps: int = 200_000

    def __post_init__(self) -> None:
        checks.count("max_steps", self.max_steps)
        if self.optimizer is not None and not hasattr(self.optimizer, "update"):
            raise InputError(
                f"optimizer must be one of optax's, such as optax.adam(0.1), not {checks.brief(self.optimizer)}"
            )
        if self.natural and self.optimizer is not None and _needs_true_gradient(self.optimizer):
            raise InputError(
                "this optimizer works from the curvature or the values of the objective, and so needs its true "
                "gradient: leave out natural=True, or use one such as optax.sgd or optax.adam",
                "solver",
            )

    def iterate(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]:
        from refprior.solvers.first_order import climb

        return climb(self, problem, start, tol, restarts=self.optimizer is None)

    def _transformation(self) -> Any:
        import optax

        if self.optimizer is not None:
            return optax.with_extra_args_support(self.optimizer)
        return optax.inject_hyperparams(optax.sgd, "nesterov")(1.0, momentum=lambda k: k / (k + 3.0), nesterov=True)

    def init(self, logits: Value) -> Any:
        return self._transformation().init(logits)

    def step(self, state: Any, logits: Value, point: Point, objective: Callable[[Value], Value]) -> tuple[Any, Value]:
        natural = self.optimizer is None if self.natural is None else self.natural
        plain = -point.weights * point.direction
        updates, state = self._transformation().update(
            -point.direction if natural else plain,
            state,
            logits,
            value=-point.information,
            grad=plain,
            value_fn=lambda trial: -objective(trial),
        )
        return state, logits + updates


def _needs_true_gradient(optimizer: Any) -> bool:
    """Whether an optimiser estimates curvature from its gradients, or sizes its steps by the objective's values."""
    import jax
    import optax

    logits = jax.numpy.zeros(2)
    state = optimizer.init(logits)

    def holds(kind: type) -> bool:
        parts = jax.tree.leaves(state, is_leaf=lambda part: isinstance(part, kind))
        return any(isinstance(part, kind) for part in parts)

    # A schedule that only watches the value for a plateau does not relate it to the gradient.
    watched = {"value": 0.0} if holds(optax.contrib.ReduceLROnPlateauState) else {}
    try:
        jax.eval_shape(optimizer.update, logits, state, logits, **watched)
    except TypeError:  # it lacks an argument: value, grad or value_fn
        return True
    return holds(optax.ScaleByLBFGSState)

"""The Blahut–Arimoto fixed point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from refprior import checks
from refprior.arrays import Array, Value, namespace
from refprior.solvers.problem import Point, Problem, Progress


@dataclass(frozen=True)
class BlahutArimoto:
    """p ← p exp(D) / Z (Blahut, 1972; Arimoto, 1972), which adds D to the logits.

    ``accelerated`` adds Nesterov's momentum k / (k + 3).
    """

    accelerated: bool = True
    max_steps: int = 1_000_000

    def __post_init__(self) -> None:
        checks.count("max_steps", self.max_steps)

    def iterate(self, problem: Problem, start: Array | None, tol: float) -> Iterator[Progress]:
        from refprior.solvers.first_order import climb

        return climb(self, problem, start, tol, restarts=self.accelerated)

    def init(self, logits: Value) -> Any:
        xp = namespace(logits)
        return xp.zeros_like(logits), xp.zeros(())

    def step(self, state: Any, logits: Value, point: Point, objective: Any = None) -> tuple[Any, Value]:
        if not self.accelerated:
            return state, logits + point.direction
        velocity, count = state
        momentum = count / (count + 3)
        velocity = momentum * velocity + point.direction
        return (velocity, count + 1), logits + point.direction + momentum * velocity

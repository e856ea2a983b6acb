"""The compiled loop that the first-order solvers share."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass, replace
from functools import cache, partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from refprior.arrays import Array, Value
from refprior.channel.base import Channel
from refprior.channel.dense import Dense
from refprior.solvers.problem import Point, Problem, Progress

_CHUNK = 256  # the most steps between reports


class Rule(Protocol):
    """A first-order solver: pure functions of the logits."""

    @property
    def max_steps(self) -> int: ...

    def init(self, logits: Value) -> Any: ...

    def step(
        self, state: Any, logits: Value, point: Point, objective: Callable[[Value], Value]
    ) -> tuple[Any, Value]: ...


def _prior(logits: Value, excess: Value, guess: Value) -> tuple[Value, Value]:
    """The softmax, tilted by the least exp(-tilt · excess) that meets the budget; and that tilt."""
    if excess is None:
        # A floor far below any tolerance keeps a weight from underflowing, and so the bound finite.
        return jax.nn.softmax(jnp.where(logits > -jnp.inf, jnp.maximum(logits - logits.max(), -200), logits)), guess
    fixed, scale = jax.lax.stop_gradient(logits), jnp.abs(excess).max()

    def moments(tilt: Value) -> tuple[Value, Value]:
        weights = _prior(fixed - tilt * excess, None, guess)[0]
        mean = weights @ excess
        return mean + 1e-13 * scale, weights @ (excess - mean) ** 2

    def search(carry: Any) -> Any:
        tilt, low, high, count, mean, variance = carry
        low, high = jnp.where(mean > 0, tilt, low), jnp.where(mean > 0, high, tilt)
        newton, ceiling = tilt + mean / variance, jnp.minimum(high, 2 * tilt + 1 / scale)
        tilt = jnp.where(
            (newton > low) & (newton < ceiling), newton, jnp.where(high < jnp.inf, (low + high) / 2, ceiling)
        )
        return tilt, low, high, count + 1, *moments(tilt)

    binds = moments(0.0)[0] > 0
    start = (guess, 0.0 * guess, jnp.inf + guess, 0, *moments(guess))
    found = jax.lax.while_loop(lambda c: binds & (jnp.abs(c[4]) > 1e-13 * scale) & (c[3] < 100), search, start)
    tilt = jnp.where(binds, found[0], 0.0)
    return _prior(logits - tilt * excess, None, guess)[0], tilt


def _point(weights: Value, divergences: Value, excess: Value, tilt: Value, mask: Value) -> Point:
    information, scores = weights @ divergences, divergences
    if excess is not None:
        centred = excess - weights @ excess
        price = (weights * centred) @ divergences / (weights @ centred**2 + 1e-300)
        scores = divergences - jnp.where(tilt > 0, jnp.maximum(price, 0), 0) * excess
    return Point(weights, information, (scores + mask).max(), jnp.where(mask == 0, scores - weights @ scores, 0))


@partial(jax.jit, static_argnums=(0, 1))
def _steps(
    rule: Rule, restarts: bool, channel: Any, excess: Value, mask: Value, carry: Any, count: Value, tol: Value
) -> Any:
    """Up to ``count`` steps, ending early at the first point within ``tol``."""

    def evaluate(logits: Value, guess: Value) -> tuple[Point, Value]:
        weights, tilt = _prior(logits + mask, excess, guess)
        return _point(weights, channel.divergences(channel.mix(weights)), excess, tilt, mask), tilt

    def step(loop: Any) -> Any:
        (state, logits, tilt, least), done, history, _ = loop
        point, tilt = evaluate(logits, tilt)
        gap = point.upper_bound - point.information
        if restarts:  # momentum that has thrown the gap far up again is dropped
            thrown = gap > jnp.maximum(20 * least, 0.01)
            state = jax.tree.map(partial(jnp.where, thrown), rule.init(logits), state)
            least = jnp.where(thrown, gap, jnp.minimum(gap, least))
        state, logits = rule.step(state, logits, point, lambda trial: evaluate(trial, tilt)[0].information)
        history = history.at[done].set(jnp.stack([point.information, point.upper_bound]))
        return (state, logits, tilt, least), done + 1, history, point.weights

    def going(loop: Any) -> Value:
        _, done, history, _ = loop
        return (done < count) & ((done == 0) | (history[done - 1, 1] - history[done - 1, 0] > tol))

    return jax.lax.while_loop(going, step, (carry, 0, jnp.zeros((_CHUNK, 2)), mask))


@partial(jax.jit, static_argnums=0)
def _init(rule: Rule, logits: Value) -> Any:
    return rule.init(logits), logits, jnp.zeros(()), jnp.full((), jnp.inf, float)


@cache
def _register(kind: type) -> None:
    jax.tree_util.register_dataclass(kind)


@jax.tree_util.register_static
class _Hosted:
    """A channel that NumPy applies, banded or streamed, as the compiled loop sees it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def mix(self, weights: Value) -> Value:
        return weights

    def divergences(self, weights: Value) -> Value:
        # Callbacks may run on a thread that has float64 turned off, so the numbers cross as pairs of words.
        def apply(words: Array) -> Array:
            marginal = self._channel.mix(np.asarray(words).view(float).ravel())
            return np.ascontiguousarray(self._channel.divergences(marginal)).view(np.uint32).reshape(-1, 2)

        words = jax.lax.bitcast_convert_type(weights, jnp.uint32)
        result = jax.pure_callback(apply, jax.ShapeDtypeStruct(words.shape, words.dtype), words)
        return jax.lax.bitcast_convert_type(result, jnp.float64)


def _padded(channel: Channel) -> Channel:
    """A small matrix grown to a power of 2 each way, so that few shapes are ever compiled."""
    if not isinstance(channel, Dense) or channel.matrix.size > 2**15:
        return channel
    extra = [
        (0, max(1 << (size - 1).bit_length(), least) - size)
        for size, least in zip(channel.shape, (32, 16), strict=True)
    ]
    vectors = {name: np.pad(getattr(channel, name), extra[:1]) for name in ("scale", "entropies")}
    return replace(channel, matrix=np.pad(channel.matrix, extra), **vectors)


def climb(rule: Rule, problem: Problem, start: Array | None, tol: float, restarts: bool) -> Iterator[Progress]:
    rows, outcomes = problem.channel.shape
    operator: Any = problem.channel.operator()
    if is_dataclass(operator):
        _register(type(operator))  # type: ignore[arg-type]
        operator = _padded(operator)  # type: ignore[arg-type]
    padding = (0, 0 if operator is None else operator.shape[0] - rows)
    mask = np.pad(np.zeros(rows), padding, constant_values=-np.inf)
    excess = None if problem.excess is None else np.pad(problem.excess, padding)
    logits = np.zeros(rows) if start is None else np.log(start + min(1e-2, 10 * tol) / rows)
    with jax.enable_x64(True):
        if operator is not None and jax.process_count() == 1:
            operator = jax.tree.map(jnp.asarray, operator)
        operator = _Hosted(problem.channel) if operator is None else operator
        carry = _init(rule, np.pad(logits, padding))
    chunk = int(np.clip(2**30 // (rows * min(outcomes, 2**16)), 4, _CHUNK))
    for taken in range(0, rule.max_steps, chunk):
        with jax.enable_x64(True):
            carry, *rest = _steps(
                rule, restarts, operator, excess, mask, carry, min(chunk, rule.max_steps - taken), tol
            )
            done, history, weights = map(np.asarray, rest)
        if taken and not np.isfinite(history).all():
            return
        yield Progress(weights[:rows] / weights[:rows].sum(), *history[:done].T)
        if history[done - 1, 1] - history[done - 1, 0] <= min(tol, 1e-15):
            return

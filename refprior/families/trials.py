"""The families that count trials of a given probability."""

from dataclasses import KW_ONLY, dataclass
from math import inf

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from refprior.arrays import Array, Value
from refprior.families.family import NONNEGATIVE, POSITIVE, PROBABILITY, Domain, as_real
from refprior.families.probability import ManyCells, TwoCells

_SUM_TOLERANCE = 1e-6  # probabilities that were typed to seven digits, or worked out in float32, still pass


def _pair(successes: Value, failures: Value) -> Value:
    return jnp.stack(jnp.broadcast_arrays(successes, failures), axis=-1)


@dataclass(frozen=True, eq=False)
class Bernoulli(TwoCells):
    """1 with probability ``p``, else 0. Give exactly one of the arguments.

    Args:
        p: the probability of 1.
        logit: z with p = expit(z). Both tails are exact for any z.
        probit: z with p = Φ(z), likewise.
    """

    p: Value = None
    _: KW_ONLY
    logit: Value = None
    probit: Value = None
    spellings = ("p", "logit", "probit")
    domains = (PROBABILITY,)
    ends = (0, 1)

    def log_density(self, x: Value) -> Value:
        return jnp.where(x == 1, *self.logs())

    def tally(self, data: Array) -> Value:
        return _pair(data.sum(0), len(data) - data.sum(0))

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        (p,) = arguments
        return [[(p * (1 - p)) ** -0.5]]


@dataclass(frozen=True, eq=False)
class Binomial(TwoCells):
    """The number of successes in a known number of trials. Give exactly one of ``p``, ``logit`` and ``probit``.

    Args:
        trials: a whole number.
        p: the probability of a success.
        logit: z with p = expit(z). Both tails are exact for any z.
        probit: z with p = Φ(z), likewise.
    """

    trials: Value
    p: Value = None
    _: KW_ONLY
    logit: Value = None
    probit: Value = None
    spellings = ("p", "logit", "probit")
    domains = (NONNEGATIVE, PROBABILITY)

    @property
    def information_count(self) -> Value:
        return as_real(self.trials)

    def bounds(self) -> tuple[Value, Value]:
        return 0, self.trials if np.isscalar(self.trials) else as_real(self.trials)

    def log_density(self, x: Value) -> Value:
        rest = self.trials - x
        ways = gammaln(self.trials + 1) - gammaln(x + 1.0) - gammaln(rest + 1)
        return ways + self.log_trials(x, rest)

    def tally(self, data: Array) -> Value:
        return _pair(data.sum(0), len(data) * as_real(self.trials) - data.sum(0))

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        trials, p = arguments
        return [[0.0, (trials / (p * (1 - p))) ** 0.5]]

    @staticmethod
    def fault(*arguments: Array) -> tuple[Array, str]:
        trials = arguments[0]
        return (trials % 1 != 0) | (trials != trials[:1]), "trials must be a known whole number"


@dataclass(frozen=True, eq=False)
class NegativeBinomial(TwoCells):
    """The number of failures before a number of successes.

    Args:
        successes: above 0; it need not be whole.
        p: the probability of a success.
    """

    successes: Value
    p: Value
    domains = (POSITIVE, Domain(0, 1, (False, True), "above 0 and at most 1"))
    ends = (0, inf)
    information_power = 2

    @property
    def information_count(self) -> Value:
        return as_real(self.successes)

    def log_density(self, x: Value) -> Value:
        ways = gammaln(x + self.successes) - gammaln(self.successes) - gammaln(x + 1.0)
        return ways + self.log_trials(self.successes, x)

    def tally(self, data: Array) -> Value:
        return _pair(len(data) * as_real(self.successes), data.sum(0))

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        successes, p = arguments
        return [[None, (successes / (1 - p)) ** 0.5 / p]]


@dataclass(frozen=True, eq=False)
class Categorical(ManyCells):
    """An index from 0. Give exactly one of the arguments.

    Args:
        probs: the probability of each index, along the last axis.
        logits: z with probs = softmax(z). The smallest probability is exact for any z.
    """

    probs: Value = None
    _: KW_ONLY
    logits: Value = None
    domains = (PROBABILITY,)

    def bounds(self) -> tuple[Value, Value]:
        return 0, self._given().shape[-1] - 1

    def log_density(self, x: Value) -> Value:
        logs = self.cells().log()
        chosen = jnp.asarray(x)[..., None] == jnp.arange(logs.shape[-1])
        return jnp.where(chosen, logs, -inf).max(-1)

    def tally(self, data: Array) -> Value:
        return np.stack([(data == index).sum(0) for index in range(self.bounds()[1] + 1)], axis=-1)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        cells = range(len(arguments))
        return [[arguments[i] ** -0.5 if i == j else 0.0 for j in cells] for i in cells]

    @staticmethod
    def fault(*arguments: Array) -> tuple[Array, str]:
        return np.abs(sum(arguments) - 1) > _SUM_TOLERANCE, "probs must sum to 1"

"""The named families."""

from dataclasses import dataclass
from math import inf, log, pi, sqrt

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, log_ndtr

from refprior.arrays import Array, Value
from refprior.families.family import NONNEGATIVE, POSITIVE, REAL, Family, as_real
from refprior.families.special import cholesky2, trigamma, trigamma_excess
from refprior.families.trials import Bernoulli as Bernoulli
from refprior.families.trials import Binomial as Binomial
from refprior.families.trials import Categorical as Categorical
from refprior.families.trials import NegativeBinomial as NegativeBinomial


def _times_log(x: Value, y: Value) -> Value:
    """x log y, with the value and the gradient 0 where x is 0."""
    return x * jnp.log(jnp.where(x == 0, 1, y))


def _pair(first: float, second: float, data: Array) -> tuple[Array, Array]:
    return np.array([first, second]), np.full(2, len(data) / 2)


@dataclass(frozen=True, eq=False)
class Poisson(Family):
    """A count with the mean ``rate``."""

    rate: Value
    domains = (NONNEGATIVE,)
    discrete = True
    ends = (0, inf)

    def log_density(self, x: Value) -> Value:
        return _times_log(x, self.rate) - self.rate - gammaln(x + 1.0)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        return [[arguments[0] ** -0.5]]


@dataclass(frozen=True, eq=False)
class Normal(Family):
    """Mean ``mu`` and standard deviation ``sigma``."""

    mu: Value
    sigma: Value
    domains = (REAL, POSITIVE)

    def log_density(self, x: Value) -> Value:
        return -(((x - self.mu) / self.sigma) ** 2) / 2 - jnp.log(self.sigma) - log(2 * pi) / 2

    def log_survival(self, limit: Value) -> Value:
        return log_ndtr((self.mu - limit) / self.sigma)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        return [[1 / arguments[1], 0.0], [0.0, sqrt(2) / arguments[1]]]

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        return _pair(data.mean() - data.std(), data.mean() + data.std(), data)


@dataclass(frozen=True, eq=False)
class LogNormal(Normal):
    """The exponential of ``Normal(mu, sigma)``."""

    ends = (0, inf)
    touches_ends = False

    def log_density(self, x: Value) -> Value:
        return jnp.where(x > 0, super().log_density(jnp.log(x)) - jnp.log(x), -inf)

    def log_survival(self, limit: Value) -> Value:
        return super().log_survival(jnp.log(limit))

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        logs, weights = Normal.condense(np.log(data))
        return np.exp(logs), weights


@dataclass(frozen=True, eq=False)
class Exponential(Family):
    """A waiting time with the mean 1 / ``rate``."""

    rate: Value
    domains = (POSITIVE,)
    ends = (0, inf)

    def log_density(self, x: Value) -> Value:
        return jnp.log(self.rate) - self.rate * x

    def log_survival(self, limit: Value) -> Value:
        return -self.rate * limit

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        return [[1 / arguments[0]]]

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        return np.array([data.mean()]), np.array([len(data)])


@dataclass(frozen=True, eq=False)
class Gamma(Family):
    """Mean ``shape`` / ``rate``."""

    shape: Value
    rate: Value
    domains = (POSITIVE, POSITIVE)
    ends = (0, inf)
    touches_ends = False

    def log_density(self, x: Value) -> Value:
        power = self.shape * jnp.log(self.rate) + (self.shape - 1) * jnp.log(jnp.maximum(x, 1e-307))
        return power - self.rate * x - gammaln(self.shape)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        shape, rate = arguments
        return [[trigamma_excess(shape) ** 0.5, 0.0], [-(shape**-0.5), shape**0.5 / rate]]

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        mean, geometric = data.mean(), np.exp(np.log(data).mean())
        upper = mean + np.sqrt(max(mean**2 - geometric**2, 0))
        return _pair(geometric**2 / upper, upper, data)


@dataclass(frozen=True, eq=False)
class Beta(Family):
    """A proportion with the mean ``a`` / (``a`` + ``b``)."""

    a: Value
    b: Value
    domains = (POSITIVE, POSITIVE)
    ends = (0, 1)
    touches_ends = False

    def _log_beta(self) -> Value:
        return gammaln(self.a) + gammaln(self.b) - gammaln(self.a + self.b)

    def log_density(self, x: Value) -> Value:
        log_x, log_rest = (jnp.log(jnp.maximum(part, 1e-307)) for part in (x, 1 - x))
        return (self.a - 1) * log_x + (self.b - 1) * log_rest - self._log_beta()

    def log_density_of_logit(self, y: Value) -> Value:
        """Keeps the mass that lies closer to 1 than a float can."""
        return -self.a * jnp.logaddexp(0, -y) - self.b * jnp.logaddexp(0, y) - self._log_beta()

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        a, b = arguments
        first, second, both = trigamma(a), trigamma(b), trigamma(a + b)
        return cholesky2(first - both, -both, first * second - both * (first + second))


@dataclass(frozen=True, eq=False)
class Weibull(Family):
    """A lifetime that exceeds x with probability exp(-(x / ``scale``) ** ``shape``)."""

    shape: Value
    scale: Value
    domains = (POSITIVE, POSITIVE)
    ends = (0, inf)
    touches_ends = False

    def log_density(self, x: Value) -> Value:
        z = jnp.log(jnp.maximum(x, 1e-307)) - jnp.log(self.scale)
        return jnp.log(self.shape / self.scale) + (self.shape - 1) * z - jnp.exp(self.shape * z)

    def log_survival(self, limit: Value) -> Value:
        return -((limit / self.scale) ** self.shape)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        shape, scale = arguments
        return [[pi / sqrt(6) / shape, 0.0], [(np.euler_gamma - 1) / shape, shape / scale]]


@dataclass(frozen=True, eq=False)
class Cauchy(Family):
    """Median ``mu`` and half-width ``sigma``."""

    mu: Value
    sigma: Value
    domains = (REAL, POSITIVE)

    def log_density(self, x: Value) -> Value:
        return -jnp.log1p(((x - self.mu) / self.sigma) ** 2) - jnp.log(pi * self.sigma)

    def log_survival(self, limit: Value) -> Value:
        return jnp.log(jnp.arctan2(self.sigma, limit - self.mu) / pi)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        entry = sqrt(0.5) / arguments[1]
        return [[entry, 0.0], [0.0, entry]]


@dataclass(frozen=True, eq=False)
class StudentT(Family):
    """Student's t with ``df`` degrees of freedom, shifted by ``mu`` and scaled by ``sigma``."""

    df: Value
    mu: Value
    sigma: Value
    domains = (POSITIVE, REAL, POSITIVE)

    def log_density(self, x: Value) -> Value:
        half = (self.df + 1) / 2
        peak = gammaln(half) - gammaln(self.df / 2) - jnp.log(pi * self.df) / 2 - jnp.log(self.sigma)
        return peak - half * jnp.log1p(((x - self.mu) / self.sigma) ** 2 / self.df)

    @staticmethod
    def fisher_root(*arguments: Value) -> list[list[Value]]:
        df, _, sigma = arguments
        scale = (2 * df / (df + 3)) ** 0.5
        cross = -2 / ((df + 1) * (df + 3)) / scale
        # The information in df is a difference of terms df³ times larger; they cancel exactly in 1/x.
        excess = (trigamma_excess(df / 2) - trigamma_excess((df + 1) / 2)) / 4
        alone = abs(excess - 1 / (df * (df + 1) * (df + 3)) - cross**2) ** 0.5
        return [[alone, 0.0, 0.0], [0.0, ((df + 1) / (df + 3)) ** 0.5 / sigma, 0.0], [cross, 0.0, scale / sigma]]


@dataclass(frozen=True, eq=False)
class Uniform(Family):
    """Even between ``low`` and ``high``."""

    low: Value
    high: Value
    domains = (REAL, REAL)

    def bounds(self) -> tuple[Value, Value]:
        return as_real(self.low), as_real(self.high)

    def log_density(self, x: Value) -> Value:
        return jnp.zeros_like(x) - jnp.log(self.high - self.low)

    def log_survival(self, limit: Value) -> Value:
        return jnp.log(jnp.clip((self.high - limit) / (self.high - self.low), 0, 1))

    @staticmethod
    def fault(*arguments: Array) -> tuple[Array, str]:
        return arguments[0] > arguments[1], "low must be below high"

    @staticmethod
    def condense(data: Array) -> tuple[Array, Array]:
        return _pair(data.min(), data.max(), data)

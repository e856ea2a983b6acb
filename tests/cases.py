"""One model for each family and wrapper, each beside the same law in SciPy. A new family needs one row in CASES."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from scipy import special, stats

import refprior as rp


@dataclass(frozen=True, eq=False)
class Case:
    """A model of one parameter, t.

    Args:
        likelihood: the model's function.
        config: the same, as a config writes it.
        law: from t to SciPy's distribution of one observation's ``statistic``, before any censoring.
        ends: the range of t.
        data: a few observations.
        statistic: from the data to a sufficient number for each observation.
        above: the limit at which the law is censored.
        priors: for each parameter with a known prior, that prior and its text in a config.
        irregular: for a support that moves with t, the reference prior's density, unnormalised.
        sampled: whether the optimum comes from draws, and so has a tolerance of its own.
    """

    likelihood: Callable
    config: str
    law: Callable
    ends: tuple
    data: object
    statistic: Callable = np.asarray
    above: float = inf
    priors: dict = field(default_factory=dict)
    irregular: Callable | None = None
    sampled: bool = False

    def model(self):
        return rp.Model(self.likelihood, t=self.ends, **{name: prior for name, (prior, _) in self.priors.items()})


def genotypes(t):
    return jnp.stack([(1 - t) ** 2, 2 * t * (1 - t), t**2])


CHANCE, RATE, PLACE = (0.1, 0.9), (0.5, 4.0), (-2.0, 2.0)
FLIPS, COUNTS, TIMES, PLACES = [1, 0, 1], [1, 0, 3], [0.5, 1.2, 0.8], [-0.4, 1.3, 0.6]
COVARIANCE = np.array([[1, 0.5], [0.5, 1]])

# fmt: off
CASES = {
    "Bernoulli": Case(lambda t: rp.Bernoulli(t), "Bernoulli(t)", stats.bernoulli, CHANCE, FLIPS),
    "Binomial": Case(lambda t: rp.Binomial(5, t), "Binomial(5, t)", lambda t: stats.binom(5, t), CHANCE, COUNTS),
    "Bernoulli-logit": Case(
        lambda t: rp.Bernoulli(logit=t), "Bernoulli(logit=t)",
        lambda t: stats.bernoulli(special.expit(t)), PLACE, FLIPS),
    "Bernoulli-probit": Case(
        lambda t: rp.Bernoulli(probit=t), "Bernoulli(probit=t)",
        lambda t: stats.bernoulli(special.ndtr(t)), PLACE, FLIPS),
    "Binomial-logit": Case(
        lambda t: rp.Binomial(5, logit=t), "Binomial(5, logit=t)",
        lambda t: stats.binom(5, special.expit(t)), PLACE, COUNTS),
    "Binomial-probit": Case(
        lambda t: rp.Binomial(5, probit=t), "Binomial(5, probit=t)",
        lambda t: stats.binom(5, special.ndtr(t)), PLACE, COUNTS),
    "NegativeBinomial": Case(
        lambda t: rp.NegativeBinomial(2.5, t), "NegativeBinomial(2.5, t)",
        lambda t: stats.nbinom(2.5, t), (0.3, 0.9), COUNTS),
    "Poisson": Case(lambda t: rp.Poisson(t), "Poisson(t)", stats.poisson, RATE, COUNTS),
    "Categorical": Case(
        lambda t: rp.Categorical(genotypes(t)), "Categorical([(1 - t)**2, 2 * t * (1 - t), t**2])",
        lambda t: stats.binom(2, t), CHANCE, [2, 0, 1]),
    "Categorical-logits": Case(
        lambda t: rp.Categorical(logits=[0, t + np.log(2), 2 * t]), "Categorical(logits=[0, t + log(2), 2 * t])",
        lambda t: stats.binom(2, special.expit(t)), PLACE, [2, 0, 1]),
    "Normal": Case(lambda t: rp.Normal(t, 0.7), "Normal(t, 0.7)", lambda t: stats.norm(t, 0.7), PLACE, PLACES),
    "LogNormal": Case(lambda t: rp.LogNormal(0, t), "LogNormal(0, t)", stats.lognorm, (0.3, 2.0), TIMES),
    "Exponential": Case(lambda t: rp.Exponential(t), "Exponential(t)", lambda t: stats.expon(0, 1 / t), RATE, TIMES),
    "Gamma": Case(lambda t: rp.Gamma(t, 2), "Gamma(t, 2)", lambda t: stats.gamma(t, 0, 0.5), RATE, TIMES),
    "Beta": Case(lambda t: rp.Beta(t, 2), "Beta(t, 2)", lambda t: stats.beta(t, 2), (1.0, 4.0), [0.5, 0.2, 0.8]),
    "Weibull": Case(
        lambda t: rp.Weibull(1.5, t), "Weibull(1.5, t)", lambda t: stats.weibull_min(1.5, 0, t), RATE, TIMES),
    "Cauchy": Case(lambda t: rp.Cauchy(t, 1), "Cauchy(t, 1)", stats.cauchy, PLACE, PLACES),
    "StudentT": Case(lambda t: rp.StudentT(4, 0, t), "StudentT(4, 0, t)", lambda t: stats.t(4, 0, t), RATE, PLACES),
    "Uniform": Case(
        lambda t: rp.Uniform(0, t), "Uniform(0, t)", lambda t: stats.uniform(0, t), RATE, TIMES,
        irregular=lambda t: 1 / t),
    "Censored-closed-form": Case(
        lambda t: rp.Censored(rp.Exponential(t), above=1.2), "Censored(Exponential(t), above=1.2)",
        lambda t: stats.expon(0, 1 / t), RATE, TIMES, above=1.2),
    "Censored-continuous": Case(
        lambda t: rp.Censored(rp.Gamma(2, t), above=1.2), "Censored(Gamma(2, t), above=1.2)",
        lambda t: stats.gamma(2, 0, 1 / t), RATE, TIMES, above=1.2),
    "Censored-discrete": Case(
        lambda t: rp.Censored(rp.Poisson(t), above=3), "Censored(Poisson(t), above=3)",
        stats.poisson, RATE, COUNTS, above=3),
    "Density": Case(
        lambda t: rp.Density(lambda x: t - x - 2 * jnp.logaddexp(0, t - x)), "Density(t - x - 2 * softplus(t - x))",
        stats.logistic, PLACE, PLACES),
    "Mass": Case(
        lambda t: rp.Mass(lambda k: k * jnp.log1p(-t) + jnp.log(t)), "Mass(k * log1p(-t) + log(t), [0, inf])",
        lambda t: stats.geom(t, -1), (0.3, 0.9), COUNTS),
    "numpyro-scalar": Case(lambda t: dist.Gumbel(t, 1.0), "numpyro.Gumbel(t, 1)", stats.gumbel_r, PLACE, PLACES),
    "numpyro-vector": Case(
        lambda t: dist.MultivariateNormal(t * jnp.ones(2), COVARIANCE),
        "numpyro.MultivariateNormal([t, t], [[1, 0.5], [0.5, 1]])",
        lambda t: stats.norm(t, 0.75**0.5), PLACE, [[0.1, 0.9], [-0.3, 0.4]], lambda data: np.mean(data, 1),
        sampled=True),
    "numpyro-counts": Case(
        lambda t: dist.Multinomial(3, genotypes(t)),
        "numpyro.MultinomialProbs([(1 - t)**2, 2 * t * (1 - t), t**2], 3)",
        lambda t: stats.binom(6, t), CHANCE, [[1, 2, 0], [0, 1, 2]], lambda data: np.dot(data, [0, 1, 2]),
        sampled=True),
    "tuple": Case(
        lambda t: (rp.Bernoulli(t), rp.Binomial(3, t)), "[Bernoulli(t), Binomial(3, t)]",
        lambda t: stats.binom(4, t), CHANCE, (FLIPS, COUNTS), lambda data: np.sum(data, 0)),
    "known-prior": Case(
        lambda t, b: rp.Poisson(t * b), "Poisson(t * b)", lambda t: stats.nbinom(4, 4 / (4 + t)), RATE, [2],
        priors={"b": (rp.Gamma(4, 4), "Gamma(4, 4)")}),
}
# fmt: on

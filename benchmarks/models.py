"""The models that are timed."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import expit
from numpy import inf, pi

import refprior as rp

DOSES = np.array([-0.86, -0.3, -0.05, 0.73])
SCHOOLS = np.array([15, 10, 16, 11, 9, 11, 10, 18])

coin = rp.Model(rp.Bernoulli, p=(0, 1))
# Each spans about π standard errors of one observation, as the coin does.
LINES = {
    "binomial": coin,
    "Poisson": rp.Model(rp.Poisson, rate=(0, 2.5)),
    "normal": rp.Model(rp.Normal, mu=(-1.6, 1.6), sigma=1),
    "exponential": rp.Model(rp.Exponential, rate=(1, 23)),
}
trinomial = rp.Model(lambda a, b: rp.Categorical([a, b, 1 - a - b]), a=(0, 1), b=lambda a: (0, 1 - a))
boxed_normal = rp.Model(rp.Normal, mu=(-1, 1), sigma=(0.5, 2))
normal = rp.Model(rp.Normal, mu=(-inf, inf), sigma=(0, inf))
gamma = rp.Model(rp.Gamma, shape=(0, inf), rate=(0, inf))
on_off = rp.Model(lambda s, b: (rp.Poisson(s + b), rp.Poisson(2 * b)), s=(0, 10), b=(0.5, 5))
dose_response = rp.Model(lambda a, b: rp.Bernoulli(expit(a + b * DOSES)), a=(-4, 4), b=(0, 10))
cauchy = rp.Model(rp.Cauchy, mu=(-3, 3), sigma=1)
uniform = rp.Model(rp.Uniform, low=0, high=(1, 4))
uniform_square = rp.Model(lambda t: rp.Uniform(t, t**2), t=(1, inf))
laplace = rp.Model(lambda m: rp.Density(lambda x: -jnp.abs(x - m) - jnp.log(2)), m=(-3, 3))
censored = rp.Model(lambda k, s: rp.Censored(rp.Weibull(k, s), above=2), k=(0.8, 3), s=(0.5, 3))
wide_normal = rp.Model(rp.Normal, mu=(-12, 12), sigma=1)
ld50 = rp.Model(lambda m, c: rp.Binomial(5, expit(jnp.exp(c) * (DOSES - m))), m=(-2, 2), c=(-4, 6))
schools = rp.Model(lambda mu, tau: rp.Normal(mu, jnp.sqrt(SCHOOLS**2 + tau**2)), mu=(-inf, inf), tau=(0, inf))
arms = rp.Model(lambda p, q: (rp.Binomial(8, p), rp.Binomial(9, q)), p=(0, 1), q=(0, 1))
difference = rp.Model(
    lambda d, q: (rp.Binomial(8, q + d), rp.Binomial(9, q)),
    d=(-1, 1),
    q=lambda d: (jnp.maximum(0, -d), jnp.minimum(1, 1 - d)),
)
length = rp.Model(
    lambda r, t, u: rp.Normal(r * jnp.stack([jnp.sin(t) * jnp.cos(u), jnp.sin(t) * jnp.sin(u), jnp.cos(t)]), 1),
    r=(0, inf),
    t=(0, pi),
    u=(-pi, pi),
)


def signal(background: object, top: float = inf) -> rp.Model:
    return rp.Model(lambda s, b: rp.Poisson(s + b), s=(0, top), b=background)


def decays(count: int, times: np.ndarray) -> rp.Model:
    ranges = {"a": (0, 5), "b": lambda a: (a, 5), "c": lambda b: (b, 5), "d": lambda c: (c, 5)}
    return rp.Model(
        lambda **rates: rp.Normal(sum(jnp.exp(-rate * times) for rate in rates.values()) / count, 0.1),
        **dict(list(ranges.items())[:count]),
    )


def regression(size: int) -> tuple[rp.Model, dict[str, float]]:
    """A logistic regression with this many coefficients, and a point of it."""
    design, names = np.random.default_rng(0).normal(size=(4 * size, size)), [f"b{k}" for k in range(size)]
    model = rp.Model(
        lambda **b: rp.Bernoulli(expit(design @ jnp.stack([b[name] for name in names]))),
        **dict.fromkeys(names, (-inf, inf)),
    )
    return model, dict.fromkeys(names, 0.1)

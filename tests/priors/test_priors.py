import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpy import inf, pi, sqrt
from scipy import special, stats

import refprior as rp
from tests.helpers import coin, normal, signal, trinomial

S = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
POSITIVE, LINE = (0, inf), (-inf, inf)
RATIO = rp.Model(lambda phi, sigma: rp.Normal(phi * sigma, sigma), phi=LINE, sigma=POSITIVE)
GAMMA = rp.Model(lambda a, b: rp.Gamma(a, b), a=POSITIVE, b=POSITIVE)
WEIBULL = rp.Model(lambda k, eta: rp.Weibull(k, eta), k=POSITIVE, eta=POSITIVE)
SCHOOLS = rp.Model(lambda mu, tau: rp.Normal(mu, jnp.sqrt(S**2 + tau**2)), mu=LINE, tau=POSITIVE)
LENGTH = rp.Model(
    lambda r, t, u: rp.Normal(r * jnp.stack([jnp.sin(t) * jnp.cos(u), jnp.sin(t) * jnp.sin(u), jnp.cos(t)]), 1),
    r=POSITIVE,
    t=(0, pi),
    u=(-pi, pi),
)
TRIANGULAR = rp.Model(
    lambda m: rp.Density(lambda x: jnp.log(jnp.where(x < m, 2 * x / m, 2 * (1 - x) / (1 - m))), (0, 1)), m=(0, 1)
)


def trigamma(x):
    return special.polygamma(1, x)


def precisions(tau, power):
    return ((S**2 + tau[:, None] ** 2) ** -power).sum(1)


# The model, the order (None for Jeffreys' prior), the density up to a constant, and whether it is proper.
REGULAR = [
    (coin(), None, lambda p: (p * (1 - p)) ** -0.5, True),
    (coin(), ["p"], lambda p: (p * (1 - p)) ** -0.5, True),
    (signal(), ["s"], lambda s: (s + 3) ** -0.5, False),
    (rp.Model(rp.NegativeBinomial, successes=3, p=(0, 1)), None, lambda p: 1 / (p * sqrt(1 - p)), False),
    (normal(sigma=1), ["mu"], np.ones_like, False),
    (normal(mu=0), ["sigma"], lambda sigma: 1 / sigma, False),
    (normal(), None, lambda mu, sigma: sigma**-2, False),
    (normal(), ["mu", "sigma"], lambda mu, sigma: 1 / sigma, False),
    (normal(), ["sigma"], lambda mu, sigma: 1 / sigma, False),
    (normal(), [["mu", "sigma"]], lambda mu, sigma: sigma**-2, False),
    (normal((-1, 1), (0.01, 9)), ["mu"], lambda mu, sigma: 1 / sigma, True),
    (RATIO, None, lambda phi, sigma: 1 / sigma, False),
    (RATIO, ["phi"], lambda phi, sigma: 1 / (sigma * sqrt(2 + phi**2)), False),
    (GAMMA, None, lambda a, b: sqrt(a * trigamma(a) - 1) / b, False),
    (GAMMA, ["a", "b"], lambda a, b: sqrt(trigamma(a) - 1 / a) / b, False),
    (GAMMA, ["b", "a"], lambda a, b: sqrt(trigamma(a)) / b, False),
    (WEIBULL, None, lambda k, eta: 1 / eta, False),
    (WEIBULL, ["k"], lambda k, eta: 1 / (k * eta), False),
    (WEIBULL, ["eta"], lambda k, eta: 1 / (k * eta), False),
    (trinomial(), None, lambda a, b: (a * b * (1 - a - b)) ** -0.5, True),
    (trinomial(), ["a", "b"], lambda a, b: (a * b * (1 - a - b) * (1 - a)) ** -0.5, True),
    (trinomial(), ["b", "a"], lambda a, b: (a * b * (1 - a - b) * (1 - b)) ** -0.5, True),
    (LENGTH, None, lambda r, t, u: r**2 * np.sin(t), False),
    (LENGTH, ["r"], lambda r, t, u: np.sin(t), False),
    (SCHOOLS, None, lambda mu, tau: tau * sqrt(precisions(tau, 1) * precisions(tau, 2)), False),
    (SCHOOLS, ["mu", "tau"], lambda mu, tau: tau * sqrt(precisions(tau, 2)), False),
    (rp.Model(lambda a, b: dist.Gumbel(a, b), a=LINE, b=POSITIVE), ["a"], lambda a, b: 1 / b, False),
    (TRIANGULAR, ["m"], lambda m: (m * (1 - m)) ** -0.5, True),
]


@pytest.mark.parametrize(("model", "order", "density", "proper"), REGULAR)
def test_known_priors(model, order, density, proper):
    prior = rp.jeffreys(model) if order is None else rp.reference(model, order)
    bounded = any(axis.kind == "finite" for axis in model.space.axes)
    values = np.exp(np.random.default_rng(0).uniform(-3.5, -0.7 if bounded else 4, (len(model.names), 20)))
    excess = prior.logpdf(**dict(zip(model.names, values, strict=True))) - np.log(density(*values))
    assert np.ptp(excess) < 1e-6
    assert prior.proper == proper


@pytest.mark.parametrize(
    ("likelihood", "ends", "density"),
    [
        (lambda t: rp.Uniform(0, t), POSITIVE, lambda t: 1 / t),
        (lambda t: rp.Density(lambda x: t - x, (t, inf)), LINE, np.ones_like),
        (
            lambda t: rp.Uniform(t, t**2),
            (1, inf),
            lambda t: (2 * t - 1) / (t * (t - 1)) * np.exp(special.digamma(2 * t / (2 * t - 1))),
        ),
    ],
)
def test_irregular_models(likelihood, ends, density):
    model, t = rp.Model(likelihood, t=ends), np.geomspace(1.05, 30, 12)
    assert np.ptp(rp.reference(model).logpdf(t=t) - np.log(density(t))) < 1e-4
    with pytest.raises(ValueError, match=r"support .* moves"):
        rp.jeffreys(model)


def test_a_known_prior_is_integrated_out():
    density = rp.reference(signal(rp.Gamma(4, 0.4), 40)).pdf(s=np.array([0, 1, 10]))
    assert density[1:] / density[0] == pytest.approx([0.96020, 0.78282], abs=5e-6)


def test_a_proper_prior_is_a_distribution():
    prior, truth, x = rp.jeffreys(coin()), stats.beta(0.5, 0.5), np.array([1e-9, 0.01, 0.5, 0.93])
    marginal = prior.marginal("p")
    assert prior.pdf(p=x) == pytest.approx(truth.pdf(x), rel=1e-7)
    assert list(prior.pdf(p=[-1, 0, 2])) == [0, inf, 0]
    for method in ("pdf", "cdf", "ppf"):
        assert getattr(marginal, method)(x[1:]) == pytest.approx(getattr(truth, method)(x[1:]), rel=1e-6)
    assert (marginal.mean(), marginal.std()) == pytest.approx((0.5, truth.std()), abs=1e-7)
    assert marginal.interval(0.9) == pytest.approx(truth.interval(0.9), abs=1e-7)
    assert prior.entropy() == pytest.approx(truth.entropy(), abs=1e-5)
    assert prior.weights @ prior.points["p"] ** 2 == pytest.approx(3 / 8, abs=1e-7)
    for draws in (prior.sample(5000)["p"], marginal.rvs(5000, random_state=0)):
        assert stats.kstest(draws, truth.cdf).pvalue > 1e-3


def test_marginals_on_the_simplex():
    prior, x = rp.reference(trinomial(), ["a", "b"]), np.array([0.1, 0.6])
    assert prior.pdf(a=0.2, b=0.3) == pytest.approx((0.2 * 0.3 * 0.5 * 0.8) ** -0.5 / pi**2, rel=1e-6)
    assert prior.marginal("a").cdf(x) == pytest.approx(stats.beta.cdf(x, 0.5, 0.5), abs=1e-6)
    assert rp.jeffreys(trinomial()).marginal("b").cdf(x) == pytest.approx(stats.beta.cdf(x, 0.5, 1), abs=1e-4)
    assert rp.flat(trinomial()).marginal(lambda a, b: a + b).cdf(x) == pytest.approx(x**2, abs=1e-4)


def test_jax_differentiates_the_reference_prior():
    prior = rp.reference(RATIO, ["phi"])
    slopes = jax.jit(jax.grad(lambda v: prior.logpdf(phi=v[0], sigma=v[1])))(jnp.array([1.0, 2.0]))
    assert np.asarray(slopes) == pytest.approx([-1 / 3, -1 / 2], abs=1e-3)


def test_jeffreys_in_sixty_dimensions():
    names = [f"r{k}" for k in range(60)]
    model = rp.Model(
        lambda **r: rp.Poisson(jnp.stack([r[k] for k in names]).cumsum()), **dict.fromkeys(names, POSITIVE)
    )
    values = np.random.default_rng(0).uniform(0.5, 2, (60, 3))
    logs = rp.jeffreys(model).logpdf(**dict(zip(names, values, strict=True)))
    assert logs == pytest.approx(-np.log(values.cumsum(0)).sum(0) / 2)


def test_a_proper_prior_in_ten_dimensions_is_normalised():
    point = dict.fromkeys("abcdefghij", 0.5)
    model = rp.Model(lambda **p: rp.Bernoulli(jnp.stack(list(p.values()))), **dict.fromkeys(point, (0, 1)))
    assert rp.jeffreys(model).logpdf(**point) == pytest.approx(10 * np.log(2 / pi), abs=1e-4)


def test_refusals():
    blind = rp.Model(lambda a, b: rp.Normal(a + b, 1), a=(0, 1), b=(0, 1))
    for make in (rp.jeffreys, lambda model: rp.reference(model, ["a"])):
        with pytest.raises(ValueError, match=r"not identifiable.*a by [+-]1, b by [+-]1"):
            make(blind)
    with pytest.raises(ValueError, match="pass order"):
        rp.reference(normal())
    with pytest.raises(ValueError, match="did you mean 'sigma'"):
        rp.reference(normal(), ["sigm"])
    with pytest.raises(ValueError, match="improper"):
        rp.flat(normal()).sample(3)


@pytest.mark.parametrize(
    ("ends", "constraints", "truth"),
    [
        ((2, 5), [], stats.uniform(2, 3)),
        (POSITIVE, [(lambda x: x, 2.0)], stats.expon(scale=2)),
        (LINE, [(lambda x: x, 1.0), (lambda x: x**2, 5.0)], stats.norm(1, 2)),
        (POSITIVE, [(lambda x: x, 3.0), (lambda x: jnp.log(x), special.digamma(3))], stats.gamma(3)),
    ],
)
def test_maximum_entropy(ends, constraints, truth):
    prior, x = rp.maxent({"x": ends}, constraints), truth.ppf([0.01, 0.5, 0.9])
    assert prior.pdf(x=x) == pytest.approx(truth.pdf(x), rel=1e-6)
    assert prior.entropy() == pytest.approx(truth.entropy(), abs=1e-6)


@pytest.mark.parametrize("ends", [(0, 1), LINE])
def test_impossible_moments(ends):
    with pytest.raises(ValueError, match="no density"):
        rp.maxent({"x": ends}, [(lambda x: x, 2.0)])

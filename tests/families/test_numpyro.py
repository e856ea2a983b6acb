from math import inf

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions import transforms
from scipy import integrate, special, stats

import refprior as rp

LAGS = np.abs(np.subtract.outer(np.arange(10), np.arange(10)))


def shifted(base, by, scale=1.0):
    return dist.TransformedDistribution(base, transforms.AffineTransform(by, scale))


def information(likelihood, t, ends=(0.05, 0.95)):
    return rp.fisher_information(rp.Model(likelihood, t=ends), t=t).item()


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.filterwarnings("ignore:the posterior of a is cut off")
@pytest.mark.parametrize(
    ("likelihood", "data", "sign"),
    [
        (lambda a: shifted(dist.Exponential(jnp.ones(2)).to_event(1), a), [[1, 2]], 1),
        slow(lambda a: shifted(dist.Exponential(1.0), a, -1.0), [-1, -2], -1),
        slow(
            lambda a: dist.TransformedDistribution(
                dist.Exponential(jnp.ones(2)).to_event(1), transforms.LowerCholeskyAffine(a * jnp.ones(2), jnp.eye(2))
            ),
            [[1, 2]],
            1,
        ),
    ],
)
def test_a_shift_moves_the_support(likelihood, data, sign):
    marginal = rp.posterior(rp.Model(likelihood, a=(-5, 5)), data, prior="flat").marginal("a")
    assert sign * marginal.mean() == pytest.approx(1 - stats.truncexpon(12, scale=0.5).mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "truth"),
    [
        (lambda t: dist.HurdleGamma(t, 2.0, t), 1 / 0.21 + 0.7 * 2 / 0.09),
        (lambda t: dist.BetaProportion(t, 1.0), special.polygamma(1, [0.3, 0.7]).sum()),
        (lambda t: dist.Multinomial(5, jnp.array([t, 1 - t, 0])), 5 / 0.21),
        slow(lambda t: dist.ZeroInflatedDistribution(dist.DiscreteUniform(2, 5), gate=t), 1 / 0.21),
        slow(lambda t: rp.Censored(dist.HurdleGamma(t, 1.0, t), above=2), 1 / 0.21 - 0.7 * np.expm1(-0.6) / 0.09),
        slow(
            lambda t: dist.MixtureGeneral(
                dist.Categorical(jnp.array([t, 1 - t])), [dist.Uniform(0.0, 1.0), dist.Uniform(2.0, 3.0)]
            ),
            1 / 0.21,
        ),
        slow(lambda t: dist.FoldedDistribution(dist.Exponential(t)), 1 / 0.09),
        slow(lambda t: dist.Geometric(t / 1000, validate_args=True), 1 / 0.09 / (1 - 3e-4)),
        slow(lambda t: dist.TransformedDistribution(dist.Gamma(3.0, t), transforms.PowerTransform(-1.0)), 3 / 0.09),
        slow(lambda t: dist.GaussianRandomWalk(t, 4), 8 / 0.09),
        slow(lambda t: dist.Dirichlet(jnp.array([t, 2.0])), special.polygamma(1, 0.3) - special.polygamma(1, 2.3)),
    ],
)
def test_the_information_of_awkward_distributions(likelihood, truth):
    assert information(likelihood, 0.3) == pytest.approx(truth, rel=1e-7)


@pytest.mark.slow
def test_a_dirichlet_multinomials_information_is_exact():
    counts = [(i, j, 4 - i - j) for i in range(5) for j in range(5 - i)]

    def logs(t):
        return stats.dirichlet_multinomial.logpmf(counts, [t, 2 * t * t, 1], 4)

    truth = np.exp(logs(0.3)) @ ((logs(0.3 + 1e-6) - logs(0.3 - 1e-6)) / 2e-6) ** 2
    found = information(lambda t: dist.DirichletMultinomial(jnp.array([t, 2 * t * t, 1]), 4), 0.3)
    assert found == pytest.approx(truth, rel=1e-7)


@pytest.mark.slow
def test_a_multivariate_students_information_is_exact():
    def log_density(radius, df, scale):
        return stats.multivariate_t.logpdf([radius, 0], shape=scale**2 * np.eye(2), df=df)

    def integrand(radius):
        score = np.array([log_density(radius, *(at + h)) - log_density(radius, *(at - h)) for h in steps])
        return 2 * np.pi * radius * np.exp(log_density(radius, 3, 2)) * np.outer(score, score) / 4e-10

    at = np.array([3, 2])
    steps = 1e-5 * np.eye(2)
    model = rp.Model(lambda df, s: dist.MultivariateStudentT(df, jnp.zeros(2), s * jnp.eye(2)), df=(1, 9), s=(1, 3))
    truth = integrate.quad_vec(integrand, 0, inf, epsrel=1e-7)[0]
    assert rp.fisher_information(model, df=3, s=2) == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("lags", [LAGS, slow(LAGS.astype(float))])
def test_an_autoregression_written_with_powers(lags):
    model = rp.Model(lambda rho: dist.MultivariateNormal(jnp.zeros(10), rho**lags / (1 - rho**2)), rho=(-1, 1))
    assert rp.fisher_information(model, rho=0.6).item() == pytest.approx(15.8203125, rel=1e-12)
    assert rp.fisher_information(model, rho=0).item() == pytest.approx(9, rel=1e-12)
    x = np.array([0.3, 1.1, 0.9, -0.2, 0.4, 1.5, 2.0, 1.2, 0.1, 0.6])

    def density(angle):
        rho = np.sin(angle)
        squares = (1 - rho**2) * x[0] ** 2 + np.square(x[1:] - rho * x[:-1]).sum()
        return np.sqrt(9 - 7 * rho**2) * np.exp(-squares / 2)

    below, above = (integrate.quad(density, *ends)[0] for ends in ((-np.pi / 2, np.pi / 6), (np.pi / 6, np.pi / 2)))
    assert rp.posterior(model, [x]).marginal("rho").cdf(0.5) == pytest.approx(below / (below + above), abs=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        (lambda t: dist.Multinomial(5, jnp.array([t, 0.2, 0.1])), "probs must sum to 1, which fails at t="),
        (lambda t: dist.Laplace(0.0, t - 0.5), "Laplace's scale must not be below 0"),
        (lambda t: dist.MultivariateNormal(0.0, jnp.array([[1, 2 * t], [2 * t, 1]])), "must be positive definite"),
        (lambda t: dist.RightCensoredDistribution(dist.Exponential(t), True), "told which values were censored"),
        (lambda t: dist.IntervalCensoredDistribution(dist.Exponential(t), False, False), "rp.Categorical"),
        (lambda t: dist.Normal(t * jnp.ones(2), 1).mask(np.array([True, False])), "masked components"),
        (lambda t: shifted(dist.Exponential(1.0), t), "support of the data.* moves"),
        slow(lambda t: dist.Kumaraswamy(1.0, t / 5), "so near the upper end"),
    ],
)
def test_a_refusal_gives_the_true_reason(likelihood, message):
    with pytest.raises(rp.InputError, match=message):
        rp.jeffreys(rp.Model(likelihood, t=(0.05, 0.95)))


@pytest.mark.slow
def test_a_monte_carlo_fisher_matrix_states_its_error():
    def likelihood(t):
        return dist.TransformedDistribution(dist.MultivariateNormal(0.0, t * jnp.eye(2)), transforms.ExpTransform())

    model = rp.Model(likelihood, t=(1, 2))
    with pytest.warns(UserWarning, match=r"Monte Carlo mean, which is good to about [12]\.\d%"):
        assert rp.fisher_information(model, t=1.5).item() == pytest.approx(1 / 1.5**2, rel=0.02)
    assert 1e-3 < rp.jeffreys(model).formula.error < 0.02

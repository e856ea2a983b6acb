"""A Fisher determinant is right, or is refused with rounding named as the cause."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from jax.scipy.special import expit, ndtr
from scipy import special

import refprior as rp
from refprior.priors.jeffreys import fisher_of
from refprior.tracing.graph import with_safe_powers

R = (-np.inf, np.inf)
TIMES = np.linspace(1, 5, 26)


def vector_model(family, size, ends):
    names = [f"x{k}" for k in range(size)]
    return rp.Model(lambda **x: family(jnp.stack([x[name] for name in names])), **dict.fromkeys(names, ends))


def powers(size):
    return vector_model(lambda x: rp.Normal((x[:, None] ** TIMES).mean(0), 0.1), size, (0, 1))


def half_log_determinant(root):
    return mp.log(mp.det(root.T * root)) / 2


def exact_powers(x):
    with mp.workdps(120):
        rows = [[10 * mp.mpf(t) * mp.mpf(one) ** (mp.mpf(t) - 1) / len(x) for one in x] for t in TIMES]
        return float(half_log_determinant(mp.matrix(rows)))


@pytest.mark.parametrize("size", [9, pytest.param(11, marks=pytest.mark.slow)])
def test_a_sloppy_determinant_is_right_or_refused(size):
    prior = rp.jeffreys(powers(size))
    rng = np.random.default_rng(size)
    outcomes = set()
    for x in rng.random((30, size)) ** rng.uniform(0.05, 5, (30, 1)):
        try:
            found = prior.logpdf(**dict(zip(prior.names, x, strict=True))) + (prior.log_normaliser or 0)
        except rp.InputError as error:
            assert "rounding" in str(error)
            outcomes.add("refused")
        else:
            assert found == pytest.approx(exact_powers(x), abs=3e-5)
            outcomes.add("right")
    assert outcomes == {"right", "refused"}


def test_a_sloppy_model_is_not_called_unidentifiable():
    with pytest.raises(rp.InputError, match="rounding") as caught:
        rp.jeffreys(powers(26)).logpdf(**{f"x{k}": (k + 1) / 27 for k in range(26)})
    assert "identifiable" not in str(caught.value)


def test_equal_rates_have_the_density_0():
    fisher = fisher_of(powers(3))
    theta = np.array([[0.3, 0.3, 0.7], [0.7, 0.1, 0.1], [0.61, 0.2, 0.61]])
    fisher.verify(theta)
    assert np.isneginf(fisher.log_volume(theta)).all()


def test_a_covariate_far_from_0():
    def regression(offset):
        return rp.Model(lambda a, b: rp.Normal(a + b * (offset + np.arange(10)), 1), a=R, b=R)

    assert rp.jeffreys(regression(1.7e9)).logpdf(a=1, b=2) == pytest.approx(np.log(825) / 2, abs=1e-6)
    assert rp.cramer_rao(regression(1.7e9), 1, a=1, b=2)[1, 1] == pytest.approx(1 / 82.5, rel=1e-5)
    with pytest.raises(rp.InputError, match="rounding"):
        rp.jeffreys(regression(1.7e15))
    with pytest.raises(rp.InputError, match="rounding"):
        rp.cramer_rao(regression(1.7e13), 1, a=1, b=2)


@pytest.mark.parametrize("size", [2, pytest.param(7, marks=pytest.mark.slow)])
def test_separated_data_keep_the_density_and_its_gradient(size):
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(10), rng.normal(size=(10, size - 1))])
    design[0, 1:] = 1e-17
    design = np.vstack([design, design[:4]])  # repeated doses
    fisher = fisher_of(vector_model(lambda beta: rp.Bernoulli(expit(design @ beta)), size, R))

    def exact(beta):
        rows = mp.matrix(design.tolist())
        weights = [1 / (2 * mp.cosh(z / 2)) for z in rows * mp.matrix(list(beta))]
        return half_log_determinant(mp.diag(weights) * rows)

    traced = jax.jit(jax.value_and_grad(fisher.traced_log_volume))
    for scale in (1, 75, 500):
        beta = np.append(0.3, scale * rng.normal(size=size - 1))
        fisher.verify(beta[None])
        with jax.enable_x64(True):
            value, slope = traced(beta)
        with mp.workdps(50 + 4 * scale):
            step = mp.mpf(10) ** -15
            here = exact(beta)
            slopes = [float((exact(beta + step * unit) - here) / step) for unit in np.eye(size)]
        assert [float(value), fisher.log_volume(beta[None])[0]] == pytest.approx([float(here)] * 2, rel=1e-11)
        assert fisher.log_scales(beta[None]).sum() == pytest.approx(float(here), rel=1e-11)
        assert np.array(slope) == pytest.approx(slopes, abs=1e-9)


def erlang(z):
    return 1 - jnp.exp(-z) * (1 + z)


def opaque(p):
    """The same number, by a step through which its complement cannot be followed."""
    return jnp.abs(p)


def test_a_formula_that_has_lost_a_tail_points_to_logit():
    model = rp.Model(lambda b: rp.Binomial(np.array([400, 1]), opaque(erlang(b * np.array([1, 30])))), b=(0.1, 50))
    expected = 400 * (8 * np.exp(-8)) ** 2 / (special.gammainc(2, 8) * special.gammaincc(2, 8))
    assert rp.fisher_information(model, b=8).item() == pytest.approx(expected, rel=1e-9)
    with pytest.raises(rp.InputError, match="logit="):
        rp.fisher_information(model, b=45)
    with pytest.raises(rp.InputError, match="logit="):
        rp.posterior(model, [[400, 0]], "flat")


@pytest.mark.slow
def test_lost_digits_that_no_answer_needs_are_no_error():
    x = np.array([-0.2, -0.1, 0, 0.1, 0.2, 2])
    lossy = rp.Model(lambda b: rp.Bernoulli(opaque(ndtr(b * x))), b=(0, 50))
    exact = rp.Model(lambda b: rp.Bernoulli(probit=b * x), b=(0, 50))
    assert rp.posterior(lossy, [[0, 0, 1, 0, 1, 1]]).marginal().median() == pytest.approx(4.995, abs=1e-3)
    assert rp.solve(lossy, 1).information == pytest.approx(rp.solve(exact, 1).information, abs=1e-8)
    with pytest.raises(rp.InputError, match="logit="):
        rp.jeffreys(rp.Model(lambda b: rp.Bernoulli(opaque(expit(b))), b=(30, 50))).marginal().median()


def test_a_link_that_touches_1_has_its_limit_there():
    model = rp.Model(lambda x: rp.Bernoulli(jnp.sin(x) ** 2), x=(0, np.pi / 2))
    assert rp.jeffreys(model).pdf(x=np.array([0, 1, np.pi / 2])) == pytest.approx(2 / np.pi, rel=1e-5)
    assert rp.fisher_information(model, x=np.pi / 2).item() == pytest.approx(4, rel=1e-5)


def test_an_honest_0_or_1_is_kept():
    assert rp.fisher_information(rp.Model(lambda t: rp.Bernoulli(t * t), t=(0, 1)), t=1).item() == np.inf
    clipped = rp.Model(lambda t: rp.Bernoulli(jnp.clip(t * np.array([1, 3]), 0, 1)), t=(0, 1))
    assert rp.fisher_information(clipped, t=0.5).item() == pytest.approx(4)
    assert jax.grad(lambda t: rp.jeffreys(clipped).logpdf(t=t))(0.75) == pytest.approx(4 / 3, rel=1e-5)


@pytest.mark.parametrize("lags", [np.arange(4), np.arange(4.0)])
@pytest.mark.parametrize("rho", [0.0, -0.5])
def test_whole_powers_have_every_derivative(lags, rho):
    slopes = np.array([0, 1, 2 * rho, 3 * rho**2])
    model = rp.Model(lambda rho: rp.Normal(rho**lags, 1), rho=(-1, 1))
    assert rp.fisher_information(model, rho=rho).item() == pytest.approx(slopes @ slopes)
    curvatures = jax.jit(jax.hessian(with_safe_powers(lambda rho: rho**lags)))(rho)
    assert np.array(curvatures) == pytest.approx([0, 0, 2, 6 * rho])


def test_a_dose_of_0_tells_nothing_whatever_the_power():
    def hill(doses):
        return rp.Model(lambda k, h: rp.Normal(1 / (1 + (doses / k) ** h), 1), k=(0.1, 9), h=(0.1, 3))

    with_control, without = (rp.fisher_information(hill(np.arange(low, 4.0)), k=2, h=0.5) for low in (0, 1))
    assert with_control == pytest.approx(without)

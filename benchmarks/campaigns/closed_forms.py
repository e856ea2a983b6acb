"""Posteriors that are known in closed form."""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from numpy import inf
from scipy import special, stats

import refprior as rp
from benchmarks.campaigns.likelihoods import LINE, LOG_ROOT_2PI, Rng
from benchmarks.campaigns.quantities import LEVELS, Problem, Quantity, of_law, of_one, pick

PSEUDO_COUNTS = {"flat": 1.0, "jeffreys": 0.5}


def many_trials(rng: Rng) -> Problem:
    trials = int(10 ** rng.uniform(0, 8))
    successes = pick(rng, [0, 1, trials, trials, rng.binomial(trials, rng.random())])
    prior = pick(rng, list(PSEUDO_COUNTS))
    law = stats.beta(successes + PSEUDO_COUNTS[prior], trials - successes + PSEUDO_COUNTS[prior])
    model = rp.Model(lambda p: rp.Binomial(trials, p), p=(0, 1))
    quantities = [of_law("p", "p", law), of_one(rng, law, lambda p: p)]
    return Problem(f"{successes} of {trials} trials, {prior}", model, [successes], prior, quantities)


def many_counts(rng: Rng) -> Problem:
    count = pick(rng, [0, 1, 2, 3, int(10 ** rng.uniform(1, 8)), int(10 ** rng.uniform(1, 8))])
    exposure = 10 ** rng.uniform(-9, 9)
    prior = pick(rng, list(PSEUDO_COUNTS))
    shape = count + PSEUDO_COUNTS[prior]
    model = rp.Model(lambda rate: rp.Poisson(exposure * rate), rate=(0, inf))
    quantities = [
        of_law("rate", "rate", stats.gamma(shape, scale=1 / exposure)),
        of_law("1 / rate", lambda rate: 1 / rate, stats.invgamma(shape, scale=exposure), shape),
    ]
    return Problem(f"{count} counts in {exposure:.2g}, {prior}", model, [count], prior, quantities)


def one_heavy_datum(rng: Rng) -> Problem:
    degrees = rng.uniform(0.5, 4)
    scale = 10 ** rng.uniform(-9, 9)
    datum = scale * rng.normal(0, 1000)
    law = stats.t(degrees, datum, scale)
    model = rp.Model(lambda mu: rp.StudentT(degrees, mu, scale), mu=LINE)
    quantities = [of_law("mu", "mu", law, degrees), of_one(rng, law, lambda mu: mu)]
    return Problem(f"Student's t of {degrees:.2f} degrees and scale {scale:.2g}", model, [datum], "flat", quantities)


def two_arms(rng: Rng) -> Problem:
    """The ratio of two Poisson rates has a beta prime law."""
    counts = rng.poisson(10 ** rng.uniform(0, 1.5, 2))
    shapes = counts + PSEUDO_COUNTS["jeffreys"]
    model = rp.Model(lambda a, b: (rp.Poisson(a), rp.Poisson(b)), a=(0, inf), b=(0, inf))
    quantities = [of_law(name, name, stats.gamma(shape)) for name, shape in zip("ab", shapes, strict=True)]
    quantities.append(of_law("a / b", lambda a, b: a / b, stats.betaprime(*shapes), shapes[1]))
    return Problem(f"two counts {counts}", model, tuple(counts[:, None]), "jeffreys", quantities)


def normal_mean_and_scale(rng: Rng) -> Problem:
    n = pick(rng, [3, 4, 5, int(10 ** rng.uniform(1, 5))])
    scale = 10 ** rng.uniform(-9, 9)
    data = scale * rng.normal(pick(rng, [0, 10 ** rng.uniform(0, 4)]), 1, n)
    prior = pick(rng, list(PSEUDO_COUNTS))
    degrees = n if prior == "jeffreys" else n - 2
    squares = n * data.var()
    variance = stats.invgamma(degrees / 2, scale=squares / 2)
    quantities = [
        of_law("mu", "mu", stats.t(degrees, data.mean(), np.sqrt(squares / n / degrees)), degrees),
        Quantity("sigma", "sigma", np.sqrt(variance.ppf(LEVELS)), lambda sigma: variance.cdf(sigma**2)),
        of_law("the variance", lambda sigma: sigma**2, variance, degrees / 2),
    ]
    model = rp.Model(rp.Normal, mu=LINE, sigma=(0, inf))
    return Problem(f"{n} normal data near {data.mean():.2g} ± {scale:.2g}, {prior}", model, data, prior, quantities)


def both_ends(rng: Rng) -> Problem:
    """The density is (high - low)^-n beyond the extremes of the data, so each end has a Pareto law."""
    n = pick(rng, [4, 5, 10, 1000])
    data = 10 ** rng.uniform(-3, 3) * (rng.normal(0, 10) + rng.random(n))
    high = stats.pareto(n - 2, data.min(), np.ptp(data))
    minus_low = stats.pareto(n - 2, -data.max(), np.ptp(data))
    quantities = [
        Quantity("low", "low", -minus_low.ppf(LEVELS), lambda low: minus_low.sf(-low)),
        of_law("high", "high", high, n - 2),
        of_law("the share seen", lambda low, high: np.ptp(data) / (high - low), stats.beta(n - 2, 2)),
    ]
    model = rp.Model(rp.Uniform, low=LINE, high=lambda low: (low, inf))
    return Problem(f"both ends of a uniform, n={n}", model, data, "flat", quantities)


def simplex(rng: Rng) -> Problem:
    data = rng.choice(3, int(10 ** rng.uniform(0, 4)), p=rng.dirichlet([0.5] * 3))
    prior = pick(rng, list(PSEUDO_COUNTS))
    shapes = np.bincount(data, minlength=3) + PSEUDO_COUNTS[prior]
    model = rp.Model(lambda a, b: rp.Categorical([a, b, 1 - a - b]), a=(0, 1), b=lambda a: (0, 1 - a))
    quantities = [of_law(name, name, stats.beta(shapes[k], shapes.sum() - shapes[k])) for k, name in enumerate("ab")]
    quantities.append(of_law("a / (a + b)", lambda a, b: a / (a + b), stats.beta(*shapes[:2])))
    return Problem(f"a Dirichlet law {shapes}", model, data, prior, quantities)


def regression(rng: Rng) -> Problem:
    """Two to four coefficients, of columns that are far from the origin and so nearly collinear."""
    names = "abcd"[: pick(rng, [2, 2, 3, 4])]
    offset = 10 ** rng.uniform(0, 4)
    design = offset + rng.normal(size=(10, len(names)))
    design[:, 0] = 1
    data = rng.normal(design @ rng.normal(size=len(names)))
    inverse = np.linalg.pinv(design)
    best = inverse @ data

    def fitted(**point: Any) -> Any:
        return design @ jnp.stack([point[name] for name in names])

    def misfit(**point: Any) -> Any:
        return ((fitted(**point) - design @ best) ** 2).sum()

    first = stats.norm(design[0] @ best, np.linalg.norm(design[0] @ inverse))
    growth = rng.uniform(0.5, 2)
    derived = [
        of_law("the misfit", misfit, stats.chi2(len(names))),
        of_one(rng, first, lambda **point: fitted(**point)[0]),
        of_law(
            "an exponential",
            lambda **point: jnp.exp(growth * (fitted(**point)[0] - first.mean()) / first.std()),
            stats.lognorm(growth),
        ),
    ]
    quantities = [of_law(name, name, stats.norm(best[k], np.linalg.norm(inverse[k]))) for k, name in enumerate(names)]
    model = rp.Model(lambda **point: rp.Normal(fitted(**point), 1), **dict.fromkeys(names, LINE))
    label = f"a regression on {len(names)} columns near {offset:.3g}"
    return Problem(label, model, data[None], "flat", [*quantities, pick(rng, derived)])


def label_switching(rng: Rng) -> Problem:
    """A mixture of two or three normals. Its clusters are over 15 apart, so each labelling has a normal peak."""
    names = "abc"[: pick(rng, [2, 2, 3])]
    sizes = rng.integers(3, 25, len(names))
    centres = rng.uniform(20, 150) + np.cumsum(rng.uniform(15, 40, len(names)))
    clusters = [rng.normal(centre, 1, size) for centre, size in zip(centres, sizes, strict=True)]
    shares = rng.dirichlet(np.full(len(names), pick(rng, [300, 1e6])))
    peaks = [stats.norm(cluster.mean(), len(cluster) ** -0.5) for cluster in clusters]
    labellings = np.array(list(itertools.permutations(range(len(names)))))
    masses = special.softmax(sizes[labellings] @ np.log(shares))

    def mixture(**point: Any) -> Any:
        means = jnp.stack([point[name] for name in names])
        return rp.Density(lambda x: logsumexp(np.log(shares) - (x - means) ** 2 / 2) - LOG_ROOT_2PI)

    def parameter(k: int) -> Quantity:
        points = np.concatenate([peak.ppf(LEVELS) for peak in peaks])
        return Quantity(names[k], names[k], points, lambda x: masses @ [peaks[j].cdf(x) for j in labellings[:, k]])

    largest = of_law("the largest", lambda **point: jnp.stack(list(point.values())).max(), peaks[-1])
    model = rp.Model(mixture, **dict.fromkeys(names, (0, 300)))
    quantities = [*map(parameter, range(len(names))), largest]
    return Problem(f"a mixture of {len(names)} normals", model, np.concatenate(clusters), "flat", quantities)

"""The calls that are timed. Each entry prepares its input, and returns the call."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import refprior as rp
from benchmarks import matrices
from benchmarks import models as m

Call = Callable[[], Any]
CONFIGS = Path(__file__).parent.parent / "configs"
FIVE = [4.1, 5.3, 3.8, 6.0, 4.9]
rng = np.random.default_rng(0)

SOLVES: dict[str, Call] = {
    "trinomial, n=10": lambda: rp.solve(m.trinomial, 10),
    "trinomial, n=100": lambda: rp.solve(m.trinomial, 100),
    "normal, both unknown, n=10": lambda: rp.solve(m.boxed_normal, 10),
    "normal, both unknown, n=100": lambda: rp.solve(m.boxed_normal, 100),
    "normal, σ a nuisance, n=10": lambda: rp.solve(m.boxed_normal, 10, interest=["mu"]),
    "normal, σ a nuisance, n=100": lambda: rp.solve(m.boxed_normal, 100, interest=["mu"]),
    "on/off counts, n=1": lambda: rp.solve(m.on_off),
    "on/off counts, n=10": lambda: rp.solve(m.on_off, 10),
    "uncertain background, n=10": lambda: rp.solve(m.signal(rp.Gamma(4, 0.4), 40), 10),
    "dose-response, n=5": lambda: rp.solve(m.dose_response, 5),
    "dose-response, n=50": lambda: rp.solve(m.dose_response, 50),
    "two exponentials": lambda: rp.solve(m.decays(2, np.array([1, 3]))),
    "four exponentials at eight times": lambda: rp.solve(m.decays(4, np.linspace(0.5, 4, 8))),
    "Cauchy location, n=2": lambda: rp.solve(m.cauchy, 2),
    "Cauchy location, n=20": lambda: rp.solve(m.cauchy, 20),
    "Laplace `Density`, n=1": lambda: rp.solve(m.laplace),
    "Laplace `Density`, n=10": lambda: rp.solve(m.laplace, 10),
    "censored Weibull, n=1": lambda: rp.solve(m.censored),
    "censored Weibull, n=10": lambda: rp.solve(m.censored, 10),
    "Uniform(0, θ), n=10": lambda: rp.solve(m.uniform, 10),
    "Uniform(0, θ), n=100": lambda: rp.solve(m.uniform, 100),
    "power-limited Gaussian": lambda: rp.solve(m.wide_normal, cost=lambda mu: mu**2, budget=1),
    "Hellinger, coin, n=10": lambda: rp.solve(m.coin, 10, divergence="hellinger"),
}

ANSWERS: dict[str, Call] = {
    "95% limit on s: Poisson(s + 3), 3 counts": lambda: rp.posterior(m.signal(3), [3]).marginal().ppf(0.95),
    "the same, 160 counts over 154.543": lambda: rp.posterior(m.signal(154.543), [160]).marginal().ppf(0.95),
    "the same, 20 over Gamma(4, 0.4)": lambda: (
        rp.posterior(m.signal(rp.Gamma(4, 0.4), 40), [20]).marginal("s").ppf(0.95)
    ),
    "97.5% point of a normal mean": lambda: rp.posterior(m.normal, FIVE, order="mu").marginal("mu").ppf(0.975),
    "mean of r², three parameters": lambda: (
        rp.posterior(m.length, [[1, 2, 2]], order="r").marginal(lambda r: r**2).mean()
    ),
    "the same under Jeffreys": lambda: rp.posterior(m.length, [[1, 2, 2]], "jeffreys").marginal(lambda r: r**2).mean(),
    "median log LD50, Jeffreys": lambda: rp.posterior(m.ld50, [[0, 1, 3, 5]], "jeffreys").marginal("m").median(),
    "eight schools, median τ": lambda: (
        rp.posterior(m.schools, [[28, 8, -3, 7, -1, 1, 18, 12]], order="mu").marginal("tau").median()
    ),
    "two arms, P(difference < 0.123)": lambda: (
        rp.posterior(m.difference, ([5], [2]), order="d").marginal("d").cdf(0.123)
    ),
    "the same under Jeffreys, derived": lambda: (
        rp.posterior(m.arms, ([5], [2]), "jeffreys").marginal(lambda p, q: p - q).cdf(0.123)
    ),
    "coverage, coin, n=10, p=0.1": lambda: rp.coverage(m.coin, 10, {"p": 0.1}).value,
    "coverage of σ, n=5, simulated": lambda: rp.coverage(m.normal, 5, {"mu": 0, "sigma": 1}, order="sigma").value,
}


def scratch() -> Path:
    """The suite points TMPDIR at a folder that it removes."""
    return Path(tempfile.mkdtemp())


def python(*arguments: Any, status: int = 0) -> Call:
    def call() -> None:
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == status, done.stderr

    return call


def run(config: str, *options: str, status: int = 0) -> Call:
    return python("-m", "refprior", "run", CONFIGS / f"{config}.yaml", "--out", scratch(), *options, status=status)


STARTS: dict[str, Callable[[], Call]] = {
    '`python -c "import jax"`': partial(python, "-c", "import jax"),
    "a process that imports refprior and solves the coin at n=10": partial(
        python, "-c", "import refprior as rp; rp.solve(rp.Model(rp.Bernoulli, p=(0, 1)), 10)"
    ),
    "`refprior run configs/poisson.yaml --no-plots`": partial(run, "poisson", "--no-plots"),
    "a config with an unknown key": partial(run, "poisson", "--set", "slover=newton", status=2),
    "`refprior --help`": partial(python, "-m", "refprior", "--help"),
    "`refprior example binomial`": partial(python, "-m", "refprior", "example", "binomial"),
}


def _mutual_information(rows: int) -> Call:
    matrix = matrices.dirichlet(1, rows, 1000)
    return lambda: float(rp.mutual_information(np.full(rows, 1 / rows), matrix))


def _at_a_point(function: Callable[..., Any], size: int) -> Call:
    model, point = m.regression(size)
    return lambda: function(model, point)


def _logpdf(count: int) -> Call:
    shape, rate = rng.exponential(size=(2, count))
    return partial(rp.reference(m.gamma, "rate").logpdf, shape=shape, rate=rate)


def _saved(save: Callable[[Path, np.ndarray], None], name: str, rows: int) -> Call:
    save(path := scratch() / name, matrices.dirichlet(1, rows, 100))
    return python("-m", "refprior", "capacity", path)


def _load(sizes: int) -> Call:
    folder = scratch()
    python(
        "-m",
        "refprior",
        "run",
        CONFIGS / "binomial.yaml",
        "--out",
        folder,
        "--no-plots",
        f"--set=n={[*range(1, sizes + 1)]}",
    )()
    return partial(rp.load, folder)


def _data_file(rows: int) -> Call:
    np.savetxt(path := scratch() / "data.csv", rng.normal(size=rows), "%.6f", header="x", comments="")
    return run("normal-both", "--no-plots", "--set=n=", "--set=order=mu", f"--set=data={path}")


def _plot(n: int) -> Call:
    best, path = rp.solve(m.coin, n), scratch() / "figure.png"
    return lambda: best.plot().savefig(path)


def _pymc(prior: rp.Smooth) -> Any:
    import pymc

    with pymc.Model():
        return prior.to_pymc()


# What the size counts, the usual size, and the call at a size. Each is also timed at ten times that size.
SCALED: dict[str, tuple[str, int, Callable[[int], Call]]] = {
    "`capacity`, 1,000 columns": ("rows", 1000, lambda k: partial(rp.capacity, matrices.dirichlet(0.1, k, 1000))),
    "`solve`, coin, n=100": ("grid points", 10_000, lambda k: partial(rp.solve, m.coin, 100, k)),
    "`sweep`, coin": ("sizes", 20, lambda k: partial(rp.sweep, m.coin, range(1, k + 1))),
    "`likelihood_matrix`, n=1000": ("rows", 1000, lambda k: partial(rp.likelihood_matrix, m.coin, 1000, k)),
    "`mutual_information`, 1,000 columns": ("rows", 1000, _mutual_information),
    "`information.kl`": ("masses", 10**6, lambda k: partial(rp.information.kl, *matrices.dirichlet(1, 2, k))),
    "`fisher_information`": (
        "parameters",
        10,
        partial(_at_a_point, lambda model, at: rp.fisher_information(model, **at)),
    ),
    "`cramer_rao`": ("parameters", 10, partial(_at_a_point, lambda model, at: rp.cramer_rao(model, 10, **at))),
    "`jeffreys`, then `logpdf`": (
        "parameters",
        10,
        partial(_at_a_point, lambda model, at: rp.jeffreys(model).logpdf(**at)),
    ),
    "`logpdf` of the gamma's reference prior": ("points", 10**6, _logpdf),
    "`sample`, two parameters": ("draws", 10**5, lambda k: partial(rp.jeffreys(m.trinomial).sample, k)),
    "`marginal(...).ppf`": ("levels", 10**4, lambda k: partial(rp.jeffreys(m.coin).marginal().ppf, rng.random(k))),
    "`posterior`, normal": (
        "observations",
        10**6,
        lambda k: partial(rp.posterior, m.normal, rng.normal(size=k), order="mu"),
    ),
    "`posterior`, Cauchy": ("observations", 10**5, lambda k: partial(rp.posterior, m.cauchy, rng.standard_cauchy(k))),
    "`coverage`, coin, n=100": ("true values", 20, lambda k: partial(rp.coverage, m.coin, 100, {"p": rng.random(k)})),
    "`coverage`, Cauchy, n=10": ("draws", 20_000, lambda k: partial(rp.coverage, m.cauchy, 10, {"mu": 0}, draws=k)),
    "`plot` of an optimum, saved": ("observations", 10**4, _plot),
    "`load`": ("sizes", 20, _load),
    "`refprior capacity`, CSV, 100 columns": (
        "rows",
        2000,
        partial(_saved, partial(np.savetxt, delimiter=","), "m.csv"),
    ),
    "`refprior capacity`, .npy, 100 columns": ("rows", 2000, partial(_saved, np.save, "m.npy")),
    "`refprior run`, coin, with figures": ("observations", 10**4, lambda k: run("binomial", f"--set=n=[1, 10, {k}]")),
    "`refprior run`, three posteriors from a CSV": ("rows", 10**5, _data_file),
}

PRIORS: dict[str, Call] = {
    "`reference`, normal": lambda: rp.reference(m.normal, "mu").logpdf(mu=0, sigma=1),
    "`reference`, gamma": lambda: rp.reference(m.gamma, "rate").logpdf(shape=1, rate=1),
    "`reference`, trinomial": lambda: rp.reference(m.trinomial, "a").logpdf(a=0.2, b=0.2),
    "`reference`, censored Weibull": lambda: rp.reference(m.censored, "k").logpdf(k=1, s=1),
    "`reference`, three parameters": lambda: rp.reference(m.length, "r").logpdf(r=1, t=1, u=1),
    "`reference`, Uniform(θ, θ²)": lambda: rp.reference(m.uniform_square).logpdf(t=2),
    "`jeffreys`, coin": lambda: rp.jeffreys(m.coin).logpdf(p=0.5),
    "`jeffreys`, Laplace `Density`": lambda: rp.jeffreys(m.laplace).logpdf(m=0),
    "`flat`, trinomial, and `entropy`": lambda: rp.flat(m.trinomial).entropy(),
    "`maxent`, two moments": lambda: rp.maxent(
        {"x": (-np.inf, np.inf)}, [(lambda x: x, 1), (lambda x: x * x, 5)]
    ).logpdf(x=0),
    "`to_numpyro`, trinomial": lambda: rp.jeffreys(m.trinomial).to_numpyro(),
    "`to_pymc`, trinomial": lambda: _pymc(rp.jeffreys(m.trinomial)),
    "`to_stan`, trinomial": lambda: rp.jeffreys(m.trinomial).to_stan(),
}

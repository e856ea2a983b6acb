"""Every family and wrapper against every verb. Each cell checks a value against SciPy, or an expected refusal."""

import json
import pickle
import re
from functools import cache, cached_property

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

import refprior as rp
from refprior.cli.main import app
from refprior.families.family import Family
from tests.cases import CASES
from tests.oracle import Oracle

TOL = 1e-4  # of each optimum
ORACLE_ERROR = 1e-6  # in a probability or an information
LEVEL = 0.8

pytestmark = pytest.mark.filterwarnings("ignore:.*is cut off by")


class Answers:
    """What the cells of one row share, each worked out once."""

    def __init__(self, case):
        self.case = case
        self.model = case.model()
        self.tol = None if case.sampled else TOL
        self.oracle = Oracle(case)
        self.inside = np.interp([0.15, 0.4, 0.8], [0, 1], case.ends)

    @cached_property
    def optimum(self):
        return rp.solve(self.model, 1, tol=self.tol)

    @cached_property
    def rows(self):
        return rp.sweep(self.model, [1], tol=self.tol)

    @cached_property
    def prior(self):
        return rp.reference(self.model)

    def check_optimum(self, optimum):
        """Its information is that of its atoms, and D passes its bound nowhere."""
        points, weights = optimum.points["t"], optimum.weights
        slack = ORACLE_ERROR + 4 * optimum.standard_error
        assert optimum.converged
        assert optimum.information == pytest.approx(self.oracle.information(points, weights), abs=slack + TOL / 10)
        if optimum.bound != "estimated":
            highest = self.oracle.divergences(np.linspace(*self.case.ends, 101), points, weights).max()
            assert highest <= optimum.upper_bound + slack

    def check_log_prior(self, found, tolerance=1e-5):
        assert found == pytest.approx(np.log(self.oracle.prior_density(self.inside)), abs=tolerance)


answers_of = cache(lambda name: Answers(CASES[name]))


def solve(row):
    row.check_optimum(row.optimum)


def sweep(row):
    (first,) = row.rows
    row.check_optimum(first.optimum)
    if row.case.irregular:
        assert first.jeffreys_information is None
    else:
        expected = row.oracle.information(*row.oracle.prior_rule())
        assert first.jeffreys_information == pytest.approx(expected, abs=TOL + 4 * first.optimum.standard_error)


def jeffreys(row):
    if row.case.irregular:
        with pytest.raises(rp.InputError, match="support"):
            rp.jeffreys(row.model)
    else:
        row.check_log_prior(rp.jeffreys(row.model).logpdf(t=row.inside))


def reference(row):
    row.check_log_prior(row.prior.logpdf(t=row.inside))


def posterior(row):
    found = rp.posterior(row.model, row.case.data, row.prior)
    expected = row.oracle.posterior_cdf(row.inside)
    assert found.marginal("t").cdf(row.inside) == pytest.approx(expected, abs=ORACLE_ERROR + found.error)
    assert found.error < 1e-4


def coverage(row):
    truth = row.inside[1]
    found = rp.coverage(row.model, 1, {"t": truth}, LEVEL, row.prior, draws=4000)
    slack = ORACLE_ERROR if row.oracle.discrete else 2e-3
    assert found.value == pytest.approx(row.oracle.coverage(truth, LEVEL), abs=slack + 4 * found.standard_error)


def to_numpyro(row):
    row.check_log_prior(np.asarray(jax.jit(row.prior.to_numpyro().log_prob)(row.inside)), 1e-4)
    assert np.asarray(row.optimum.to_numpyro().probs) == pytest.approx(row.optimum.weights)


def to_stan(row):
    row.check_log_prior([stan_log_density(row.prior.to_stan(), row.case.ends, t) for t in row.inside])
    atoms = row.optimum.to_stan().data
    assert (atoms["t"], atoms["prior_weights"]) == (list(row.optimum.points["t"]), list(row.optimum.weights))


def stan_log_density(program, ends, t):
    """What the program's function works out from its table, for one parameter on a finite range."""
    size = int(re.search(r"int K = (\d+)", program.code)[1])
    panels = int(re.search(r"panels = \{(\d+)\}", program.code)[1])
    table = np.array(program.data["prior_table"])
    shift, scale, basis, _, edges, values = np.split(table, np.cumsum([1, 1, size**2, 2, panels + 1]))
    above, below = t - ends[0], ends[1] - t
    u = scale[0] * (np.log(above / below) - shift[0])
    panel = np.searchsorted(edges, u) - 1
    powers = np.interp(u, edges[panel : panel + 2], [-1, 1]) ** np.arange(size)
    shares = powers @ basis.reshape(size, size, order="F")
    return shares @ values[panel * (size - 1) :][:size] - np.log(above * below / (above + below))


def to_pymc(row):
    import pymc

    with pymc.Model() as model:
        row.prior.to_pymc()
    model = pymc.model.transform.conditioning.remove_value_transforms(model)
    log_density = model.compile_logp(mode="FAST_COMPILE")
    row.check_log_prior([log_density({"t": t}) for t in row.inside])


def plot(row):
    (curve,) = row.prior.plot().axes[0].lines
    t, density = curve.get_data()
    assert density == pytest.approx(row.oracle.prior_density(t), rel=1e-4)
    drawn = [line.get_xdata() for axes in row.optimum.plot().axes for line in axes.lines]
    assert set(row.optimum.points["t"][row.optimum.resolved]) <= set(np.concatenate(drawn))


def pickling(row):
    row.check_optimum(pickle.loads(pickle.dumps(row.optimum)))
    spoilt = jax.tree.map(lambda value: np.nan, row.case.data)
    with pytest.raises(rp.InputError, match="not a finite number") as caught:
        rp.posterior(row.model, spoilt, row.prior)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.row, error.subject) == (str(caught.value), 0, "data")


def pickling_a_sweep(row):
    (copy,) = pickle.loads(pickle.dumps(row.rows))
    row.check_optimum(copy.optimum)
    assert copy.jeffreys_information == row.rows[0].jeffreys_information


def config(row):
    case = row.case
    parameters = {"t": case.ends} | {name: text for name, (_, text) in case.priors.items()}
    settings = {"likelihood": case.config, "parameters": parameters, "n": 1, "tol": row.tol, "data": case.data}
    with open("job.yaml", "w") as file:
        json.dump(settings | {"level": LEVEL}, file)
    result = CliRunner().invoke(app, ["run", "job.yaml", "--out", "out", "--no-plots"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    row.check_optimum(rp.load("out")[0].optimum)
    with open("out/summary.json") as file:
        found = json.load(file)["posterior"]["reference"]["quantities"]["t"]
    quantiles = [found["low"], found["median"], found["high"]]
    assert row.oracle.posterior_cdf(quantiles) == pytest.approx([0.5 - LEVEL / 2, 0.5, 0.5 + LEVEL / 2], abs=1e-5)


VERBS = [solve, sweep, jeffreys, reference, posterior, coverage, to_numpyro, to_stan, to_pymc, plot]
VERBS += [pickling, pickling_a_sweep, config]


def is_quick(name, verb):
    """Outside the slow marker are each row's cheap verbs, and all but PyMC for one row."""
    if name == "Censored-closed-form":
        return verb is not to_pymc
    if name.startswith("Censored"):  # their survival functions are integrated or summed
        return verb is solve
    return verb in (reference, posterior) or (verb is solve and not CASES[name].sampled)


def cells():
    for name in CASES:
        for verb in VERBS:
            marks = () if is_quick(name, verb) else pytest.mark.slow
            yield pytest.param(name, verb, id=f"{name}-{verb.__name__}", marks=marks)


@pytest.mark.parametrize(("name", "verb"), list(cells()))
def test_cell(name, verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verb(answers_of(name))


def test_every_public_family_has_a_row():
    public = [getattr(rp, name) for name in rp.__all__]
    families = {kind.__name__ for kind in public if isinstance(kind, type) and issubclass(kind, Family)}
    assert len(families) > 15
    assert families <= {case.config.split("(")[0] for case in CASES.values()}

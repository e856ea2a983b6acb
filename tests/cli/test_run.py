import numpy as np
import pytest

import refprior as rp
from tests.helpers import ROOT, output_of, python

COIN = "likelihood: Bernoulli(p)\nparameters:\n  p: [0, 1]\nn: [2, 10]\n"
SIGNAL = "likelihood: Poisson(s + b)\nparameters:\n  s: [0, 20]\nconstants:\n  b: 3\nn: 1\n"
CONFIGS = sorted((ROOT / "configs").glob("*.yaml"))


def test_the_main_job(run, tmp_path):
    result = run(COIN, plots=True)
    assert result.exit_code == 0
    assert "1.232456612" in result.stdout
    assert "Jeffreys" in result.stdout
    assert result.summary["format"] == 1
    last = result.summary["runs"][1]
    assert (last["n"], last["atoms"], last["bound"], last["converged"]) == (10, 5, "searched", True)
    assert last["jeffreys_information"] == pytest.approx(1.05357563, abs=1e-8)
    assert (tmp_path / "out/optimum_n2.csv").read_text().startswith("p,weight\n0.0,0.4411")
    for name in ("atoms", "cdfs", "certificate", "information", "distances"):
        assert (tmp_path / f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
    for name in ("jeffreys", "reference"):
        assert np.loadtxt(tmp_path / f"out/{name}.csv", delimiter=",", skiprows=1)[:, 1].sum() == pytest.approx(1)
    assert [row.optimum.information for row in rp.load("out")] == [r["information"] for r in result.summary["runs"]]


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_each_shipped_config_runs(cli, run, path):
    text = cli("example", path.stem).stdout
    assert text == path.read_text()
    assert path.stem in cli("example").stdout
    lighter = ["--set", "n=2"] * ("\nn:" in text) + ["--set", "grid=3"] * (path.stem == "four-exponentials")
    result = run(text, *lighter, plots="\nn:" not in text)
    assert result.exit_code == 0, result.output
    assert result.summary["finished"]


def test_data_and_coverage_under_three_priors(run, tmp_path):
    (tmp_path / "d.csv").write_text("day;mass\nMon;4,1\nTue;5,3\nWed;3,8\nThu;6\nFri;4,9\n")
    text = "likelihood: Normal(mu, sigma)\nparameters: {mu: [-inf, inf], sigma: [0, inf]}\norder: mu\n"
    summary = run(text + "data: {file: d.csv, columns: mass}\ncoverage: {at: {mu: 0, sigma: 1}, draws: 2000}").summary
    lows = [summary["posterior"][key]["quantities"]["mu"]["low"] for key in ("reference", "jeffreys", "flat")]
    assert lows == pytest.approx([3.71151, 3.90205, 3.35284], abs=1e-5)
    assert summary["coverage"][0]["reference"]["value"] == pytest.approx(0.95, abs=0.015)


def test_set_overrides_keys(run):
    assert run(SIGNAL, "--set", "b=0", "--set", "parameters.s=[0, 1]", "--set", "n=[1e1]").summary["runs"][0][
        "information"
    ] == pytest.approx(0.9158463723, abs=1e-9)
    assert "--set tool: unknown key" in run(SIGNAL, "--set", "tool=1").stderr


def test_hellinger_and_a_users_optimiser(run):
    text = (
        COIN
        + "divergence: hellinger\ngrid: 5\ntol: 1e-4\nsolver: {name: gradient, optimizer: adam, learning_rate: 0.1}"
    )
    (entry,) = run(text, "--set", "n=1").summary["runs"]
    assert (entry["objective"], entry["gap"]) == (pytest.approx(1 - 0.5**0.5, abs=1e-4), None)


def test_a_missed_gap_exits_with_3_and_is_written(run):
    result = run(COIN + "grid: 50\nsolver: {name: blahut-arimoto, max_steps: 2}")
    assert result.exit_code == 3
    assert "NOT CONVERGED" in result.stderr
    assert [entry["converged"] for entry in result.summary["runs"]] == [False, False]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SIGNAL.replace("\n", "\r\n"),
        SIGNAL.encode("utf-16"),
        SIGNAL.replace("likelihood: Poisson(s", "Likelihood: poisson(S").replace("n: 1", "N: 1e0\nSolver: NEWTON"),
        SIGNAL.replace("[0, 20]", '["0", 2e1]').replace("b: 3", "b: 6 / 2") + "tol:\n",
        SIGNAL.replace("s + b", "lambda + b").replace("  s:", "  lambda:"),
        SIGNAL.replace("Poisson(s + b)", "Mass(xlogy(k, s + b) - s - b - gammaln(k + 1), [0, inf])"),
        SIGNAL.replace("Poisson(s + b)", "\n  - Poisson(s / 2 + b / 2)\n  - numpyro.Poisson(rate=(s + b) / 2)"),
    ],
)
def test_configs_as_people_save_them(run, text):
    assert run(text).summary["runs"][0]["information"] == pytest.approx(0.8947127805, abs=1e-9)


ALIASES = "x0: &x0 [1, 1]\n" + "".join(f"x{k + 1}: &x{k + 1} [{f'*x{k}, ' * 9}]\n" for k in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIGNAL + "slover: newton", "line 7: unknown key 'slover': did you mean 'solver'?"),
        (SIGNAL + "n: 3", "line 7: the key 'n' is given twice"),
        (SIGNAL.replace("[0, 20]", "[20, 0]"), "line 3: the range of s is reversed"),
        (SIGNAL.replace("[0, 20]", "[-9, 0]"), "line 3: Poisson's rate must be at least 0"),
        (SIGNAL.replace("[0, 20]", "[0, inf]"), "line 3: the information is infinite"),
        (SIGNAL.replace("b: 3", "b: .nan"), "line 5: the constant b is NaN"),
        (SIGNAL.replace("b: 3", "b: 3,5"), "line 5: b: '3,5' is ambiguous"),
        (SIGNAL.replace("n: 1", "n: 1.5"), "line 6: n must be a whole number"),
        (SIGNAL.replace("n: 1", ""), "the key 'n' is missing"),
        (SIGNAL.replace("s + b", "s + c"), "line 1: in 'Poisson(s + c)': 'c' is not a parameter"),
        (SIGNAL.replace("s + b", "s^2"), "write a power with **"),
        (SIGNAL.replace("Poisson", "Poison"), "did you mean 'Poisson'?"),
        (SIGNAL.replace("  s", "\ts"), "line 3: not valid YAML"),
        (SIGNAL.replace("  s:", "  =cmd():"), "cannot be a name"),
        (SIGNAL + "data: [3, -1]", "line 7: observation 2 has -1.0"),
        (SIGNAL + "data: missing.csv", "cannot read missing.csv"),
        (SIGNAL + "cost: s\nbudget: -1", "line 8: no prior can meet the budget"),
        (SIGNAL + "seed: !!python/object/apply:os.getpid []", "takes no tag"),
        (SIGNAL + '"\\e[31m[bold]": 1', r"'\x1b[31m[bold]'"),
        (SIGNAL.encode() + b"# caf\xe9", "not text in UTF-8"),
        ("", "is empty"),
        pytest.param(SIGNAL + "#" * 10**6, "above the limit", id="long"),
        pytest.param("n: " + "[" * 5000, "nested more than", id="deep"),
        pytest.param(ALIASES, "aliases expand", id="aliases"),
        pytest.param(SIGNAL.replace("s + b", "s+" * 6000 + "b"), "characters, above", id="long expression"),
        pytest.param(SIGNAL.replace("s + b", "-" * 500 + "s"), "operations deep", id="deep expression"),
        (SIGNAL.replace("b: 3", "b: linspace(0, 1, 1e12)"), "the count of linspace"),
    ],
)
def test_bad_configs(run, tmp_path, text, message):
    result = run(text)
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_help_early_errors_and_matrices_do_not_import_jax(tmp_path):
    (tmp_path / "bad.yaml").write_text(COIN + "tool: 3")
    (tmp_path / "m.csv").write_text("1,0\n.5,.5")
    code = """
import sys
from typer.testing import CliRunner
from refprior.cli.main import app
calls = ["--help"], ["example"], ["run", sys.argv[1]], ["capacity", sys.argv[2]]
print([CliRunner().invoke(app, call).exit_code for call in calls], "jax" in sys.modules)
import refprior as rp
rp.solve(rp.Model(rp.Bernoulli, p=(0, 1)), 10)
print({"scipy.stats", "scipy.optimize", "optax", "matplotlib", "numpyro"} & set(sys.modules))
"""
    assert output_of(python(code, tmp_path / "bad.yaml", tmp_path / "m.csv")) == "[0, 0, 2, 0] False\nset()\n"

"""Every example in the docs and docstrings runs, and prints what it shows."""

import doctest
import importlib
import re

import numpy as np
import optax
import pytest
from typer.testing import CliRunner

import refprior as rp
from refprior.cli.main import app
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [path for path in sorted((ROOT / "refprior").rglob("*.py")) if ">>>" in path.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})
    for config in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "job.yaml").write_text(config, encoding="utf-8")
        assert CliRunner().invoke(app, ["run", "job.yaml", "--no-plots"]).exit_code == 0
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_docstrings(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    failed, attempted = doctest.testmod(module, extraglobs={"rp": rp, "np": np, "optax": optax})
    assert (failed, attempted > 0) == (0, True)


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in rp.__all__ if not re.search(rf"\b{name}\b", manual)] == []

import json

import pytest
from typer.testing import CliRunner

from refprior.cli.main import app


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in an empty folder. An exception that the command lets through fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def run(cli, tmp_path):
    """Run a config's text. The result has ``summary``, where one was written."""

    def run(text, *options, plots=False):
        (tmp_path / "job.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        result = cli("run", "job.yaml", "--out", "out", *options, *["--no-plots"] * (not plots))
        if (file := tmp_path / "out/summary.json").exists():
            result.summary = json.loads(file.read_bytes())
        return result

    return run


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
        return tmp_path / "t.csv"

    return save

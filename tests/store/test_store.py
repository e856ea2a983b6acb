import errno
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

import refprior as rp
from refprior.cli.main import app
from tests.helpers import ROOT, python

FORMAT_1 = Path(__file__).parent / "format-1"
JOB = ["run", str(ROOT / "configs/binomial.yaml"), "--no-plots", "--out"]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


@pytest.fixture
def used(tmp_path):
    """A folder with earlier results, and a file of the user's."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    return folder


def test_format_1_opens():
    first, second = rows = rp.load(FORMAT_1)
    assert (first.n, second.n, second.optimum.bound, second.optimum.converged) == (2, 10, "searched", True)
    assert first.optimum.points["p"] == pytest.approx([0, 0.5, 1])
    assert first.optimum.weights == pytest.approx([15 / 34, 4 / 34, 15 / 34])
    assert second.optimum.information == pytest.approx(1.2324566122, abs=1e-9)
    assert second.optimum.history.gap[-1] == second.optimum.gap
    assert second.jeffreys_information == pytest.approx(1.05357563)
    assert rows.plot().axes


def test_folders_that_do_not_open(used, tmp_path):
    with pytest.raises(ValueError, match=r"summary\.json is missing"):
        rp.load(tmp_path)
    (used / "optimum_n2.csv").write_text("p,weight\n0,0.4")
    with pytest.raises(ValueError, match=r"sum to 0\.4"):
        rp.load(used)
    (used / "summary.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="format 2"):
        rp.load(used)


def test_a_new_run_keeps_the_earlier_one(used):
    assert CliRunner().invoke(app, [*JOB, str(used), "--set", "n=3"]).exit_code == 0
    (earlier,) = (used / "earlier").iterdir()
    assert contents(earlier) == contents(FORMAT_1)
    assert [row.n for row in rp.load(used)] == [3]
    assert not (used / "optimum_n2.csv").exists()
    assert (used / "notes.txt").read_text() == "mine"


def test_a_killed_sweep_loses_nothing(used):
    before = contents(used)
    process = python("from refprior.cli.main import main; main()", *JOB, used, "--set", "n=[3, 1e8]")
    deadline = time.monotonic() + 120
    while not list(used.glob("unfinished-*/summary.json")) and time.monotonic() < deadline:
        time.sleep(0.02)
    process.kill()
    process.communicate()
    assert contents(used) == before
    assert [row.n for row in rp.load(*used.glob("unfinished-*"))] == [3]


@pytest.mark.parametrize("writes", range(3, 9))
def test_a_full_disk_loses_nothing(used, monkeypatch, writes):
    before, room = contents(used), iter(range(writes))

    def fsync(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 5)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    result = CliRunner().invoke(app, [*JOB, str(used), "--set", "n=[3, 4]"])
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
    assert contents(used) == before
    assert [row.n for row in rp.load(*used.glob("unfinished-*"))] == [3, 4][: writes // 3]

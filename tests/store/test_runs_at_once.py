import json

import pytest

import refprior as rp
from refprior.optimum.sweep import Row
from refprior.store import folder
from refprior.store.results import Results
from tests.helpers import coin


@pytest.fixture(scope="module")
def rows():
    return {n: Row(n, rp.solve(coin(), n)) for n in (1, 2, 3, 4)}


def sizes(path):
    """Those of the summary, which must be those of the files beside it."""
    listed = [row.n for row in rp.load(path)]
    assert sorted(file.name for file in path.glob("optimum_*")) == [f"optimum_n{n}.csv" for n in listed]
    return listed


@pytest.mark.parametrize("used", [False, True])
def test_two_runs_that_take_turns_are_each_whole(tmp_path, rows, used):
    out = tmp_path / "out"
    if used:
        earlier = Results(out, {})
        earlier.add(rows[1])
        earlier.finish()
    first, second = Results(out, {"run": 1}), Results(out, {"run": 2})
    assert first.folder.current != second.folder.current
    for results, n in ((first, 1), (second, 2), (first, 3), (second, 4)):
        results.add(rows[n])
    first.finish()
    assert sizes(out) == [1, 3]
    assert sizes(second.finish()) == [1, 3]
    assert sizes(out) == [2, 4]
    assert json.loads((out / "summary.json").read_text())["config"] == {"run": 2}


def test_a_run_does_not_replace_one_that_is_still_writing(tmp_path, rows, monkeypatch):
    monkeypatch.setattr(folder, "_PATIENCE", 0.1)
    first, second = Results(tmp_path, {}), Results(tmp_path, {})
    first.add(rows[1])
    second.add(rows[2])
    with pytest.raises(OSError, match="another run is still writing"):
        second.finish()
    first.add(rows[3])
    first.finish()
    assert (sizes(tmp_path), sizes(second.folder.current)) == ([1, 3], [2])

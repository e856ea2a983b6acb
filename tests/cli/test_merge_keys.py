import pytest

from refprior.cli.document import Document
from refprior.errors import InputError


def read(tmp_path, text):
    (tmp_path / "job.yaml").write_text(text)
    return Document.read(tmp_path / "job.yaml").values


@pytest.mark.parametrize(
    ("merging", "expected"),
    [
        ("{<<: *a}", {"x": 1, "y": 2}),
        ("{<<: *a, x: 9}", {"x": 9, "y": 2}),
        ("{x: 9, <<: *a}", {"x": 9, "y": 2}),
        ("{<<: [*b, *a]}", {"x": 1, "y": 3, "z": 4}),
        ("{'<<': 1}", {"<<": 1}),
    ],
)
def test_a_mapping_keeps_its_own_keys_and_then_the_first_merged(tmp_path, merging, expected):
    values = read(tmp_path, f"a: &a {{x: 1, y: 2}}\nb: &b {{y: 3, z: 4}}\nc: {merging}")
    assert (values["c"], values["a"]) == (expected, {"x": 1, "y": 2})


@pytest.mark.parametrize(
    ("text", "message"), [("a: {<<: 3}", "line 1: << merges a mapping"), ("&a {<<: *a}", "nested")]
)
def test_bad_merges(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_solvers_share_settings(run):
    solvers = "solver:\n- &fast {name: blahut-arimoto, max_steps: 9000}\n- {<<: *fast, accelerated: false}"
    summary = run("likelihood: Bernoulli(p)\nparameters: {p: [0, 1]}\nn: 1\ngrid: 3\n" + solvers).summary
    assert summary["config"]["solver"][1] == {"name": "blahut-arimoto", "max_steps": 9000, "accelerated": False}

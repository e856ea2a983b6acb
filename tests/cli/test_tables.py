import json

import numpy as np
import pytest

import refprior as rp
from refprior.tables.data_file import read_columns
from refprior.tables.matrix_file import read_matrix

MATRIX = [[0.75, 0.25, 0], [0.1, 0.4, 0.5]]
DATA = [[4.1, 12], [5.3, 13], [3.8, 9]]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "0.75,0.25,0\n0.1,0.4,0.5",
        "\ufeff0.75,0.25,0\r\n\r\n0.1,0.4,0.5\r\n,,\r\n",
        "My channel\n\ninput,a,b,c\nleft,0.75,0.25,0\nright,0.1,0.4,0.5\n",
        ",0,1,2\n0,0.75,0.25,0\n1,0.1,0.4,0.5\n",
        "0,1,2\n0.75,0.25,0\n0.1,0.4,0.5\n",
        "a,b,c,name\n0.75,0.25,0,left\n0.1,0.4,0.5,right\n",
        "x;a;b;c;Total\nleft;0,75;0,25;0;1\nright;0,1;0,4;0,5;1\n",
        "0,75\t0,25\t0\n0,1\t0,4\t0,5\n",
        "# by hand\n 3/4  1/4  0\n10%  40%  5e-1\n",
        '"0,75","0,25","0"\n"0,1","0,4","0,5"\n',
    ],
)
def test_matrices_as_people_save_them(saved, text):
    assert read_matrix(saved(text)).matrix == pytest.approx(np.array(MATRIX))


def test_rounded_probabilities(saved):
    assert read_matrix(saved("0.333,0.333,0.333\n0.667,0.167,0.167")).matrix[0] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.333,0.333,0.300\n1,0,0", r"row 1 \(line 1\) sums to 0.966"),
        ("1,0.5\n0,0.5", "transpose"),
        ("0.5,0.5\n0.2,0.3,0.5", "line 2: 3 numbers, where line 1 has 2"),
        ("0.5,0.5\n0.5,n/a", "line 2: column 2 has 'n/a'"),
        ("n/a,0.2,0.3\n0.5,0.25,0.25", "line 1: column 1 has 'n/a'"),
        ("0.2,0.3,n/a\n0.5,0.25,0.25", "line 1: column 3 has 'n/a'"),
        ("0.5,nan\n1,0", "NaN at row 1"),
        ("a,b\n", "no row of numbers"),
        (b"\xe9,1,0", "UTF-8"),
    ],
)
def test_bad_matrices(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(saved(text))


def test_the_capacity_command(cli, saved):
    expected = rp.capacity(MATRIX)
    np.save("m.npy", MATRIX)
    found = json.loads(cli("capacity", "m.npy", "--json").stdout)
    assert (found["information"], found["gap"]) == (expected.information, expected.gap)
    assert found["weights"] == list(expected.weights)
    table = cli("capacity", saved("[red]up,1,0\n\x1b[2Jdown,0,1")).stdout
    assert "= 1 bits" in table
    assert "[red]up" in table
    assert "\x1b" not in table


def test_a_pickle_is_never_opened(cli):
    np.save("m.npy", np.array(MATRIX, dtype=object))
    result = cli("capacity", "m.npy")
    assert (result.exit_code, "plain numbers" in result.stderr) == (2, True)
    assert cli("capacity", "missing.npy").exit_code == 2


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("4.1,12\n5.3,13\n3.8,9", []),
        ("４．１,12\n5.3,13\n3.8,9", [1, 2]),
        ("\ufeffTrial of 2026\r\n\r\nid,Count ,Mass\r\na,12,4.1\r\n\r\nb,13,5.3\r\nc,9,3.8\r\n", ["mass", "count"]),
        ("mass;count\n(kg);\n4,1;12\n5,3;13\n3,8;9\n", ["mass", "count"]),
        ("who\tmass\tcount\na\t4.1\t12\nb\t5.3\t13\nc\t3.8\t9\nTotal\t13.2\t34\n", []),
    ],
)
def test_data_as_people_save_them(saved, text, columns):
    assert read_columns(saved(text), columns).values.tolist() == DATA


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("x;y\n1,200;1\n3,450;2", ["x"], "line 2: '1,200' is ambiguous"),
        ("x,y\n1,2\n,3", ["x"], "line 3: column 1 has an empty cell"),
        ("n/a\n5.3\n3.8", [], "line 1: column 1 has 'n/a'"),
        ("mass,y\n1,2", ["mas"], "did you mean 'mass'"),
    ],
)
def test_bad_data(saved, text, columns, message):
    with pytest.raises(ValueError, match=message):
        read_columns(saved(text), columns)

"""Tables as pandas and R write them, whose headings and labels may be numbers. In the texts, " / " ends a line."""

import pytest

from refprior.errors import InputError
from refprior.tables.data_file import read_columns
from refprior.tables.matrix_file import read_matrix


@pytest.mark.parametrize(
    "text",
    [
        '"0","1" / .9,.1 / .2,.8',
        '"0" "1" / "0" .9 .1 / "1" .2 .8',
        "     0    1 / 0  0.9  0.1 / 1  0.2  0.8",
        "x,0,1 / 0,.9,.1 / 1,.2,.8",
        "y,0,1 / x,, / 0,.9,.1 / 1,.2,.8",
        "in\\out,0,e / a,.9,.1 / b,.2,.8",
        "00,01 / .9,.1 / .2,.8",
    ],
)
def test_a_matrix_is_read_below_a_heading_of_numbers(saved, text):
    file = read_matrix(saved(text))
    assert file.matrix.tolist() == [[0.9, 0.1], [0.2, 0.8]]
    assert "line 1: skipped" in file.notes[0]


def test_a_bare_first_row_of_0_and_1_is_kept_with_a_note(saved):
    file = read_matrix(saved("0,1 / .9,.1 / .2,.8"))
    assert len(file.matrix) == 3
    assert "line 1 is read as a row" in file.notes[0]


@pytest.mark.parametrize(
    ("text", "columns", "values"),
    [
        ('"x" / "1" 1.5 / "2" 2.5', ["x"], [1.5, 2.5]),
        ('"x" / "1" 1.5 / "2" 2.5', [], [1.5, 2.5]),
        ('"0" / 1.5 / 2.5', [], [1.5, 2.5]),
        ("0 / 1.5 / 2.5", ["0"], [1.5, 2.5]),
        ("country,2020 / A,1.5 / B,2.5", ["2020"], [1.5, 2.5]),
        (",x / 0,1.5 / 1,2.5", [], [1.5, 2.5]),
        (",x / 0,True / 1,False", [], [1, 0]),
        ("x / TRUE / FALSE", [], [1, 0]),
        ("2020 / 1995 / 2003", [], [2020, 1995, 2003]),
    ],
)
def test_data_are_read_without_their_headings_and_row_names(saved, text, columns, values):
    assert read_columns(saved(text), columns).values.ravel().tolist() == values


@pytest.mark.parametrize(
    ("text", "columns"),
    [("country,2020 / A,1.5 / B,2.5", []), (",0 / 0,1.5 / 1,2.5", [2]), ("True / False / True", [])],
)
def test_a_first_row_that_may_be_a_heading_or_data_is_refused(saved, text, columns):
    with pytest.raises(InputError, match=r"line 1: .*heading"):
        read_columns(saved(text), columns)


@pytest.mark.parametrize(
    ("text", "note"),
    [("0 / 1.5 / 2.5", "line 1: read as data"), ("x / 1.5 /  / 5", "line 3: skipped '' as a blank line")],
)
def test_a_doubtful_line_is_named(saved, text, note):
    assert note in read_columns(saved(text), []).notes[-1]

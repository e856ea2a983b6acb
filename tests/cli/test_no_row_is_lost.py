"""Each line of a file is read, refused with its number, or named as skipped. In the texts, " / " ends a line."""

import numpy as np
import pytest

from refprior.errors import InputError
from refprior.tables.data_file import read_columns
from refprior.tables.matrix_file import read_matrix

UNREADABLE = ["<0.5", "ND", "about 4.1", "$4.10", '"1,250.5"', "(-4.1)", '""', "--", "-", "---", "#NV", "########"]
UNREADABLE += ["#N/A", "#DIV/0!", "4.1kg", "4.1*", "~4", "n.d.", "BDL", "<LOD", "Err:502", "(n/a)", "4..1", "—"]
MATRIX = [[0.75, 0.25], [0.1, 0.9]]


@pytest.mark.parametrize("cell", [*UNREADABLE, "pending", "#Fehler", "see lab book"])
def test_an_unreadable_value_under_a_heading_is_refused_wherever_it_stands(saved, cell):
    for place in range(4):
        values = ["5.2", "6.3", "7.4"]
        values.insert(place, cell)
        labelled = [f"r{index},{value}" for index, value in enumerate(values)]
        for rows, choices in ((["y", *values], ([], [1], ["y"])), (["id,y", *labelled], ([], [2], ["y"]))):
            for columns in choices:
                with pytest.raises(InputError, match=f"line {place + 2}: "):
                    read_columns(saved(" / ".join(rows)), columns)


@pytest.mark.parametrize("cell", UNREADABLE)
def test_an_unreadable_first_value_is_not_taken_for_a_heading(saved, cell):
    for text in (f"{cell} / 5.2 / 6.3", f"A,{cell},ok / B,5.2,ok / C,6.3,ok", f"{cell},1 / 5.2,2 / 6.3,3"):
        with pytest.raises(InputError, match="line 1: "):
            read_columns(saved(text), [])


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ('y,note / 1,ok / 2,"5 inch / 30,ok / 40,ok', ["y"], "line 3: a quote is left open"),
        ('y,note / 1,"5 inch / 2,"6 inch / 3,ok', ["y"], "line 2: a quote is left open"),
        ('y,note / 1,ok / 2," / 3," / 4,ok', ["y"], "line 3: a quote is left open"),
        ('who,y / Ann,1 / ",2 / ",3', [], "line 3: a quote is left open"),
        ("id,y / A,1.5 / B,2.5 / Average,2.0 / SD,0.7", [], "line 4: this row is labelled 'Average'"),
        ("id,y / A,1.5 / B,2.5 / C,4 / Max,4 / Min,1.5", ["y"], "line 5: this row is labelled 'Max'"),
        ("id,y / A,1 / B,2 / Subtotal,3 / C,4 / D,5 / Subtotal,9 / Total,12", [], "line 4: this row is labelled"),
        ("id,y / A,1 / B,2 / C,2 / Mean of 3 mice,1.67", [], "line 5: this row is labelled"),
        ("id,y / Total,3 / A,1 / B,2", [], "line 2: this row is labelled"),
        ("id,y / A,1 / B,2 / Total,4", [], "line 4: this row is labelled"),
        ("y / 4,1 / 5,2", [1], "line 2: '4,1' may be one number or two"),
        ("y / 4,1 / 5,2", [], "line 2: '4,1' may be one number or two"),
        ("4,1 / 6 / 5,2", [1], "line 1: '4,1' may be one number or two"),
        ("y / 1 250 / 2 300", ["y"], "line 2: 2 cells under 1 headings"),
        ("1,A / y,id / 2,B", ["y"], "line 1: this row may be data"),
        ("y / 4.1 / #5.2 / 6.3", [], "line 3: .* start it with '# '"),
        ("y /  / pending /  / 5.2 /  / 6.3", [], "line 3: column 1 has 'pending'"),
        ("id,y / A, / B,5.2", [], "line 2: column 2 has an empty cell"),
        ("a,lost,lost / b,1,2", [], "line 1: column 2 has 'lost'"),
        ("a b c / 1 3 / 1 2 3 / 4 5 6", ["b"], "line 2: 2 cells, where the other rows have 3"),
        ("y / <0.5 / <0.5", [], "line 2: column 1 has '<0.5'"),
    ],
)
def test_data_that_are_refused(saved, text, columns, message):
    with pytest.raises(InputError, match=message):
        read_columns(saved(text), columns)


@pytest.mark.parametrize(
    ("text", "columns", "skipped"),
    [
        ('y,note / 4.1,"a / # b" / 5.2,"c / #d" / 6.3,e', ["y"], []),
        ("colour,y / #ff0000,4.1 / #00ff00,5.2 / blue,6.3", ["y"], []),
        ("colour,y / #ff0000,4.1 / blue,5.2 / #00ff00,6.3", [], [1]),
        ("#ff0000,4.1 / #00ff00,5.2 / #0000ff,6.3", [], []),
        ("#seed,42 / id,y / A,4.1 / B,5.2 / C,6.3", [], [1, 2]),
        ("#by hand / y / #in kg / 4.1 / # a new scale / 5.2 / 6.3", [], [1, 2, 3, 5]),
        ("######## / # Masses / ######## / y / 4.1 / 5.2 / 6.3", [], [1, 2, 3, 4]),
        ("#,y / 1,4.1 / 2,5.2 / 3,6.3", ["y"], []),
        ("y / 4,1 / 5,2 / 6,3", ["y"], []),
        ("2026 results /  / y / 4.1 / 5.2 / 6.3", [1], [1, 3]),
        ('Report / "" / y / 4.1 / 5.2 / 6.3', [], [1, 3]),
        ("Masses of three mice / y / (kg) / 4.1 / 5.2 / 6.3", [], [1, 2, 3]),
        ("Operator,Ann / Site,North /  / id,PM2.5 / A,4.1 / B,5.2 / C,6.3", [], [1, 2, 4]),
        ("Temperature,21.5 /  / id,y / A,4.1 / B,5.2 / C,6.3", ["y"], [1]),
        ("Title; / id;y / A;4,1 / ; / B;5,2 / id;y / C;6,3 / Total;15,6", ["y"], [1, 4, 6, 8]),
        ("| id | y | / |---|---| / | A | 4.1 | / | B | 5.2 | / | C | 6.3 |", ["y"], [2]),
        ("id y / ------ / A 4.1 / B 5.2 / C 6.3 / ------", [], [1, 2, 6]),
        ("Dose study, March / id,y / A,4.1 / B,5.2 / C,6.3", [], [1, 2]),
        ("who,y / Min,4.1 / Max,5.2 / SD,6.3", ["y"], []),
        ("skill,y / average,4.1 / good,5.2 / average,6.3", ["y"], []),
    ],
)
def test_data_that_are_read_name_what_was_skipped(saved, text, columns, skipped):
    file = read_columns(saved(text), columns)
    assert file.values.tolist() == [[4.1], [5.2], [6.3]]
    assert [int(note.split(", line ")[1].split(":")[0]) for note in file.notes] == skipped


@pytest.mark.parametrize("first", ["#N/A,#N/A", "n/a,n/a", "-,-", "~0.5,~0.5", "0,oops", "#NV,1", '"",0.5', "?,?"])
@pytest.mark.parametrize("above", ["", "input,a,b / ", "A title / "])
def test_an_unreadable_first_row_of_a_matrix_is_refused(saved, first, above):
    for labels in (["r1,", "r2,", "r3,"], [""] * 3):
        text = above.replace("input,", "input," * any(labels)) + "{}{first} / {}0.75,0.25 / {}0.1,0.9"
        with pytest.raises(InputError, match=f"line {1 + bool(above)}"):
            read_matrix(saved(text.format(*labels, first=first)))


@pytest.mark.parametrize(
    "text",
    [
        "input,a,b / r1,lost,lost / r2,0.1,0.9 / r3,1,0",
        "input,a,b / r1,, / r2,0.1,0.9 / r3,1,0",
        "0.5,0.5 / --,-- / 0.1,0.9",
        '0.5,0.5 / "","" / 0.1,0.9',
        "0.5,0.5 / ########,0.5 / 0.1,0.9",
        '0.5,0.5,a / 0.2,0.8,"b / 0.1,0.9,c',
    ],
)
def test_matrices_that_are_refused(saved, text):
    with pytest.raises(InputError, match="line 2"):
        read_matrix(saved(text))


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("#ff0000,0.75,0.25 / #00ff00,0.1,0.9", 0),
        ("#ff0000,0.75,0.25 / blue,0.1,0.9", 0),
        ("#0.5,0.5 / 0.75,0.25 / 0.1,0.9", 1),
        ("dose,none,severe / low,0.75,0.25 / high,0.1,0.9", 1),
        ("Channel at SNR 0.5 dB / +,- / 0.75,0.25 / 0.1,0.9", 2),
        ("BSC(0.1) / 0.75,0.25 / 0.1,0.9", 1),
        ("age,<5,>=5 / a,0.75,0.25 / b,0.1,0.9", 1),
        (",0,1 / 0,0.75,0.25 / 1,0.1,0.9", 1),
        (",0.5,2.5 / a,0.75,0.25 / b,0.1,0.9", 1),
        ("My own small channel /  / y0 y1 / 0.75 0.25 / 0.1 0.9", 2),
        ("a b / x 0.75 0.25 / y 0.1 0.9", 1),
        ("x,a,b / ctrl,0.75,0.25 / 10,0.1,0.9 / Total,0.85,1.15", 2),
    ],
)
def test_matrices_that_are_read_name_what_was_skipped(saved, text, skipped):
    file = read_matrix(saved(text))
    assert file.matrix == pytest.approx(np.array(MATRIX))
    assert sum("skipped" in note for note in file.notes) == skipped


def test_the_commands_say_which_titles_they_skipped(cli, run, saved, tmp_path):
    assert "line 1: skipped 'A channel' as a title" in cli("capacity", saved("A channel / 1,0 / 0,1")).stderr
    (tmp_path / "b.csv").write_text("Backgrounds\n\nb\n3\n")
    saved("Counts of March /  / k / 3 / 4")
    config = "likelihood: Poisson(s + b[0])\nparameters: {s: [0, 9]}\nconstants: {b: {file: b.csv}}\ndata: t.csv"
    result = run(config)
    assert result.exit_code == 0
    assert result.stderr.count("b.csv, line 1: skipped 'Backgrounds' as a title") == 1
    assert result.stderr.count("t.csv, line 1: skipped 'Counts of March' as a title") == 1
    saved("k / ND / 4")
    result = run(config)
    assert (result.exit_code, "t.csv, line 2" in result.stderr) == (2, True)

"""Files as survey tools, spreadsheets and table stores write them."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from causalrep import InputError
from causalrep.options import Options
from causalrep.study import read_like, read_study
from causalrep.study.design.times import read_times

ANSWERS = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 4)), columns=["q1", "q2", "q3", "q4"])


@pytest.mark.parametrize(
    "form", [{"orient": "records"}, {"orient": "records", "lines": True}, {"indent": 2}, {"orient": "values"}]
)
def test_json_is_named_as_the_cause(tmp_path, form):
    ANSWERS.to_json(path := tmp_path / "data.json", **form)
    with pytest.raises(InputError, match="holds JSON"):
        read_study(path, Options())


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")],
)
@pytest.mark.parametrize("given", [".", "data"])
def test_a_table_with_a_log_is_refused(tmp_path, log, kind, given):
    (tmp_path / "data").mkdir()
    ANSWERS.to_parquet(tmp_path / "data/part.parquet")
    assert read_study(tmp_path / given, Options()).rows == 60
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(InputError, match=f"{kind} table.*Export"):
        read_study(tmp_path / given, Options())


def read_text(tmp_path, text, **options):
    (path := tmp_path / "data.csv").write_text(text, encoding="utf-8")
    return read_study(path, Options(**options))


@pytest.mark.parametrize(
    "lines",
    [
        [["How far do you agree?"] * 4, [f'{{"ImportId":"QID{j}"}}' for j in range(4)]],
        [["Please rate this"] * 4, [f'{{"ImportId":"QID{j}"}}' for j in range(4)]],
        [["How far do you agree?"] * 4],
        [["$", "", "kg", ""]],
    ],
)
def test_lines_of_questions_and_units_are_no_rows(tmp_path, lines):
    saved = pd.concat([pd.DataFrame(lines, columns=ANSWERS.columns), ANSWERS]).to_csv(index=False)
    study = read_text(tmp_path, saved)
    assert study.names == list(ANSWERS)
    np.testing.assert_array_equal(study.values, ANSWERS)


def test_a_survey_tools_own_columns_keep_their_names(tmp_path):
    table = ANSWERS.assign(Finished="True", Status="IP Address", Progress=100)
    questions = [*(f"Please rate,\nitem {j}" for j in range(4)), "Finished", "Response Type", "Progress"]
    lines = pd.DataFrame([questions, [f'{{"ImportId":"QID{j}"}}' for j in range(7)]], columns=table.columns)
    study = read_text(tmp_path, pd.concat([lines, table]).to_csv(index=False))
    assert (study.names, list(study.left_out)) == (list(ANSWERS), ["Finished", "Status", "Progress"])
    np.testing.assert_array_equal(study.values, ANSWERS)


@pytest.mark.parametrize("separator", [";", "\t", ","])
@pytest.mark.parametrize("thousands", [" ", "\xa0", "\u202f", ".", "'", ""])
@pytest.mark.parametrize(
    ("positive", "negative"),
    [("{}", "-{}"), ("{} €", "-{} €"), ("{}\xa0€", "−{}\xa0€"), ("€{}", "-€{}"), ("{}", "({})"), ("{} EUR", "{}-")],
)
def test_amounts_with_decimal_commas(tmp_path, separator, thousands, positive, negative):
    amounts = pd.DataFrame(np.random.default_rng(0).normal(2000, 5000, (20, 3)).round(2), columns=list("abc"))
    digits = {ord(","): thousands, ord("."): ","}
    cells = amounts.map(lambda v: (positive if v > 0 else negative).format(f"{abs(v):,.2f}".translate(digits)))
    np.testing.assert_array_equal(read_text(tmp_path, cells.to_csv(index=False, sep=separator)).values, amounts)


def test_merged_cells_hold_for_all_that_they_span(tmp_path):
    book = Workbook()
    sheet = book.active
    for row in (["Mood study"], ["site", "before", None, "after"], [None, "calm", "sad", "calm", "sad"]):
        sheet.append(row)
    for i, row in enumerate(ANSWERS.to_numpy().tolist()):
        sheet.append([{0: "north", 30: "south"}.get(i), *row])
    for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A33", "A34:A63"):
        sheet.merge_cells(cells)
    book.create_sheet("Read me").append(["Exported in May"])
    book.save(path := tmp_path / "data.xlsx")
    study = read_study(path, Options(env="site"))
    assert study.names == ["before calm", "before sad", "after calm", "after sad"]
    assert study.design["site"].tolist() == ["north"] * 30 + ["south"] * 30
    np.testing.assert_array_equal(study.values, ANSWERS)


NAMES, NAMELESS = ["a", "b", "c", "d"], ["x1", "x2", "x3", "x4"]
TRIANGLES = {
    "1\n.5 1\n.3 -.2 1\n.1 .2 .4 1\n": NAMELESS,
    "  1.00\n  0.50   1.00\n  0.30\t-0.20 1.00\n\n  0.10   0.20   0.40   1.00": NAMELESS,
    "1,\n.5, 1,\n.3, -.2, 1,\n.1, .2, .4, 1\n": NAMELESS,
    "1\n0,5 1\n0,3 -0,2 1\n0,1 0,2 0,4 1\n": NAMELESS,
    "1\n0.5,1\n0.3,-0.2,1\n0.1,0.2,0.4,1\n": NAMELESS,
    "1 .5 .3 .1\n   1 -.2 .2\n      1 .4\n         1\n": NAMELESS,
    "a b c d\n1\n.5 1\n.3 -.2 1\n.1 .2 .4 1\n": NAMES,
    "a,b,c,d\n1\n.5,1\n.3,-.2,1\n.1,.2,.4,1\n": NAMES,
    "a,b,c,d\n1,,,\n.5,1,,\n.3,-.2,1,\n.1,.2,.4,1\n": NAMES,
    "a 1\nb .5 1\nc .3 -.2 1\nd .1 .2 .4 1\nN = 200\n": NAMES,
    "Table 2\n   a b c d\na 1\nb .5 1\nc .3 -.2 1\nd .1 .2 .4 1\nSD 2 3 2 1\n": NAMES,
    ";a;b;c;d\nA;1\nB;0,5;1\nC;0,3;-0,2;1\nD;0,1;0,2;0,4;1\n": NAMES,
    "\ta\tb\tc\td\na\t1\t.5\t.3\t.1\nb\t\t1\t-.2\t.2\nc\t\t\t1\t.4\nd\t\t\t\t1\n": NAMES,
    "Variable 1 2 3 4\n1. a —\n2. b .5** —\n3. c .3* −.2 —\n4. d .1 .2 .4** —\n": NAMES,
    "Name,M,SD,1,2,3,4\n1. a,3.1,1,-,,,\n2. b,2.2,1.1,.5**,-,,\n3. c,4,.9,.3*,-.2,-,\n4. d,2,1,.1,.2,.4,-\n": NAMES,
    "a b c d\na\nb .5\nc .3 -.2\nd .1 .2 .4\n": NAMES,
    "a b c d\n.5\n.3 -.2\n.1 .2 .4\n": NAMES,
    "a b c d\na .5 .3 .1\nb -.2 .2\nc .4\nd\n": NAMES,
    "Item 1 1\nItem 2 .5 1\nItem 3 .3 -.2 1\nItem 4 .1 .2 .4 1\n": [f"Item {k}" for k in range(1, 5)],
    "a,b,c,d,name,source\n1,.5,.3,.1,a,w\n.5,1,-.2,.2,b,x\n.3,-.2,1,.4,c,y\n.1,.2,.4,1,d,z\n": NAMES,
}


@pytest.mark.parametrize("text", TRIANGLES)
def test_a_matrix_as_people_type_it(tmp_path, text):
    study = read_text(tmp_path, text, n=200)
    assert study.names == TRIANGLES[text]
    expected = [[1, 0.5, 0.3, 0.1], [0.5, 1, -0.2, 0.2], [0.3, -0.2, 1, 0.4], [0.1, 0.2, 0.4, 1]]
    np.testing.assert_allclose(study.covariance, expected)


def test_a_triangle_that_may_lack_its_diagonal_is_refused(tmp_path):
    with pytest.raises(InputError, match="diagonal may be left out"):
        read_text(tmp_path, "a b c d\nb .5\nc .3 .4\nd .1 .2 .4\n", n=200)


def test_rows_with_ever_more_answers_are_no_triangle(tmp_path):
    study = read_text(tmp_path, "a,b,c\n1.5,,\n2.5,7,\n3.1,4,2\n4,5,6\n0,1,9\n")
    assert (study.names, study.rows) == (["a", "b", "c"], 5)


@pytest.mark.parametrize(
    "scale",
    [
        ["1 - Not at all", "2", "3", "4", "5 - Very much"],
        ["1 = Hardly", "2 = Somewhat", "3 = Fairly", "4 = Quite", "5 = Wholly"],
        ["1. Never", "2. Rarely", "3. Sometimes", "4. Often", "5. Always"],
        ["Low (1)", "2", "Middle (3)", "4", "High (5)"],
        ["1 (low)", "2", "3", "4", "5 (high)"],
        ["Not at all\n1", "2", "3", "4", "Very much\n5"],
        ["1 Not at all", "2", "3", "4", "5 Very much"],
    ],
)
def test_numbered_answers_are_their_numbers(tmp_path, scale):
    answers = pd.concat([ANSWERS[:1] * 0 + 1, ANSWERS], ignore_index=True)
    cells = answers.map(lambda answer: scale[answer - 1]).assign(
        area=np.resize(["1 - North", "2 - East", "3 - West"], 61)
    )
    cells.loc[7, "q2"] = "9 - Don't know"
    expected = answers.astype(float).mask(cells == "9 - Don't know")
    study = read_text(tmp_path, cells.to_csv(index=False))
    assert [column.kind for column in study.columns] == ["ordinal"] * 4
    np.testing.assert_array_equal(study.values, expected)
    for fitted in (study, read_study(answers, Options())):
        np.testing.assert_array_equal(read_like(cells[7:8], fitted.columns, [], Options()).values, expected[7:8])


def test_a_given_order_outranks_the_numbers():
    frame = pd.DataFrame({"q": ["1 - Good", "2 - Fair", "3 - Poor"] * 3})
    study = read_study(frame, Options(types=("q=3 - Poor<2 - Fair<1 - Good",)))
    assert study.values[:3, 0].tolist() == read_like(frame[:3], study.columns, [], Options()).values[:, 0].tolist()
    assert study.values[:3, 0].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("form", "count", "day"),
    [
        ("%tm", 734, "2021-03-01"),
        ("%tmCCYY-NN", -1, "1959-12-01"),
        ("%tq", 245, "2021-04-01"),
        ("%th", 123, "2021-07-01"),
        ("%tw", 3174, "2021-01-15"),
        ("%ty", 2021, "2021-01-01"),
    ],
)
def test_stata_periods_are_dates(tmp_path, form, count, day):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = ANSWERS.assign(when=[count, np.nan, *range(count + 1, count + 59)])
    pyreadstat.write_dta(frame, str(path := tmp_path / "data.dta"), variable_format={"when": form})
    assert read_study(path, Options()).left_out == {"when": "a date or time"}
    times = read_times(read_study(path, Options(time="when")).design["when"])
    np.testing.assert_array_equal(times[:2], [pd.Timestamp(day).timestamp(), np.nan])


def test_an_option_finds_a_name_in_another_case():
    study = read_study(ANSWERS.assign(SITE=["a", "b"] * 30), Options(env="site", exclude=("Q1",)))
    assert (study.names, list(study.design)) == (["q2", "q3", "q4"], ["SITE"])

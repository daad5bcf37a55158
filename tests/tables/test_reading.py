import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from sondage import limits
from sondage.errors import SondageError
from sondage.tables import read_table

UNITS = {"température": "°C", "yield": "%"}
CLEAN = "température,yield\n20,1.5\n-30.25,85\n"
EXPECTED = {"température": [20, -30.25], "yield": [1.5, 85]}


def numbers(source, units=UNITS, **options):
    source = source.encode() if isinstance(source, str) else source
    table = read_table(source, name="t.csv", wanted=units, **options)
    found = table.match(units, required=units)
    return {name: table.numbers(column, units[name]).tolist() for name, column in found.items()}


def column(*cells, separator="\t", unit=None, **options):
    return numbers("".join(f"{cell}{separator}a\n" for cell in ["x", *cells]), {"x": unit}, **options)["x"]


def workbook(*rows, formats=(), edit=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, code in dict(formats).items():
        book.active[cell].number_format = code
    if edit:
        edit(book)
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("-", "−"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.upper(),
        "sep=:\n" + CLEAN.replace(",", ":"),
        "# " + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("yield\n", "yield\n-,-\n"),
        "Trial 7, second day, line B\n\n" + CLEAN,
        "Operator,Ann\nyield,high\nDate,2024-05-01\n" + CLEAN,
        CLEAN + ",\n\nTotal,86.5\n",
        CLEAN + "\nMeasured by Ann\n",
        'température,yield\n"20" ,"1,5"\n\n# paused\n"-30,25",85',
        "température,yield\n20,1.5\ntempérature,yield\n-30.25,85\n",
        "température,yield\n20,1.5,\n-30.25,85\n".replace("1.5,", "1.5"),
        "température (°C),Yield [%]\n20,1.5\n-30.25,85\n",
        "température (°C) yield (%)\n20 1.5\n-30.25 85\n",
        "température/degC,yield in %\n20,1.5\n-30.25,85\n",
        "température_C,yield %\n20,1.5\n-30.25,85\n",
        "température,yield\n°C,%\n20,1.5\n-30.25,85\n",
        "lot,température,yield\nA,20,1.5\nSubtotal,20,1.5\nB,-30.25,85\nSubtotal,-30.25,85\nTotal,,86.5\n",
        "Settings,Results\ntempérature,yield\n20,1.5\n-30.25,85\n",
        "température,yield\n20 °C,1.5%\n-3.025E+01°C,85 %\n",
        ",yield,,température\n,1.5,,20\n,85,,-30.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_typed(text):
    assert numbers(text) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_makes_no_difference(encoding):
    assert numbers(CLEAN.encode(encoding)) == EXPECTED
    assert [c.header for c in read_table("°C,À,Å\n1,2,3\n".encode(encoding)).columns] == ["°C", "À", "Å"]
    assert read_table("°C\n1\n".encode(encoding)).columns[0].header == "°C"


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32", "object", "str"])
def test_a_frame_gives_the_numbers_that_it_shows(dtype):
    assert numbers(pd.DataFrame({"x": [0.1, 3.0]}).astype(dtype), {"x": None}) == {"x": [0.1, 3.0]}


def test_whatever_makes_a_frame_is_a_table():
    frame = pd.DataFrame(EXPECTED)
    for source in (EXPECTED, frame.to_dict("records"), frame.set_index("yield")):
        assert numbers(source) == EXPECTED
    assert numbers({"x": np.int8(3)}, {"x": None}) == {"x": [3]}


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=8), st.sampled_from(".,"))
def test_any_number_survives_either_decimal_mark(values, mark):
    assert column(*(repr(value).replace(".", mark) for value in [0.5, *values]))[1:] == values


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1,234", "1,234.5"], ";", [1234, 1234.5]),
        (["1.234", "1.234,5"], ";", [1234, 1234.5]),
        (["1.234", "1.234.567"], ";", [1234, 1234567]),
        (["1.234", "2.345"], ",", [1.234, 2.345]),
        (["1\u202f234,5", "1'234.5"], ";", [1234.5, 1234.5]),
        (["1,5", "2.5"], ";", [1.5, 2.5]),
        (["1,234e3", "1.5D-1"], ";", [1234, 0.15]),
    ],
)
def test_the_other_cells_settle_the_decimal_mark(cells, separator, expected):
    assert column(*cells, separator=separator) == expected


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["1,234", "7"], ";", 1234, 1.234),
        (["1,234", "2.5"], "\t", 1234, 1.234),
        (["1.234", "2,5"], ";", 1.234, 1234),
        (["1.234", "7"], ";", 1.234, 1234),
        (["1.050", "950"], "\t", 1.05, 1050),
    ],
)
def test_an_ambiguous_number_is_asked_about(cells, separator, point, comma):
    with pytest.raises(SondageError, match=r"row 2, column 'x'.*ambiguous.*--decimal"):
        column(*cells, separator=separator)
    assert column(*cells, separator=separator, decimal="point")[0] == point
    assert column(*cells, separator=separator, decimal="comma")[0] == comma


@pytest.mark.parametrize(
    "cell",
    [
        "abc",
        "1O",
        "inf",
        "-∞",
        "1e999",
        "#DIV/0!",
        "<0.1",
        "1-2",
        "1_0",
        "10³",
        "1.2.3",
        "5 kg",
        "12 34",
        "failed",
        "",
    ],
)
def test_a_cell_that_is_no_number_is_named(cell):
    with pytest.raises(SondageError, match="t.csv, row 3, column 'x'"):
        column("1", cell, unit="g")


def test_a_result_may_be_blank_or_failed():
    table = read_table(b"x,y\n1,\n2, Failed \n3,NA\n4,7\n")
    values, failed = table.results(table.columns[1])
    np.testing.assert_array_equal(values, [np.nan, np.nan, np.nan, 7])
    assert failed.tolist() == [False, True, False, False]
    assert "'NA'" in table.remarks[0]


def test_a_first_row_of_words_is_not_taken_for_units():
    table = read_table(b"solvent,y\nmin,failed\nmax,3\n", wanted=["solvent", "y"])
    assert table.rows == [2, 3]
    with pytest.raises(SondageError, match="row 2"):
        numbers("x\noops\n3\n", {"x": None})


@pytest.mark.parametrize(
    "summary",
    [
        "Total;30;4,126;",
        "A Total;;4,126;",
        "Mean:;15;2,06;",
        ";15;2,063;average",
        "Mean;15;2,1;\nSD;7,1;0,8;\nMax;20;2,626;",
    ],
)
def test_a_summary_amid_the_data_is_left_out_with_a_remark(summary):
    table = read_table(f"lot;x;y;note\nA;10;1,5;\nA;20;2,626;\n{summary}\nB;30;4;\n")
    assert table.numbers(table.columns[1]).tolist() == [10, 20, 30]
    assert "summary or a footnote: row 4" in table.remarks[0]


@pytest.mark.parametrize(
    "row", ["std,15,2,", "average,15,7,", "C,30,4,mean of two", "total,5,5,", "max,20,4,"]
)
def test_a_row_whose_numbers_do_not_sum_up_the_others_is_data_whatever_its_label(row):
    assert len(read_table(f"lot,x,y,note\nA,10,1,\nB,20,3,\n{row}\nD,30,4,\n")) == 4


def test_a_level_named_total_is_data():
    assert len(read_table(b"reflux,y\npartial,1\ntotal,2\n", levels=["total"])) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "no header"),
        ("température,yeild\n1,2\n", "'yeild' but none named 'yield'"),
        ("température,mass\n1,2\n", "no column 'yield'.*'mass'"),
        ("température (K),yield\n1,2\n", "unit is K.*°C"),
        ("température,yield\nK,%\n1,2\n", "unit is K.*°C"),
        ("température,yield,yield\n1,2,3\n", "2 columns for 'yield'"),
        ("température,yield\n1,2,5\n", "row 2.*decimal comma"),
        ("température,yield,note\n1,2,5,\n", "row 2.*decimal comma"),
        ("température yield z\n1 2 3\n1 3\n", "row 3.*2 cells"),
        ('température,yield,note\n1,2,"open\n3,4,\n', "row 2.*quote"),
        ("%PDF-1.4", "neither"),
        ("PK\x03\x04 cut short", "damaged"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(text, message):
    with pytest.raises(SondageError, match=message):
        numbers(text)


def test_an_earlier_block_of_data_is_not_taken_for_a_title():
    with pytest.raises(SondageError, match="two tables, headed in rows 1 and 4"):
        read_table("x,y\n1,2\n\nx,y,z\n3,4,5\n", wanted="xyz")


def test_a_remark_in_a_cell_settles_no_decimal_mark():
    with pytest.raises(SondageError, match="ambiguous"):
        numbers("x;note\n1,234;1,2 were swapped\n", {"x": None})


def test_an_exact_name_beats_another_letter_case():
    assert numbers("t (s),T\n1,2\n", {"T": None, "t": None}) == {"T": [2], "t": [1]}
    with pytest.raises(SondageError, match="could be 'Ab' or 'aB'"):
        numbers("AB\n1\n", {"Ab": None, "aB": None})


def test_letter_case_counts_in_a_unit_only_where_it_changes_the_unit():
    assert numbers("TIME (MIN)\n1\n", {"time": "min"}) == {"time": [1]}
    assert numbers("v (ul)\n1\n", {"v": "µL"}) == {"v": [1]}
    with pytest.raises(SondageError, match="MPa"):
        numbers("p (mPa)\n1\n", {"p": "MPa"})


def test_the_unit_chooses_between_two_columns_of_one_name():
    assert numbers("time (s),time (min)\n60,1\n", {"time": "min"}) == {"time": [1]}


def test_a_percentage_is_read_in_the_unit_of_its_column():
    data = workbook(["x"], [0.85], [0.07], formats={"A2": "0%", "A3": "0.0%"})
    assert numbers(data, {"x": "%"})["x"] == column("85%", "7%", unit="%") == [85, 7]
    assert numbers(data, {"x": None})["x"] == column("85%", "7%") == [0.85, 0.07]
    assert numbers(workbook(["x"], [85], formats={"A2": '0"%"'}), {"x": "%"})["x"] == [85]
    with pytest.raises(SondageError, match="not in kg"):
        numbers(data, {"x": "kg"})
    with pytest.raises(SondageError, match="among percentages"):
        column("85%", "84")


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", "#DIV/0!"), ("=A2*2", "not been calculated"), (pd.Timestamp(2024, 5, 1), "date")],
)
def test_a_faulty_workbook_cell_is_never_a_blank(cell, message):
    table = read_table(workbook(["x", "y"], [1, 2], [3, cell]), name="t.xlsx")
    with pytest.raises(SondageError, match=f"row 3, column 'y'.*{message}"):
        table.results(table.columns[1])


def test_a_formula_counts_only_once_calculated():
    def with_result(**result):
        with xlsxwriter.Workbook(out := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "x")
            sheet.write_formula("A2", "=2*3", **result)
        return numbers(out.getvalue(), {"x": None})

    assert with_result(value=6) == {"x": [6]}
    with pytest.raises(SondageError, match="not been calculated"):
        with_result()


def test_a_merged_setting_holds_for_its_rows_but_a_merged_result_counts_once():
    table = read_table(workbook(["x", "y"], [5, 1], [None, 2], edit=lambda b: b.active.merge_cells("A2:A3")))
    assert table.numbers(table.columns[0]).tolist() == [5, 5]
    assert np.isnan(table.results(table.columns[0])[0][1])


def test_the_sheet_with_the_wanted_columns_is_read_unless_there_are_two():
    def add(book, *names):
        for k, name in enumerate(names):
            book.create_sheet(name).append(["x"])
            book[name].append([k])

    assert numbers(workbook(["Read me"], edit=lambda b: add(b, "May")), {"x": None}) == {"x": [0]}
    data = workbook(["Read me"], edit=lambda b: add(b, "May", "June"))
    with pytest.raises(SondageError, match="'May' and 'June'.*--sheet"):
        numbers(data, {"x": None})
    assert numbers(data, {"x": None}, sheet="june") == numbers(data, {"x": None}, sheet=3) == {"x": [1]}
    with pytest.raises(SondageError, match="no sheet 'July'"):
        numbers(data, sheet="July")


def test_rows_are_numbered_as_the_user_sees_them():
    with pytest.raises(SondageError, match="row 5"):
        numbers(workbook([], [None, "x"], [None, 1], [], [None, "?"], [None, 2]), {"x": None})
    with pytest.raises(SondageError, match="row 5"):
        numbers("title\n\nx\n1\n?\n", {"x": None})


def test_a_missing_file_is_named_with_its_likely_spelling(tmp_path):
    (tmp_path / "results.csv").write_text("x\n1\n")
    with pytest.raises(SondageError, match="Did you mean .*results.csv"):
        read_table(tmp_path / "reslts.csv")
    with pytest.raises(SondageError, match="folder"):
        read_table(tmp_path)
    for name in ("~$results.xlsx", "x" * 5000):
        with pytest.raises(SondageError, match="no file|cannot be read"):
            read_table(name)


@pytest.mark.parametrize(
    "limit", ["TABLE_BYTES", "TABLE_UNPACKED_BYTES", "TABLE_ROWS", "TABLE_COLUMNS", "TABLE_CELLS"]
)
def test_a_table_over_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(SondageError, match="limit"):
        read_table(workbook(["x", "y"], [1, 2]))
    for source in [] if "UNPACKED" in limit else ["x,y\n1,2\n", "x y\n1 2\n"]:
        with pytest.raises(SondageError, match="limit"):
            read_table(source)


def test_a_header_below_too_long_a_title_is_pointed_at():
    title = "A title\n" * limits.TABLE_TITLE_ROWS
    assert numbers(title + CLEAN) == EXPECTED
    with pytest.raises(SondageError, match="header in row 1,002"):
        numbers("One more\n" + title + CLEAN)


def test_a_stray_far_cell_is_refused_before_the_sheet_is_loaded():
    with pytest.raises(SondageError, match="stray cells"):
        read_table(workbook(["x"], [1], edit=lambda book: book.active.cell(1_000_000, 16_000, "oops")))


def test_a_stray_far_cell_in_an_opendocument_file_is_refused_before_it_is_opened():
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table table:name="a" xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
            'xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0">'
            f'<table:table-row>{cell}</table:table-row><table:table-row table:number-rows-repeated="99999"/>'
            '<table:table-row><table:table-cell table:number-columns-repeated="999"/>'
            f"{cell}</table:table-row></table:table>",
        )
    with pytest.raises(SondageError, match="stray cells"):
        read_table(out.getvalue())


def with_sheet_xml(edit):
    source = zipfile.ZipFile(io.BytesIO(workbook(["x"], [0.85], formats={"A2": "0%"})))
    with zipfile.ZipFile(out := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, edit(source.read(name)) if name.endswith("sheet1.xml") else source.read(name))
    return out.getvalue()


def test_a_workbook_with_prefixed_tags_keeps_its_percentages():
    data = with_sheet_xml(lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="))
    assert numbers(data, {"x": "%"}) == {"x": [85]}


def test_a_cell_at_an_impossible_place_is_damage():
    with pytest.raises(SondageError, match="damaged"):
        read_table(with_sheet_xml(lambda xml: b'<c r="A0" s="1"></c>'))


@given(st.text('xy12,;."\t \n-e%#(', max_size=40).map(str.encode) | st.binary(max_size=40))
def test_any_content_gives_numbers_or_a_message(data):
    try:
        values = numbers(data, {"x": None})["x"]
    except SondageError as error:
        assert "t.csv" in str(error)
    else:
        assert np.isfinite(values).all()

import io
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from sondage.errors import SondageError
from sondage.space import Categorical, Numeric
from sondage.study.definition import Definition, Response
from sondage.study.intake import intake
from sondage.study.runs import Run
from sondage.study.sheets import run_sheet, save, sheet_bytes
from sondage.tables import check_writable, csv_text

LEVELS = ["None", "NA", "007", "+", "=1+1", "<b>", "a; touch x", 'é, "b"', "-OH", "total"]
DEFINITION = Definition(
    {
        "dose": Numeric(0.003, 0.7, log=True, unit="µL"),
        "flow rate": Numeric(0, 1, step=0.1),
        "kind": Categorical(LEVELS),
    },
    {"yield": Response(unit="%")},
)
PLANS = [
    {"dose": float(f"{0.003 * 1.79**k:.4g}"), "flow rate": k / 10, "kind": level}
    for k, level in enumerate(LEVELS)
]
RUNS = [Run(k, plan, plan, extras={"lot": f"{k:03}"}) for k, plan in enumerate(PLANS, 1)]
YIELDS = [85, 1.234, 0.5, 12.25, 99.9, 7, 0.001, 33.3, 64, 2.5]
DONE = tuple(replace(run, results={"yield": y}) for run, y in zip(RUNS, YIELDS, strict=True))


def write(path, runs=RUNS, known=RUNS, study_id="id"):
    save(run_sheet(DEFINITION, runs), path, DEFINITION, known, study_id, fill_in=True)
    return path


def recorded(source, study_id="id"):
    return intake(source, DEFINITION, RUNS, study_id).updated


def test_a_workbook_has_bare_names_in_row_one_and_keeps_text_as_text(tmp_path):
    sheet = openpyxl.load_workbook(write(tmp_path / "s.xlsx")).worksheets[0]
    assert [cell.value for cell in sheet[1]] == ["run", "dose", "flow rate", "kind", "lot", "yield", "note"]
    assert [(cell.value, cell.data_type) for cell in sheet["D"][1:]] == [(level, "s") for level in LEVELS]
    assert "µL" in sheet["B1"].number_format and "µL" in sheet["B1"].comment.text
    assert sheet.freeze_panes == "B2"
    assert sheet["F2"].value is None and sheet["F2"].fill.fgColor != sheet["C2"].fill.fgColor


def test_text_that_looks_like_the_markup_of_a_workbook_stays_text():
    texts = ["<r><t>header</t></r>", "<r>a & b</r>"]
    data = sheet_bytes(pd.DataFrame({texts[0]: texts[1:]}), ".xlsx", DEFINITION, None)
    assert [cell.value for cell in openpyxl.load_workbook(io.BytesIO(data)).active["A"]] == texts


def test_a_device_is_never_replaced_by_a_file():
    with pytest.raises(SondageError, match="device"):
        check_writable(Path(os.devnull))


def test_a_pipe_gets_plain_csv_and_a_file_gets_no_formula(tmp_path):
    plain = pd.read_csv(io.StringIO(csv_text(run_sheet(DEFINITION, RUNS))), dtype=str, keep_default_na=False)
    assert plain["kind"].tolist() == LEVELS and plain["flow rate"][3] == "0.3"
    assert ",'=1+1," in write(tmp_path / "s.csv").read_text("utf-8")


@pytest.mark.parametrize("suffix", [".csv", ".XLSX"])
def test_a_sheet_survives_the_round_trip(tmp_path, suffix):
    assert recorded(write(tmp_path / f"s{suffix}", DONE)) == DONE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ",")]
)
def test_every_saved_form_of_a_sheet_gives_the_same_runs(encoding, separator, decimal):
    text = run_sheet(DEFINITION, DONE).to_csv(
        index=False, sep=separator, decimal=decimal, lineterminator="\r\n"
    )
    assert recorded(text.encode(encoding)) == DONE


def test_a_label_that_a_spreadsheet_made_a_number_is_still_that_label():
    assert recorded(b"run,kind,lot,yield\n3,7,3,0.5\n") == DONE[2:3]


def test_another_studys_workbook_is_refused(tmp_path):
    with pytest.raises(SondageError, match="another study"):
        recorded(write(tmp_path / "s.xlsx", DONE), "other")


def test_a_workbook_from_before_a_change_of_unit_is_refused():
    data = sheet_bytes(run_sheet(DEFINITION, DONE), ".xlsx", DEFINITION, "id", fill_in=True)
    with pytest.raises(SondageError, match="unit is %"):
        intake(data, Definition(DEFINITION.factors, {"yield": Response(unit="g")}), RUNS, "id")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "entry",
    [
        {"results": {"yield": 3}},
        {"failed": {"yield"}},
        {"note": "leaked"},
        {"settings": PLANS[0] | {"dose": 0.004}},
    ],
)
def test_a_sheet_is_overwritten_only_once_all_it_holds_is_recorded(tmp_path, suffix, entry):
    typed = [replace(RUNS[0], **entry), *RUNS[1:]]
    path = write(write(tmp_path / f"s{suffix}"), typed)
    before = path.read_bytes()
    with pytest.raises(SondageError, match=r"not yet recorded \(row 2\)"):
        write(path)
    assert path.read_bytes() == before
    assert not recorded(write(path, known=typed))


@pytest.mark.parametrize(
    "content",
    [
        "run,yield\n1,about 4\n",
        "run,dose,yeild\n1,0.003,4\n",
        "run,yield\n77,4\n",
        "yield\n4\n",
        "a,b\n1,2\n",
        "dose,yield,yield_low,yield_high,measured\n1,2,1,3,2.5\n",
    ],
)
def test_a_file_that_may_hold_results_is_left_alone(tmp_path, content):
    (path := tmp_path / "s.csv").write_text(content)
    with pytest.raises(SondageError, match="left alone"):
        write(path)
    assert path.read_text() == content


def test_results_on_a_later_sheet_or_of_another_study_are_left_alone(tmp_path):
    with pytest.raises(SondageError, match="left alone"):
        write(write(tmp_path / "a.xlsx", DONE), known=DONE, study_id="other")
    book = openpyxl.load_workbook(path := write(tmp_path / "b.xlsx"))
    book.copy_worksheet(book.active)["F2"] = 4
    book.save(path)
    with pytest.raises(SondageError, match="left alone"):
        write(path)


def test_predictions_may_be_overwritten(tmp_path):
    (path := tmp_path / "p.csv").write_text("dose,yield,yield_low,yield_high\n1,2,1,3\n")
    assert write(path).read_text("utf-8-sig").startswith("run,")


@pytest.mark.parametrize(
    ("name", "message"), [("s.txt", "must end in"), ("no/s.csv", "no folder"), (".", "is a folder")]
)
def test_a_path_that_cannot_be_written_is_explained(tmp_path, name, message):
    with pytest.raises(SondageError, match=message):
        write(tmp_path / name)


def test_a_sheet_held_open_stays_whole(tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Permission denied")

    path = write(tmp_path / "s.xlsx")
    before = path.read_bytes()
    monkeypatch.setattr(os, "replace", held)
    with pytest.raises(SondageError, match="open in Excel"):
        write(path, RUNS[:1])
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before
    (tmp_path / "~$s.xlsx").touch()
    with pytest.raises(SondageError, match="is open in a spreadsheet"):
        write(path)


OFFICE_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale"><value>fr-FR</value></prop></item>
<item oor:path="/org.openoffice.Setup/Office">
<prop oor:name="ooSetupInstCompleted"><value>true</value></prop></item>
</oor:items>"""
OFFICE_MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1"
script:language="StarBasic">
Sub Store(doc, name, kind, options)
    Dim how(1) As New com.sun.star.beans.PropertyValue
    how(0).Name = "FilterName" : how(0).Value = kind
    how(1).Name = "FilterOptions" : how(1).Value = options
    doc.storeToURL("{folder}/" + name, how())
End Sub
Sub Main
    doc = StarDesktop.loadComponentFromURL("{folder}/s.xlsx", "_blank", 0, Array())
    typed = Split("{typed}", "|")
    For i = 0 To UBound(typed)
        cell = doc.Sheets(0).getCellByPosition(5, i + 1)
        cell.FormulaLocal = typed(i)
    Next
    Store(doc, "out.xlsx", "Calc MS Excel 2007 XML", "")
    Store(doc, "out.xls", "MS Excel 97", "")
    Store(doc, "out.ods", "calc8", "")
    Store(doc, "semicolon.csv", "Text - txt - csv (StarCalc)", "59,34,1,1,,0,false,true,true")
    Store(doc, "comma.csv", "Text - txt - csv (StarCalc)", "44,34,76,1,,0,false,true,true")
    Store(doc, "tab.txt", "Text - txt - csv (StarCalc)", "9,34,65535,1,,0,true,true,true")
    doc.Sheets(0).getCellByPosition(5, 1).FormulaLocal = "=1/0"
    Store(doc, "error.xlsx", "Calc MS Excel 2007 XML", "")
    Store(doc, "error.xls", "MS Excel 97", "")
    Store(doc, "error.ods", "calc8", "")
    doc.close(True)
End Sub
</script:module>"""


@pytest.fixture(scope="module")
def french_office(tmp_path_factory):
    """A folder with the run sheet as LibreOffice saves it, once filled in under a French locale."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("office")
    write(folder / "s.xlsx")
    office = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--norestore",
    ]
    subprocess.run([*office, "--terminate_after_init"], check=True, timeout=120)
    typed = ["85%", "1,234", "=1/2", *(str(y).replace(".", ",") for y in YIELDS[3:])]
    user = folder / "profile" / "user"
    (user / "registrymodifications.xcu").write_text(OFFICE_SETTINGS)
    (user / "basic/Standard/Module1.xba").write_text(
        OFFICE_MACRO.format(folder=folder.as_uri(), typed="|".join(typed))
    )
    subprocess.run([*office, "macro:///Standard.Module1.Main"], check=True, timeout=120)
    assert "12,25" in (folder / "semicolon.csv").read_text("cp1252")
    return folder


@pytest.mark.parametrize("name", ["out.xlsx", "out.xls", "out.ods", "semicolon.csv", "comma.csv", "tab.txt"])
def test_a_sheet_filled_in_under_a_french_locale_gives_the_same_runs(french_office, name):
    assert recorded(french_office / name) == DONE


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_saved_workbook_keeps_its_identifier_and_its_errors(french_office, suffix):
    with pytest.raises(SondageError, match="another study"):
        recorded(french_office / f"out.{suffix}", "other")
    with pytest.raises(SondageError, match="row 2.*#DIV/0!"):
        recorded(french_office / f"error.{suffix}")

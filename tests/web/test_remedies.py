"""The page finds its buttons in the library's messages, so each is drawn from the real message here."""

import io

import openpyxl
import pytest

from sondage import Numeric, Response, SondageError, Study

pytest.importorskip("nicegui")

from sondage.web.review import RENUMBER, Handed
from sondage.web.wording import REMEDIES, worded


def two_sheets():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, y in (("Mon", 3), ("Tue", 4)):
        sheet = book.create_sheet(name)
        sheet.append(["run", "x", "y"])
        sheet.append([2, 9, y])
    book.save(content)
    return content.getvalue()


CASES = [  # a table, the button, and every run's y once it is pressed
    (b"run,y\n1,7\n", "Replace recorded values", [7, None]),
    (b"run,x,y\n2,2,7\n", "Accept these settings", [5, 7]),
    (b"x,y\n1,5\n", "Add as new runs", [5, None, 5]),
    (b"x,y\n1,5\n3,6\n", "Add as new runs", [5, None, 5, 6]),
    (b"x,y\n1,5\n3,6\n", "Skip known rows", [5, None, 6]),
    (b"run\ty\n2\t1,234\n", "Decimal point", [5, 1234]),
    (b"run\ty\n2\t1,234\n", "Decimal comma", [5, 1.234]),
    (two_sheets(), "Sheet Tue", [5, 4]),
]


@pytest.fixture
def begun():
    study = Study({"x": Numeric(0, 10)}, {"y": Response(model="a + b * x")}, strategy="random")
    study.plan({"x": [1, 9]})
    study.record({"run": [1], "y": [5]})
    return study


def said(handed, study):
    try:
        return " ".join(handed.preview(study).change.remarks)
    except SondageError as error:
        return str(error)


@pytest.mark.parametrize(("table", "button", "results"), CASES, ids=[case[1] for case in CASES])
def test_each_way_out_has_a_button_that_takes_it(begun, table, button, results):
    handed = Handed(table, "results")
    message = said(handed, begun)
    assert "--" not in worded(message) and "Python" not in worded(message)
    handed.allowing(handed.remedies(message)[button]).record(begun)
    assert [run.results.get("y") for run in begun.snapshot().runs] == results


def test_no_button_goes_untried():
    assert set(REMEDIES.values()) <= {button for _, button, _ in CASES}


def test_the_grid_can_reword_the_advice_to_clear_a_run_number(begun):
    assert RENUMBER in said(Handed(b"run,y\n1,7\n", "results"), begun)


def test_a_name_or_a_cell_that_looks_like_an_option_offers_nothing(begun):
    handed = Handed(b"run,y\n2,--amend\n", "runs--new.csv")
    message = said(handed, begun)
    assert not handed.remedies(message)
    assert "runs--new.csv" in worded(message) and "--amend" in worded(message)

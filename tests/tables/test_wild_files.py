"""Files from other laboratories, against pandas and openpyxl told exactly how each one is laid out."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sondage.errors import SondageError
from sondage.tables import read_table

TEXT_FILES = {
    "Excel_output.csv": ("utf-8", {"sep": ";", "decimal": ",", "skipinitialspace": True}),
    "Temperaturen.txt": ("utf-8", {"sep": "\t", "decimal": ",", "skiprows": [1]}),
    "exampleDataBioLogic.mpt": ("cp1252", {"sep": "\t", "skiprows": 60, "usecols": range(18)}),
    "pot.txt": ("utf-8", {"sep": " "}),
    "xyData.dat": ("utf-8", {"sep": r"\s+", "skiprows": 25, "names": ["x", "ex", "y", "ey"]}),
}


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("hinted", [False, True])
def test_a_text_file_gives_every_number_with_no_option(reference_data, name, hinted):
    path = reference_data / "wild" / name
    encoding, layout = TEXT_FILES[name]
    text = path.read_text(encoding).replace("\0", "").replace("−", "-")
    truth = pd.read_csv(io.StringIO(text), **layout)
    table = read_table(path, wanted=truth.columns[-2:] if hinted else ())
    assert [column.header for column in table.columns] == list(truth.columns)
    np.testing.assert_allclose(np.transpose([table.numbers(c) for c in table.columns]), truth, rtol=1e-14)


def cells(path, sheet, column, first):
    rows = openpyxl.load_workbook(path, data_only=True, read_only=True)[sheet].iter_rows(min_row=first)
    return [row[column].value for row in rows if row[column].value is not None]


def test_a_workbook_of_many_sheets_gives_the_one_with_the_wanted_columns(reference_data):
    path = reference_data / "wild" / "baumgartner_data.xlsx"
    wanted = {"Temperature": "°C", "Residence Time Actual": "min", "Precatalyst loading": "mol%"}
    table = read_table(path, wanted=wanted)
    for (name, column), j, scale in zip(table.match(wanted).items(), (18, 20, 11), (1, 1, 100), strict=True):
        truth = np.array(cells(path, "Reaction data", j, 2)) * scale
        np.testing.assert_allclose(table.numbers(column, wanted[name]), truth, rtol=1e-14)
    with pytest.raises(SondageError, match="row 166.*'≥90%' is a bound"):
        table.results(table.match({"Reaction Yield": "%"})["Reaction Yield"])
    with pytest.raises(SondageError, match="several sheets.*--sheet"):
        read_table(path)


def test_stacked_blocks_are_not_run_together(reference_data):
    table = read_table(reference_data / "wild" / "baumgartner_data.xlsx", sheet="HPLC peak data")
    with pytest.raises(SondageError, match="row 41.*second table"):
        table.results(table.columns[3])


def test_a_units_row_and_merged_cells_are_understood(reference_data):
    path = reference_data / "wild" / "enthalpie_fusion.xlsx"
    wanted = {"Groupe": None, "Enthalpie massique de fusion de l'eau": "kJ/kg"}
    table = read_table(path, wanted=wanted)
    group, enthalpy = table.match(wanted).values()
    assert table.texts(group) == ["1"] * 16 + ["2"] * 12 + [""] * 4
    assert table.numbers(enthalpy).tolist() == cells(path, "enthalpie_fusion", 2, 3)
    assert enthalpy.unit == "kJ/kg"

"""Run every export as its user would, and compare it with `predict`.

    python -m benchmarks.exports [--points 1000] [--keep FOLDER] [STUDY...]

It needs gcc and LibreOffice. Gaps are the largest over the points, as a share of the response's spread.
"""

import argparse
import csv
import ctypes
import importlib.util
import os
import re
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_rowcol_to_cell

from sondage import Categorical, Numeric, Response, Study

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
FIRST_ROW = 4  # of settings in the sheet Table, from 0


def load_python(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def load_c(path, optimise="-O0"):
    """A function from a matrix of settings to the responses and the statuses."""
    built = path.with_suffix(".so")
    subprocess.run(["gcc", *STRICT, optimise, "-shared", "-fPIC", path, "-o", built, "-lm"], check=True)
    function = getattr(ctypes.CDLL(str(built)), f"{path.stem}_predict")
    function.argtypes = [ctypes.c_void_p] * 2

    def predict(x, responses):
        x, y = np.ascontiguousarray(x, float), np.empty((len(x), responses))
        return y, np.array([function(a.ctypes.data, b.ctypes.data) for a, b in zip(x, y, strict=True)])

    return predict


def type_in(path, table=(), form=()):
    """Put rows of settings in the sheet Table and one in the form, and erase every stored result."""
    typed = {
        "sheet1.xml": {xl_rowcol_to_cell(FIRST_ROW + j, 2): cell for j, cell in enumerate(form)},
        "sheet2.xml": {
            xl_rowcol_to_cell(FIRST_ROW + i, j): cell
            for i, row in enumerate(table)
            for j, cell in enumerate(row)
        },
    }

    def retype(text, cells):
        def cell(match):
            if (value := cells.get(match[1], match)) is match:
                return match[0]
            start = f'<c r="{match[1]}" s="{match[2]}"'
            if isinstance(value, str):
                return f'{start} t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'
            return f"{start}/>" if value is None else f"{start}><v>{float(value)!r}</v></c>"

        text = re.sub(r'(?: t="str")?>(<f>[^<]*</f>)<v>[^<]*</v>', r">\1", text)
        return re.sub(r'<c r="(\w+)" s="(\d+)"(?: t="s")?(?:/>|><v>[^<]*</v></c>)', cell, text)

    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, text in parts.items():
            book.writestr(name, retype(text, typed.get(Path(name).name, {})))


def recalculate(paths, profile):
    """For each workbook, the cells of the sheets Predict and Table as LibreOffice works them out."""
    every_sheet_in_full = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"
    command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to"]
    subprocess.run(
        [*command, every_sheet_in_full, "--outdir", profile.parent, *paths], check=True, capture_output=True
    )

    def cells(name):
        with open(profile.parent / name, encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    return [(cells(f"{p.stem}-Predict.csv"), cells(f"{p.stem}-Table.csv")[FIRST_ROW:]) for p in paths]


def results(rows, factors, responses):
    """The predictions and the verdicts in rows of the sheet Table."""

    def number(cell):
        """Not `pd.to_numeric`, which in pandas 2 drops digits that follow many zeros."""
        try:
            return float(cell)
        except ValueError:
            return np.nan

    y = [list(map(number, row[factors : factors + responses])) for row in rows]
    return np.array(y, float), [row[factors + responses] for row in rows]


def measured(factors, responses, function, runs, constraints=()):
    study = Study(factors, responses, constraints)
    table = pd.DataFrame(study.space.decode(study.space.sample(runs, np.random.default_rng(0))))
    study.record(table.assign(**function(table, np.random.default_rng(1))))
    return study


def reactor(model="committee", runs=60, x_sd=None):
    factors = {
        "temperature": Numeric(20, 90, unit="°C", sd=x_sd),
        "time": Numeric(1, 100, log=True, unit="min"),
        "catalyst": Categorical(["Pd", "Pt", "Ni"]),
        "stirring": Categorical([200, 400, 800], unit="rpm"),
    }
    second = {"unit": "ppm", "model": model}
    if model == "formula":
        model, second["model"] = (
            "a * (1 - exp(-k * time * exp(b * temperature)))",
            "c * time^n + d * stirring",
        )

    def function(t, rng):
        rate = 0.02 * np.exp((t.temperature - 50) / 18) * t.catalyst.map({"Pd": 1, "Pt": 1.6, "Ni": 0.5})
        made = 100 * (1 - np.exp(-rate * t.time)) + rng.normal(0, 0.5, len(t))
        return {"yield": made, "impurity": 40 * rate * t.time**0.7 * (t.stirring / 400) ** -0.3}

    responses = {"yield": Response(unit="%", low=0, high=100, model=model), "impurity": Response(**second)}
    return measured(factors, responses, function, runs, ["temperature + 0.3 * time <= 105"])


def borehole(runs=200):
    ranges = {"rw": (0.05, 0.15), "r": (100, 50_000), "Tu": (63_070, 115_600), "Hu": (990, 1110)}
    ranges |= {"Tl": (63.1, 116), "Hl": (700, 820), "L": (1120, 1680), "Kw": (9855, 12_045)}

    def function(t, rng):
        ln = np.log(t.r / t.rw)
        resistance = ln * (1 + 2 * t.L * t.Tu / (ln * t.rw**2 * t.Kw) + t.Tu / t.Tl)
        return {"flow": 2 * np.pi * t.Tu * (t.Hu - t.Hl) / resistance}

    factors = {name: Numeric(*ends, log=name == "r") for name, ends in ranges.items()}
    return measured(factors, {"flow": Response(sd=0, unit="m³/yr")}, function, runs)


def smooth(runs=300):
    """Crowded exact runs on gentle surfaces, which give the largest weights."""

    def function(t, rng):
        return {"plane": t.a + 2 * t.b, "bowl": t.a**2 + t.a * t.b, "cusp": np.abs(t.a - t.b) ** 1.5}

    exact = dict.fromkeys(["plane", "bowl", "cusp"], Response(sd=0))
    return measured({"a": Numeric(0, 1), "b": Numeric(0, 1)}, exact, function, runs)


STUDIES = {
    "committee": reactor,
    "noisy": lambda: reactor(x_sd=4, runs=40),
    "rbf": lambda: reactor("rbf"),
    "mlp": lambda: reactor("mlp"),
    "formula": lambda: reactor("formula"),
    "borehole": borehole,
    "smooth": smooth,
}


def compare(name, study, points, folder):
    x = study.space.sample(points, np.random.default_rng(2))
    table, names = pd.DataFrame(study.space.decode(x)), list(study.definition.responses)
    truth, spread = study.predict(table)[names].to_numpy(), [study.model(each).spread for each in names]
    study.status()
    row = {"study": name}

    def timed(label, work):
        start = sum(os.times()[2:4]) + time.process_time()
        result = work()
        row[f"{label} (s)"] = sum(os.times()[2:4]) + time.process_time() - start
        return result

    for suffix in (".py", ".c", ".xlsx"):
        timed(f"write {suffix}", lambda suffix=suffix: study.export(folder / f"{name}{suffix}"))
    module, compiled = load_python(folder / f"{name}.py"), load_c(folder / f"{name}.c", "-O2")
    found = {"python": pd.DataFrame(timed("run .py", lambda: module.predict(table))).to_numpy()}
    found["c"] = timed("run .c", lambda: compiled(x, len(names)))[0]
    type_in(folder / f"{name}.xlsx")
    timed("open .xlsx", lambda: recalculate([folder / f"{name}.xlsx"], folder / "profile"))
    study.export(book := folder / f"{name}_long.xlsx", rows=points)
    type_in(book, table.to_numpy(object))
    rows = timed("run .xlsx", lambda: recalculate([book], folder / "profile"))[0][1]
    found["xlsx"] = results(rows, x.shape[1], len(names))[0]
    return row | {f"gap {key}": (np.abs(y - truth) / spread).max() for key, y in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--points", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the exports")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (asked.keep or Path(scratch)).absolute()
        rows = [compare(name, STUDIES[name](), asked.points, folder) for name in asked.studies or STUDIES]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.2g}".format))


if __name__ == "__main__":
    main()

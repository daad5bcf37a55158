"""What is fuzzed. Each target takes any bytes, and must soon return or raise a SondageError."""

import io
import json
import math
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from sondage import limits
from sondage.errors import SondageError
from sondage.expression import FUNCTIONS, parse, parse_comparisons
from sondage.runner.command import STDOUT, Command
from sondage.runner.jobs import Job
from sondage.study.definition import Definition
from sondage.study.definition_text import TEMPLATE
from sondage.study.intake import intake, read_candidates
from sondage.study.runs import Run
from sondage.study.sheets import run_sheet, sheet_bytes


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[bytes]  # valid inputs to start from
    words: list[str]  # pieces worth inserting


def expression(data: bytes) -> None:
    """A formula has derivatives, and means the same once it is written out and read again."""
    text, known = data.decode(errors="replace"), ["x", "flow rate", "T (°C)"]
    with suppress(SondageError):
        for link in parse_comparisons(text, known):
            link.excess.evaluate(dict.fromkeys(link.excess.names, 0.7))
    tree = parse(text, known)
    values = dict.fromkeys(tree.names, 0.7)
    for name in tree.names[:2]:
        tree.derivative(name).evaluate(values)
    again = parse(str(tree), known)
    assert np.array_equal(again.evaluate(values), tree.evaluate(values), equal_nan=True)


_STUDY = Definition.from_toml(TEMPLATE)
_PLANS = [{"temperature": 20.0 * k, "time": 0.5 * k, "solvent": "water"} for k in (1, 2, 3)]
_RUNS = [Run(number, plan, plan) for number, plan in enumerate(_PLANS, 1)]
_BOOK = zipfile.ZipFile(io.BytesIO(sheet_bytes(run_sheet(_STUDY, _RUNS), ".xlsx", _STUDY, "id")))
_SHEET = "xl/worksheets/sheet1.xml"
_PARTS = {name: _BOOK.read(name) for name in _BOOK.namelist() if "theme" not in name}


def table(data: bytes) -> None:
    """What is recorded from a file can be stored and computed with. A worksheet's XML is zipped up first."""
    if data.startswith(b"<?xml"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in (_PARTS | {_SHEET: data}).items():
                archive.writestr(name, content)
        data = packed.getvalue()
    if len(data) % 4 == 0:
        with suppress(SondageError):
            read_candidates(_STUDY, data)
    change = intake(data, _STUDY, _RUNS, "id")
    for run in change.added + change.updated:
        assert run.settings.keys() == _STUDY.factors.keys()
        assert all(abs(value) <= limits.MAGNITUDE for value in run.results.values())
        json.dumps(asdict(run), default=list, allow_nan=False, ensure_ascii=False).encode()


def definition(data: bytes) -> None:
    """A definition survives being stored, and its region gives runs that can be made."""
    read = Definition.from_toml(data.decode(errors="replace"))
    assert Definition.from_toml(read.to_toml()) == read == Definition.from_json(read.to_json())
    space = read.space()
    x = space.sample(4, np.random.default_rng(0))
    assert space.feasible(x).all() and np.isfinite(space.axes.to_unit(x)).all()


_FOLDER = TemporaryDirectory()


def answer(data: bytes) -> None:
    """Whatever a simulator prints gives results that can be stored and computed with, or a reason."""
    folder = Path(_FOLDER.name)
    (folder / STDOUT).write_bytes(data)
    for status, responses in (0, ("y",)), (0, ("y", "z")), (1, ("y",)):
        outcome = Command("simulate")._outcome(status, folder, Job(1, {"x": 1.0}, responses))
        assert outcome.results or outcome.reason
        assert all(
            abs(value) <= limits.MAGNITUDE for value in (*outcome.results.values(), *outcome.sd.values())
        )
        assert all(isinstance(value, str) or math.isfinite(value) for value in outcome.extras.values())
        json.dumps([outcome.reason, outcome.extras], ensure_ascii=False).encode()


def _encoded(*texts: str) -> list[bytes]:
    return [text.encode() for text in texts]


_EXTREMES = ["1e150", "1e308", "1e-320", "-0", "nan", "inf", "9" * 20, "\u00a0", "−", "é", "\ufeff"]
_ENTRIES = "[responses.y]\n[factors.a]\nlow = 0\nhigh = 1\n[factors.b]\nlow = 1\nhigh = 9\n"

TARGETS = {
    "expression": Target(
        expression,
        _encoded("a * x / (b + x)", "-`flow rate`^-2.5e-1 + max(x, 1, b)²", "0 <= x - `T (°C)` ≤ 5 × pi"),
        [
            *(f"{name}(" for name in FUNCTIONS),
            *["**", "^", "<=", "==", "`", "²", "·", "π", "pow(", "((((", "))))"],
            *_EXTREMES,
        ],
    ),
    "table": Target(
        table,
        [
            *_encoded(
                'run,yield,yield_sd,note\n1,41.5,2%,"a, b"\n2,failed,,\n',
                "Title\n\nSolvent;Temperature;time (h);Yield;lot\n;°C;;%;\nWater;22,5;1;38,2;A\n"
                "ethanol;60;2;71%;B\n;82,5;3;;Total\nwater;1.000,5;3 h;NA;C\n",
                "# run temperature time solvent yield\n1 20 0.5 water 3D-1 # good\n",
            ),
            "run\tyield\r\n3\t7\r\n".encode("utf-16"),
            _PARTS[_SHEET],
            _PARTS[_SHEET].replace(b"</row>", b'<c r="G2"><f>1+1</f><v>2</v></c></row>', 2),
        ],
        [
            *[
                "run",
                *_STUDY.factors,
                "yield",
                "_sd",
                "note",
                "state",
                "excluded",
                "failed",
                "Mean",
                "Subtotal",
            ],
            *["sep=", "#DIV/0!", "(°C)", "1,234", "%", '"', "<f>", ' t="e"', ' t="str"', *_EXTREMES],
            '<mergeCells><mergeCell ref="B2:B3"/></mergeCells>',
        ],
    ),
    "definition": Target(
        definition,
        _encoded(
            'constraints = ["a + b <= 5"]\n' + _ENTRIES + "step = 2\n",
            'constraints = ["a * b == 2"]\n' + _ENTRIES + "log = true\n",
            _ENTRIES
            + 'sd = "2%"\nwas = "c"\nunit = "h"\nfrom_unit = { min = "x / 60" }\nearlier_value = 2\n',
            _ENTRIES + '[responses.z]\nmodel = "k * a"\nstart = { k = 1 }\ntarget = 2\n',
            'strategy = "qbc"\noptions = { members = 3 }\nseed = 1\ndropped = ["c"]\n' + _ENTRIES,
            '[responses.y]\n[factors."é"]\nlevels = ["a", "b"]\nretired = ["c"]\nrenamed = { d = "a" }\n',
            "[responses.y]\n[factors.n]\nlevels = [1, 2.5]\nlog = true\n",
        ),
        [
            *(f"\n{key} = 1\n" for key in ("low", "high", "step", "sd", "target", "levels", "candidates")),
            *["\nlog = true\n", "[]", "{}", '""', "true", "2024-01-01", "\\u0000", "e-99", "e99", *_EXTREMES],
        ],
    ),
    "answer": Target(
        answer,
        _encoded(
            "step 1\r\n\x1b[32m1.5D+02\x1b[0m\n", '{"y": 1.5, "y_sd": 0.1, "z": null, "log": ["a", {}]}'
        ),
        ['"y"', '"z_sd"', "NaN", "Infinity", "true", "\\ud800", "[" * 100, "]" * 100, *_EXTREMES],
    ),
}

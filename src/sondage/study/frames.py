"""A study's runs, history and predictions as DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sondage.axes import Mask
from sondage.models.contract import Prediction
from sondage.space import Categorical, Factor
from sondage.study.definition import Definition
from sondage.study.history import Event
from sondage.study.ledger import log
from sondage.study.runs import Run
from sondage.study.sheets import run_sheet
from sondage.tables import FAILED


def sheet_frame(definition: Definition, runs: Sequence[Run]) -> pd.DataFrame:
    """The run sheet, with each factor's values in their own type."""
    sheet = run_sheet(definition, runs)
    for name, factor in definition.factors.items():
        sheet[name] = _typed(factor, [run.settings.get(name) for run in runs])
    return sheet.astype({"run": "int64"})


def plan_frame(definition: Definition, runs: Sequence[Run]) -> pd.DataFrame:
    """The sheet without its blank columns: run, the factors, any labels, and a note if a run has one."""
    sheet = sheet_frame(definition, runs)
    sheet = sheet.drop(columns=list(definition.responses))
    return sheet if any(sheet["note"]) else sheet.drop(columns="note")


def runs_frame(definition: Definition, runs: Sequence[Run], words: bool, details: bool) -> pd.DataFrame:
    """Run, state, factors and responses, then whatever else some run has. `words` spells out "failed"."""
    sheet = sheet_frame(definition, runs)
    columns: dict[str, Any] = {"run": sheet.pop("run"), "state": [run.state for run in runs]}
    columns |= {name: sheet.pop(name) for name in (*definition.factors, *definition.responses)}
    if not words:
        for name in definition.responses:
            columns[name] = columns[name].mask(columns[name] == FAILED).astype(float)
    optional: dict[str, list[Any]] = {
        f"{name}_sd": [run.sd.get(name) for run in runs] for name in list(columns)[2:]
    }
    optional |= {"excluded": [run.excluded for run in runs]}
    optional |= {name: [None if cell == "" else cell for cell in cells] for name, cells in sheet.items()}
    if details:
        for name, factor in definition.factors.items():
            if any(run.planned and run.planned.get(name) != run.settings.get(name) for run in runs):
                optional[f"{name} planned"] = list(_typed(factor, [run.planned.get(name) for run in runs]))
        for name in definition.responses:
            pairs = [run.forecast.get(name, (None, None)) for run in runs]
            optional |= {f"{name} forecast{end}": [p[k] for p in pairs] for k, end in enumerate(("", " sd"))}
        for field in ("batch", "source", "created", "finished"):
            optional[f"run {field}"] = [getattr(run, field) for run in runs]
    columns |= {
        name: cells
        for name, cells in optional.items()
        if name not in columns and any(c is not None for c in cells)
    }
    return pd.DataFrame(columns)


def history_frame(events: Iterable[Event]) -> pd.DataFrame:
    frame = pd.DataFrame(list(events), columns=["when", *Event._fields[1:]], dtype=object)
    return frame.astype({"run": "int64"})


def prediction_frame(predictions: Mapping[str, Prediction | None], inside: Mask) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, prediction in predictions.items():
        for end, values in zip(("", "_sd", "_low", "_high"), prediction or (np.nan,) * 4, strict=True):
            columns[name + end] = values
    return pd.DataFrame(columns | {"extrapolated": ~inside})


def remarked(frame: pd.DataFrame, remarks: Iterable[str]) -> pd.DataFrame:
    """The frame with its remarks attached, which are also logged."""
    frame.attrs["remarks"] = list(remarks)
    for remark in frame.attrs["remarks"]:
        log.warning(remark)
    return frame


def _typed(factor: Factor, values: list[Any]) -> Any:
    if isinstance(factor, Categorical) and not factor.numeric:
        levels = {str(level): level for level in factor.known}
        return [levels.get(value) for value in values]
    numbers = np.array(values, float)
    return numbers.astype(np.int64) if factor.integer and (numbers % 1 == 0).all() else numbers

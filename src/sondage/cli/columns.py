"""A study's tables as columns of text for a person: with units, and no more digits than mean something."""

import math

import pandas as pd

from sondage.study.definition import Definition
from sondage.tables.read import frame_cells


def readable(frame: pd.DataFrame, definition: Definition, digits: int = 12) -> list[tuple[str, list[str]]]:
    """(header, cells) for each column. Predictions are rounded by their sd, and other numbers to `digits`."""
    quantities, columns = {**definition.factors, **definition.responses}, []
    predicted = [name for name in definition.responses if f"{name}_low" in frame and "run" not in frame]
    bands = {f"{name}_{end}" for name in predicted for end in ("sd", "low", "high")}
    for name, values in frame.items():
        unit = quantities[name].unit if name in quantities else None
        header = f"{name} ({unit})" if unit else str(name)
        if name in predicted:
            mean, sd, low, high = (
                list(map(_rounded, frame[name + end], frame[f"{name}_sd"]))
                for end in ("", "_sd", "_low", "_high")
            )
            intervals = [a and f"{a} to {b}" for a, b in zip(low, high, strict=True)]
            columns += [(header, mean), ("sd", sd), ("95% interval", intervals)]
        elif name == "extrapolated" and predicted:
            columns += [(header, ["yes" * value for value in values])] * bool(values.any())
        elif name not in bands:
            cells = frame_cells(values)
            columns.append((header, [c if isinstance(c, str) else f"{c:.{digits}g}" for c in cells]))
    return columns


def _rounded(value: float, sd: float) -> str:
    """To the second digit of the sd, but to no more than 8 digits."""
    if not math.isfinite(value + sd):
        return "" if math.isnan(value) else f"{value:.8g}"
    size = max(abs(value), sd) or 1.0
    places = 1 - math.floor(math.log10(max(sd, 1e-6 * size)))
    if places > 9 or size >= 1e9:
        return f"{value:.{max(places + math.floor(math.log10(size)), 0)}e}"
    return f"{round(value, places) + 0.0:.{max(places, 0)}f}"

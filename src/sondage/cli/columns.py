"""A study's tables as columns of text for a person: with units, and no more digits than mean something."""

import pandas as pd

from sondage.insight.digits import rounded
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
                list(map(rounded, frame[name + end], frame[f"{name}_sd"]))
                for end in ("", "_sd", "_low", "_high")
            )
            intervals = [a and f"{a} to {b}" for a, b in zip(low, high, strict=True)]
            columns += [(header, mean), ("sd", sd), ("95% interval", intervals)]
        elif name == "extrapolated" and predicted:
            if values.any():
                columns.append((header, ["yes" if value else "" for value in values]))
        elif name not in bands:
            cells = frame_cells(values)
            columns.append((header, [c if isinstance(c, str) else f"{c:.{digits}g}" for c in cells]))
    return columns

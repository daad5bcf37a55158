"""A best setting, and the inputs behind readings, as a person reads them."""

import pandas as pd

from sondage import Study
from sondage.cli.columns import readable
from sondage.cli.terminal import ROWS, say, show, show_table
from sondage.insight.digits import to_doubt


def show_optimum(study: Study, frame: pd.DataFrame) -> None:
    responses = study.subject().surfaces
    settings = readable(frame.iloc[:, : frame.columns.get_loc(next(iter(responses)))], study.definition)
    blocks = []
    for name in responses:
        blocks.append(readable(frame[[name + end for end in ("", "_sd", "_low", "_high")]], study.definition))
        if (shaken := frame.get(f"{name}_transmitted_sd")) is not None:
            blocks[-1].append(("sd from the factors", [f"{sd:.2g}" for sd in shaken]))
    if len(frame) > 1:
        show_table(settings + [column for block in blocks for column in block if column[0] != "sd"])
    else:
        show_table(
            [("factor", [name for name, _ in settings]), ("setting", [cell for _, (cell,) in settings])]
        )
        show()
        headers = ["predicted", *(header for header, _ in blocks[0][1:])]
        figures = [(header, [block[k][1][0] for block in blocks]) for k, header in enumerate(headers)]
        show_table([("response", [block[0][0] for block in blocks]), *figures])
    show()


def show_inverse(study: Study, frame: pd.DataFrame) -> None:
    rows, shown, label = [], frame.head(ROWS), study.subject().label
    for reading, noise, value, sd, low, high, count, beyond, *_ in shown.itertuples(index=False):
        sd, value, low, high = to_doubt(sd, value, low, high)
        notes = f"one of {count}" if count > 1 else "", "extrapolated" if beyond else ""
        note = ", ".join(filter(None, notes))
        found = [f"{noise:.3g}", value, sd, f"{low} to {high}", note] if count else [*[""] * 4, "no solution"]
        rows.append([f"{reading:.10g}", *found])
    headers = label(frame.columns[0]), "sd", label(frame.columns[2]), "sd", "95% interval", "note"
    columns = [(header, list(cells)) for header, *cells in zip(headers, *rows, strict=True)]
    beside = readable(shown.iloc[:, 8:], study.definition)
    show_table(beside + [(header, cells) for header, cells in columns if header != "note" or any(cells)])
    if len(frame) > ROWS:
        say("More rows are not shown. For them all, use --out FILE or a pipe.")

"""What a study hands to `sondage.export`, and what it says of each model there."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from sondage import export
from sondage.errors import SondageError
from sondage.export.trace import evaluate
from sondage.space.values import choice
from sondage.study.fitted import Fitted
from sondage.study.ledger import Snapshot, log
from sondage.study.modelling import Models
from sondage.study.status import ResponseStatus
from sondage.study.verdict import judge
from sondage.tables.write import write_file
from sondage.threads import one_thread
from sondage.words import counted

AGREEMENT = 1e-6  # with `predict`, as a share of the response's spread
_KINDS = {"committee": "A committee", "rbf": "An RBF network", "mlp": "A perceptron"}


def contents(
    snapshot: Snapshot,
    models: Models,
    statuses: Mapping[str, ResponseStatus],
    folder: Path | None,
    responses: str | Iterable[str] | None,
) -> export.Contents:
    """The named responses or, by default, all that have a model."""
    known = list(snapshot.definition.responses)
    named = [responses] if isinstance(responses, str) else list(responses or ())
    fits, missing = models.attempt(snapshot, [choice("The response", name, known) for name in named])
    if not fits or (named and missing):
        raise SondageError(f"There is no model to export. {next(iter(missing.values()))}")
    for remark in missing.values():
        log.warning(f"{remark} It is left out of the export.")

    outputs = []
    for name, fitted in fits.items():
        response = fitted.response
        about = _about(fitted, statuses[name])
        outputs.append(export.Output(name, fitted.model, response.unit, response.low, response.high, about))
    title = folder.resolve().name if folder else f"Model of {', '.join(fits)}"
    found = export.Contents(title, snapshot.definition.space(), outputs)
    for fitted, prediction in zip(fits.values(), found.predictions, strict=True):
        x = fitted.data.x[:64]
        gap = np.abs(evaluate([prediction], x)(prediction) - fitted.predict(x).mean).max()
        if fitted.spread and gap > AGREEMENT * fitted.spread:
            log.warning(
                f"The model of {fitted.observed.name!r} is sensitive to rounding: the export differs from "
                f"`predict` by about {gap:.1g}."
            )
    return found


def _about(fitted: Fitted, status: ResponseStatus) -> str:
    response, runs = fitted.response, counted(status.runs, "run")
    if status.formula:
        values = ", ".join(f"{p.name} = {p.value:.6g}" for p in status.formula.parameters)
        words = [f"{status.formula.formula}, with {values}, fitted to {runs}."]
        if not status.formula.converged:
            words.append("The fit did not converge.")
    else:
        words = [f"{_KINDS[response.model]} fitted to {runs}."]
    if status.verdict == "too-few" or status.rmse is None:
        words.append("Its error cannot be judged yet.")
    else:
        words.append(f"Typical error: {status.amount(status.rmse)}.")
    if status.untested:
        words.append(f"Not tested over the whole range of {', '.join(status.untested)}.")
    ends = {"below": response.low, "above": response.high}
    if limits := [f"{side} {end:.12g}" for side, end in ends.items() if end is not None]:
        words.append(f"Never {' or '.join(limits)}.")
    return " ".join(words)


@one_thread()
def write(
    snapshot: Snapshot,
    models: Models,
    folder: Path | None,
    out: Path | None,
    format: str | None,
    responses: str | Iterable[str] | None,
    rows: int,
) -> bytes | None:
    format = export.choose_format(format, out)
    if out is not None:
        export.check_target(out, format)
    found = contents(snapshot, models, judge(snapshot, models).responses, folder, responses)
    content = export.render(found, format, out.stem if out else "model", rows)
    if out is None:
        return content
    write_file(out, content)
    return None

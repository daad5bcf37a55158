"""What a study hands to `sondage.export`, and what it says of each model there."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from sondage import export
from sondage.errors import SondageError
from sondage.export.trace import evaluate
from sondage.space.values import choice
from sondage.study.ledger import Snapshot, log
from sondage.study.modelling import Fitted, Models, NoModel, gather
from sondage.study.runs import counted
from sondage.study.status import ResponseStatus
from sondage.study.store import Store
from sondage.study.verdict import judge
from sondage.tables.write import write_file

AGREEMENT = 1e-6  # with `predict`, as a share of the response's spread
_KINDS = {"committee": "A committee", "rbf": "An RBF network", "mlp": "A perceptron"}


def subject(
    snapshot: Snapshot,
    models: Models,
    statuses: Mapping[str, ResponseStatus],
    folder: Path | None,
    responses: str | Iterable[str] | None,
) -> export.Subject:
    """The named responses or, by default, all that have a model."""
    known = list(snapshot.definition.responses)
    named = [responses] if isinstance(responses, str) else list(responses or ())
    fits, missing = {}, []
    for name in [choice("The response", name, known) for name in named] or known:
        try:
            fits[name] = models.fitted(gather(snapshot, name))
        except NoModel as error:
            missing.append(str(error))
    if not fits or (named and missing):
        raise SondageError(f"There is no model to export. {missing[0]}")
    for remark in missing:
        log.warning(f"{remark} It is left out of the export.")

    outputs = []
    for name, fitted in fits.items():
        response = fitted.evidence.response
        about = _about(fitted, statuses[name])
        outputs.append(export.Output(name, fitted.model, response.unit, response.low, response.high, about))
    title = folder.resolve().name if folder else f"Model of {', '.join(fits)}"
    found = export.Subject(title, snapshot.definition.space(), outputs)
    for fitted, prediction in zip(fits.values(), found.predictions, strict=True):
        x = fitted.evidence.data.x[:64]
        gap = np.abs(evaluate([prediction], x)(prediction) - fitted.predict(x).mean).max()
        if fitted.spread and gap > AGREEMENT * fitted.spread:
            log.warning(
                f"The model of {fitted.evidence.name!r} is sensitive to rounding: the export differs from "
                f"`predict` by about {gap:.1g}."
            )
    return found


def _about(fitted: Fitted, status: ResponseStatus) -> str:
    response, runs = fitted.evidence.response, counted(status.runs, "run")
    if status.formula:
        values = ", ".join(f"{p.name} = {p.value:.6g}" for p in status.formula.parameters)
        words = [f"{status.formula.formula}, with {values}, fitted to {runs}."]
        words += ["The fit did not converge."] * (not status.formula.converged)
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


def write(
    snapshot: Snapshot,
    models: Models,
    store: Store,
    folder: Path | None,
    out: Path | None,
    format: str | None,
    responses: str | Iterable[str] | None,
    rows: int,
) -> bytes | None:
    format = export.choose_format(format, out)
    if out is not None:
        export.check_target(out, format)
    found = subject(snapshot, models, judge(snapshot, models, store).responses, folder, responses)
    content = export.render(found, format, out.stem if out else "model", rows)
    if out is None:
        return content
    write_file(out, content)
    return None

"""Where a study stands, as figures and in plain words."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sondage.models.formula.summary import Parameter, Summary
from sondage.study.runs import numbered, tally
from sondage.words import counted, listing

Verdict = Literal["too-few", "continue", "noise-limited", "stop"]
URGENCY: tuple[Verdict, ...] = ("too-few", "continue", "noise-limited", "stop")


@dataclass(frozen=True)
class ResponseStatus:
    """One response. Errors are in its own units, and None while it has no model."""

    runs: int  # those that its model rests on
    unit: str | None
    target: float | str | None
    model: str
    verdict: Verdict = "too-few"
    rmse: float | None = None  # against the true response, over the region
    rmse_high: float | None = None  # a cautious bound on it
    noise_sd: float | None = None  # of one measurement
    spread: float | None = None  # the standard deviation of the measurements
    score: float | None = None  # the error over the target
    runs_needed: int | None = None  # further runs to reach the target
    outliers: list[int] = field(default_factory=list)  # run numbers
    untested: dict[str, str] = field(default_factory=dict)  # factors whose effect is unknown, and why
    criterion: str | None = None
    formula: Summary | None = None
    problem: str | None = None  # why it has measurements but no model

    @property
    def parameters(self) -> dict[str, Parameter]:
        """A formula's parameters by name, each with its `value` and standard `error`."""
        return {parameter.name: parameter for parameter in self.formula.parameters} if self.formula else {}

    def amount(self, value: float | str | None) -> str:
        """A figure in this response's unit, to the two digits that an estimated error deserves."""
        if value is None or isinstance(value, str):
            return f"{value} of the value" if value else ""
        text = f"{value:g}" if value == self.target else _rough(value)
        return f"{text} {self.unit or ''}".strip()


@dataclass(frozen=True, repr=False)
class Status:
    verdict: Verdict
    summary: str  # the verdict as one sentence
    advice: str  # what to do next
    runs: dict[str, int]  # by state
    excluded: list[int]
    responses: dict[str, ResponseStatus]
    remarks: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        lines = [self.summary, self.advice, f"Runs: {self.tally}."]
        for name, each in self.responses.items():
            if each.rmse is not None and each.verdict != "too-few":
                lines.append(f"{name}: error {each.amount(each.rmse)}, noise {each.amount(each.noise_sd)}.")
            if each.formula:
                lines.append(f"{name} = {each.formula}")
        return "\n".join(lines + self.remarks)

    def _repr_html_(self) -> str:
        from sondage.study.display import status_display

        return status_display(self)

    def figures(self) -> list[dict[str, str]]:
        """A table for people, with a row for each response; empty while none has a model."""
        table = []
        for name, each in self.responses.items():
            judged = each.verdict != "too-few"
            table.append(
                {
                    "response": name,
                    "runs": f"{each.runs:,}",
                    "model's error": each.amount(each.rmse) * judged,
                    "cautiously": each.amount(each.rmse_high) * judged,
                    "target": each.amount(each.target).removesuffix(" of the value"),
                    "noise": each.amount(each.noise_sd) * judged,
                    "spread": each.amount(each.spread),
                    "runs needed": f"{each.runs_needed:,}" if each.runs_needed else "",
                    "verdict": each.verdict,
                }
            )
        return table if any(each.rmse is not None for each in self.responses.values()) else []

    @property
    def tally(self) -> str:
        return tally({**self.runs, "excluded": len(self.excluded)})


def conclude(responses: dict[str, ResponseStatus], runs: dict[str, int], excluded: list[int]) -> Status:
    """The responses that have a target decide, and the one furthest from it speaks for the study."""
    deciding = {name: each for name, each in responses.items() if each.target is not None} or responses

    def lag(name: str) -> tuple[float, ...]:
        each = deciding[name]
        relative = each.score or (each.rmse or 0) / (each.spread or 1)
        return -URGENCY.index(each.verdict), bool(each.untested), each.runs_needed or 0, relative

    name = max(deciding, key=lag)
    worst, pending = deciding[name], runs["planned"] + runs["running"]
    if worst.verdict == "stop" and len(deciding) > 1:
        summary = f"{listing(deciding)} have reached their targets."
    elif any(each.runs for each in responses.values()):
        summary = _summary(name, worst)
    else:
        summary = "There are no results yet."
    remarks = list(dict.fromkeys(_remarks(responses, name if worst.verdict == "continue" else None)))
    if worst.verdict == "stop" and (others := [other for other in responses if other not in deciding]):
        remarks.append(f"The verdict leaves out {listing(others)}, for which there is no target.")
    advice = "A runner is at work on this study." if runs["running"] else _advice(worst, pending)
    return Status(worst.verdict, summary, advice, runs, excluded, responses, remarks)


def _summary(name: str, each: ResponseStatus) -> str:
    if not each.runs:
        return f"There are no results for {name} yet."
    if each.verdict == "too-few" or each.rmse is None:
        if each.spread == 0 and each.runs > 1:
            return f"All {each.runs} results for {name} are the same, so its model cannot be judged yet."
        return f"With only {counted(each.runs, 'result')}, the model of {name} cannot be judged yet."
    if isinstance(each.target, str) and each.score is not None:
        size = f"{_rough(float(each.target.removesuffix('%')) * each.score)}%"
    else:
        size = each.amount(each.rmse)
    error, target = f"The model of {name} is off by about {size}", each.amount(each.target)
    if each.untested:
        factor, why = next(iter(each.untested.items()))
        return f"The model of {name} cannot be trusted yet, because {factor} is untested: {why}."
    if each.target is None:
        share = f", which is {_rough(100 * each.rmse / each.spread)}% of its spread" if each.spread else ""
        return f"{error}{share}."
    if each.verdict == "stop":
        return f"{error}, safely within the target of {target}."
    if each.verdict == "noise-limited":
        return f"{error}, and noise of {each.amount(each.noise_sd)} puts the target of {target} out of reach."
    close = each.score is not None and each.score <= 1
    standing = f"{error}, but not yet surely within" if close else f"{error}, against"
    if not each.runs_needed:
        return f"{standing} the target of {target}."
    more = counted(int(float(f"{each.runs_needed:.2g}")), "more run")
    return f"{standing} the target of {target}; about {more} should {'settle' if close else 'reach'} it."


def _rough(value: float) -> str:
    return f"{float(f'{value:.2g}'):.9g}"


def _advice(worst: ResponseStatus, pending: int) -> str:
    if worst.verdict == "stop":
        return "You can stop measuring, and use the model." + " Cancel what is still planned." * bool(pending)
    if worst.verdict == "noise-limited":
        return "Reduce the noise of the measurements, raise the target, or accept the model as it is."
    if pending:
        step = f"Measure and record the {counted(pending, 'pending run')}"
    else:
        step = "Ask for more runs" if worst.runs else "Ask for the first runs"
    if worst.verdict == "continue" and worst.target is None and not worst.untested:
        return f"{step} if that is too much. With a target, Sondage says when to stop."
    return f"{step}."


def _remarks(responses: Mapping[str, ResponseStatus], spoken_for: str | None) -> Iterator[str]:
    for name, each in responses.items():
        if each.problem:
            yield each.problem
        if each.outliers:
            fate = "The formula is still fitted to" if each.formula else "The model resists"
            them = "them" if len(each.outliers) > 1 else "it"
            yield (
                f"In {numbered(each.outliers)}, {name} is at odds with the other runs. {fate} {them}. "
                f"Check for a slip, then amend, exclude or repeat {them}."
            )
    said = next(iter(responses[spoken_for].untested), None) if spoken_for else None
    for each in responses.values():
        for factor, why in each.untested.items() if each.runs > 3 else ():
            if factor != said:
                yield f"{factor} is untested: {why}."

"""Figures that show how good a model is."""

from typing import Protocol

import numpy as np

from sondage.axes import Array
from sondage.insight.chart import (
    AMBER,
    BLUE,
    GREEN,
    INK,
    PALE,
    QUIET,
    RED,
    Chart,
    Spec,
    axis,
    bars,
    dots,
    line,
    log_ticks,
    spec,
)
from sondage.insight.subject import Subject, Surface
from sondage.models.contract import Z95

DRIFT = 3.0  # standard errors of a trend in the residuals that count as drift


class Standing(Protocol):
    """What the study has concluded about one response."""

    @property
    def verdict(self) -> str: ...
    @property
    def rmse(self) -> float | None: ...
    @property
    def rmse_high(self) -> float | None: ...
    @property
    def noise_sd(self) -> float | None: ...
    @property
    def score(self) -> float | None: ...
    @property
    def runs_needed(self) -> int | None: ...
    @property
    def untested(self) -> dict[str, str]: ...


def error_chart(subject: Subject, surface: Surface, standing: Standing) -> Chart | None:
    """The past comes from the predictions that were stored before each run, so nothing is fitted again."""
    n, miss = len(surface.runs), np.abs(surface.data.y - surface.forecast)
    rows = np.flatnonzero((miss > 0) & (surface.known > 0))
    traces, sizes, sentences = [], [], []
    if len(rows):
        rows = rows[np.argsort(surface.known[rows], kind="stable")]
        known, miss = surface.known[rows], miss[rows]
        edges = np.unique(np.searchsorted(known, known[:: max(4, len(rows) // 10)]))
        edges = edges[(edges == 0) | (edges < len(rows) - 2)]
        at = [part.mean() for part in np.split(known, edges[1:])]
        rms = [np.sqrt(np.mean(part**2)) for part in np.split(miss, edges[1:])]
        hover = [f"run {k}: missed by {v:.3g}" for k, v in zip(surface.runs[rows], miss, strict=True)]
        traces += [dots(known, miss, None, hover, color=PALE, size=6) | {"cliponaxis": True}]
        traces += [line(at, rms, "misses on new runs") | {"mode": "lines+markers", "hoverinfo": "x+y"}]
        sizes += [*rms, miss.max()]
        sentences.append(
            "Each pale dot is a run's distance from what was predicted before it was measured, and the line "
            "is their RMS. They include the noise, and runs are often placed where the model is weakest, so "
            "they tend to lie above the error over the whole region."
        )
    else:
        sentences.append("No run was predicted before it was measured, so there is no history yet.")
    end = n
    if standing.verdict != "too-few" and (rmse := standing.rmse):
        high = standing.rmse_high or rmse
        tip = f"{rmse:.3g}, cautiously {high:.3g}"
        now = dots([n], [rmse], "error now", [tip], color=INK, size=11, symbol="diamond")
        traces.append(now | {"error_y": bars([high - rmse], [0], INK)})
        sizes += [rmse, high]
        sentences.append("The diamond is the estimated error now, with its cautious bound.")
        target = rmse / standing.score if standing.score else None
        if target and standing.runs_needed and standing.verdict == "continue" and high > target:
            end = n + standing.runs_needed
            traces.append(
                line(np.geomspace(n, end, 24), np.geomspace(high, target, 24), "forecast", INK, "dash")
            )
            sentences.append("The forecast takes that bound to the target.")
        elif not target:
            sentences.append("With a target, the runs needed to reach it are forecast.")
        for level, name, color in ((target, "target", GREEN), (standing.noise_sd, "noise", QUIET)):
            if level and (name == "target" or level > min(sizes) / 30):
                traces.append(line([0, 1.06 * end], [level, level], name, color, "dot", 1.5))
                sizes.append(level)
    if not traces:
        return None
    low, top = min(sizes) / 2.5, max(sizes) * 1.5
    figure = spec(
        traces,
        340 if len(rows) or end > n else 210,
        xaxis=axis("runs in the model", range=[0, 1.06 * end]),
        yaxis=axis(
            f"error in {subject.label(surface.name)}", **log_ticks(low, top), range=np.log10([low, top])
        ),
    )
    return Chart("error", "Error against runs", " ".join(sentences), figure)


def left_out_chart(subject: Subject, surface: Surface) -> Chart | None:
    y, predicted = surface.data.y, surface.within_limits(surface.model.left_out.mean)
    if not (shown := np.isfinite(predicted)).any():
        return None
    both, label = np.r_[y, predicted[shown]], subject.label(surface.name)
    ends = [both.min(), both.max()]
    scale = log_ticks(*ends) if 0 < 1000 * ends[0] < ends[1] and np.median(y) < 0.05 * ends[1] else {}
    traces = [line(ends, ends, None, QUIET, "dot", 1), *run_dots(surface, y, predicted)]
    sound = np.setdiff1d(np.flatnonzero(shown), doubtful := surface.model.left_out.outliers)
    covered = np.mean(np.abs(surprise(surface)[sound]) <= Z95)
    rms = subject.amount(surface.name, f"{np.sqrt(np.mean((y - predicted)[sound] ** 2)):.3g}")
    caption = (
        f"Each run as predicted without it. {'Doubtful runs apart, the' if len(doubtful) else 'The'} RMS "
        f"miss is {rms}, noise included, and {covered:.0%} of the runs lie within their 95% interval."
    )
    figure = spec(traces, xaxis=axis(f"measured {label}", **scale), yaxis=axis(f"predicted {label}", **scale))
    return Chart("left-out", "Predicted against measured", caption, figure, narrow=True)


def drift_chart(subject: Subject, surface: Surface) -> Chart | None:
    residual, z = surface.data.y - surface.within_limits(surface.model.left_out.mean), surprise(surface)
    if not np.isfinite(residual).any():
        return None
    place, n = np.argsort(surface.order).astype(np.float64) + 1, len(residual)
    traces = [line([1, n], [0, 0], None, QUIET, "dot", 1), *run_dots(surface, place, residual)]
    sound = np.setdiff1d(np.flatnonzero(np.isfinite(z)), surface.model.left_out.outliers)
    finding = "There are too few runs to tell."
    if len(sound) >= 8:
        weights = 1 / np.sqrt(surface.model.left_out.variance[sound])
        (slope, start), covariance = np.polyfit(place[sound], residual[sound], 1, w=weights, cov=True)
        finding = "There is no steady trend."
        if abs(slope) > DRIFT * np.sqrt(covariance[0, 0]) and abs(slope) * n > 1e-6 * surface.span:
            traces.append(line([1, n], start + slope * np.array([1, n]), "trend", AMBER))
            amount = subject.amount(surface.name, f"{float(f'{abs(slope) * (n - 1):.2g}'):g}")
            way = "rise" if slope > 0 else "fall"
            finding = f"They {way} by about {amount} from first to last: check for drift."
    figure = spec(
        traces,
        xaxis=axis("runs, in the order they were recorded", **({"dtick": 1} if n < 10 else {})),
        yaxis=axis(f"residual in {subject.label(surface.name)}"),
    )
    caption = (
        f"Measured less predicted, each run left out. A drifting rig shows as a slope or a step. {finding}"
    )
    return Chart("drift", "Residuals against run order", caption, figure, narrow=True)


def surprise(surface: Surface) -> Array:
    """Each run's left-out residual, in its own standard deviations."""
    left_out = surface.model.left_out
    with np.errstate(divide="ignore", invalid="ignore"):
        return (surface.data.y - left_out.mean) / np.sqrt(left_out.variance)


def run_dots(
    surface: Surface, x: Array, y: Array, name: str | None = None, color: str = BLUE, **errors: Array
) -> list[Spec]:
    """A dot for each run, with the doubtful ones in red under their numbers."""
    doubtful = np.isin(np.arange(len(x)), surface.model.left_out.outliers)
    traces = []
    for rows, label, tint in ((~doubtful, name, color), (doubtful, "doubtful", RED)):
        if rows.any():
            hover = [
                f"run {k}: {v:.7g}" for k, v in zip(surface.runs[rows], surface.data.y[rows], strict=True)
            ]
            trace = dots(x[rows], y[rows], label, hover, color=tint, size=7 if len(x) < 300 else 4)
            traces.append(trace | {key: bars(sd[rows]) for key, sd in errors.items() if (sd > 0).any()})
    if doubtful.any():
        numbers = {"text": list(map(str, surface.runs[doubtful])), "textposition": "top center"}
        traces[-1] |= numbers | {"mode": "markers+text", "textfont": {"color": RED}}
    return traces

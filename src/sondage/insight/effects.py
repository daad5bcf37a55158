"""Figures that show what a model says about each factor."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sondage.insight.chart import (
    AMBER,
    BLUE,
    INK,
    PALE,
    QUIET,
    RED,
    Chart,
    Spec,
    axis,
    band,
    bars,
    dots,
    factor_axis,
    line,
    spec,
    text,
)
from sondage.insight.checks import run_dots
from sondage.insight.sensitivity import KUCHERENKO, RATIO, SOBOL, Sensitivity
from sondage.insight.slices import Curve, Profile, mixtures, profile, ticks
from sondage.insight.subject import Subject, Surface
from sondage.models.contract import Prediction

BARS = 20  # factors in the figure of sensitivities, at most
PANELS = 16  # and in that of effects
METHODS = {
    SOBOL: "Sobol indices, over the whole region.",
    RATIO: "Correlation ratios over the candidates. Factors that vary together there share their credit.",
    KUCHERENKO: "Kucherenko indices, since the allowed region ties factors together. Alone, a factor also "
    "gets credit for those tied to it. Its total counts what it changes while the others stay, or keep their "
    "proportions in a mixture.",
}


def sensitivity_chart(surface: Surface, found: Sensitivity, untested: Collection[str] = ()) -> Chart:
    names = found.ranking[:BARS]
    rows, places = [found.factors.index(name) for name in names], np.arange(len(names))
    traces: list[Spec] = []
    for name, share, sd, color in (
        ("alone (first order)", found.first[rows], found.first_sd[rows], BLUE),
        ("with its interactions (total)", found.total[rows], found.total_sd[rows], PALE),
    ):
        if np.isfinite(share).any():
            bar = {
                "type": "bar",
                "orientation": "h",
                "x": 100 * share,
                "y": places,
                "marker": {"color": color},
            }
            tips = {"hovertemplate": "%{x:.1f}%<extra></extra>", "name": name, "showlegend": True}
            traces.append(
                bar
                | tips
                | (
                    {"error_x": bars(100 * sd, 100 * np.minimum(sd, share), INK)}
                    if np.isfinite(sd).any()
                    else {}
                )
            )
    labels = [text(name + " (untested)" * (name in untested), 30) for name in names]
    figure = spec(
        traces,
        110 + (36 if len(names) < 8 else 30) * len(names),
        xaxis=axis(f"share of the variance of {surface.name} (%)", 80, rangemode="tozero"),
        yaxis=axis("", tickvals=places, ticktext=labels, range=[len(names) - 0.5, -0.5], showgrid=False)
        | {"tickfont": {"size": 13}, "ticklabelstandoff": 6},
        bargap=0.3,
    )
    notes = " Whiskers are the standard deviation over the committee." * bool(
        np.isfinite(found.first_sd).any()
    )
    notes += " The runs cannot show an untested factor's share, however small it looks." * bool(untested)
    return Chart(
        "sensitivity",
        "Which factors matter",
        METHODS[found.method] + notes + _cut(names, found.factors),
        figure,
    )


def effects_chart(
    subject: Subject, surface: Surface, ranking: Sequence[str], at: Mapping[str, Any] | None = None
) -> Chart:
    found, names = profile(subject, at, [surface.name]), ranking[:PANELS]
    caption = (
        f"The prediction and its 95% band as one factor moves. The others stay at the dots: "
        f"{subject.describe(found.x, map(subject.column, names))}."
    )
    caption += " The other parts of a mixture make room, in proportion." * bool(mixtures(subject.space))
    if not all(found.curves[name].allowed.all() for name in names):
        caption += " A curve stops where a constraint forbids the setting."
    figure = profile_spec(subject, found, surface.name, names)
    return Chart("effects", "Each factor's effect", caption + _cut(names, ranking), figure)


def profile_spec(
    subject: Subject,
    found: Profile,
    response: str,
    factors: Sequence[str] | None = None,
    columns: int | None = None,
) -> Spec:
    """One response's curves, a panel for each factor, all on one scale."""
    names = list(found.curves if factors is None else factors)
    columns = columns or (3 if len(names) in (5, 6, 9) else min(max(len(names), 1), 4))
    rows, traces, layout = -(-len(names) // columns), [], {}
    tall, gap = (240 if rows == 1 else 160), 88
    inner = max(rows * (tall + gap) - gap, tall)
    for k, name in enumerate(names):
        (row, column), j, end = divmod(k, columns), subject.column(name), str(k + 1) * (k > 0)
        here = dots(found.x[[j]], found.responses[response].mean, color=INK, size=8)
        parts = [*_curve(subject, j, found.curves[name], response), here]
        traces += [part | {"xaxis": f"x{end}", "yaxis": f"y{end}"} for part in parts]
        top, across = 1 - row * (tall + gap) / inner, [(column + 0.07) / columns, (column + 0.93) / columns]
        layout[f"xaxis{end}"] = factor_axis(subject, j, 100 // columns, domain=across, anchor=f"y{end}")
        if not subject.levels(j):
            ends = found.curves[name].values[[0, -1]]
            layout[f"xaxis{end}"] |= {
                "range": np.log10(ends) if subject.space.axes.log[j] else ends,
                "nticks": 6,
            }
        layout[f"yaxis{end}"] = axis(
            subject.label(response) * (column == 0),
            tall // 7,
            domain=[max(top - tall / inner, 0), top],
            anchor=f"x{end}",
            showticklabels=column == 0,
            **({"matches": "y"} if k else {}),
        )
    return spec(traces, inner + 78, **layout)


def curve_chart(subject: Subject, surface: Surface) -> Chart:
    """For a single factor: the curve, and the runs with their error bars on both axes."""
    (j,), data = subject.varied, surface.data
    values = ticks(subject.space, j, 201)
    if not subject.levels(j):
        spacing = np.geomspace if data.axes.log[j] else np.linspace
        values = spacing(data.axes.low[j], data.axes.high[j], 201)
    x = np.tile(subject.centre, (len(values), 1))
    x[:, j] = values
    curve = Curve(values, np.ones(len(x), bool), {surface.name: surface.predict(x)})
    errors = {"error_y": np.nan_to_num(data.y_sd)} | (
        {"error_x": data.x_noise.sd[:, j]} if data.x_noise else {}
    )
    traces = _curve(subject, j, curve, surface.name, named=True)
    traces += run_dots(surface, data.x[:, j], data.y, "measured", INK, **errors)
    for kind, color, symbol in (("pending", AMBER, "diamond"), ("failed", RED, "x")):
        numbers, settings = subject.runs[kind]
        if len(numbers):
            hover = [f"run {number}: {kind}" for number in numbers]
            traces.append(
                dots(
                    settings[:, j],
                    surface.predict(settings).mean,
                    kind,
                    hover,
                    color=color,
                    symbol=symbol,
                    size=9,
                )
            )
    caption = "The fitted curve, with the 95% band of the true response."
    if any((sd > 0).any() for sd in errors.values()):
        caption += " Error bars are one declared standard deviation, and may be smaller than their dots."
    figure = spec(traces, 420, xaxis=factor_axis(subject, j, 90), yaxis=axis(subject.label(surface.name)))
    return Chart("curve", f"{surface.name} against {subject.space.names[j]}", caption, figure)


def _curve(subject: Subject, j: int, curve: Curve, response: str, named: bool = False) -> list[Spec]:
    mean, _, low, high = Prediction(*(np.where(curve.allowed, v, np.nan) for v in curve.responses[response]))
    if subject.levels(j):
        marks = dots(curve.values, mean, "model" if named else None, size=10) | {"hoverinfo": "y"}
        return [marks | {"error_y": bars(high - mean, mean - low, QUIET)}]
    return [
        band(curve.values, low, high, "95% band" if named else None),
        line(curve.values, mean, "model" if named else None) | {"hoverinfo": "x+y"},
    ]


def _cut(shown: Sequence[str], every: Sequence[str]) -> str:
    return f" These are the {len(shown)} that matter most, of {len(every)}." * (len(shown) < len(every))

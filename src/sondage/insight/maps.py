"""Maps of the region over two factors: the response, its uncertainty, the runs, and what is ruled out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np

from sondage.axes import Array, Mask
from sondage.errors import SondageError
from sondage.insight.chart import AMBER, FORBIDDEN, INK, RED, Chart, Spec, dots, factor_axis, spec, text
from sondage.insight.slices import mixtures, moved, setting, ticks
from sondage.insight.subject import Subject, Surface

GRID = 41  # points along each side at which the model is asked
FINE = 161  # and at which the constraints are
FAILING = "#f3c9c6"
RESPONSE = ["#f7fbd9", "#c5e8b7", "#7ccbbd", "#3ba4c3", "#2b6fb0", "#27408b"]
DOUBT = ["#fcfbfd", "#dcdaec", "#b0aad3", "#8573b7", "#5b3596"]
MARKS: dict[str, Spec] = {
    "done": {"color": "white", "size": 6, "line": {"color": INK, "width": 1.1}},
    "pending": {"color": AMBER, "symbol": "diamond", "size": 10},
    "failed": {"color": RED, "symbol": "x", "size": 9},
}


def pairs(subject: Subject, ranking: Sequence[str], n: int) -> list[tuple[str, str]]:
    """The first n pairs of these factors that can vary apart, unlike the two parts of a binary mixture."""
    parts = [set(np.flatnonzero(weights)) & set(subject.varied) for weights, _ in mixtures(subject.space)]
    n = n if len(subject.varied) - len(parts) > 2 else 1  # one map then shows all there is
    every = sorted(combinations(range(min(len(ranking), 8)), 2), key=lambda pair: pair[::-1])
    named = ((ranking[a], ranking[b]) for a, b in every)
    return list(islice((pair for pair in named if set(map(subject.column, pair)) not in parts), n))


def map_chart(
    subject: Subject, surface: Surface | None, pair: Sequence[str], at: Mapping[str, Any] | None = None
) -> Chart:
    """The response and its uncertainty side by side or, with no model, only where the runs are."""
    space, through, columns = subject.space, setting(subject, at), [subject.column(name) for name in pair]
    if len(set(columns) & set(subject.varied)) != 2 or len(columns) != 2:
        raise SondageError("A map needs two different factors that can vary. Name two.")
    i, j = columns

    def plane(n: int) -> tuple[Spec, Array, tuple[int, int]]:
        across, up = ticks(space, i, n), ticks(space, j, n)
        a, b = np.meshgrid(across, up)
        return (
            {"x": across, "y": up},
            moved(space, np.tile(through, (a.size, 1)), {i: a.ravel(), j: b.ravel()}),
            a.shape,
        )

    fine, x, shape = plane(FINE)
    kind = "heatmap" if min(shape) < FINE else "contour"
    allowed = space.contains(x)
    failing = allowed & ~subject.works(x)
    overlay = [
        *_shading(fine | {"type": kind}, failing.reshape(shape), "likely to fail", FAILING),
        *_shading(fine | {"type": kind}, ~allowed.reshape(shape), "forbidden", FORBIDDEN),
        *_runs(subject, i, j),
    ]
    mixed = {k for weights, _ in mixtures(space) if weights[columns].any() for k in np.flatnonzero(weights)}
    others = [k for k in subject.varied if k not in {i, j, *mixed}]
    cut = f" The map is cut at {subject.describe(through, others[:12])}{', …' * (len(others) > 12)}." * bool(
        others
    )
    cut += " The rest of the mixture makes up the total." * bool(mixed - {i, j})
    cut += " Every run is drawn, whatever its other settings." * (len(subject.varied) > 2)
    if surface is None:
        figure = spec(overlay, 420, **_frame(subject, i, j, "", [0, 1]))
        return Chart("map", "Where the runs are", f"The region over {pair[0]} and {pair[1]}.{cut}", figure)

    coarse, x, shape = plane(GRID)
    prediction, label = surface.predict(x), subject.label(surface.name)
    counted = space.contains(x) & subject.works(x)
    traces, titles = [], []
    layout: Spec = {}
    for end, left, values, colors, title in (
        ("", 0.0, prediction.mean, RESPONSE, label),
        ("2", 0.56, prediction.sd, DOUBT, f"uncertainty (sd) in {label}"),
    ):
        field = _field(kind, values.reshape(shape), counted.reshape(shape), colors, left + 0.385)
        parts = [coarse | field, *(part | {"showlegend": False} if end else part for part in overlay)]
        traces += [part | {"xaxis": f"x{end}", "yaxis": f"y{end}"} for part in parts]
        layout |= _frame(subject, i, j, end, [left, left + 0.38])
        place = {
            "x": left,
            "y": 1.01,
            "xref": "paper",
            "yref": "paper",
            "xanchor": "left",
            "yanchor": "bottom",
        }
        titles.append(place | {"text": f"<b>{text(title, 46)}</b>", "showarrow": False, "align": "left"})
    legend = {
        "orientation": "h",
        "x": 0,
        "y": 0,
        "yref": "container",
        "yanchor": "bottom",
        "font": {"size": 12},
    }
    margin = {"l": 56, "r": 16, "t": 44, "b": 84}
    figure = spec(traces, 430, **layout, annotations=titles, legend=legend, margin=margin)
    caption = f"The prediction on the left, and how well it is known on the right.{cut}"
    return Chart("map", f"Map over {pair[0]} and {pair[1]}", caption, figure)


def _frame(subject: Subject, i: int, j: int, end: str, domain: list[float]) -> Spec:
    def side(k: int, **options: Any) -> Spec:
        scale = subject.space.scales[k]
        ends = np.array([scale.low, scale.high], float)
        view = {} if subject.levels(k) else {"range": np.log10(ends) if subject.space.axes.log[k] else ends}
        return factor_axis(subject, k, 40, mirror=True, ticks="outside", tickcolor="white", **view, **options)

    return {f"xaxis{end}": side(i, domain=domain, anchor=f"y{end}"), f"yaxis{end}": side(j, anchor=f"x{end}")}


def _field(kind: str, z: Array, counted: Mask, colors: list[str], bar: float) -> Spec:
    """The colours span only what is allowed: elsewhere the model may say anything."""
    seen = z[counted & np.isfinite(z)]
    scale = {"zmin": seen.min(), "zmax": seen.max(), "zauto": False} if len(seen) and np.ptp(seen) else {}
    lines = {"ncontours": 12, "line": {"width": 0.5, "color": "rgba(255,255,255,0.6)"}}
    return (
        {
            "type": kind,
            "z": z,
            "colorscale": list(zip(np.linspace(0, 1, len(colors)), colors, strict=True)),
            "colorbar": {
                "x": bar,
                "xanchor": "left",
                "xpad": 4,
                "ypad": 0,
                "thickness": 12,
                "outlinewidth": 0,
            }
            | {"exponentformat": "e", "minexponent": 5, "tickfont": {"size": 11}},
            "hovertemplate": "%{z:.4g}<extra></extra>",
        }
        | scale
        | (lines if kind == "contour" else {})
    )


def _shading(grid: Spec, mask: Mask, name: str, color: str) -> Iterator[Spec]:
    if not mask.any():
        return
    common = grid | {"showscale": False, "hoverinfo": "skip", "showlegend": False}
    if grid["type"] == "contour" and not mask.all():
        edge = {"type": "constraint", "operation": "<", "value": 0.5}
        yield common | {"z": mask.astype(int), "contours": edge, "fillcolor": color, "line": {"width": 0}}
    else:
        yield common | {
            "type": "heatmap",
            "z": np.where(mask, 1.0, np.nan),
            "colorscale": [[0, color], [1, color]],
        }
    yield dots([None], [None], name, color=color, symbol="square", size=13)


def _runs(subject: Subject, i: int, j: int) -> Iterator[Spec]:
    for kind, (numbers, x) in subject.runs.items():
        if len(numbers):
            hover = [
                f"run {k}: {subject.describe(row, subject.varied[:6])}"
                for k, row in zip(numbers, x, strict=True)
            ]
            marker = MARKS[kind] | ({"size": 3} if len(numbers) > 300 else {})
            axes = subject.space.axes
            seen = ((x >= axes.low) & (x <= axes.high))[:, [i, j]].all()
            yield dots(x[:, i], x[:, j], kind, hover, **marker) | {"cliponaxis": not seen}

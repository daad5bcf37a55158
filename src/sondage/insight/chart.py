"""A figure with its title and caption, and the pieces that all figures are made of.

Figures are built as plain Plotly dictionaries, which is many times quicker than through `graph_objects`.
"""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage.axes import Array
from sondage.insight.subject import Subject

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Spec = dict[str, Any]

INK, QUIET, RULE, FORBIDDEN = "#1c2733", "#64717f", "#e6eaee", "#d9dde1"
BLUE, PALE, BAND = "#1f64a8", "#a9c8e6", "rgba(31,100,168,0.17)"
GREEN, AMBER, RED = "#1d7f55", "#d98200", "#c4312b"
FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
CONFIG = {
    "responsive": True,
    "displaylogo": False,
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
}


@dataclass(frozen=True, eq=False)
class Chart:
    key: str
    title: str
    caption: str  # plain text, as is the title
    spec: Spec  # {"data": ..., "layout": ...}, in types that JSON has
    narrow: bool = False  # whether half a page's width is enough

    @property
    def figure(self) -> "Figure":
        from plotly.graph_objects import Figure

        layout = self.spec["layout"]
        title = {"text": text(self.title), "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}}
        room = {
            "margin": layout["margin"] | {"t": layout["margin"]["t"] + 60},
            "height": layout["height"] + 60,
        }
        return Figure(self.spec["data"], layout | room | {"title": title, "template": "none"})


def spec(traces: Sequence[Spec], height: int = 340, **layout: Any) -> Spec:
    common = {
        "height": height,
        "margin": {"l": 56, "r": 16, "t": 30, "b": 48},
        "font": {"family": FONT, "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "showlegend": any(trace.get("showlegend") for trace in traces),
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 12}},
    }
    return _plain({"data": list(traces), "layout": common | layout})


def text(words: object, width: int | None = None) -> str:
    """Users' text for Plotly, which would read tags, $formulas$ and %{fields} in it."""
    lines = textwrap.wrap(str(words), width, max_lines=3, placeholder="…") if width else [str(words)]
    return "<br>".join(
        html.escape(line, False).replace("$", "&#36;").replace("%{", "&#37;{") for line in lines
    )


def axis(title: str, width: int = 44, **options: Any) -> Spec:
    return {
        "title": {"text": text(title, width), "standoff": 8, "font": {"size": 13}},
        "type": "linear",
        "automargin": True,
        "gridcolor": RULE,
        "linecolor": "#b8c1ca",
        "zeroline": False,
        "showline": True,
        "exponentformat": "e",
        "minexponent": 5,
        "tickfont": {"size": 12, "color": QUIET},
    } | options


def log_ticks(low: float, high: float, most: int = 8) -> Spec:
    """A logarithmic axis with whole numbers at its ticks, where Plotly would write a bare 2 and 5."""
    decades = np.log10(high / low)
    if not 0.8 < decades < 12:
        return {"type": "log"} | ({"tickformat": "~g"} if decades < 12 else {})
    steps = next((each for each in ((1, 2, 5), (1, 3)) if len(each) * decades < most - 0.5), (1,))
    powers = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 2, int(decades / most) + 1)
    values = [float(f"{step}e{power}") for power in powers for step in steps]
    return {"type": "log", "tickvals": values, "ticktext": [f"{value:g}" for value in values]}


def factor_axis(subject: Subject, j: int, width: int = 44, **options: Any) -> Spec:
    """Levels stand at their positions, under their labels, so that one such as 007 stays as it is."""
    axes, title = subject.space.axes, subject.label(subject.space.names[j])
    if levels := subject.levels(j):
        shown = range(0, len(levels), -(-len(levels) // 30))
        ticks = {"tickvals": list(shown), "ticktext": [text(levels[k], 16) for k in shown]}
        return axis(title, width, **ticks, range=[-0.5, len(levels) - 0.5], showgrid=False) | options
    return (
        axis(
            title,
            width,
            **(log_ticks(axes.low[j], axes.high[j], 5 if width < 30 else 8) if axes.log[j] else {}),
        )
        | options
    )


def line(
    x: Any, y: Any, name: str | None = None, color: str = BLUE, dash: str = "solid", width: float = 2
) -> Spec:
    style = {"color": color, "dash": dash, "width": width}
    return _trace(x, y, name) | {"mode": "lines", "line": style, "hoverinfo": "skip"}


def dots(x: Any, y: Any, name: str | None = None, hover: Sequence[str] | None = None, **marker: Any) -> Spec:
    marker = {"color": BLUE, "size": 7, "line": {"color": "white", "width": 0.8}} | marker
    tips = (
        {"hoverinfo": "x+y"}
        if hover is None
        else {"hoverinfo": "text", "hovertext": [text(h) for h in hover]}
    )
    return _trace(x, y, name) | {"mode": "markers", "marker": marker, "cliponaxis": False} | tips


def band(x: Array, low: Array, high: Array, name: str | None = None) -> Spec:
    """A shaded band, in as many pieces as gaps leave."""
    rows = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    pieces = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    around = (
        [np.r_[x[p], x[p[::-1]], np.nan] for p in pieces],
        [np.r_[high[p], low[p[::-1]], np.nan] for p in pieces],
    )
    return line(np.concatenate(around[0]), np.concatenate(around[1]), name, width=0) | {
        "fill": "toself",
        "fillcolor": BAND,
    }


def bars(plus: Any, minus: Any = None, color: str = QUIET) -> Spec:
    """Error bars."""
    sides = {} if minus is None else {"symmetric": False, "arrayminus": minus}
    return {"type": "data", "array": plus, "color": color, "thickness": 1.2, "width": 3} | sides


def _trace(x: Any, y: Any, name: str | None) -> Spec:
    return {"type": "scatter", "x": x, "y": y, "name": name or "", "showlegend": name is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value, None).tolist()  # type: ignore[call-overload]
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value

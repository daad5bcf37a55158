"""A response's figures, and the page that holds them all."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from sondage.insight import checks, effects, maps
from sondage.insight.chart import CONFIG, Chart
from sondage.insight.checks import Standing
from sondage.insight.markup import Html, join, table, tag
from sondage.insight.sensitivity import sensitivity
from sondage.insight.subject import Subject, Surface

MAPS = 2  # for each response
SIGNATURE = '<meta name="generator" content="Sondage">'
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
DRAW = """
const {config, figures} = JSON.parse(document.getElementById("figures").textContent);
Promise.all(Array.from(document.querySelectorAll(".plot"), (plot, k) =>
  Plotly.newPlot(plot, figures[k].data, figures[k].layout, config)
)).then(() => document.body.classList.add("drawn"));
"""


def charts(
    subject: Subject,
    surface: Surface,
    standing: Standing,
    pair: Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> list[Chart]:
    """In the report's order. `pair` chooses the map's factors, and `at` where slices are cut."""
    found = [
        effects.curve_chart(subject, surface) if len(subject.varied) == 1 else None,
        checks.error_chart(subject, surface, standing),
        checks.left_out_chart(subject, surface),
        checks.drift_chart(subject, surface),
    ]
    if len(subject.varied) > 1:
        shares = sensitivity(subject, surface)
        found.append(effects.sensitivity_chart(surface, shares, standing.untested))
        found.append(effects.effects_chart(subject, surface, shares.ranking, at))
        for k, each in enumerate([pair] if pair else maps.pairs(subject, shares.ranking, MAPS), 1):
            found.append(replace(maps.map_chart(subject, surface, each, at), key="map" + f"-{k}" * (k > 1)))
    return [chart for chart in found if chart]


def plan_charts(
    subject: Subject, pair: Sequence[str] | None = None, at: Mapping[str, Any] | None = None
) -> list[Chart]:
    """What can be shown before there is a model."""
    names = [subject.space.names[j] for j in sorted(subject.varied, key=lambda j: bool(subject.levels(j)))]
    if not subject.space.constraints and not any(len(numbers) for numbers, _ in subject.runs.values()):
        return []
    return [
        maps.map_chart(subject, None, each, at)
        for each in ([pair] if pair else maps.pairs(subject, names, 1))
    ]


def doubtful(subject: Subject, surface: Surface) -> Html:
    left_out, z = surface.model.left_out, checks.surprise(surface)
    rows = [
        (
            surface.runs[i],
            subject.describe(surface.data.x[i], subject.varied),
            f"{surface.data.y[i]:.7g}",
            f"{surface.within_limits(left_out.mean)[i]:.4g}",
            f"{z[i]:+.1f}" if np.isfinite(z[i]) else "",
        )
        for i in sorted(left_out.outliers)
    ]
    if not rows:
        return join([tag("h3", "Doubtful runs"), tag("p.quiet", "None: no run is at odds with the others.")])
    label = subject.label(surface.name)
    advice = "These are at odds with the other runs. Check each for a slip, then amend, exclude or repeat it."
    headers = "run", "settings", f"measured {label}", f"expected {label}", "off by (sd)"
    return join([tag("h3", "Doubtful runs"), tag("p.quiet", advice), table(headers, rows)])


def style() -> Html:
    return tag("style", Html(_asset("common.css")))


def page(
    title: str, byline: str, opening: Html, sections: Sequence[tuple[str, Sequence[Chart | Html]]]
) -> str:
    """One file with nothing to fetch. Its policy also forbids the browser any request."""
    figures = [part.spec for _, parts in sections for part in parts if isinstance(part, Chart)]
    links = (tag("a", heading, href=f"#part-{k}") for k, (heading, _) in enumerate(sections))
    body = [
        tag("section", tag("h2", heading), *map(_part, parts), id=f"part-{k}")
        for k, (heading, parts) in enumerate(sections)
    ]
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'{SIGNATURE}<link rel="icon" href="data:,">'
    )
    main = tag(
        "main.sondage",
        tag("header", tag("h1", title), tag("p.quiet", byline)),
        opening,
        tag("nav", *links),
        *body,
    )
    document = tag(
        "html",
        tag("head", head, tag("title", title), style(), tag("style", Html(_asset("report.css")))),
        tag("body", main, *_scripts(figures)) if figures else tag("body.drawn", main),
        lang="en",
    )
    return f"<!DOCTYPE html>\n{document}\n"


def _part(part: Chart | Html) -> Html:
    if not isinstance(part, Chart):
        return tag("div.block", part)
    plot = tag(
        "div.plot",
        style=f"height:{part.spec['layout']['height']}px",
        role="img",
        **{"aria-label": part.title},
    )
    return tag(
        "figure" + ".narrow" * part.narrow, tag("h3", part.title), plot, tag("figcaption", part.caption)
    )


def _scripts(figures: list[dict[str, Any]]) -> Iterator[Html]:
    from plotly.offline import get_plotlyjs

    data = json.dumps({"config": CONFIG, "figures": figures}, separators=(",", ":"), allow_nan=False)
    yield tag("script", Html(data.replace("<", "\\u003c")), id="figures", type="application/json")
    yield tag("script", Html(get_plotlyjs()))
    yield tag("script", Html(DRAW))


def _asset(name: str) -> str:
    return files("sondage.insight").joinpath(name).read_text(encoding="utf-8")

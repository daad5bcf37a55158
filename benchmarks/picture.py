"""Draw every method's kept learning curves as one picture."""

import argparse
import io
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

from benchmarks.curves import RESULTS, Curves
from benchmarks.ratios import mean_curve
from benchmarks.suites import add_choices, chosen

COLUMNS = 6
METHODS = {  # the Okabe-Ito colours, which colour-blind readers can tell apart
    "botorch": ("BoTorch", {"color": "#0072b2"}),
    "botorch_warp": ("BoTorch, warped", {"color": "#56b4e9", "linestyle": "--"}),
    "smt": ("SMT", {"color": "#009e73"}),
    "dgpsi": ("dgpsi", {"color": "#cc79a7"}),
    "tuned_gp": ("tuned GP", {"color": "#777777"}),
    "sondage": ("Sondage", {"color": "#d55e00", "linewidth": 2.5}),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.picture", description=__doc__)
    add_choices(parser)
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of Sondage's curves")
    parser.add_argument("--out", type=Path, default=RESULTS.parents[1] / "docs" / "learning-curves.png")
    options = parser.parse_args()
    kept = {m: Curves(m, options.results if m == "sondage" else RESULTS).by_problem() for m in METHODS}
    names = chosen(options)
    rows = -(-len(names) // COLUMNS)
    figure, lines = Figure(figsize=(13, 1.9 * rows + 0.8), layout="constrained"), {}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, COLUMNS, place, yscale="log")
        for method, (label, style) in METHODS.items():
            if name in kept[method]:
                curve = mean_curve(kept[method][name].values())
                (lines[label],) = axes.plot(curve["runs"], curve["error"], **{"linewidth": 1.2} | style)
        low, high = axes.get_ylim()
        ticks = (1,) if high > 100 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        axes.yaxis.set(major_locator=LogLocator(subs=ticks), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_title(name, fontsize=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines), frameon=False)
    figure.supxlabel("runs")
    figure.supylabel("RMSE / standard deviation of the response")
    figure.savefig(drawn := io.BytesIO(), dpi=90)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        options.out, optimize=True
    )
    print(options.out)


if __name__ == "__main__":
    main()

"""How near the answers put to a fitted model come to known ones: indices, optima and inverse predictions."""

import argparse
import logging
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sondage
from sondage import Numeric, Response, Study
from sondage.expression import parse

ISHIGAMI = "sin(a) + 7 * sin(b)^2 + 0.1 * c^4 * sin(a)"
FIRST, TOTAL = [0.3139, 0.4424, 0.0], [0.5576, 0.4424, 0.2437]
RUNS_PER_FACTOR = 30


def hartmann(widths, centres) -> str:
    bumps = (
        " + ".join(f"{w} * ({name} - {c / 1e4})^2" for name, w, c in zip("abcdef", *rows, strict=False))
        for rows in zip(widths, centres, strict=True)
    )
    return " ".join(
        f"- {depth} * exp(-({bump}))" for depth, bump in zip((1, 1.2, 3, 3.2), bumps, strict=True)
    )


# Each has its ranges, its formula, its constraints and its lowest value.
OPTIMA = {
    "branin": (
        [(-5, 10), (0, 15)],
        "(b - 5.1 / (4 * pi^2) * a^2 + 5 / pi * a - 6)^2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10",
        [],
        0.397887,
    ),
    "six-hump camel": (
        [(-2, 2), (-1, 1)],
        "(4 - 2.1*a^2 + a^4/3) * a^2 + a*b + (4*b^2 - 4) * b^2",
        [],
        -1.0316285,
    ),
    "Mishra's bird": (
        [(-10, 0), (-6.5, 0)],
        "sin(b) * exp((1 - cos(a))^2) + cos(a) * exp((1 - sin(b))^2) + (a - b)^2",
        ["(a + 5)^2 + (b + 5)^2 <= 25"],
        -106.764537,
    ),
    "Hartmann 3": (
        [(0, 1)] * 3,
        hartmann(
            [(3, 10, 30), (0.1, 10, 35)] * 2,
            [(3689, 1170, 2673), (4699, 4387, 7470), (1091, 8732, 5547), (381, 5743, 8828)],
        ),
        [],
        -3.86278,
    ),
    "Styblinski-Tang 4": (
        [(-5, 5)] * 4,
        " + ".join(f"({v}^4 - 16*{v}^2 + 5*{v}) / 2" for v in "abcd"),
        [],
        -156.66466,
    ),
    "Hartmann 6": (
        [(0, 1)] * 6,
        hartmann(
            [
                (10, 3, 17, 3.5, 1.7, 8),
                (0.05, 10, 17, 0.1, 8, 14),
                (3, 3.5, 1.7, 10, 17, 8),
                (17, 8, 0.05, 10, 0.1, 14),
            ],
            [
                (1312, 1696, 5569, 124, 8283, 5886),
                (2329, 4135, 8307, 3736, 1004, 9991),
                (2348, 1451, 3522, 2883, 3047, 6650),
                (4047, 8828, 8732, 5743, 1091, 381),
            ],
        ),
        [],
        -3.32237,
    ),
}

# ISO 6143:2001, annex B.2, as the tests of METAS's B_LEAST quote it. The standard writes the content as a
# polynomial in the response; these are the same curves, solved for the response. Each unknown has its
# response, that response's uncertainty, and the published content and uncertainty.
ISO_6143 = {
    "1, line": (
        "iso6143_ex1",
        "a + b * content",
        None,
        [(0.258, 0.00516, 5.9923, 0.16377), (0.6, 0.012, 14.409, 0.35599), (1.8, 0.036, 43.943, 1.1631)],
    ),
    "2, line": (
        "iso6143_ex2",
        "a + b * content",
        None,
        [(7e4, 40, 1.7004, 2.0244e-3), (3.7e5, 200, 8.9863, 9.9718e-3)],
    ),
    "2, parabola": (
        "iso6143_ex2",
        "2 * (content - b0) / (b1 + sqrt(b1^2 + 4 * b2 * (content - b0)))",
        {"b0": 1e-4, "b1": 2e-5, "b2": -1e-13},
        [(7e4, 40, 1.7061, 3.2910e-3), (3.7e5, 200, 8.9727, 1.1762e-2)],
    ),
}

CURVES = {  # the formula to fit, and its true parameters
    "straight": ("a + b * x", {"a": 0.2, "b": 0.25}),
    "saturating": ("a * x / (b + x)", {"a": 4, "b": 6}),
}


def explored(ranges, formula, constraints, runs, seed) -> Study:
    """A study by the default strategy: a third of the runs at once, and the rest in five batches."""
    factors = {name: Numeric(*ends) for name, ends in zip("abcdef", ranges, strict=False)}
    study = Study(factors, {"y": Response(sd=0)}, constraints, seed=seed)
    for n in np.diff(np.linspace(runs / 3, runs, 6).round(), prepend=0):
        plan = study.suggest(int(n))
        study.record(plan.assign(y=true(formula, plan)))
    return study


def true(formula, settings):
    return parse(formula).evaluate({name: np.asarray(settings[name], float) for name in parse(formula).names})


def iso_answers(folder, example):
    table, formula, start, unknowns = ISO_6143[example]
    sd, unknowns = {"content": "u_content", "response": "u_response"}, np.array(unknowns)
    study = sondage.fit(
        folder / "eiv" / f"{table}.csv", "response", "content", sd=sd, model=formula, start=start
    )
    return study.inverse(unknowns[:, 0], unknowns[:, 1]), unknowns[:, 2:]


def coverage(curve, model, calibrations, readings=20) -> float:
    """Each calibration has 12 standards with noise on both axes. No solution counts as a miss."""
    (formula, parameters), rng, hits = CURVES[curve], np.random.default_rng(0), 0

    def read(x):
        return true(formula, parameters | {"x": x}) + rng.normal(0, 0.04, len(x))

    for _ in range(calibrations):
        standards, unknowns = np.linspace(1, 10, 12), rng.uniform(1, 10, readings)
        table = {"x": standards + rng.normal(0, 0.1, 12), "y": read(standards)}
        study = sondage.fit(
            table, "y", sd={"x": 0.1, "y": 0.04}, model=formula if model == "formula" else model
        )
        found = study.inverse(read(unknowns), 0.04)
        truth = unknowns[found.index]
        hits += found.index[(found["x_low"] <= truth) & (truth <= found["x_high"])].nunique()
    return hits / (calibrations * readings)


def sobol(options):
    for seed in range(options.seeds):
        found = explored([(-np.pi, np.pi)] * 3, ISHIGAMI, [], 150, seed).sensitivity().sort_index()
        worst = np.abs(found[["first", "total"]].to_numpy().T - [FIRST, TOTAL]).max()
        yield {"seed": seed, "largest error in an index": worst}


def optima(options):
    for name, (ranges, formula, constraints, lowest) in OPTIMA.items():
        runs, gaps = RUNS_PER_FACTOR * len(ranges), {}
        for seed in range(options.seeds):
            study = explored(ranges, formula, constraints, runs, seed)
            for _ in range(options.confirmations):
                run = study.optimize(minimize="y", confirm=True)[["run", *study.space.names]]
                study.record(run.assign(y=true(formula, run)))
            everywhere = study.space.decode(study.space.pool(2**14, np.random.default_rng(0)))
            gap = true(formula, study.optimize(minimize="y"))[0] - lowest
            gaps[f"seed {seed}"] = 100 * gap / (true(formula, everywhere).max() - lowest)
        yield {"gap, % of the range": name, "runs": runs} | gaps


def iso(options):
    for example in ISO_6143 if (folder := os.environ.get("SONDAGE_REFERENCE_DATA")) else ():
        found, published = iso_answers(Path(folder), example)
        for ours, (content, sd) in zip(found.itertuples(), published, strict=True):
            yield {
                "example": example,
                "content": ours.content,
                "published": content,
                "sd": ours.content_sd,
                "its sd": sd,
            }


def inverse(options):
    for curve in CURVES:
        models = "formula", "committee"
        yield {"coverage": curve} | {model: coverage(curve, model, options.calibrations) for model in models}


def main() -> None:
    parts = {part.__name__: part for part in (sobol, optima, iso, inverse)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--confirmations", type=int, default=0, help="answers to measure before the last")
    parser.add_argument("--calibrations", type=int, default=100)
    options = parser.parse_args()
    logging.getLogger("sondage").setLevel(logging.ERROR)
    for name in options.only:
        start = time.process_time()
        print(pd.DataFrame(parts[name](options)).to_string(index=False, float_format="{:.5g}".format))
        print(f"({time.process_time() - start:.0f} s of CPU)\n", flush=True)


if __name__ == "__main__":
    main()

"""The arithmetic that turns learning curves into ratios. A ratio above 1 is in Sondage's favour."""

from collections.abc import Iterable

import numpy as np

from benchmarks.curves import Curve

CAP = 10.0


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def mean_curve(curves: Iterable[Curve]) -> Curve:
    """The geometric mean of the error over seeds, at each size."""
    curves = list(curves)
    return {"runs": curves[0]["runs"], "error": np.exp(np.log([c["error"] for c in curves]).mean(0)).tolist()}


def runs_to_reach(curve: Curve, error: float) -> float | None:
    """The runs from which the curve stays at or below `error`, interpolated in logs; None if it ends above.

    A curve that starts below is still charged for its starting runs.
    """
    runs, errors = np.log(curve["runs"]), np.log(curve["error"])
    above = np.flatnonzero(errors > np.log(error))
    if len(above) == 0:
        return float(curve["runs"][0])
    last = above[-1]
    if last == len(runs) - 1:
        return None
    return float(np.exp(np.interp(np.log(error), errors[[last + 1, last]], runs[[last + 1, last]])))


def runs_ratio(ours: Curve, theirs: Curve) -> float:
    """Their budget over the runs we need to match them. If we never do, their runs to match us, over ours."""
    needed = runs_to_reach(ours, theirs["error"][-1])
    if needed is not None:
        return min(CAP, theirs["runs"][-1] / needed)
    return runs_to_reach(theirs, ours["error"][-1]) / ours["runs"][-1]


def error_ratio(ours: Curve, theirs: Curve) -> float:
    return min(CAP, theirs["error"][-1] / ours["error"][-1])

"""Numbers written to the place that their uncertainty deserves."""

import math


def rounded(value: float, sd: float) -> str:
    """To the second digit of the sd, but to no more than 8 digits."""
    if not math.isfinite(value + sd):
        return "" if math.isnan(value) else f"{value:.8g}"
    size = max(abs(value), sd) or 1.0
    places = 1 - math.floor(math.log10(max(sd, 1e-6 * size)))
    if places > 9 or size >= 1e9:
        return f"{value:.{max(places + math.floor(math.log10(size)), 0)}e}"
    return f"{round(value, places) + 0.0:.{max(places, 0)}f}"


def to_doubt(sd: float, *values: float) -> list[str]:
    """The sd, then each value, all to the same place."""
    return [rounded(value, sd) for value in (sd, *values)]

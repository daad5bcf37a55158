"""Numbers written to the place that their uncertainty deserves."""

import math


def to_doubt(sd: float, *values: float) -> list[str]:
    """The sd to two significant digits, then each value to the same decimal place."""
    size = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    if not 0 < sd < math.inf or sd < 1e-9 * size:
        return [f"{sd:.2g}", *(f"{value:.10g}" for value in values)]
    place = math.floor(math.log10(sd)) - 1
    if -9 <= place <= 6:
        return [f"{round(value, -place) + 0.0:.{max(-place, 0)}f}" for value in (sd, *values)]
    digits = max(math.floor(math.log10(size or sd)) - place, 1)
    return [f"{sd:.1e}", *(f"{value:.{digits}e}" for value in values)]

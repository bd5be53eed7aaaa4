"""Student's t distribution, for intervals from a handful of runs."""

from __future__ import annotations

import math
from functools import cache


@cache
def t_for(confidence: float, degrees_of_freedom: int) -> float:
    """How many standard errors, on either side, hold this share of the distribution."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        if _share_within(middle, degrees_of_freedom) < confidence:
            low = middle
        else:
            high = middle
    return math.sqrt(degrees_of_freedom) * math.tan(low)


def _share_within(angle: float, degrees_of_freedom: int) -> float:
    """The finite series for P(|T| < t), where t = sqrt(degrees of freedom) * tan(angle)."""
    is_odd = degrees_of_freedom % 2
    cosine = math.cos(angle)
    term, series = (cosine if is_odd else 1.0), 0.0
    for power in range(is_odd, degrees_of_freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if is_odd else series

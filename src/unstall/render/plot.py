"""Lays a chart out in SVG coordinates. The HTML template draws the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from unstall.report import Chart

WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 68, 572, 14, 252
_MAX_POINTS = 1200
_MAX_MARKED_POINTS = 40
_TARGET_TICKS = 6

_Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Tick:
    position: float
    label: str


@dataclass(frozen=True, slots=True)
class Marker:
    x: float
    y: float
    label: str


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    points: str
    markers: tuple[Marker, ...]
    is_second: bool = False


@dataclass(frozen=True, slots=True)
class Plot:
    x_ticks: tuple[Tick, ...]
    y_ticks: tuple[Tick, ...]
    lines: tuple[Line, ...]
    second_ticks: tuple[Tick, ...] = ()


class _Axis:
    def __init__(self, values: Sequence[float], span: _Point, *, log: bool, zero: bool) -> None:
        self._log, self._span = log, span
        low, high = min(values), max(values)
        if log:
            self._low, self._high = math.log10(low) - 0.1, math.log10(high) + 0.1
            self._ticks = _log_ticks(self._low, self._high)
            return
        if zero:
            low, high = min(low, 0), max(high, 0)
        if high - low <= abs(high) * 1e-9:
            high = low + max(abs(low), 1)
        step = _round_step((high - low) / _TARGET_TICKS)
        first, last = math.floor(low / step), math.ceil(high / step)
        self._ticks = [index * step for index in range(first, last + 1)]
        self._low, self._high = self._ticks[0], self._ticks[-1]

    def position(self, value: float) -> float:
        scaled = math.log10(value) if self._log else value
        fraction = (scaled - self._low) / (self._high - self._low)
        return round(self._span[0] + fraction * (self._span[1] - self._span[0]), 1)

    def ticks(self) -> tuple[Tick, ...]:
        return tuple(Tick(self.position(value), _label(value)) for value in self._ticks)


def lay_out(chart: Chart) -> Plot | None:
    """None if no point can be drawn."""
    first, second = (
        [
            (
                it.name,
                _thinned([point for point in it.points if _is_drawable(point, chart.log_log)]),
            )
            for it in group
        ]
        for group in (chart.series, chart.second_series)
    )
    if not any(points for _, points in first):
        return None
    xs = [x for _, points in (*first, *second) for x, _ in points]
    x_axis = _Axis(xs, (LEFT, RIGHT), log=chart.log_log, zero=False)
    lines, ticks = [], []
    for drawable in (first, second):
        ys = [y for _, points in drawable for _, y in points]
        y_axis = _Axis(ys or [1.0], (BOTTOM, TOP), log=chart.log_log, zero=True)
        ticks.append(y_axis.ticks() if ys else ())
        for name, points in drawable:
            markers = tuple(
                Marker(x_axis.position(x), y_axis.position(y), f"{_label(x)}, {_label(y)}")
                for x, y in points
            )
            path = " ".join(f"{marker.x},{marker.y}" for marker in markers)
            few = markers if len(markers) <= _MAX_MARKED_POINTS else ()
            lines.append(Line(name, path, few, drawable is second))
    return Plot(x_axis.ticks(), ticks[0], tuple(lines), ticks[1])


def _is_drawable(point: _Point, log: bool) -> bool:
    return all(abs(value) < 1e100 and (value > 1e-100 or not log) for value in point)


def _thinned(points: list[_Point]) -> list[_Point]:
    """Keeps the lowest and highest point of each stretch, so that spikes survive."""
    if len(points) <= _MAX_POINTS:
        return points
    size = math.ceil(2 * len(points) / _MAX_POINTS)
    kept: list[_Point] = []
    for start in range(0, len(points), size):
        by_height = sorted(points[start : start + size], key=lambda point: point[1])
        kept += sorted({by_height[0], by_height[-1]})
    return kept


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 1e-300)))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)


def _log_ticks(low: float, high: float) -> list[float]:
    decades = high - low
    factors = range(1, 10) if decades < 0.8 else (1, 2, 5) if decades < 3 else (1,)
    stride = math.ceil(decades / (_TARGET_TICKS + 2))
    candidates = (
        factor * 10.0**exponent
        for exponent in range(math.floor(low), math.ceil(high) + 1, stride)
        for factor in factors
    )
    return [value for value in candidates if low <= math.log10(value) <= high]


def _label(value: float) -> str:
    for threshold, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if threshold <= abs(value) < threshold * 1000:
            return f"{value / threshold:.4g}{suffix}"
    return f"{value:.4g}"

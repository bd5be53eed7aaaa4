"""Lays a timeline out as SVG paths: in each lane, its kinds of time are stacked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from unstall.render.wording import fine_duration
from unstall.report import Lane, Timeline

HEIGHT = 100
_TICKS = 4


def kinds(timeline: Timeline) -> list[tuple[str, str]]:
    """Each with its class in the style sheet."""
    return [
        *((it, f"busy-{number}") for number, it in enumerate(timeline.busy_kinds)),
        *((it, f"idle-{number}") for number, it in enumerate(timeline.idle_kinds)),
    ]


def view_box(timeline: Timeline, lane: Lane) -> str:
    """In columns of this lane, so that all lanes have one scale."""
    per_second = max(map(len, lane.shares), default=1) / lane.seconds
    return f"{-lane.start * per_second:.2f} 0 {_seconds(timeline) * per_second:.2f} {HEIGHT}"


def paths(lane: Lane) -> Iterator[str]:
    floor = [0.0] * max(map(len, lane.shares), default=0)
    for shares in lane.shares:
        top = [below + share for below, share in zip(floor, shares, strict=False)] or floor
        bars, column = [], 0
        for (low, high), alike in groupby(zip(map(_y, floor), map(_y, top), strict=True)):
            count = len(list(alike))
            if low != high:
                bars.append(f"M{column} {low}V{high}h{count}V{low}z")
            column += count
        yield "".join(bars)
        floor = top


def ticks(timeline: Timeline) -> list[str]:
    return ["0", *(fine_duration(_seconds(timeline) * it / _TICKS) for it in range(1, _TICKS + 1))]


def _seconds(timeline: Timeline) -> float:
    return max(it.start + it.seconds for it in timeline.lanes)


def _y(share: float) -> int:
    return round(HEIGHT * (1 - min(max(share, 0.0), 1.0)))

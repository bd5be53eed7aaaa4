"""A run as Chrome's trace events, which Perfetto opens.

Memory and step time are at their real moments. A run keeps no order of its samples, so its calls
are laid end to end, the longest first.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

from unstall.render.options import RenderOptions
from unstall.report import Call, Chart, Flame, Report

_MICROSECONDS = 1_000_000
_Event = dict[str, object]


def render(report: Report, options: RenderOptions) -> str:
    events = [_name("process_name", 0, dict(report.facts).get("Command", "unstall"))]
    for number, section in enumerate(report.sections, start=1):
        if isinstance(section, Flame):
            events.append(_name("thread_name", number, f"{section.title}, summed"))
            events += _slices(section.root, 0, number)
        elif isinstance(section, Chart):
            events += _counters(section)
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}) + "\n"


def _name(kind: str, thread: int, name: str) -> _Event:
    return {"ph": "M", "name": kind, "pid": 1, "tid": thread, "args": {"name": name}}


def _slices(call: Call, start: int, thread: int) -> Iterator[_Event]:
    """Lengths are rounded down, so that each lies within its caller's."""
    if length := int(call.seconds * _MICROSECONDS):
        yield {"ph": "X", "name": call.name, "pid": 1, "tid": thread, "ts": start, "dur": length}
    end = start + length
    for it in call.below:
        if start + int(it.seconds * _MICROSECONDS) <= end:
            yield from _slices(it, start, thread)
            start += int(it.seconds * _MICROSECONDS)


def _counters(chart: Chart) -> Iterator[_Event]:
    for unit, group in ((chart.y_label, chart.series), (chart.second_label, chart.second_series)):
        for series in group:
            for moment, value in series.points:
                at = round(moment * _MICROSECONDS)
                yield {"ph": "C", "name": series.name, "pid": 1, "ts": at, "args": {unit: value}}

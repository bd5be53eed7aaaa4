"""Compare two runs by their time and memory, which vary, and so fail only past a stated limit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from unstall.probe import kinds
from unstall.render.wording import duration, percent, size
from unstall.report import Beside, Chart, Flame, Note, Report, Section, Table
from unstall.runs.traces import totals
from unstall.runs.traces.model import Trace

NOISE = 0.05
_SHOWN_TWICE = ("Where the run went", "Calls", "Memory and step time", "Memory")


class Figure(NamedTuple):
    key: str
    name: str
    old: float
    new: float

    @property
    def ratio(self) -> float:
        return self.new / self.old


class Limits(NamedTuple):
    """As shares of the old figure."""

    time: float | None = None
    memory: float | None = None


@dataclass(frozen=True, slots=True)
class Slowdown:
    times: tuple[Figure, ...]
    memory: Figure | None
    limits: Limits

    @property
    def worst(self) -> Figure | None:
        return max(self.times, key=lambda it: it.ratio, default=None)

    @property
    def excesses(self) -> list[tuple[Figure, float]]:
        pairs = zip((self.worst, self.memory), self.limits, strict=True)
        return [(it, most) for it, most in pairs if it and most is not None and it.ratio > 1 + most]


def slowdown(old: Trace, new: Trace, limits: Limits) -> Slowdown:
    """Runs of different lengths compare only by their steps."""
    traces = (old, new)
    if old.stood_in or new.stood_in or any(it.attached for each in traces for it in each.launches):
        return Slowdown((), None, limits)
    clocks = [it.leaders[0].steps for it in traces]
    marked = [it for it in clocks if it and it.source != kinds.BY_EVENT]
    per_step = [it.steady_seconds_per_step or 0.0 for it in marked]
    times = []
    if len(marked) < 2 or marked[0].count == marked[1].count or not all(per_step):
        seconds = (max(it.working_seconds for it in each.leaders) for each in traces)
        times.append(Figure("seconds", "time after imports", *seconds))
    if len(marked) == 2 and all(per_step):
        times.append(Figure("seconds_per_step", "time per step", *per_step))
    memory = Figure("peak_memory", "peak memory", *map(totals.peak_memory, traces))
    return Slowdown(
        tuple(it for it in times if it.old and it.new), memory if memory.old else None, limits
    )


def with_slowdown(report: Report, change: Slowdown, old: Report) -> Report:
    figures = [*change.times, *filter(None, [change.memory])]
    rows = tuple(
        (it.name, *map(size if it is change.memory else duration, it[2:]), f"{it.ratio:.2f}x")
        for it in figures
    )
    verdict = " ".join(_sentences(change))
    table = Table("Time and memory against the old run", ("figure", "old", "new", "ratio"), rows)
    sections = tuple(_side_by_side(report, old))
    against = report.data["against"]
    assert isinstance(against, dict)
    data = {
        **against,
        **{it.key: {"old": it.old, "new": it.new, "ratio": it.ratio} for it in figures},
        "over_limit": [it.key for it, _ in change.excesses],
    }
    return replace(
        report,
        verdict=verdict or report.verdict,
        facts=(
            *report.facts,
            *(
                (f"Old {name.lower()}", it)
                for name, it in old.facts
                if (name, it) not in report.facts
            ),
        ),
        sections=(table, *sections, Note(verdict)) if verdict else sections,
        data={**report.data, "against": data},
    )


def _sentences(change: Slowdown) -> Iterator[str]:
    if worst := change.worst:
        if abs(worst.ratio - 1) <= NOISE:
            yield f"The new run is as fast as the old, within {percent(NOISE)}."
        else:
            way = "slower" if worst.ratio > 1 else "faster"
            factor = max(worst.ratio, 1 / worst.ratio)
            yield f"The new run is {factor:.3g} times {way}, by its {worst.name}."
    if (memory := change.memory) and abs(memory.ratio - 1) > NOISE:
        way = "higher" if memory.ratio > 1 else "lower"
        yield f"Its peak memory is {percent(abs(memory.ratio - 1))} {way}."
    for figure, limit in change.excesses:
        yield f"Its {figure.name} is over the limit of {100 * limit:g}% more."


def _side_by_side(report: Report, old: Report) -> Iterator[Section]:
    def title_of(section: Table | Flame | Chart) -> str:
        return section.title.partition(", as a mean")[0]

    drawn = (it for it in old.sections if isinstance(it, Table | Flame | Chart))
    earlier = {title_of(it): it for it in drawn if title_of(it) in _SHOWN_TWICE}
    for section in report.sections:
        if isinstance(section, Table | Flame | Chart) and title_of(section) in earlier:
            yield Beside(section.title, earlier[title_of(section)], section)
        else:
            yield section

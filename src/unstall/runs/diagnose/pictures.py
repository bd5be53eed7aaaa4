"""The parts of a run's report that only a page can show: flames, listings and the timeline."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from unstall.render.wording import duration, size
from unstall.report import Call, Chart, Flame, ListedLine, Listing, Series
from unstall.runs.diagnose import memory_use
from unstall.runs.diagnose.evidence import Key
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample
from unstall.runs.traces.model import Process, Trace

MOST_SERIES = 4
MOST_FILES = 6
WHOLE_FILE = 100
"""Lines. Of a longer one, only those near a cost are listed."""
MOST_COSTLY_LINES = 40
DEEPEST = 80
_CONTEXT = 3
_LONGEST_LINE = 200
_Name = tuple[str, str, int]


def flames(profile: Profile) -> Iterator[Flame]:
    leaders = profile.trace.leaders
    ways = [(_way(profile, it), it.seconds / len(leaders)) for it in profile.main_samples]
    ways.append(([("imports", "", 0)], sum(it.import_seconds for it in leaders) / len(leaders)))
    mean = ", as a mean over the ranks" if leaders[1:] else ""
    helpers = [it for it in profile.samples if it.is_helper and it.weight]
    for title, weighed in (
        (f"Calls{mean}", ways),
        (
            "Calls in workers and threads",
            [(_way(profile, it), it.seconds / it.weight) for it in helpers],
        ),
    ):
        if (root := _call(("all", "", 0), weighed, 0)).seconds:
            yield Flame(title, root)


def _way(profile: Profile, sample: Sample) -> list[_Name]:
    """What started the user's outermost line, such as a kernel or a launcher, is left out."""
    way: list[_Name] = [] if sample.stack else [*map(_in_library, sample.frames[-1])]
    for place, below in reversed(list(zip(sample.stack, sample.frames, strict=False))):
        name = f"{place.function} ({profile.sources.name(place)})"
        way += [
            (name, profile.sources.shown(place.path), place.line),
            *map(_in_library, below),
        ]
    return way[:DEEPEST]


def _in_library(frame: str) -> _Name:
    """The function comes first, since a narrow box shows only the start."""
    module, _, function = frame.rpartition(".")
    return f"{function} ({module})" if module else function, "", 0


def _call(name: _Name, ways: Sequence[tuple[list[_Name], float]], depth: int) -> Call:
    branches = defaultdict(list)
    for way, seconds in ways:
        if len(way) > depth and seconds > 0:
            branches[way[depth]].append((way, seconds))
    below = sorted((_call(*it, depth + 1) for it in branches.items()), key=lambda it: -it.seconds)
    return Call(name[0], sum(it for _, it in ways), *name[1:], tuple(below))


def seconds_by_line(samples: Iterable[Sample], *, with_calls: bool = False) -> dict[Key, float]:
    """A line's own time includes that of the libraries that it calls."""
    seconds: defaultdict[Key, float] = defaultdict(float)
    for sample in samples:
        for place in sample.stack if with_calls else sample.stack[:1]:
            seconds[place[:2]] += sample.seconds
    return seconds


def bytes_by_line(trace: Trace) -> dict[Key, int]:
    """What each had added to the peak."""
    lines = memory_use.by_line(memory_use.largest_process(trace))
    return {it.place[:2]: it.at_peak for it in lines if it.at_peak >= 1 << 20}


def listings(profile: Profile) -> Iterator[Listing]:
    own, whole = (seconds_by_line(profile.samples, with_calls=it) for it in (False, True))
    memory, ranks = bytes_by_line(profile.trace), len(profile.trace.leaders)
    peak = memory_use.largest_process(profile.trace).peak_memory or 1
    weights = Counter({key: it / profile.seconds for key, it in whole.items()})
    weights.update({key: it / peak for key, it in memory.items()})
    by_file: Counter[str] = Counter()
    for (path, _), seconds in own.items():
        by_file[path] += seconds  # type: ignore[assignment]
    readable = [it for it, _ in by_file.most_common() if profile.sources.is_readable(it)]
    for path in readable[:MOST_FILES]:
        texts = profile.sources.lines(path)
        costly = [line for (it, line), _ in weights.most_common() if it == path]
        near = {it + n for it in costly[:MOST_COSTLY_LINES] for n in range(-_CONTEXT, _CONTEXT + 1)}
        shown = [n for n in range(1, len(texts) + 1) if n in near or len(texts) <= WHOLE_FILE]
        lines: list[ListedLine] = []
        for before, number in pairwise([0, *shown]):
            key = (path, number)
            times = (duration(it[key] / ranks) if it.get(key) else "" for it in (own, whole))
            cell, line = profile.sources.locate(path, number)
            if number > before + 1 or (cell and line == 1 and lines):
                lines.append(ListedLine(""))
            lines.append(
                ListedLine(
                    f"{cell}:{line}" if cell else str(line),
                    texts[number - 1][:_LONGEST_LINE],
                    own.get(key, 0.0) / profile.seconds,
                    (*times, size(memory[key]) if key in memory else ""),
                )
            )
        yield Listing(profile.sources.shown(path), ("time", "with calls", "memory"), tuple(lines))


def over_time(trace: Trace) -> Chart:
    largest = sorted(trace.leaders, key=lambda it: -it.peak_memory)[:MOST_SERIES]
    stepping = [it for it in trace.leaders if it.steps and it.steps.steady_count > 1]
    slowest = sorted(
        stepping, key=lambda it: -((it.steps and it.steps.steady_seconds_per_step) or 0)
    )

    def named(what: str, process: Process) -> str:
        return f"{what}, rank {process.rank}" if trace.leaders[1:] else what

    memory = (
        Series(named("resident memory", it), tuple((at, used / 2**20) for at, used in it.memory))
        for it in largest
        if len(it.memory) > 1
    )
    steps = tuple(Series(named("step time", it), _step_times(it)) for it in slowest[:MOST_SERIES])
    title = "Memory and step time" if steps else "Memory"
    return Chart(title, "seconds", "MiB", tuple(memory), False, "ms per step, once warm", steps)


def _step_times(process: Process) -> tuple[tuple[float, float], ...]:
    steps = process.steps
    return tuple(
        (at, 1000 * (at - before) / (tick - earlier))
        for (earlier, before), (tick, at) in pairwise(steps.marks if steps else ())
        if steps and tick > earlier >= steps.warmup
    )

"""What the newest run measured on each line of a file, which may have been edited since."""

from __future__ import annotations

from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from unstall.errors import UsageError
from unstall.probe import kinds
from unstall.render.wording import duration, percent, plural, size
from unstall.runs.diagnose import pictures
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.launch.history import RUNS_FOLDER
from unstall.runs.traces import totals
from unstall.runs.traces.model import LAUNCH_FILE
from unstall.runs.traces.reader import read_trace

LEAST_SHARE = 0.01
Run = tuple[Path, int]
"""A folder, and when its record was last written."""


def newest_run_for(path: Path) -> Run | None:
    """In the nearest folder above the file that has any."""
    for folder in path.parents:
        with suppress(OSError, ValueError):
            record = max((folder / RUNS_FOLDER).glob(f"*/{LAUNCH_FILE}"))
            return record.parent, record.stat().st_mtime_ns
    return None


def costs_of(path: Path, lines: list[str]) -> dict[int, str]:
    """By the line's present number. One that has been changed has none."""
    run = newest_run_for(path)
    then, costs = (run and _costs(run).get(path.resolve())) or ([], {})
    matcher = SequenceMatcher(None, [it.strip() for it in then], [it.strip() for it in lines])
    return {
        now + offset + 1: costs[old + offset + 1]
        for old, now, count in matcher.get_matching_blocks()
        for offset in range(count)
        if old + offset + 1 in costs
    }


@lru_cache(maxsize=2)
def _costs(run: Run) -> dict[Path, tuple[list[str], dict[int, str]]]:
    try:
        trace = read_trace(run[0])
    except UsageError:
        return {}
    if not trace.processes:
        return {}
    sources = SourceLines(trace)
    figures: dict[tuple[str, int], list[str]] = {}
    if trace.stood_in:
        for key, total in totals.by_line(totals.sites_of(trace, [kinds.DEVICE_WAIT])).items():
            figures[key] = [plural(total.calls, "wait")]
    else:
        profile = Profile(trace, sources)
        for key, seconds in pictures.seconds_by_line(profile.samples, with_calls=True).items():
            if (share := min(seconds / profile.seconds, 1.0)) >= LEAST_SHARE:
                figures[key] = [duration(seconds / len(trace.leaders)), percent(share)]
        for key, amount in pictures.bytes_by_line(trace).items():
            figures.setdefault(key, []).append(f"+{size(amount)}")
    found: dict[Path, tuple[list[str], dict[int, str]]] = {}
    for (path, line), each in figures.items():
        _, costs = found.setdefault(sources.absolute(path).resolve(), (sources.lines(path), {}))
        costs[line] = ", ".join(each)
    return found

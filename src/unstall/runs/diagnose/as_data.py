"""A run's figures, as the fields of its JSON report."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from unstall.runs.diagnose import breakdown, memory_use, notes, step_time
from unstall.runs.diagnose.claims import Claims
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces import totals
from unstall.runs.traces.model import Process, Trace
from unstall.runs.traces.places import Place
from unstall.runs.traces.totals import Total


def _at(sources: SourceLines, place: Place) -> dict[str, object]:
    cell, line = sources.locate(place.path, place.line)
    where = {"path": sources.shown(place.path), **({"cell": cell} if cell else {})}
    return {**where, "line": line, "function": place.function}


def _timed(sources: SourceLines, total: Total | breakdown.LineTime) -> dict[str, object]:
    return {**_at(sources, total.place), "seconds": total.seconds, "share": total.share}


def launches(trace: Trace) -> list[dict[str, object]]:
    return [
        {
            "host": it.host,
            "returncode": it.returncode,
            "timed_out": it.timed_out,
            "command": it.command,
            "started": it.started,
            "commit": it.commit or None,
        }
        for it in trace.launches
    ]


def events(trace: Trace, sources: SourceLines) -> list[dict[str, object]]:
    def counted(total: Total) -> dict[str, object]:
        figures = {"calls": total.calls, "per_step": total.per_step, "bytes": total.bytes}
        details = sorted({str(site.detail) for _, site in total.parts})
        return {"kind": total.kind, **_timed(sources, total), **figures, "details": details}

    return [counted(total) for total in totals.events(trace).values()]


def of_run(profile: Profile, claims: Claims) -> Mapping[str, object]:
    trace, sources = profile.trace, profile.sources
    at, timed = partial(_at, sources), partial(_timed, sources)

    def summary(process: Process) -> dict[str, object]:
        steps = process.steps
        step = breakdown.of_a_step(profile, [process])
        return {
            "rank": process.rank,
            "host": process.host,
            "seconds": process.seconds,
            "import_seconds": process.import_seconds,
            "peak_memory": process.peak_memory,
            "steps": steps.count if steps else 0,
            "step_source": steps and {"kind": steps.source, **at(steps.stack[0])},
            "warmup_steps": steps.warmup - 1 if steps and steps.warmup else None,
            "seconds_per_step": steps and steps.steady_seconds_per_step,
            "step_lines": [{**at(it.place), "seconds": it.seconds} for it in step.lines],
            "seconds_between_steps": step.between_seconds,
        }

    largest = memory_use.largest_process(trace)
    holders = memory_use.holders_by_line(profile, largest)
    slow = step_time.straggler(trace.leaders)
    return {
        "launches": launches(trace),
        "stopped_at": [
            {**at(it.position[0]), "rank": it.rank, "error": it.error, "native_seconds": it.stalled}
            for it in notes.interrupted(trace)
        ],
        "ranks": [summary(process) for process in trace.leaders],
        "straggler": slow and {"rank": slow.rank, **at(slow.place), "seconds": slow.extra_seconds},
        "events": events(trace, sources),
        "unexplained": [timed(total) for total in breakdown.unexplained(profile, claims)],
        "phases": [
            {"phase": it.phase.value, "seconds": it.seconds, "share": it.share}
            for it in breakdown.by_phase(profile)
        ],
        "memory": [
            {
                **at(it.place),
                "added": it.added,
                "at_peak": it.at_peak,
                "kept": it.kept,
                "holder": holders.get(it.place[:2]),
            }
            for it in memory_use.worth_showing(largest)
        ],
    }

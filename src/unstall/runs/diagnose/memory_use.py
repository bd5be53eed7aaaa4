"""Resident memory by the user's line, in the process that used the most."""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass

from unstall.probe import kinds
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.profile import Profile
from unstall.runs.traces.looks import Holder
from unstall.runs.traces.model import Process, Site, Trace
from unstall.runs.traces.places import Place, Stack

SOME_MEMORY = 64 << 20
MOST_LINES = 6
FEWEST_VISITS = 8


@dataclass(frozen=True, slots=True)
class LineMemory:
    stack: Stack
    added: int
    at_peak: int
    kept: int
    visits: int
    """How often the program was seen to come here from elsewhere."""

    @property
    def place(self) -> Place:
        return self.stack[0]

    @property
    def piles_up(self) -> bool:
        return self.stays and self.visits >= FEWEST_VISITS

    @property
    def stays(self) -> bool:
        return self.at_peak >= 0.6 * self.added

    @property
    def is_never_freed(self) -> bool:
        return self.kept >= 0.9 * self.added


def largest_process(trace: Trace) -> Process:
    return max(trace.processes, key=lambda it: it.peak_memory)


def by_line(process: Process) -> list[LineMemory]:
    """Imports aside, those that made most of the peak first."""
    grouped: defaultdict[tuple[str, int], list[Site]] = defaultdict(list)
    for site in process.sites:
        if site.added and site.stack and site.detail.name != kinds.IMPORTING:
            grouped[site.stack[0][:2]].append(site)
    lines = (
        LineMemory(
            max(sites, key=lambda it: (it.at_peak, it.added)).stack,
            sum(it.added for it in sites),
            sum(it.at_peak for it in sites),
            sum(it.kept for it in sites),
            sum(it.repeats for it in sites),
        )
        for sites in grouped.values()
    )
    return sorted(lines, key=lambda it: (-it.at_peak, -it.added))


def worth_showing(process: Process) -> list[LineMemory]:
    least = max(SOME_MEMORY, process.peak_memory / 20)
    return [it for it in by_line(process) if it.at_peak >= least][:MOST_LINES]


def has_grown(holder: Holder) -> bool:
    sizes = [amount for _, amount in holder.sizes]
    return holder.value.length is not None and len(sizes) > 1 and max(sizes) >= 1.15 * min(sizes)


def filled_at(profile: Profile, holder: Holder) -> Stack | None:
    """The line that adds to it, by the last part of its name."""
    name = holder.name.removesuffix("[...]").rpartition(".")[2]
    sampled = [it.stack[n:] for it in profile.samples for n in range(len(it.stack))]
    for path in dict.fromkeys((holder.stack[0].path, *profile.trace.paths)):
        tree = profile.sources.tree(path)
        for node in ast.walk(tree.module) if tree else ():
            if tree and isinstance(node, ast.stmt) and syntax.adds_to(node, name):
                function = getattr(tree.scope(node), "name", "<module>")
                known = (it for it in sampled if it[0][::2] == (path, function))
                callers = next(known, holder.stack[:1] + holder.stack)[1:]
                return (Place(path, node.lineno, function), *callers)
    return None


def holders_by_line(profile: Profile, process: Process) -> dict[tuple[str, int], str]:
    """For a line whose memory stays, the growing container that its loop fills."""
    found = {}
    lines = [it for it in worth_showing(process) if it.stays]
    for holder in sorted(filter(has_grown, process.looks.holders), key=lambda it: it.value.bytes):
        loop = profile.sources.nearest_loop(filled_at(profile, holder) or ())
        for line in lines if loop else ():
            could_hold = holder.value.keeps_graphs or holder.value.bytes >= line.at_peak / 2
            if loop and could_hold and any(map(loop.holds, line.stack)):
                found[line.place[:2]] = holder.name
    return found


def was_killed(trace: Trace) -> bool:
    """By SIGKILL, which is what the system sends when memory runs out, or by a MemoryError."""
    has_failed = any("Memory" in it.error for it in trace.processes)
    return has_failed or any(
        it.returncode in (-9, 137) and not it.timed_out for it in trace.launches
    )

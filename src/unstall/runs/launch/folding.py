"""Fold the traces of short-lived processes together, so that a long job's trace stays small."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from unstall.probe import kinds, stack_dump, trace_file
from unstall.runs.launch import process_tree
from unstall.runs.traces.model import Detail, Process, Site, Stretch, Usage
from unstall.runs.traces.places import Stack
from unstall.runs.traces.reader import DamagedFile, read_process
from unstall.writing import write_whole

FOLD_EVERY = 32
_SUMMED = ("calls", "repeats", "seconds", "bytes", "asleep", "elsewhere", "added", "entries")
_PREFIX = "folded-"


class Folding:
    def __init__(self, root_pid: int) -> None:
        self._root_pid = root_pid
        self._due_at = FOLD_EVERY

    def poll(self, files: list[Path]) -> None:
        if len(files) < self._due_at:
            return
        groups: defaultdict[Path, dict[Path, Process]] = defaultdict(dict)
        for path in files:
            with suppress(DamagedFile):
                process = read_process(path)
                if not path.name.startswith((_PREFIX, kinds.REMOTE_PREFIX)) and self._is_foldable(
                    process
                ):
                    role = "workers" if process.worker else "helpers"
                    rank = "" if process.rank is None else f"-rank{process.rank}"
                    groups[path.with_name(f"{_PREFIX}{role}{rank}{trace_file.SUFFIX}")][path] = (
                        process
                    )
        for target, members in groups.items():
            with suppress(OSError, DamagedFile):
                _fold(target, members)
        self._due_at = len(files) - sum(map(len, groups.values())) + FOLD_EVERY

    def _is_foldable(self, process: Process) -> bool:
        if process.pid == self._root_pid or process_tree.is_alive(process.pid):
            return False
        return process.worker or process.steps is None


def _fold(target: Path, members: dict[Path, Process]) -> None:
    earlier = [read_process(target)] if target.exists() else []
    merged = replace(_merge([*earlier, *members.values()]), folded=tuple(it.name for it in members))
    write_whole(target, msgspec.json.encode(merged) + b"\n", durable=False)
    for path in members:
        path.unlink()
        path.with_suffix(stack_dump.SUFFIX).unlink(missing_ok=True)


def _merge(processes: Sequence[Process]) -> Process:
    numbers: dict[str, int] = {}
    sites: dict[tuple[str, Detail, Stack], Site] = {}
    for process in processes:
        renumbered = [numbers.setdefault(name, len(numbers)) for name in process.functions]
        for site in process.sites:
            stretches = (
                it._replace(path=tuple(renumbered[n] if n >= 0 else n for n in it.path))
                for it in site.stretches
            )
            site = replace(site, stretches=tuple(stretches))
            key = (site.kind, site.detail, site.stack)
            sites[key] = _add(sites[key], site) if key in sites else site
    usages = [process.usage for process in processes]
    return replace(
        processes[0],
        count=sum(process.count for process in processes),
        seconds=sum(process.seconds for process in processes),
        peak_memory=max(process.peak_memory for process in processes),
        reached=tuple({line: None for process in processes for line in process.reached}),
        faults={hook: error for process in processes for hook, error in process.faults.items()},
        sites=tuple(sites.values()),
        functions=tuple(numbers),
        # They ran the same code, so the one that was looked at most speaks for all.
        looks=max((it.looks for it in processes), key=lambda looks: len(looks.lines)),
        usage=Usage(
            cores=max(it.cores for it in usages),
            cpu_seconds=sum(it.cpu_seconds for it in usages),
            queued_seconds=sum(it.queued_seconds for it in usages),
        ),
        ending="exit",
        position=(),
        memory=(),
        steps=None,
    )


def _add(first: Site, second: Site) -> Site:
    stretches: defaultdict[tuple[tuple[int, ...], tuple[int, ...]], float] = defaultdict(float)
    for path, span, seconds in (*first.stretches, *second.stretches):
        stretches[path, span] += seconds
    sums = {name: getattr(first, name) + getattr(second, name) for name in _SUMMED}
    return replace(
        first,
        **sums,
        at_peak=max(first.at_peak, second.at_peak),
        stretches=tuple(Stretch(*key, seconds) for key, seconds in stretches.items()),
    )

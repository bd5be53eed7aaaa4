"""Read a trace folder: any number of launches, from any number of machines."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from unstall.errors import UsageError
from unstall.probe import kinds, stack_dump, trace_file
from unstall.probe.places import Owners
from unstall.report import Skipped
from unstall.runs.traces import version1
from unstall.runs.traces.model import (
    LAUNCH_FILE,
    SOURCES_FOLDER,
    Detail,
    Launch,
    Process,
    Site,
    Stretch,
    Trace,
)
from unstall.runs.traces.places import Place, Stack
from unstall.source import read
from unstall.source.read import Unreadable

CLOCK_SKEW = 5.0
"""Seconds by which the clocks of two machines may differ, and their launches still overlap."""
_T = TypeVar("_T")


class DamagedFile(Exception):
    """A file of a trace cannot be read. The message says why."""


class _Versioned(msgspec.Struct):
    version: int


def read_trace(folder: Path) -> Trace:
    """The newest job in the folder or below it. Damaged files are listed, and the rest are read."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UsageError(f"the trace {folder} {problem}")
    files = [*folder.rglob(LAUNCH_FILE), *folder.rglob(f"*{trace_file.SUFFIX}")]
    if not files:
        raise UsageError(f"{folder} holds no trace; `unstall run --trace {folder}` records one")
    skipped: list[Skipped] = []
    parts = {it: _read_launch(it, skipped) for it in sorted({file.parent for file in files})}
    readable = [part for part in parts.values() if part is not None]
    if skipped and not any(processes for _, processes in readable):
        reasons = "".join(f"\n  {it.path}: {it.reason}" for it in skipped)
        raise UsageError(f"no file of the trace {folder} can be read:{reasons}")
    job = _newest_job(readable)
    warnings = []
    if len(job) < len(readable):
        warnings.append(f"{folder} also holds earlier runs; this is the newest")
    processes = sorted((it for _, found in job for it in found), key=lambda it: it.started)
    launches = tuple(it for it, _ in job)
    folders = {it: part[0] for it, part in parts.items() if part and part[0] in launches}
    profiled = sorted(it for each in folders for it in each.glob(f"*{kinds.DEVICE_TRACE_SUFFIX}"))
    copies = {
        path: each / SOURCES_FOLDER / str(number)
        for each, launch in folders.items()
        for path, number in launch.checksums.items()
    }
    return Trace(
        launches,
        tuple(processes),
        tuple(skipped),
        tuple(warnings),
        tuple(profiled),
        {path: it for path, it in copies.items() if it.is_file()},
    )


def profiler_files(path: Path) -> list[Path]:
    """The file itself, or those in a folder that holds no run of ours."""
    if not path.is_dir():
        return [path] if path.exists() and not _is_of_a_run(path) else []
    files = sorted(it for it in path.rglob("*") if it.is_file())
    if any(map(_is_of_a_run, files)):
        return []
    return [it for it in files if it.name.endswith((".json", ".json.gz"))]


def read_process(path: Path) -> Process:
    """The newest whole snapshot in a process's file, as the probe wrote it."""
    snapshots, reason = [], "it is empty"
    for line in _content(path).splitlines():
        try:
            process = _decode(line, Process)
        except DamagedFile as error:
            reason = str(error)
        else:
            if process.sequence == process.written and _is_coherent(process):
                snapshots.append(process)
            reason = "it is damaged"
    if not snapshots:
        raise DamagedFile(reason)
    return max(snapshots, key=lambda process: process.sequence)


def checksum(source: Path) -> int:
    """0 for a file that cannot be read."""
    try:
        return zlib.crc32(code_in(source))
    except Unreadable:
        return 0


def code_in(source: Path) -> bytes:
    """Of a notebook only the code, which does not change when its outputs are saved."""
    content = read.read_bytes(source)
    if not read.is_notebook(source.name):
        return content
    decoded = read.decode(source.name, content)
    return notebook_of({it.number: decoded.cell_lines(it.number) for it in decoded.cells or ()})


def notebook_of(cells: Mapping[int, Sequence[str]]) -> bytes:
    """One that has these lines in the cells of these numbers."""
    listed = [
        {"cell_type": "code", "source": "\n".join(cells[it]) + "\n"} if it in cells else {}
        for it in range(1, max(cells, default=0) + 1)
    ]
    return msgspec.json.encode({"cells": listed})


def _is_of_a_run(file: Path) -> bool:
    return file.name == LAUNCH_FILE or file.suffix == trace_file.SUFFIX


def _is_coherent(process: Process) -> bool:
    steps = process.steps
    for site in process.sites:
        for path, span, _ in site.stretches:
            is_named = all(-1 <= number < len(process.functions) for number in path)
            if not is_named or len(span) not in (0, 4):
                return False
    if not all(record.stack for record in process.looks):
        return False
    if steps is not None and not (steps.marks and steps.stack and steps.ticks >= steps.warmup):
        return False
    return process.count > 0 and (steps is None or steps.source in kinds.STEP_SOURCES)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DamagedFile(f"it cannot be read: {error.strerror}") from None


def _decode(text: bytes, shape: type[_T]) -> _T:
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if not 1 <= version <= kinds.FORMAT_VERSION:
            newest = kinds.FORMAT_VERSION
            raise DamagedFile(f"its format is version {version}; this unstall reads 1 to {newest}")
        if version == 1 and shape is Process:
            return msgspec.convert(version1.upgraded(text), shape)
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedFile("it is damaged") from None


def _read_launch(folder: Path, skipped: list[Skipped]) -> tuple[Launch, list[Process]] | None:
    processes: dict[Path, Process] = {}
    for path in sorted(folder.glob(f"*{trace_file.SUFFIX}")):
        try:
            processes[path] = _with_stall(read_process(path), path)
        except DamagedFile as error:
            skipped.append(Skipped(os.path.relpath(path), str(error)))
    try:
        launch = _decode(_content(folder / LAUNCH_FILE), Launch)
    except DamagedFile as error:
        skipped.append(Skipped(os.path.relpath(folder / LAUNCH_FILE), str(error)))
        if not processes:
            return None
        first = min(processes.values(), key=lambda process: process.started)
        launch = Launch(kinds.FORMAT_VERSION, "", first.folder, first.started, first.pid)
    folded = {name for process in processes.values() for name in process.folded}

    @cache
    def locate(path: str) -> tuple[str, int]:
        if path in launch.cells or path.startswith("<"):
            return launch.cells.get(path, (path, 0))
        return Path(os.path.relpath(path, launch.root)).as_posix(), 0

    return launch, [
        replace(_with_paths(process, locate), host=process.host or launch.host)
        for path, process in processes.items()
        if path.name not in folded
    ]


def _with_stall(process: Process, path: Path) -> Process:
    """Add the native call that the process was killed in, which its sampler never saw end."""
    dump = path.with_suffix(stack_dump.SUFFIX)
    if process.ending != "running" or not dump.is_file():
        return process
    text = _content(dump).decode("ascii", "replace")
    owners = Owners(process.folder, process.libraries, process.included)
    frames = stack_dump.parse(text, process.main_thread, owners)
    if not frames:
        return process
    stack = tuple(Place(owners.absolute(file), line, name) for file, line, name in frames)
    seconds = stack_dump.seconds_noted(text)
    end = process.seconds + seconds
    site = Site(kinds.TIME, Detail(), stack, 1, 0, seconds, 0, process.seconds, end, 0, 0.0, 0)
    peak, sites = max(stack_dump.memory_noted(text), process.peak_memory), process.sites
    if peak > process.peak_memory and process.memory:
        rise = peak - process.memory[-1][1]
        site = replace(site, added=rise, kept=rise, at_peak=rise)
        sites = tuple(replace(it, at_peak=it.kept) for it in sites)
        process = replace(process, peak_memory=peak, memory=(*process.memory, (end, peak)))
    return replace(process, position=stack, stalled=seconds, seconds=end, sites=(*sites, site))


def _with_paths(process: Process, locate: Callable[[str], tuple[str, int]]) -> Process:
    """`locate` gives a path's name in the trace, and what to add to its lines."""

    def moved(stack: Stack) -> Stack:
        return tuple(Place(locate(it)[0], line + locate(it)[1], name) for it, line, name in stack)

    def moved_spans(site: Site) -> tuple[Stretch, ...]:
        before = locate(site.stack[0].path)[1] if site.stack else 0
        return tuple(
            it._replace(span=(*(line + before for line in it.span[:2]), *it.span[2:]))
            for it in site.stretches
        )

    return replace(
        process,
        position=moved(process.position),
        reached=tuple((locate(path)[0], line) for path, line in process.reached),
        steps=process.steps and replace(process.steps, stack=moved(process.steps.stack)),
        sites=tuple(
            replace(
                site,
                stack=moved(site.stack),
                stretches=moved_spans(site),
                detail=replace(site.detail, queued_at=moved(site.detail.queued_at)),
            )
            for site in process.sites
        ),
        looks=process.looks.with_stacks(moved),
    )


def _newest_job(parts: list[tuple[Launch, list[Process]]]) -> list[tuple[Launch, list[Process]]]:
    """The newest launch, and those that ran at the same time."""
    job: list[tuple[Launch, list[Process]]] = []
    for launch, processes in sorted(parts, key=lambda part: -part[0].started):
        end = launch.ended or max((it.started + it.seconds for it in processes), default=0.0)
        if not job or all(
            end + (CLOCK_SKEW if other.host != launch.host else 0) >= other.started
            for other, _ in job
        ):
            job.append((launch, processes))
    return job

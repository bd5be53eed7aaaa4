"""From the profiler's files to a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from unstall import checking
from unstall.errors import UsageError
from unstall.report import Report, Skipped
from unstall.runs.diagnose.device import sections
from unstall.runs.diagnose.device.findings import findings
from unstall.runs.diagnose.device.placing import Placer
from unstall.runs.diagnose.device.summary import Summary, summarise
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.model import Trace
from unstall.runs.traces.profiler import read_recording
from unstall.runs.traces.reader import DamagedFile
from unstall.settings.files import SettingsResolver

Progress = Callable[[int, int], None]
"""Hears the bytes that have been read, and how many there are."""


def diagnose_device(
    files: Sequence[Path],
    settings: SettingsResolver,
    progress: Progress | None = None,
    run: Trace | None = None,
) -> Report:
    """`run` is the one that recorded them, if unstall did."""
    skipped: list[Skipped] = []
    read = list(_summaries(files, skipped, progress))
    if not read and run is None:
        reasons = "".join(f"\n  {it.path}: {it.reason}" for it in skipped)
        raise UsageError(f"no trace of torch.profiler's can be read:{reasons}")
    ranks, warnings = _one_for_each_rank(read)
    warnings += (it for rank in ranks for it in _warnings(rank))
    active = [it for it in ranks if it.seconds]
    placer = Placer(SourceLines(run or Trace((), ())), run.paths if run else ())
    return Report(
        "report",
        tuple(
            it
            for it in (findings(active, placer) if active else ())
            if checking.is_selected(it, settings)
        ),
        tuple(skipped),
        warnings=tuple(warnings),
        sections=tuple(sections.sections(active, placer)) if active else (),
        data={"device": sections.data(ranks)},
    )


def _summaries(
    files: Sequence[Path], skipped: list[Skipped], progress: Progress | None
) -> Iterator[Summary]:
    sizes = [it.stat().st_size if it.is_file() else 0 for it in files]
    done, total = 0, sum(sizes)

    def on_bytes(count: int) -> None:
        if progress:
            progress(done + count, total)

    for path, size in zip(files, sizes, strict=True):
        try:
            yield summarise(read_recording(path, on_bytes))
        except DamagedFile as error:
            skipped.append(Skipped(os.path.relpath(path), str(error)))
        done += size


def _one_for_each_rank(read: Sequence[Summary]) -> tuple[list[Summary], list[str]]:
    """A schedule that repeats leaves several files of one rank, named for their times."""
    if all(it.rank is None for it in read) and read[1:]:
        workers = {it.path.name.partition(".")[0] for it in read}
        if len(workers) == len(read):
            warning = "the traces name no ranks, so they are numbered in the order of their names"
            return [replace(it, rank=number) for number, it in enumerate(read)], [warning]
    newest = {it.rank: it for it in read}
    older = [os.path.relpath(it.path) for it in read if newest[it.rank] is not it]
    warnings = [f"a rank has several traces; left out: {', '.join(older)}"] if older else []
    return sorted(newest.values(), key=lambda it: it.rank or 0), warnings


def _warnings(rank: Summary) -> Iterator[str]:
    name = os.path.relpath(rank.path)
    if rank.damage:
        lacking = "; those of the device come last, and are lost" if not rank.seconds else ""
        yield f"{name} {rank.damage}, so this report has only the events before that point{lacking}"
    elif not rank.seconds:
        yield (
            f"{name} has no event of a device: the job used no GPU, or was not recorded with "
            "`ProfilerActivity.CUDA`"
        )

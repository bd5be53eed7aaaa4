"""Gets each slice's outcome: from the cache if nothing that it read has changed, else afresh."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from math import ceil
from pathlib import Path

from unstall.analysis.link.program import Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.engine.cache import Cache
from unstall.engine.running import Job, Outcome, run
from unstall.engine.workers import spread, worker_count

_SLICES_PER_RUN = 7
"""More would take more memory. Fewer would each work out a project's core again."""
_forked_job: tuple[Job, Sequence[list[list[Module]]]] | None = None


def outcomes(
    job: Job, cache: Cache | None, earlier: Mapping[Path, LoweredFile], jobs: int | None
) -> list[Outcome]:
    """`earlier` has what the cache held for each file that has been edited since."""
    slices = job.index.slices()
    store = None
    if cache and len(slices) > 1:
        from unstall.engine.stored_outcomes import StoredOutcomes

        store = StoredOutcomes(job, cache, earlier)
    found = [store.load(number) if store else None for number in range(len(slices))]
    stale = [number for number, outcome in enumerate(found) if outcome is None]
    for number, outcome in zip(stale, _run(job, [slices[n] for n in stale], jobs), strict=True):
        found[number] = outcome
        if store and not outcome.faults:
            store.save(number, outcome)
    return [outcome for outcome in found if outcome]


def _run(job: Job, slices: list[list[Module]], jobs: int | None) -> list[Outcome]:
    global _forked_job
    total, count = len(slices), ceil(len(slices) / _SLICES_PER_RUN)
    runs = [slices[total * n // count : total * (n + 1) // count] for n in range(count)]
    workers = min(worker_count(jobs), count)
    # Only a fork can share the index for free, and only Linux forks safely.
    if workers < 2 or sys.platform != "linux":
        return [outcome for it in runs for outcome in run(job, it)]
    job.index.prepare()
    _forked_job = (job, runs)
    try:
        return [
            *chain.from_iterable(spread(_run_forked, range(count), workers, start_method="fork"))
        ]
    finally:
        _forked_job = None


def _run_forked(number: int) -> list[Outcome]:
    assert _forked_job is not None
    job, runs = _forked_job
    return run(job, runs[number])

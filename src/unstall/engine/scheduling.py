"""Gets each slice's outcome: from the cache if nothing that it read has changed, else afresh."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from unstall.analysis.link.program import Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.engine.cache import Cache
from unstall.engine.running import Job, Outcome, run
from unstall.engine.workers import spread, worker_count

_forked_job: tuple[Job, Sequence[list[Module]]] | None = None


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
    workers = min(worker_count(jobs), len(slices))
    try:
        # Only a fork can share the index for free, and only Linux forks safely.
        if workers < 2 or sys.platform != "linux":
            return [run(job, own) for own in slices]
        job.index.prepare()
        _forked_job = (job, slices)
        return list(spread(_run_forked, range(len(slices)), workers, start_method="fork"))
    finally:
        _forked_job = None
        for module in job.index.modules:
            module.start_over(keep_bodies=False)


def _run_forked(number: int) -> Outcome:
    assert _forked_job is not None
    job, slices = _forked_job
    return run(job, slices[number])

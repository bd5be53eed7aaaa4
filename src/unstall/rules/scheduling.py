"""Gets each slice's outcome: from the cache if nothing that it read has changed, else afresh."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from unstall.analysis.cache import Cache
from unstall.analysis.loading import available_cores
from unstall.analysis.program import Module
from unstall.rules.running import Job, Outcome, run


class _Entry(msgspec.Struct, array_like=True):
    outcome: Outcome
    facts: list[dict[str, str]]
    """Each finding's private field, which the encoder leaves out."""
    seal: bytes


_forked_job: tuple[Job, Sequence[list[Module]]] | None = None


def outcomes(job: Job, cache: Cache | None, jobs: int | None) -> list[Outcome]:
    slices = job.index.slices()
    store = _Store(job, cache) if cache and len(slices) > 1 else None
    found = [store.load(number) if store else None for number in range(len(slices))]
    stale = [number for number, outcome in enumerate(found) if outcome is None]
    for number, outcome in zip(stale, _run(job, [slices[n] for n in stale], jobs), strict=True):
        found[number] = outcome
        if store and not outcome.faults:
            store.save(number, outcome)
    return [outcome for outcome in found if outcome]


def _run(job: Job, slices: list[list[Module]], jobs: int | None) -> list[Outcome]:
    global _forked_job
    workers = min(jobs or available_cores(), len(slices))
    # Only a fork can share the index for free, and only Linux forks safely.
    if workers > 1 and sys.platform == "linux":
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
        from multiprocessing import get_context

        job.index.prepare()
        _forked_job = (job, slices)
        try:
            with ProcessPoolExecutor(workers, get_context("fork")) as pool:
                return list(pool.map(_run_forked, range(len(slices))))
        except (BrokenExecutor, OSError, NotImplementedError, AssertionError):
            pass  # no processes to be had here, or one was killed
        finally:
            _forked_job = None
    return [run(job, own) for own in slices]


def _run_forked(number: int) -> Outcome:
    assert _forked_job is not None
    job, slices = _forked_job
    return run(job, slices[number])


class _Store:
    def __init__(self, job: Job, cache: Cache) -> None:
        self._index, self._cache = job.index, cache
        circumstances = (
            os.getcwd(),  # findings hold relative paths
            list(job.rules),
            job.facts.declarations,
            sorted(job.index.imported_roots & job.facts.roots),
            [str(module.path) for module in job.index.modules],
        )
        self._key = cache.key(ascii(circumstances).encode())

    def load(self, number: int) -> Outcome | None:
        payload = self._cache.load(self._name(number), self._key)
        try:
            entry = msgspec.msgpack.decode(payload or b"", type=_Entry)
            if entry.seal != self._seal(entry.outcome):
                return None
        except (msgspec.DecodeError, LookupError):
            return None
        pairs = zip(entry.outcome.findings, entry.facts, strict=False)
        entry.outcome.findings = [replace(finding, _facts=facts) for finding, facts in pairs]
        return entry.outcome

    def save(self, number: int, outcome: Outcome) -> None:
        entry = _Entry(outcome, [dict(f._facts) for f in outcome.findings], self._seal(outcome))
        try:
            payload = msgspec.msgpack.encode(entry)
        except UnicodeEncodeError:  # a file name that is not text
            return
        self._cache.store(self._name(number), self._key, payload)

    def _name(self, number: int) -> str:
        return f"slice {number} of {self._index.root}"

    def _seal(self, outcome: Outcome) -> bytes:
        """A digest of all that the outcome depends on: the files read, the questions asked."""
        return self._cache.key(b"".join(self._evidence(outcome)))

    def _evidence(self, outcome: Outcome) -> Iterator[bytes]:
        for number in outcome.modules_read:
            yield self._index.modules[number].lowered.digest
        for question in outcome.questions:
            yield b"%d," % self._index.fingerprint(question)

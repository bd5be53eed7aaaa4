"""Keeps each slice's outcome in the cache, and tells whether it still holds."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from unstall.analysis.link.program import Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.engine.cache import Cache
from unstall.engine.revision import Revision, compare
from unstall.engine.running import Job, Outcome
from unstall.finding import Finding, Hop
from unstall.source.paths import relative
from unstall.source.read import is_notebook


class _Entry(msgspec.Struct, array_like=True):
    outcome: Outcome
    facts: list[dict[str, str]]
    """Each finding's private field, which the encoder leaves out."""
    digests: dict[int, bytes]
    """Of the slice's own files, and of the others that it read."""
    answers: bytes
    """A digest of what the index gave for the outcome's questions."""


class StoredOutcomes:
    def __init__(self, job: Job, cache: Cache, earlier: Mapping[Path, LoweredFile]) -> None:
        self._index, self._cache = job.index, cache
        self._slices = job.index.slices()
        self._earlier = earlier
        self._revisions: dict[Module, Revision | None] = {}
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
            outcome, modules = entry.outcome, self._index.modules
            edited = [
                n for n, digest in entry.digests.items() if modules[n].lowered.digest != digest
            ]
            if any(modules[n] in self._slices[number] for n in edited):
                return None
            if entry.answers != self._answers(outcome):
                return None
            pairs = zip(outcome.findings, entry.facts, strict=False)
            outcome.findings = [replace(finding, _facts=facts) for finding, facts in pairs]
            if not all(self._carry_over(outcome, n, entry.digests[n]) for n in edited):
                return None
        except (msgspec.DecodeError, LookupError):
            return None
        if edited:
            self.save(number, outcome)
        return outcome

    def save(self, number: int, outcome: Outcome) -> None:
        own = set(self._slices[number])
        digests = {
            n: module.lowered.digest
            for n, module in enumerate(self._index.modules)
            if n in outcome.readings or module in own
        }
        facts = [dict(finding._facts) for finding in outcome.findings]
        try:
            payload = msgspec.msgpack.encode(
                _Entry(outcome, facts, digests, self._answers(outcome))
            )
        except UnicodeEncodeError:  # a file name that is not text
            return
        self._cache.store(self._name(number), self._key, payload)

    def _name(self, number: int) -> str:
        return f"slice {number} of {self._index.root}"

    def _answers(self, outcome: Outcome) -> bytes:
        fingerprints = map(self._index.fingerprint, outcome.questions)
        return self._cache.key(b"".join(b"%d," % it for it in fingerprints))

    def _carry_over(self, outcome: Outcome, number: int, digest: bytes) -> bool:
        """Fit the outcome to a file's new version, unless it read any of what has changed."""
        module = self._index.modules[number]
        revision = self._revision(module)
        if revision is None or revision.earlier_digest != digest:
            return False
        reading = revision.carried_over(outcome.readings[number])
        path = relative(module.path)
        findings = [_moved(finding, path, revision.lines) for finding in outcome.findings]
        if reading is None or None in findings:
            return False
        outcome.readings[number], outcome.findings = reading, list(filter(None, findings))
        return True

    def _revision(self, module: Module) -> Revision | None:
        if module not in self._revisions:
            # A notebook's lines are reported by cell, which its lowered form does not know.
            earlier = None if is_notebook(module.path.name) else self._earlier.get(module.path)
            self._revisions[module] = compare(earlier, module) if earlier else None
        return self._revisions[module]


def _moved(finding: Finding, path: str, lines: Mapping[int, int | None]) -> Finding | None:
    """The finding with its hops in that file on their new lines, if all of those are known."""

    def follow(hop: Hop) -> Hop | None:
        if hop.path != path:
            return hop
        first, last = lines.get(hop.line), lines.get(hop.end_line)
        return replace(hop, line=first, end_line=last) if first and last else None

    chain, also = [*map(follow, finding.chain)], [*map(follow, finding.also)]
    if finding.path == path or None in chain or None in also:
        return None
    return replace(finding, chain=tuple(filter(None, chain)), also=tuple(filter(None, also)))

"""Plans fixes, applies any subset of them in memory, and shows or writes the result."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType

from unstall.finding import Finding, Fix, reading_order
from unstall.fixing.catalog import may_be_fixable
from unstall.fixing.planning import rewrite_for, unparsable
from unstall.report import Skipped
from unstall.rewrite.document import Document
from unstall.rewrite.edits import Batch, Edit
from unstall.rewrite.known import KnownOf
from unstall.rewrite.offer import Declined
from unstall.rewrite.script import Script
from unstall.source.paths import relative
from unstall.source.read import Unreadable, read_bytes

_NOTHING: Mapping[Path, bytes] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class PlannedFix:
    """A fix whose preconditions hold. All its edits are in one file, `path`."""

    finding: Finding
    """With `fix` set."""
    edits: tuple[Edit, ...]
    document: Document = field(repr=False, compare=False)

    @property
    def path(self) -> Path:
        return self.document.path


@dataclass(frozen=True, slots=True)
class Applied:
    contents: dict[Path, bytes]
    """The new bytes of each changed file, by absolute path."""
    originals: dict[Path, bytes]
    """The bytes that the fixes were planned on."""
    applied: tuple[PlannedFix, ...]
    conflicting: tuple[PlannedFix, ...] = ()
    """Left out, because an earlier fix changes the same code."""


def plan_fixes(
    findings: Sequence[Finding],
    known: KnownOf,
    contents: Mapping[Path, bytes] = _NOTHING,
    on_decline: Callable[[Finding, Exception], None] | None = None,
) -> list[PlannedFix]:
    """The fixes, in the order of their findings. Findings without one are left out.

    `contents` stands in for files' own bytes. `on_decline` learns why a finding has no fix: a
    `Declined` or `Unreadable`, or any other exception for a fault in the fix itself.
    """
    by_file: dict[Path, list[tuple[int, Finding]]] = {}
    for index, finding in enumerate(findings):
        if may_be_fixable(finding):
            by_file.setdefault(file_to_edit(finding), []).append((index, finding))
    planned: dict[int, PlannedFix] = {}
    for path, own in by_file.items():
        script, offers = None, {}
        # From the top down, so that new names are numbered in the order they are read.
        for index, finding in sorted(own, key=lambda it: reading_order(it[1])[1:]):
            try:
                script = script or Script(
                    Document(path, contents.get(path) or read_bytes(path)), known(path)
                )
                offers[index] = _plan(script, finding)
            except Exception as error:  # a fault in one fix spares the others
                if on_decline:
                    on_decline(finding, error)
        broken = unparsable(script, (it.edits for it in offers.values())) if script else set()
        for index, offer in offers.items():
            if offer.edits not in broken:
                planned[index] = offer
            elif on_decline:
                on_decline(findings[index], Declined("the result would not parse"))
    return [planned[index] for index in sorted(planned)]


def file_to_edit(finding: Finding) -> Path:
    """The finding's own, unless the fix goes around the loop: a helper may serve training too."""
    loops = (hop.path for hop in finding.chain if hop.role == "loop")
    path = next(loops, finding.path) if finding.rule == "missing-no-grad" else finding.path
    return Path(os.path.abspath(path))


def _plan(script: Script, finding: Finding) -> PlannedFix:
    rewrite = rewrite_for(script, finding)
    fix = Fix(rewrite.safety, rewrite.description)
    return PlannedFix(replace(finding, fix=fix), tuple(rewrite.edits), script.document)


def is_fault(error: Exception) -> bool:
    """Whether what `on_decline` was given is a bug in unstall."""
    return not isinstance(error, Declined | Unreadable)


def apply_fixes(fixes: Sequence[PlannedFix]) -> Applied:
    """Touches no file. Each fix is made whole or not at all, and the earlier one wins."""
    batches: dict[Path, Batch] = {}
    documents: dict[Path, Document] = {}
    applied, conflicting = [], []
    for fix in fixes:
        document = documents.setdefault(fix.path, fix.document)
        batch = batches.setdefault(fix.path, Batch())
        if document.data == fix.document.data and batch.take(fix.edits):
            applied.append(fix)
        else:
            conflicting.append(fix)
    return Applied(
        {path: document.edited(batches[path].edits) for path, document in documents.items()},
        {path: document.data for path, document in documents.items()},
        tuple(applied),
        tuple(conflicting),
    )


def unified_diff(
    contents: Mapping[Path, bytes],
    originals: Mapping[Path, bytes] = _NOTHING,
    root: Path | None = None,
) -> str:
    """A patch from `originals`, or else the files on disk, for `patch -p1` run in `root`.

    `root` is the working directory by default. Encode the patch with `surrogateescape`.
    """
    from unstall.rewrite.diffs import file_diff

    return "".join(
        file_diff(
            relative(path, root),
            originals[path] if path in originals else path.read_bytes(),
            contents[path],
        )
        for path in sorted(contents)
    )


def write_fixed(applied: Applied) -> list[Skipped]:
    """Writes each file atomically, and returns those that were left alone, with the reason."""
    from unstall.writing import NotWritten, write_whole

    left_alone = []
    for path, content in applied.contents.items():
        try:
            write_whole(path, content, expected=applied.originals[path])
        except NotWritten as reason:
            left_alone.append(Skipped(relative(path), str(reason)))
    return left_alone

"""Applies fixes in memory and checks again, until there is nothing left to fix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from unstall.finding import Finding, reading_order
from unstall.fixing.api import PlannedFix, apply_fixes, is_fault, plan_fixes
from unstall.mistakes import grouped
from unstall.report import Report
from unstall.rewrite.known import KnownOf

_MOST_PASSES = 20


@dataclass(frozen=True, slots=True)
class Settled:
    report: Report
    """What is left, placed in the fixed code."""
    contents: dict[Path, bytes]
    originals: dict[Path, bytes]


def with_offers(
    report: Report, known: KnownOf, contents: Mapping[Path, bytes]
) -> tuple[Report, list[PlannedFix]]:
    """Sets `fix` on the findings that have one. A fault in a fix costs only a warning."""
    faults = []

    def note(finding: Finding, error: Exception) -> None:
        if is_fault(error):
            place = f"{finding.path}:{finding.line}"
            faults.append(f"{place}: internal error in the fix for {finding.rule}: {error!r}")

    planned = plan_fixes(report.findings, known, contents, note)
    offered = {reading_order(it.finding): it.finding for it in planned}
    findings = tuple(offered.get(reading_order(it), it) for it in report.findings)
    return replace(report, findings=findings, warnings=(*report.warnings, *faults)), planned


def settle(
    report: Report,
    check: Callable[[Mapping[Path, bytes]], Report],
    known: KnownOf,
    contents: Mapping[Path, bytes],
    *,
    editable: Collection[Path],
    unsafe: bool,
) -> Settled:
    """`check` reports on the files with the given bytes in place of their own."""
    fixed: dict[Path, bytes] = {}
    originals: dict[Path, bytes] = {}
    for passes_left in reversed(range(_MOST_PASSES + 1)):
        report, planned = with_offers(report, known, {**contents, **fixed})
        wanted = [
            it
            for it in planned
            if it.path in editable
            and it.finding.fix
            and (unsafe or it.finding.fix.safety == "safe")
        ]
        if not wanted:
            break
        if not passes_left:
            warning = f"the fixes had not settled after {_MOST_PASSES} passes"
            report = replace(report, warnings=(*report.warnings, warning))
            break
        applied = apply_fixes(wanted)
        fixed |= applied.contents
        originals = applied.originals | originals
        report = check({**contents, **fixed})
    return Settled(report, fixed, originals)


def count_gone(before: Report, after: Report) -> int:
    """How many findings, as they are shown, are gone. One with a place left is still shown."""
    earlier, later = (
        Counter((first.rule, first.path) for first, *_ in grouped(it.findings))
        for it in (before, after)
    )
    return (earlier - later).total()

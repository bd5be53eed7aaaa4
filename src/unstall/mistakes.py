"""Shows the places of one mistake as one finding.

This comes last, so that fixes, baselines and suppressions still work place by place.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from unstall.finding import Finding, Fix, Hop, Measured
from unstall.report import Report

STANDS_ALONE = "stands_alone"
"""The fact of a finding whose figures are exact for its own line."""
_Number = TypeVar("_Number", int, float)


def merged(report: Report) -> Report:
    return replace(report, findings=tuple(map(_as_one, grouped(report.findings))))


def grouped(findings: Iterable[Finding]) -> list[list[Finding]]:
    """One rule's findings in one function, repeated by one loop: mending a part gains little."""
    groups: dict[Hashable, list[Finding]] = {}
    for number, it in enumerate(findings):
        causes = tuple(hop for hop in it.chain if hop.role != "call")
        is_repeated = any(hop.role in ("loop", "hook") for hop in causes)
        key = (it.rule, it.cause, it.impact, it.path, it.cell, it.scope, causes)
        is_joined = is_repeated and STANDS_ALONE not in it._facts
        groups.setdefault(key if is_joined else number, []).append(it)
    return list(groups.values())


def _as_one(group: Sequence[Finding]) -> Finding:
    first, *others = sorted(group, key=lambda it: (it.line, it.column))
    if not others:
        return first
    places = [
        Hop("call", it.path, it.line, it.end_line, it.cell, "the same mistake") for it in others
    ]
    callers = dict.fromkeys(hop for it in (first, *others) for hop in it.also)
    return replace(
        first,
        message=f"{first.message} (first of {len(group)} places)",
        also=(*places, *callers),
        fix=_boldest([it.fix for it in (first, *others) if it.fix]),
        measured=_total([it.measured for it in group if it.measured]),
    )


def _boldest(fixes: Sequence[Fix]) -> Fix | None:
    return max(fixes, key=lambda fix: fix.safety == "unsafe", default=None)


def _total(figures: Sequence[Measured]) -> Measured | None:
    if not figures:
        return None
    # Where only the loop or the function could be timed, each place carries the same figures.
    figures = [it for n, it in enumerate(figures) if not (it.seconds and it in figures[:n])]
    share = _sum(it.share for it in figures)
    return Measured(
        calls=_sum(it.calls for it in figures),
        seconds=_sum(it.seconds for it in figures),
        share=share and min(share, 1.0),
        bytes=_sum(it.bytes for it in figures),
        per_step=_sum(it.per_step for it in figures),
    )


def _sum(figures: Iterable[_Number | None]) -> _Number | None:
    known = [it for it in figures if it is not None]
    return sum(known) if known else None

"""unstall's own fixes as candidates, chosen by what their code was measured to cost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from unstall.finding import Finding, Measured
from unstall.fixing.api import PlannedFix, apply_fixes
from unstall.render.wording import place
from unstall.runs.diagnose.joining import join, makes_the_peak
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.model import Trace
from unstall.verify.candidates import Candidate
from unstall.verify.changes.change import Change
from unstall.verify.copies.scratch import File

_WORTH_TRYING = 0.05


@dataclass(eq=False, kw_only=True)
class FixCandidate(Candidate):
    """One change to the code. It may answer several findings."""

    fixes: list[PlannedFix]
    is_suspect: bool = False
    """`check` rated it low, so it is tried only if a run shows it to cost something."""
    measured: dict[Finding, Measured] = field(default_factory=dict)

    @property
    def findings(self) -> list[Finding]:
        return [fix.finding for fix in self.fixes]

    @property
    def seconds_at_stake(self) -> float | None:
        figures = [self.measured.get(it, Measured()) for it in self.findings]
        seconds = [0.0 if it.share == 0 else it.seconds for it in figures]
        return None if None in seconds else sum(filter(None, seconds))


def candidates_for(
    fixes: Sequence[PlannedFix], suspects: Sequence[PlannedFix] = ()
) -> list[FixCandidate]:
    found: dict[object, FixCandidate] = {}
    for number, fix in enumerate((*fixes, *suspects)):
        is_suspect = number >= len(fixes)
        twin = found.get((fix.path, fix.edits))
        if twin is None:
            found[fix.path, fix.edits] = FixCandidate(
                number=len(found) + 1,
                name=place(fix.finding),
                fixes=[fix],
                is_suspect=is_suspect,
            )
        elif twin.is_suspect == is_suspect:
            twin.fixes.append(fix)
    return list(found.values())


def worth_trying(candidates: Sequence[FixCandidate], trace: Trace) -> list[FixCandidate]:
    """Measures them all. The suspects that stay come last, the costliest first."""
    profile = Profile(trace, SourceLines(trace))
    pending = [it for it in candidates if it.verdict is None and it.findings[0].cell is None]
    findings = [finding for it in pending for finding in it.findings]
    # They come back in order, before those that only the trace shows.
    measured = dict(
        zip(findings, (it.finding.measured for it in join(profile, findings)), strict=False)
    )
    for candidate in pending:
        candidate.measured = {it: known for it in candidate.findings if (known := measured[it])}
    shown = [it for it in candidates if not it.is_suspect]
    costly = (
        it
        for it in pending
        if it.is_suspect and (_share(it) >= _WORTH_TRYING or makes_the_peak(profile, it.findings))
    )
    chosen = [*shown, *sorted(costly, key=_share, reverse=True)]
    for number, candidate in enumerate(chosen, start=1):
        candidate.number = number
    return chosen


def _share(candidate: FixCandidate) -> float:
    return sum(it.share or 0.0 for it in candidate.measured.values())


def conflicting(candidates: Sequence[FixCandidate]) -> list[FixCandidate]:
    """Of fixes that change the same code, all but the costliest."""
    losers = apply_fixes([it.fixes[0] for it in sorted(candidates, key=_share, reverse=True)])
    return [it for it in candidates if it.fixes[0] in losers.conflicting]


def change_of(candidates: Iterable[FixCandidate]) -> Change:
    made = apply_fixes([it.fixes[0] for it in sorted(candidates, key=lambda it: it.number)])
    before, after = (
        {path: File(it[path]) for path in it} for it in (made.originals, made.contents)
    )
    return Change(before, after)

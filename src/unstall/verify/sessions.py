"""One use of `verify`, from what was asked to its report and the change that was kept."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from unstall import checking
from unstall.finding import Verdict
from unstall.fixing.api import plan_fixes
from unstall.mistakes import grouped
from unstall.render.wording import plural, size
from unstall.report import Note, Report
from unstall.settings.files import SettingsResolver
from unstall.verify import change_trial, fix_trial, summary
from unstall.verify.candidates import Conclusion
from unstall.verify.change_trial import ChangeCandidate, ChangeTrial
from unstall.verify.changes import patches, revisions
from unstall.verify.changes.change import Change
from unstall.verify.changes.fixes import candidates_for, change_of
from unstall.verify.copies.inventory import Inventory
from unstall.verify.copies.scratch import scratch_space
from unstall.verify.runner import Experiment, Runner

NOTHING = Change({}, {})


@dataclass(frozen=True, slots=True)
class Session:
    experiment: Experiment
    accepted: Collection[Verdict]
    take_inventory: Callable[[], Inventory]
    confirm: Callable[[Sequence[str]], None]
    """Shows the plan, and raises unless the user agrees."""
    announcer: Callable[[], AbstractContextManager[Callable[[str], None]]]

    def try_fixes(
        self, paths: Sequence[str], settings: SettingsResolver, *, with_suspects: bool
    ) -> tuple[Report, Change]:
        checker = checking.Checker(checking.plan(paths, settings), cache=False)
        found = checker.report()
        shown = dict.fromkeys(checking.hide_minor(found, settings).findings)
        hidden = [it for it in found.findings if it not in shown]
        # With `--min-impact high`, the user has asked for fewer fixes, and not for other ones.
        suspects = [
            it
            for it in hidden
            if with_suspects
            and settings.for_path(checking.absolute(it.path)).min_impact == "medium"
        ]
        planned = plan_fixes([*shown, *suspects], checker.known)
        fixes = [it for it in planned if replace(it.finding, fix=None) in shown]
        candidates = candidates_for(fixes, planned[len(fixes) :])
        report, kept = Report("verify"), NOTHING
        if candidates:
            named = [
                f"Fix {it.number}:   {it.name} {fix.rule} ({fix.fix.safety if fix.fix else ''})"
                for it in candidates
                if not it.is_suspect and (fix := it.findings[0])
            ]
            runs = fix_trial.planned_runs(len(named), self.experiment.most_rounds)
            if maybe := len(candidates) - len(named):
                named.append(
                    f"Perhaps: {maybe} of low impact, if a run shows that their code is costly"
                )
            inventory = self.take_inventory()
            self.confirm([*named, *self._plan(runs, inventory)])
            with scratch_space(inventory) as scratch, self.announcer() as announce:
                sources = change_of(it for it in candidates if not it.is_suspect).before
                scratch.renew(sources)  # Refuses a fix that lies outside the copy.
                candidates = [it for it in candidates if scratch.holds(it.fixes[0].path)]
                paths_fixed = {it.fixes[0].path for it in candidates}
                runner = Runner(self.experiment, scratch, announce, sources=paths_fixed)
                conclusion = fix_trial.FixTrial(candidates, runner, self.accepted).conclude()
            report, kept = summary.of_fixes(conclusion, self.experiment), change_of(conclusion.kept)
            tried = {replace(f, fix=None) for it in conclusion.candidates for f in it.findings}
            hidden = [it for it in hidden if it not in tried]
        notes = []
        if not report.findings:
            why = "no fixable code was costly in a run" if candidates else "so nothing was run"
            notes.append(f"There is no fix to try{':' if candidates else ','} {why}.")
        if advised := len(shown) - len(fixes):
            notes.append(
                f"{plural(advised, 'finding')} with no automatic fix: see `unstall check`."
            )
        report = replace(
            report,
            skipped=found.skipped,
            hidden=len(grouped(hidden)),
            warnings=(*found.warnings, *report.warnings),
            sections=(*report.sections, *([Note("\n".join(notes))] if notes else ())),
        )
        return report, kept

    def try_changes(
        self, tried: Sequence[patches.Patch], revision: str | None, *, joins: bool
    ) -> tuple[Report, Change]:
        inventory = self.take_inventory()
        with scratch_space(inventory) as scratch:
            candidates = [
                ChangeCandidate(
                    number=n, name=it.name, change=patches.applied(it, scratch), patch=it
                )
                for n, it in enumerate(tried, start=1)
            ]
            unchanged = NOTHING.before
            if revision is not None:
                scratch.renew({})
                change = revisions.since(revision, scratch)
                name, unchanged = f"the working tree against {revision}", change.before
                candidates = [ChangeCandidate(number=1, name=name, change=change)]
            change_trial.settle_empty(candidates)
            pending = [it for it in candidates if it.verdict is None]
            if not pending:
                return summary.of_changes(Conclusion(candidates), self.experiment), NOTHING
            named = (
                f"Change {it.number}: {it.name} ({plural(len(it.change.after), 'file')})"
                for it in pending
            )
            runs = change_trial.planned_runs(len(pending), self.experiment.most_rounds)
            self.confirm([*named, *self._plan(runs, inventory)])
            sources: set[Path] = {path for it in pending for path in it.change.after}
            with self.announcer() as announce:
                runner = Runner(
                    self.experiment, scratch, announce, sources=sources, unchanged=unchanged
                )
                trial = ChangeTrial(candidates, runner, self.accepted, joins=joins)
                return summary.of_changes(trial.conclude(), self.experiment), trial.kept_change

    def _plan(self, runs: tuple[int, int], inventory: Inventory) -> Iterator[str]:
        experiment = self.experiment
        steps = f", stopped after {plural(experiment.steps, 'step')}" if experiment.steps else ""
        yield f"Command: {shlex.join(experiment.command)}{steps}"
        yield f"Runs:    about {runs[0]} to {runs[1]}, within {experiment.budget:g} seconds"
        held = f"{plural(len(inventory.files), 'file')}, {size(inventory.bytes)}"
        yield f"Copy:    {inventory.root} ({held}), afresh for every run"
        if shared := [*inventory.linked, *inventory.environments]:
            yield f"Shared:  {', '.join(map(str, shared))} (linked, not copied)"
        yield "This is no sandbox: absolute paths and the network are live, in every run."

"""An analysis that outlives edits: only what rested on the changed code is worked out again."""

from __future__ import annotations

from unstall.analysis.link.program import Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.analysis.solver import Solver
from unstall.analysis.whole import Analysis
from unstall.engine.placing import Placer
from unstall.engine.running import Job, Outcome, Search, Searcher, placed

_EDITS_BEFORE_RESTART = 500
"""Answers about code that is gone are never asked for again, but take room until then."""
_SEARCHED = "searched"


class Live:
    def __init__(self, job: Job) -> None:
        self._job, self._placer, self._edits = job, Placer(job.contents), 0
        self.analysis = Analysis(job.index, job.facts, is_live=True)
        self._searchers = {rule: Searcher(self.analysis, rule) for rule in job.rules}
        self._search = Solver(self.analysis.ledger).summary(self._search_from, Search())
        for module in job.index.modules:
            module.note = self.analysis.ledger.note

    def _search_from(self, key: tuple[str, Module]) -> Search:
        rule, module = key
        self.analysis.ledger.note((_SEARCHED, module))
        return self._searchers[rule].search([module])

    def outcome(self) -> Outcome:
        modules = self._job.index.modules
        searches = {rule: [self._search((rule, it)) for it in modules] for rule in self._job.rules}
        return placed(searches, self._placer)

    def revise(self, module: Module, lowered: LoweredFile) -> bool:
        """False if the analysis has to start afresh."""
        index, known = self._job.index, self._job.facts.roots
        self.analysis.ledger.retract([(_SEARCHED, module), *index.revise(module, lowered)])
        self._placer.forget(module)
        self._edits += 1
        has_same_frameworks = (
            index.imported_roots & known == self.analysis.links.program.imported_roots
        )
        return has_same_frameworks and self._edits < _EDITS_BEFORE_RESTART

"""Runs the rules on some of a project's files."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

from msgspec import Struct

from unstall.analysis.link.directives import Suppression
from unstall.analysis.link.index import Index, Question
from unstall.analysis.link.program import Module, Op, Reading
from unstall.analysis.solver import Solver
from unstall.analysis.whole import Analysis
from unstall.engine.placing import Placer, by_mistake
from unstall.finding import Finding
from unstall.frameworks.facts import Facts
from unstall.report import Skipped
from unstall.rules.catalog import SUSPECT_RULE_NAMES, module_name
from unstall.rules.context import Code, Hit, Rule
from unstall.source.paths import relative


class Job(Struct, frozen=True):
    index: Index
    facts: Facts
    rules: Sequence[str]
    contents: Mapping[Path, bytes]


class Outcome(Struct, array_like=True):
    findings: list[Finding]
    faults: list[Skipped]
    suppressions: list[Suppression]
    """Those that silenced something."""
    readings: dict[int, Reading] = {}
    """Of the other slices' modules, by their numbers in the index."""
    questions: list[Question] = []


class Search(NamedTuple):
    """What one rule found, starting from some files."""

    hits: Sequence[Hit] = ()
    faults: Sequence[Skipped] = ()
    suppressions: Iterable[Suppression] = ()


class Searcher:
    """One rule, on one analysis. A fault on one call spares the other calls."""

    def __init__(self, analysis: Analysis, name: str) -> None:
        self.rule = cast(Rule, importlib.import_module(f"unstall.rules.{module_name(name)}.check"))
        self.code = Code(analysis, name)
        is_live, solver = analysis.ledger.is_live, Solver(analysis.ledger)
        self._judged = solver.summary(self._judge, Search()) if is_live else self._judge

    def candidates(self, own: Sequence[Module]) -> list[Op]:
        # In a test they would be low, whatever the data.
        is_suspect = self.code.rule in SUSPECT_RULE_NAMES
        self.code.own = [it for it in own if not (is_suspect and it.is_test)]
        return sorted(set(self.rule.candidates(self.code)), key=_position)

    def search(self, own: Sequence[Module]) -> Search:
        try:
            candidates = self.candidates(own)
        except Exception as error:
            return Search(faults=[_fault(self.code.program.index.root, self.code.rule, error)])
        found = [it for it in map(self._judged, candidates) if any(it)]
        return Search(*([*chain(*parts)] for parts in zip(*found, strict=True)))

    def _judge(self, op: Op) -> Search:
        code = self.code
        code.suppressions = set()
        try:
            verdict = self.rule.judge(code, op)
        except Exception as error:
            where = f"{code.rule} at line {op.line}"
            return Search(faults=[_fault(op.function.module.path, where, error)])
        if isinstance(verdict, Hit) and not code.is_silenced(verdict.op):
            return Search([verdict.tempered()], (), code.suppressions)
        return Search(suppressions=code.suppressions)


def placed(searches: Mapping[str, Sequence[Search]], placer: Placer) -> Outcome:
    findings = [
        placer.finding(rule, group)
        for rule, found in searches.items()
        for group in by_mistake({hit.op: hit for it in found for hit in it.hits}.values())
    ]
    each = [it for found in searches.values() for it in found]
    used = {suppression for it in each for suppression in it.suppressions}
    return Outcome(findings, [fault for it in each for fault in it.faults], sorted(used))


def run(job: Job, slices: Sequence[list[Module]]) -> list[Outcome]:
    """The slices share one analysis, so each outcome rests on all that was read up to it."""
    for module in job.index.modules:
        module.start_over()
    analysis, outcomes = Analysis(job.index, job.facts), []
    searchers = {rule: Searcher(analysis, rule) for rule in job.rules}
    for own in slices:
        searches = {rule: [it.search(own)] for rule, it in searchers.items()}
        outcome, owned = placed(searches, Placer(job.contents)), set(own)
        outcome.questions = sorted(analysis.links.program.questions)
        others = ((n, it.reading) for n, it in enumerate(job.index.modules) if it not in owned)
        outcome.readings = {number: reading for number, reading in others if reading}
        outcomes.append(outcome)
    analysis.ledger.clear()
    return outcomes


def _position(op: Op) -> tuple[str, int, int]:
    return op.function.module.location, op.function.number, op.index


def _fault(path: Path, where: str, error: Exception) -> Skipped:
    return Skipped(relative(path), f"internal error in {where}: {error!r}", internal_error=True)

"""Runs the rules on some of a project's files."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from msgspec import Struct

from unstall.analysis.link.directives import Suppression
from unstall.analysis.link.index import Index, Question
from unstall.analysis.link.program import Module, Op, Reading
from unstall.analysis.whole import Analysis
from unstall.engine.placing import Placer, by_mistake, relative
from unstall.finding import Finding
from unstall.frameworks.facts import Facts
from unstall.report import Skipped
from unstall.rules.catalog import module_name
from unstall.rules.context import Code, Hit, Rule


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


def rule_named(name: str) -> Rule:
    return cast(Rule, importlib.import_module(f"unstall.rules.{module_name(name)}.check"))


def search(analysis: Analysis, name: str, own: Sequence[Module]) -> Search:
    """A fault on one call is recorded against its file, and spares the other calls."""
    rule, code = rule_named(name), Code(analysis, name, own)
    hits, faults = [], []
    try:
        candidates = sorted(set(rule.candidates(code)), key=_position)
    except Exception as error:
        return Search(faults=[_fault(analysis.links.program.index.root, name, error)])
    for op in candidates:
        try:
            verdict = rule.judge(code, op)
        except Exception as error:
            faults.append(_fault(op.function.module.path, f"{name} at line {op.line}", error))
            continue
        if isinstance(verdict, Hit) and not code.is_silenced(verdict.op):
            hits.append(verdict.tempered())
    return Search(hits, faults, code.suppressions)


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
    analysis, outcomes = Analysis(job.index, job.facts), []
    for own in slices:
        searches = {rule: [search(analysis, rule, own)] for rule in job.rules}
        outcome, owned = placed(searches, Placer(job.contents)), set(own)
        outcome.questions = sorted(analysis.links.program.questions)
        others = ((n, it.reading) for n, it in enumerate(job.index.modules) if it not in owned)
        outcome.readings = {number: reading for number, reading in others if reading}
        outcomes.append(outcome)
    analysis.ledger.clear()
    for module in job.index.modules:
        module.start_over()
    return outcomes


def _position(op: Op) -> tuple[str, int, int]:
    return op.function.module.location, op.function.number, op.index


def _fault(path: Path, where: str, error: Exception) -> Skipped:
    return Skipped(relative(path), f"internal error in {where}: {error!r}", internal_error=True)

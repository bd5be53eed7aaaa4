"""Runs the rules on one slice of a project."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from msgspec import Struct

from unstall.analysis.directives import Suppression
from unstall.analysis.hub import Analysis
from unstall.analysis.index import Index, Program, Question
from unstall.analysis.program import Module, Reading
from unstall.finding import Finding
from unstall.frameworks.facts import Facts
from unstall.report import Skipped
from unstall.rules.catalog import module_name
from unstall.rules.context import Code, Hit, Rule
from unstall.rules.placing import Placer, by_mistake, relative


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
    readings: dict[int, Reading]
    """Of the other slices' modules, by their numbers in the index."""
    questions: list[Question]


def run(job: Job, own: list[Module]) -> Outcome:
    """Each slice starts from nothing, so its outcome does not depend on which others ran."""
    program = Program(job.index, own, job.facts.roots)
    analysis, placer = Analysis(program, job.facts), Placer(job.contents)
    faults: list[Skipped] = []
    findings = [
        placer.finding(rule, group)
        for rule in job.rules
        for group in by_mistake(_hits(analysis, rule, faults))
    ]
    read = {
        number: reading
        for number, module in enumerate(job.index.modules)
        if not program.owns(module) and (reading := module.reading)
    }
    outcome = Outcome(
        findings, faults, sorted(analysis.directives.used), read, sorted(program.questions)
    )
    analysis.release()
    return outcome


def _hits(analysis: Analysis, name: str, faults: list[Skipped]) -> Iterator[Hit]:
    """A fault on one call is recorded against its file, and spares the other calls."""
    rule = cast(Rule, importlib.import_module(f"unstall.rules.{module_name(name)}.check"))
    code = Code(analysis, name)
    try:
        candidates = list(dict.fromkeys(rule.candidates(code)))
    except Exception as error:
        faults.append(_fault(analysis.program.index.root, name, error))
        return
    for op in candidates:
        try:
            hit = rule.judge(code, op)
        except Exception as error:
            faults.append(_fault(op.function.module.path, f"{name} at line {op.line}", error))
            continue
        if hit and not analysis.directives.silences(hit.op, name):
            yield hit


def _fault(path: Path, where: str, error: Exception) -> Skipped:
    return Skipped(relative(path), f"internal error in {where}: {error!r}", internal_error=True)

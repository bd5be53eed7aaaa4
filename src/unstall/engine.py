"""Runs the static rules over one project."""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from types import MappingProxyType
from typing import cast

from unstall.analysis.directives import COLD, HOT, IGNORE
from unstall.analysis.hub import Analysis
from unstall.analysis.ir import LoweredFile
from unstall.analysis.loading import RECURSION_LIMIT, Failure, load
from unstall.analysis.program import Module, Program
from unstall.declarations import Declarations
from unstall.finding import Finding, reading_order
from unstall.frameworks.facts import Facts
from unstall.report import Report, Skipped
from unstall.rules.catalog import RULE_NAMES, STATIC_RULE_NAMES, module_name
from unstall.rules.context import Code, Hit, Rule
from unstall.rules.placing import Placer, by_mistake, relative


def analyse(
    root: Path,
    files: Sequence[Path],
    *,
    focus: Collection[Path],
    rules: Collection[str],
    declarations: Declarations,
    cache_dir: Path | None,
    jobs: int | None,
    contents: Mapping[Path, bytes] = MappingProxyType({}),
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Read all of `files`, and report the findings whose call or chain touches `focus`."""
    wanted = set(focus)
    with _tuned_interpreter():
        loaded = load(files, contents, cache_dir, jobs, progress)
        lowered = {path: file for path, file in loaded.items() if isinstance(file, LoweredFile)}
        analysis = Analysis(Program(root, lowered), Facts(declarations))
        placer = Placer(contents)
        skipped = [
            Skipped(relative(path), failure.reason, failure.is_internal)
            for path, failure in loaded.items()
            if isinstance(failure, Failure) and path in wanted
        ]
        findings = [
            placer.finding(rule, group)
            for rule in STATIC_RULE_NAMES
            if rule in rules
            for group in by_mistake(_hits(analysis, rule, skipped))
        ]
    modules = [module for module in analysis.program.modules if module.path in wanted]
    shown = {relative(module.path) for module in modules}
    return Report(
        "check",
        findings=tuple(sorted((f for f in findings if _touches(f, shown)), key=reading_order)),
        skipped=tuple(dict.fromkeys(skipped)),
        stats={"files": len(modules), "lines": sum(m.lowered.line_count for m in modules)},
        warnings=tuple(w for m in modules for w in _warnings(analysis, placer, m, rules)),
    )


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """Millions of small objects live to the end, so collecting them would only cost time."""
    was_collecting, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


def _hits(analysis: Analysis, name: str, skipped: list[Skipped]) -> Iterator[Hit]:
    """A fault on one call is recorded against its file, and spares the other calls."""
    rule = cast(Rule, importlib.import_module(f"unstall.rules.{module_name(name)}"))
    code = Code(analysis, name)
    try:
        candidates = list(dict.fromkeys(rule.candidates(code)))
    except Exception as error:
        skipped.append(_fault(analysis.program.root, name, error))
        return
    for op in candidates:
        try:
            hit = rule.judge(code, op)
        except Exception as error:
            skipped.append(_fault(op.function.module.path, f"{name} at line {op.line}", error))
            continue
        if hit and not analysis.directives.silences(hit.op, name):
            yield hit


def _fault(path: Path, where: str, error: Exception) -> Skipped:
    return Skipped(relative(path), f"internal error in {where}: {error!r}", internal_error=True)


def _touches(finding: Finding, paths: set[str]) -> bool:
    return finding.path in paths or any(hop.path in paths for hop in finding.chain + finding.also)


def _warnings(
    analysis: Analysis, placer: Placer, module: Module, selected: Collection[str]
) -> Iterator[str]:
    for line in module.lowered.broken_lines:
        yield f"{placer.locate(module, line)}: syntax error; this statement was left out"
    for directive in module.lowered.directives:
        if directive.verb not in (IGNORE, HOT, COLD):
            where = placer.locate(module, directive.comment_line)
            yield f"{where}: `# unstall: {directive.verb}` is not one of ignore, hot and cold"
    has_all = set(STATIC_RULE_NAMES) <= set(selected)
    for directive, rule in analysis.directives.unused(module):
        where = placer.locate(module, directive.comment_line)
        if rule and rule not in RULE_NAMES:
            nearest = get_close_matches(rule, RULE_NAMES, 1, 0)[0]
            yield f"{where}: there is no rule `{rule}`; did you mean `{nearest}`?"
        elif rule in selected if rule else has_all:
            yield f"{where}: unused suppression" + (f" of {rule}" if rule else "")

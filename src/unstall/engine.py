"""Runs the static rules over one project."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from unstall.analysis.cache import Cache
from unstall.analysis.directives import COLD, HOT, IGNORE, Suppression, unused
from unstall.analysis.index import Index
from unstall.analysis.ir import LoweredFile
from unstall.analysis.loading import RECURSION_LIMIT, Failure, load
from unstall.analysis.program import Module
from unstall.declarations import Declarations
from unstall.finding import Finding, reading_order
from unstall.frameworks.facts import Facts
from unstall.report import Report, Skipped
from unstall.rules.catalog import RULE_NAMES, STATIC_RULE_NAMES
from unstall.rules.placing import Placer, relative
from unstall.rules.running import Job
from unstall.rules.scheduling import outcomes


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
    cache = Cache(cache_dir) if cache_dir else None
    with _tuned_interpreter():
        loaded, earlier = load(files, contents, cache, jobs, progress)
        index = Index(
            root, {p: file for p, file in loaded.items() if isinstance(file, LoweredFile)}
        )
        selected = [rule for rule in STATIC_RULE_NAMES if rule in rules]
        job = Job(index, Facts(declarations), selected, contents)
        results = outcomes(job, cache, earlier, jobs)
    skipped = [
        Skipped(relative(path), failure.reason, failure.is_internal)
        for path, failure in loaded.items()
        if isinstance(failure, Failure) and path in wanted
    ]
    modules = [module for module in index.modules if module.path in wanted]
    findings = _each_once(finding for result in results for finding in result.findings)
    if len(modules) < len(index.modules):
        shown = {relative(module.path) for module in modules}
        findings = [finding for finding in findings if _touches(finding, shown)]
    used = {suppression for result in results for suppression in result.suppressions}
    placer = Placer(contents)
    return Report(
        "check",
        findings=tuple(findings),
        skipped=(*skipped, *dict.fromkeys(fault for result in results for fault in result.faults)),
        stats={"files": len(modules), "lines": sum(m.lowered.line_count for m in modules)},
        warnings=tuple(w for module in modules for w in _warnings(module, placer, used, rules)),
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


def _each_once(findings: Iterable[Finding]) -> list[Finding]:
    """In reading order. Searches from two slices can arrive at the same call."""
    by_place: dict[tuple[object, ...], Finding] = {}
    for finding in sorted(findings, key=reading_order):
        by_place.setdefault(reading_order(finding)[1:], finding)
    return list(by_place.values())


def _touches(finding: Finding, paths: set[str]) -> bool:
    return finding.path in paths or any(hop.path in paths for hop in finding.chain + finding.also)


def _warnings(
    module: Module, placer: Placer, used: set[Suppression], selected: Collection[str]
) -> Iterator[str]:
    for line in module.lowered.broken_lines:
        yield f"{placer.locate(module, line)}: syntax error; this statement was left out"
    for directive in module.lowered.directives:
        if directive.verb not in (IGNORE, HOT, COLD):
            where = placer.locate(module, directive.comment_line)
            yield f"{where}: `# unstall: {directive.verb}` is not one of ignore, hot and cold"
    has_all = set(STATIC_RULE_NAMES) <= set(selected)
    for directive, rule in unused(module, used):
        where = placer.locate(module, directive.comment_line)
        if rule and rule not in RULE_NAMES:
            from difflib import get_close_matches

            nearest = get_close_matches(rule, RULE_NAMES, 1, 0)[0]
            yield f"{where}: there is no rule `{rule}`; did you mean `{nearest}`?"
        elif rule in selected if rule else has_all:
            yield f"{where}: unused suppression" + (f" of {rule}" if rule else "")

"""A project, as `check` sees it: read once, and then kept up to date with edits."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from unstall.analysis.link.directives import COLD, HOT, IGNORE, Suppression, unused
from unstall.analysis.link.index import Index
from unstall.analysis.link.program import Module
from unstall.analysis.lower.ir import LoweredFile
from unstall.analysis.whole import Analysis
from unstall.declarations import Declarations
from unstall.engine.cache import Cache
from unstall.engine.live import Live
from unstall.engine.loading import RECURSION_LIMIT, Failure, load
from unstall.engine.placing import Placer
from unstall.engine.running import Job
from unstall.engine.scheduling import outcomes
from unstall.finding import Finding, reading_order
from unstall.frameworks.facts import Facts
from unstall.report import Report, Skipped
from unstall.rules.catalog import RULE_NAMES, STATIC_RULE_NAMES
from unstall.source.paths import relative


class Engine:
    """Until the first edit, reports come from the cache and from worker processes."""

    def __init__(
        self,
        root: Path,
        files: Sequence[Path],
        *,
        rules: Collection[str] = STATIC_RULE_NAMES,
        declarations: Declarations | None = None,
        cache_dir: Path | None = None,
        jobs: int | None = 1,
        contents: Mapping[Path, bytes] | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self._root, self._jobs = root, jobs
        self._rules = [rule for rule in STATIC_RULE_NAMES if rule in rules]
        self._facts = Facts(declarations or Declarations())
        self._cache = Cache(cache_dir) if cache_dir else None
        self._contents = dict(contents or {})
        self._is_edited = False
        with tuned_interpreter():
            self._files, self._earlier = load(files, self._contents, self._cache, jobs, progress)
            self._start()

    def _start(self) -> None:
        lowered = {path: it for path, it in self._files.items() if isinstance(it, LoweredFile)}
        self.job = Job(Index(self._root, lowered), self._facts, self._rules, self._contents)
        self.modules = {module.path: module for module in self.job.index.modules}
        self._live: Live | None = None
        self._analysis: Analysis | None = None

    @property
    def files(self) -> Collection[Path]:
        return self._files.keys()

    def close(self) -> None:
        """Free what was worked out. The garbage collector does not track operations."""
        if analysis := self._live.analysis if self._live else self._analysis:
            analysis.ledger.clear()
        for module in self.modules.values():
            module.note = None
            module.start_over()
        self._live = self._analysis = None

    @property
    def is_live(self) -> bool:
        """Whether the next report can reuse the answers of the last."""
        return self._live is not None

    def edit(self, path: Path, content: bytes | None) -> None:
        """Take these bytes for a file, which may be a new one. None takes what is on disk now."""
        with tuned_interpreter():
            self._take(path, content, _lowered(path, content))

    def draft(self, path: Path, content: bytes) -> bool:
        """Like `edit`, but keeps the file's last version, and gives False, if this one is broken.

        An open docstring can leave nothing that parses, and losing a file starts afresh.
        """
        with tuned_interpreter():
            lowered = _lowered(path, content)
            if isinstance(lowered, LoweredFile):
                self._take(path, content, lowered)
        return isinstance(lowered, LoweredFile)

    def _take(self, path: Path, content: bytes | None, lowered: LoweredFile | Failure) -> None:
        if content is None:
            self._contents.pop(path, None)
        else:
            self._contents[path] = content
        self._files[path], self._is_edited = lowered, True
        module = self.modules.get(path)
        if not (
            self._live
            and module
            and isinstance(lowered, LoweredFile)
            and self._live.revise(module, lowered)
        ):
            self.close()
            self._start()

    def remove(self, path: Path) -> None:
        self._contents.pop(path, None)
        del self._files[path]
        self._is_edited = True
        self.close()
        self._start()

    @property
    def analysis(self) -> Analysis:
        """For questions about the project as it is now, such as a fix asks."""
        if self._live is None and self._analysis is None:
            self._analysis = Analysis(self.job.index, self._facts)
        return self._analysis or self._kept_live().analysis

    def _kept_live(self) -> Live:
        if self._live is None:
            self.close()
        self._live = self._live or Live(self.job)
        return self._live

    def report(self, focus: Collection[Path]) -> Report:
        """The findings whose call or chain touches `focus`."""
        wanted = set(focus)
        with tuned_interpreter():
            if self._is_edited:
                results = [self._kept_live().outcome()]
            else:
                self.close()
                results = outcomes(self.job, self._cache, self._earlier, self._jobs)
        skipped = [
            Skipped(relative(path), failure.reason, failure.is_internal)
            for path, failure in self._files.items()
            if isinstance(failure, Failure) and path in wanted
        ]
        modules = [module for path, module in self.modules.items() if path in wanted]
        findings = _each_once(finding for result in results for finding in result.findings)
        if len(modules) < len(self.modules):
            shown = {relative(module.path) for module in modules}
            findings = [finding for finding in findings if _touches(finding, shown)]
        used = {suppression for result in results for suppression in result.suppressions}
        placer = Placer(self._contents)
        return Report(
            "check",
            findings=tuple(findings),
            skipped=(*skipped, *dict.fromkeys(it for result in results for it in result.faults)),
            stats={"files": len(modules), "lines": sum(m.lowered.line_count for m in modules)},
            warnings=tuple(w for it in modules for w in _warnings(it, placer, used, self._rules)),
        )


@contextmanager
def tuned_interpreter() -> Iterator[None]:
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


def _lowered(path: Path, content: bytes | None) -> LoweredFile | Failure:
    return load([path], {} if content is None else {path: content}, None, 1, None).files[path]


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

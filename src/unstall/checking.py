"""From the paths that the user named to a report: projects, their analysis, and settings."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from unstall.declarations import Declarations
from unstall.errors import UsageError
from unstall.finding import Finding, reading_order
from unstall.mistakes import grouped
from unstall.report import Report, Skipped
from unstall.settings.files import SettingsResolver
from unstall.settings.table import merged
from unstall.source.paths import relative
from unstall.source.projects import Project, ProjectFinder, nearest_with
from unstall.source.walk import SUFFIXES, Walker

if TYPE_CHECKING:
    from unstall.engine.project import Engine
    from unstall.rewrite.known import Known

CACHE_DIRECTORY_NAME = ".unstall_cache"


@dataclass(frozen=True)
class Plan:
    """What a check will read, and under which settings."""

    projects: Sequence[Project]
    settings: SettingsResolver
    contents: Mapping[Path, bytes] = field(default_factory=dict)
    """By absolute path, the bytes to use in place of a file's own."""
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def focus(self) -> list[Path]:
        return sorted((path for project in self.projects for path in project.focus), key=str)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Links are left unresolved, so that findings carry the paths that the user knows."""
    return Path(os.path.abspath(path))


def plan(
    paths: Iterable[str | os.PathLike[str]],
    settings: SettingsResolver,
    *,
    force_exclude: bool = False,
    contents: Mapping[Path, bytes] | None = None,
) -> Plan:
    contents = contents or {}
    walker = Walker(settings.excludes)
    named = [absolute(path) if absolute(path) in contents else _existing(path) for path in paths]
    kept = [it for it in named if not (force_exclude and is_excluded(it, settings))]
    finder = ProjectFinder(walker)
    projects = finder.find(kept)
    warnings = [
        f"the project at {root} is too big to read for a part of it, so callers elsewhere in it "
        "were not seen; name that directory to read it all"
        for root in sorted(finder.too_big)
    ]
    if kept and not projects:
        warnings.append(f"no Python files or notebooks in {', '.join(map(relative, kept))}")
    skipped = tuple(
        Skipped(relative(directory), reason)
        for directory, reason in sorted(walker.unreadable.items())
        if any(directory.is_relative_to(path) for path in kept)
    )
    return Plan(projects, settings, contents, skipped, tuple(warnings))


class Checker:
    """The engines of a plan's projects."""

    def __init__(
        self,
        plan: Plan,
        *,
        cache: bool = True,
        jobs: int | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        from unstall.engine.project import Engine

        self._plan, self._contents = plan, dict(plan.contents)
        self._engines: list[tuple[Project, Engine]] = []
        for project in plan.projects:
            directories = sorted({project.root, *(path.parent for path in project.files)})
            in_force = {it.file: it for it in map(plan.settings.in_directory, directories)}.values()
            engine = Engine(
                project.root,
                sorted(project.files, key=str),
                rules={rule for each in in_force for rule in each.rules},
                declarations=reduce(merged, (it.declarations for it in in_force), Declarations()),
                cache_dir=project.root / CACHE_DIRECTORY_NAME if cache else None,
                jobs=jobs,
                contents={path: it for path, it in plan.contents.items() if path in project.files},
                progress=progress,
            )
            self._engines.append((project, engine))

    def __enter__(self) -> Checker:
        return self

    def __exit__(self, *_: object) -> None:
        for _project, engine in self._engines:
            engine.close()

    def engine_for(self, path: Path) -> Engine:
        holding = [(path in it.focus, engine) for it, engine in self._engines if path in it.files]
        return max(holding, key=lambda it: it[0])[1]

    def known(self, path: Path) -> Known:
        """What a fix may ask about a file."""
        from unstall.rewrite.known import Known

        engine = self.engine_for(path)
        return Known(engine.analysis, engine.modules[path])

    def use(self, contents: Mapping[Path, bytes]) -> None:
        """Take these bytes in place of the files' own, and of any that were given before."""
        for path in sorted(contents.keys() | self._contents.keys()):
            for project, engine in self._engines:
                if path in project.files and contents.get(path) != self._contents.get(path):
                    engine.edit(path, contents.get(path))
        self._contents = dict(contents)

    def report(self) -> Report:
        """The findings, of every impact, of the rules that are on where each one stands."""
        findings: dict[tuple[object, ...], Finding] = {}
        skipped, warnings = list(self._plan.skipped), list(self._plan.warnings)
        stats: Counter[str] = Counter(files=0, lines=0)
        for project, engine in self._engines:
            report = engine.report(project.focus)
            for finding in report.findings:
                path = absolute(finding.path)
                if finding.rule in self._plan.settings.for_path(path).rules_for(path):
                    # Two projects can share a file, when one lies within the other.
                    findings.setdefault(reading_order(finding)[1:], finding)
            skipped += report.skipped
            warnings += report.warnings
            stats.update(report.stats)
        return Report(
            "check",
            findings=tuple(sorted(findings.values(), key=reading_order)),
            skipped=tuple(dict.fromkeys(skipped)),
            stats=dict(stats),
            warnings=tuple(dict.fromkeys(warnings)),
        )

    def with_fixes(self, report: Report) -> Report:
        """Sets `fix` where a fix's conditions hold. Only such findings' files are parsed."""
        if not report.findings:
            return report
        from unstall.fixing.catalog import may_be_fixable

        if not any(map(may_be_fixable, report.findings)):
            return report
        from unstall.fixing.settling import with_offers

        return with_offers(report, self.known, self._contents)[0]


def analyse(plan: Plan, *, cache: bool = True) -> Report:
    with Checker(plan, cache=cache) as checker:
        return checker.report()


def is_selected(finding: Finding, settings: SettingsResolver) -> bool:
    path = absolute(finding.path)
    return finding.rule in settings.for_path(path).rules_for(path)


def hide_minor(report: Report, settings: SettingsResolver) -> Report:
    """Holds back, and counts, the findings below the `min-impact` of their own file."""
    shown: list[Finding] = []
    hidden: list[Finding] = []
    for finding in report.findings:
        least = settings.for_path(absolute(finding.path)).min_impact
        (shown if finding.at_least(least) else hidden).append(finding)
    return replace(report, findings=tuple(shown), hidden=len(grouped(hidden)))


def _existing(name: str | os.PathLike[str]) -> Path:
    path = absolute(name)
    try:
        os.stat(name)
    except FileNotFoundError:
        raise UsageError(
            f"{os.fspath(name) or 'an empty path'} does not exist{_hint(path)}"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot read {os.fspath(name)}: {error.strerror}") from None
    return path


def _hint(missing: Path) -> str:
    from difflib import get_close_matches

    try:
        with os.scandir(missing.parent) as entries:
            names = [it.name for it in entries if it.name.endswith(SUFFIXES) or it.is_dir()]
    except OSError:
        return ""
    nearest = get_close_matches(missing.name, names, n=1, cutoff=0.8)
    return f"; did you mean {relative(missing.parent / nearest[0])}?" if nearest else ""


def is_excluded(path: Path, settings: SettingsResolver) -> bool:
    """Directories above the project do not count: it may well sit in one called `venv`."""
    top = nearest_with(path, (".git",)) or Path.cwd()
    inside = (it for it in (path, *path.parents) if not top.is_relative_to(it))
    return any(settings.excludes(it) for it in inside)

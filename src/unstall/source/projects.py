"""Finds the project around each path that the user named, since a loop may be in any file of it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unstall.source.walk import Budget, OverBudget, Walker

PROJECT_BUDGET = Budget(files=20_000, entries=300_000)
"""For a project that `.git` or `pyproject.toml` marks, when only a part of it was named."""
FOLDER_BUDGET = Budget(files=1_000, entries=20_000)
"""For the surroundings of a file that is in no project, where any choice is a guess."""

_PROJECT_MARKERS = (".git", "pyproject.toml")


@dataclass
class Project:
    """Files that are analysed together. All paths are absolute."""

    root: Path
    files: set[Path] = field(default_factory=set)
    focus: set[Path] = field(default_factory=set)
    """The files that the user asked about."""


class ProjectFinder:
    def __init__(self, walker: Walker) -> None:
        self._walker = walker
        self._walks: dict[tuple[Path, Budget | None, bool], list[Path] | None] = {}
        self.too_big: set[Path] = set()
        """The roots of projects that were past their budget, and so were not read whole."""

    def find(self, paths: Sequence[Path]) -> list[Project]:
        projects: dict[tuple[Path, bool], Project] = {}
        covered: set[Path] = set()
        for path in sorted(set(paths), key=lambda path: (len(path.parts), path)):
            if path in covered:
                continue
            root = self._marked_root(path)
            top = self._top(path, root)
            named = (self._walk(path, top) or []) if os.path.isdir(path) else [path]
            focus = set(named) - covered
            if not focus:
                continue
            covered |= focus
            base, files = self._surroundings(path, root, top)
            # Loose paths named together, as in `check src scripts`, are taken to be one program.
            is_loose = root is None and base.is_relative_to(Path.cwd())
            project = projects.setdefault(
                (Path.cwd() if is_loose else base, is_loose), Project(base)
            )
            project.root = Path(os.path.commonpath([project.root, base]))
            project.files.update(files, named)
            project.focus |= focus
        return list(projects.values())

    def _marked_root(self, path: Path) -> Path | None:
        root = nearest_with(path, _PROJECT_MARKERS)
        if root is None or root == path:
            return root
        # A home directory under git is not a project. Nor is an ignored or vendored tree a part
        # of the project that happens to contain it.
        directory = path if os.path.isdir(path) else path.parent
        return None if _is_shared(root) or self._walker.leaves_out(directory, root) else root

    def _top(self, path: Path, root: Path | None) -> Path | None:
        """Where the ignore files start to count, if above the directories being walked."""
        if root is None:
            return None
        repository = nearest_with(root, (".git",))
        if (
            repository is None
            or _is_shared(repository)
            or self._walker.leaves_out(root, repository)
        ):
            return root
        return repository

    def _surroundings(
        self, path: Path, root: Path | None, top: Path | None
    ) -> tuple[Path, list[Path]]:
        """The directory that names start from, and the files to read along with `path`."""
        if root is not None:
            files = self._walk(root, top, None if root == path else PROJECT_BUDGET)
            if files is not None:
                return root, files
            self.too_big.add(root)
        is_directory = os.path.isdir(path)
        directory = path if is_directory else path.parent
        package = _outermost_package(directory)
        for start, recursive in _guesses(package or directory, is_directory=is_directory):
            budget = (
                None if start == path else PROJECT_BUDGET if start == package else FOLDER_BUDGET
            )
            files = self._walk(start, top, budget, recursive=recursive)
            if files is not None:
                return start, files
        return directory, []

    def _walk(
        self, start: Path, top: Path | None, budget: Budget | None = None, *, recursive: bool = True
    ) -> list[Path] | None:
        """None if the tree is past the budget."""
        key = (start, budget, recursive)
        if key not in self._walks:
            top = top if top and start.is_relative_to(top) else start
            try:
                self._walks[key] = self._walker.files(start, top, budget, recursive=recursive)
            except OverBudget:
                self._walks[key] = None
        return self._walks[key]


def nearest_with(path: Path, names: Sequence[str]) -> Path | None:
    """The closest directory, from `path` upward, that holds any of the names."""
    for directory in (path, *path.parents):
        if any(os.path.exists(directory / name) for name in names):
            return directory
    return None


def _guesses(directory: Path, *, is_directory: bool) -> Iterator[tuple[Path, bool]]:
    """Where the program around a loose path may be, widest first, and whether to descend."""
    if is_directory:
        yield directory, True
        return
    working = Path.cwd()
    if working in directory.parents and not _is_shared(working):
        yield working, True
    if not _is_shared(directory):
        yield directory, True
    yield directory, False


def _outermost_package(directory: Path) -> Path | None:
    package = None
    for candidate in (directory, *directory.parents):
        if _is_shared(candidate) or not os.path.isfile(candidate / "__init__.py"):
            break
        package = candidate
    return package


def _is_shared(directory: Path) -> bool:
    """Whether the directory holds unrelated things: it is a home, or above one, or for scratch."""
    home = Path(os.path.expanduser("~"))
    scratch = (os.environ.get(name) for name in ("TMPDIR", "TEMP", "TMP"))
    return (
        home.is_relative_to(directory)
        or directory == directory.parent
        or directory in map(Path, ("/tmp", "/var/tmp", "/private/tmp", *filter(None, scratch)))
    )

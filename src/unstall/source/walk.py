"""Lists the scripts and notebooks under a directory."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from unstall.source.gitignore import GitIgnores

SUFFIXES = (".py", ".pyw", ".ipynb")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class Budget(NamedTuple):
    """How much of a tree to look through before giving it up."""

    files: int
    entries: int


class OverBudget(Exception):
    pass


class Walker:
    """Leaves out what git ignores, what `is_excluded` says, and virtual environments.

    Links to directories are not followed: they lead to data sets, or round in circles.
    """

    def __init__(self, is_excluded: Callable[[Path], bool]) -> None:
        self._is_excluded = is_excluded
        self._ignores: dict[tuple[Path, Path], GitIgnores | None] = {}
        self.unreadable: dict[Path, str] = {}
        """The directories that could not be listed, with the reason."""

    def files(
        self, start: Path, top: Path, budget: Budget | None = None, *, recursive: bool = True
    ) -> list[Path]:
        """The files under `start`, sorted. Ignore files count from `top`, at or above it."""
        found: list[Path] = []
        entries_left = budget.entries if budget else None
        outer = self._ignores_in(start.parent, top) if start != top else None
        pending = [(start, outer or GitIgnores())]
        while pending:
            directory, ignores = pending.pop()
            entries = self._list(directory, entries_left)
            names = {entry.name for entry in entries}
            if directory != start and _is_environment(names):
                continue
            if entries_left is not None:
                entries_left -= len(entries)
            ignores = ignores.entering(directory, names)
            for entry in entries:
                is_directory = entry.is_dir(follow_symlinks=False)
                if recursive if is_directory else _is_source(entry):
                    path = directory / entry.name
                    if self._is_excluded(path) or ignores.ignores(path, is_directory=is_directory):
                        continue
                    if is_directory:
                        pending.append((path, ignores))
                    elif not (entry.is_symlink() and self._reached_directly(path, start, top)):
                        found.append(path)
            if budget and len(found) > budget.files:
                raise OverBudget
        return sorted(found, key=str)

    def leaves_out(self, path: Path, top: Path) -> bool:
        """Whether a walk from `top` would pass `path` over."""
        if path == top:
            return False
        ignores = self._ignores_in(path.parent, top)
        return (
            ignores is None
            or self._is_excluded(path)
            or ignores.ignores(path, is_directory=os.path.isdir(path))
        )

    def _ignores_in(self, directory: Path, top: Path) -> GitIgnores | None:
        """None if a walk from `top` never enters the directory."""
        if (directory, top) not in self._ignores:
            outer: GitIgnores | None
            if directory == top:
                outer = GitIgnores()
            elif self.leaves_out(directory, top) or is_environment(directory):
                outer = None
            else:
                outer = self._ignores_in(directory.parent, top)
            self._ignores[directory, top] = outer and outer.entering(directory)
        return self._ignores[directory, top]

    def _reached_directly(self, link: Path, start: Path, top: Path) -> bool:
        """A file and a link to it would give each finding twice."""
        target, real_start = link.resolve(), start.resolve()
        return (
            target.suffix == link.suffix
            and target.is_relative_to(real_start)
            and not self.leaves_out(start / target.relative_to(real_start), top)
        )

    def _list(self, directory: Path, limit: int | None) -> list[os.DirEntry[str]]:
        entries: list[os.DirEntry[str]] = []
        try:
            with os.scandir(directory) as listing:
                for entry in listing:
                    if len(entries) == limit:
                        raise OverBudget
                    entries.append(entry)
        except OSError as error:
            self.unreadable[directory] = (error.strerror or str(error)).lower()
        return entries


def is_environment(directory: Path) -> bool:
    return _is_environment({it for it in _ENVIRONMENT_MARKERS if os.path.exists(directory / it)})


def _is_environment(names: set[str]) -> bool:
    return not names.isdisjoint(_ENVIRONMENT_MARKERS)


def _is_source(entry: os.DirEntry[str]) -> bool:
    # macOS leaves a binary `._name.py` beside each file on foreign disks and in archives.
    if not entry.name.endswith(SUFFIXES) or entry.name.startswith("._"):
        return False
    return os.path.isfile(entry.path) if entry.is_symlink() else entry.is_file()

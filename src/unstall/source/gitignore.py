"""The `.gitignore` files that apply in a directory."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from unstall.source.read import Unreadable, decode, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class _Layer(NamedTuple):
    """One directory's patterns. They are kept apart by kind, since pathspec misreads `!*/`."""

    prefix_length: int
    for_files: GitIgnoreSpec
    for_directories: GitIgnoreSpec


class GitIgnores:
    """An immutable stack of ignore files, in which the deepest that has an opinion wins."""

    def __init__(self, layers: tuple[_Layer, ...] = ()) -> None:
        self._layers = layers

    def entering(self, directory: Path, names: set[str] | None = None) -> GitIgnores:
        """The stack inside `directory`. `names`, its listing, saves looking for absent files."""
        layers = self._layers
        files = []
        if (names is None or ".git" in names) and (directory / ".git").exists():
            # A repository within another is not bound by the outer one's patterns.
            layers = ()
            files.append(directory / ".git" / "info" / "exclude")
        if names is None or ".gitignore" in names:
            files.append(directory / ".gitignore")
        if patterns := [pattern for file in files for pattern in _patterns(file)]:
            layer = _Layer(
                len(directory.as_posix().rstrip("/")) + 1,
                _compile([pattern for pattern in patterns if not pattern.endswith("/")]),
                _compile([pattern.removesuffix("/") for pattern in patterns]),
            )
            layers = (layer, *layers)
        return GitIgnores(layers)

    def ignores(self, path: Path, *, is_directory: bool) -> bool:
        for layer in self._layers:
            spec = layer.for_directories if is_directory else layer.for_files
            is_ignored = spec.check_file(path.as_posix()[layer.prefix_length :]).include
            if is_ignored is not None:
                return is_ignored
        return False


def _patterns(file: Path) -> list[str]:
    try:
        lines = decode(file.name, read_bytes(file)).lines
    except Unreadable:
        return []
    patterns = [line.rstrip(" ") for line in lines if line.strip() and not line.startswith("#")]
    # Git still enters `a` under `a/**`, where a later `!a/keep.py` can count. pathspec would not.
    return [pattern + "/*" if pattern.endswith("/**") else pattern for pattern in patterns]


def _compile(patterns: list[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error):
        if len(patterns) == 1:
            return GitIgnoreSpec([])
    # Git passes over a malformed pattern and keeps the rest.
    return GitIgnoreSpec([it for pattern in patterns for it in _compile([pattern]).patterns])

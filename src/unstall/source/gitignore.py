"""The `.gitignore` files that apply in a directory."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from unstall.source.read import Unreadable, decode, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class GitIgnores:
    """An immutable stack of ignore files, in which the deepest that has an opinion wins."""

    def __init__(self, layers: tuple[tuple[int, GitIgnoreSpec], ...] = ()) -> None:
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
            prefix_length = len(directory.as_posix().rstrip("/")) + 1
            layers = ((prefix_length, _compile(patterns)), *layers)
        return GitIgnores(layers)

    def ignores(self, path: Path, *, is_directory: bool) -> bool:
        text = path.as_posix() + ("/" if is_directory else "")
        for prefix_length, spec in self._layers:
            is_ignored = spec.check_file(text[prefix_length:]).include
            if is_ignored is not None:
                return is_ignored
        return False


def _patterns(file: Path) -> list[str]:
    try:
        lines = decode(file.name, read_bytes(file)).lines
    except Unreadable:
        return []
    patterns = [line for line in lines if line.strip() and not line.startswith("#")]
    # Git still enters `a` under `a/**`, where a later `!a/keep.py` can count. pathspec would not.
    return [pattern + "/*" if pattern.endswith("/**") else pattern for pattern in patterns]


def _compile(patterns: list[str]) -> GitIgnoreSpec:
    import re

    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error):
        if len(patterns) == 1:
            return GitIgnoreSpec([])
    # Git passes over a malformed pattern and keeps the rest.
    return GitIgnoreSpec([it for pattern in patterns for it in _compile([pattern]).patterns])

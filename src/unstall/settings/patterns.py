"""Path patterns in settings, with ruff's meaning."""

from __future__ import annotations

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path


@dataclass(frozen=True, slots=True)
class PathPattern:
    """Matches a file or directory by its name, or by its path from `base`. `*` crosses `/`."""

    text: str
    base: Path

    def matches(self, path: Path) -> bool:
        pattern = self.text.replace("\\", "/").rstrip("/")
        if "/" not in pattern and fnmatchcase(path.name, pattern):
            return True
        if "/" not in pattern and "*" not in pattern:
            return False
        if not os.path.isabs(pattern):
            literal_base = "".join(f"[{it}]" if it in "*?[" else it for it in self.base.as_posix())
            pattern = Path(os.path.normpath(f"{literal_base}/{pattern}")).as_posix()
        # `a/**/b` also stands for `a/b`.
        spellings = {pattern, pattern.replace("/**/", "/")}
        return any(fnmatchcase(path.as_posix(), spelling) for spelling in spellings)

    def covers(self, path: Path) -> bool:
        """Whether it matches the file, or a directory between `base` and the file."""
        inside = (parent for parent in path.parents if not self.base.is_relative_to(parent))
        return self.matches(path) or any(self.matches(parent) for parent in inside)

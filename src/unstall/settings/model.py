"""The settings in force for a file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from unstall.declarations import Declarations
from unstall.finding import Impact
from unstall.rules.catalog import RULE_NAMES
from unstall.settings.patterns import PathPattern

_VERSION_CONTROL = (".bzr", ".git", ".hg", ".svn")
_ENVIRONMENTS = (".direnv", ".nox", ".pixi", ".pyenv", ".tox", ".venv", "venv")
_INSTALLED = (".eggs", "__pypackages__", "dist-packages", "node_modules", "site-packages")
_CACHES = (".mypy_cache", ".pytest_cache", ".ruff_cache", ".unstall_cache", "__pycache__")
_GENERATED = (".ipynb_checkpoints", ".unstall", ".vscode", "_build", "buck-out")
DEFAULT_EXCLUDE = frozenset(_VERSION_CONTROL + _ENVIRONMENTS + _INSTALLED + _CACHES + _GENERATED)


@dataclass(frozen=True, slots=True)
class FileIgnore:
    """Rules that are off in the files that a pattern covers or, if `negated`, in all others."""

    pattern: PathPattern
    rules: frozenset[str]
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Settings:
    file: Path | None = None
    """Where they came from; None for the defaults."""
    rules: frozenset[str] = frozenset(RULE_NAMES)
    min_impact: Impact = "medium"
    exclude: tuple[PathPattern, ...] | None = None
    """None stands for `DEFAULT_EXCLUDE`."""
    extend_exclude: tuple[PathPattern, ...] = ()
    per_file_ignores: tuple[FileIgnore, ...] = ()
    baseline: Path | None = None
    declarations: Declarations = field(default_factory=Declarations)

    def excludes(self, path: Path) -> bool:
        if self.exclude is None and (path.name in DEFAULT_EXCLUDE or _is_build_copy(path)):
            return True
        patterns = (*(self.exclude or ()), *self.extend_exclude)
        return any(pattern.matches(path) for pattern in patterns)

    def rules_for(self, path: Path) -> frozenset[str]:
        ignored = (
            it.rules for it in self.per_file_ignores if it.pattern.covers(path) != it.negated
        )
        return self.rules.difference(*ignored)


def _is_build_copy(path: Path) -> bool:
    """setuptools copies the sources to `build/lib`. A `build` of the project's own is read."""
    return path.name.partition(".")[0] == "lib" and path.parent.name == "build" and path.is_dir()

"""Finds and reads settings files. Each file of the project goes by the nearest one."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path

from unstall.errors import UsageError
from unstall.finding import Impact
from unstall.settings.model import Settings
from unstall.settings.selection import Selection
from unstall.settings.table import apply_table
from unstall.source.read import Unreadable, decode, read_bytes

FILE_NAMES = (".unstall.toml", "unstall.toml", "pyproject.toml")
"""Within a directory, the first of these wins."""


class SettingsResolver:
    """Gives the settings for any path, with the command line's choices laid over them."""

    def __init__(
        self,
        *,
        config: Path | None = None,
        isolated: bool = False,
        selection: Selection | None = None,
        min_impact: Impact | None = None,
    ) -> None:
        if config is not None and isolated:
            raise UsageError("--config and --isolated contradict each other")
        self._selection = selection or Selection()
        self._min_impact = min_impact
        self._by_directory: dict[Path, Settings] = {}
        self._defaults = self._with_flags(Settings())
        self._fixed = self._defaults if isolated else None
        if config is not None:
            self._fixed = self._with_flags(_load(Path(os.path.abspath(config)), Path.cwd()))

    def for_path(self, path: Path) -> Settings:
        return self.in_directory(path.parent)

    def in_directory(self, directory: Path) -> Settings:
        if self._fixed is not None:
            return self._fixed
        if directory not in self._by_directory:
            if file := _settings_file_in(directory):
                settings = self._with_flags(_load(file))
            elif directory.parent == directory:
                settings = self._defaults
            else:
                settings = self.in_directory(directory.parent)
            self._by_directory[directory] = settings
        return self._by_directory[directory]

    def excludes(self, path: Path) -> bool:
        return self.for_path(path).excludes(path)

    def _with_flags(self, settings: Settings) -> Settings:
        return replace(
            settings,
            rules=self._selection.apply(settings.rules),
            min_impact=self._min_impact or settings.min_impact,
        )


def _settings_file_in(directory: Path) -> Path | None:
    for name in FILE_NAMES:
        file = directory / name
        if os.path.isfile(file) and (name != "pyproject.toml" or _has_our_table(file)):
            return file
    return None


def _has_our_table(pyproject: Path) -> bool:
    try:
        text = _text_of(pyproject)
    except UsageError:
        return False
    # Most have none. This spares the parse, and any error in what is not our business.
    return "unstall" in text and _tool_table(_parse(pyproject, text)) is not None


def _load(file: Path, base: Path | None = None, extended_by: tuple[Path, ...] = ()) -> Settings:
    if os.path.realpath(file) in map(os.path.realpath, extended_by):
        circle = " -> ".join(map(_shown, (*extended_by, file)))
        raise UsageError(f"settings files extend each other in a circle: {circle}")
    document = _parse(file, _text_of(file))
    table = _tool_table(document)
    if table is None and file.name == "pyproject.toml":
        raise UsageError(f"{_shown(file)} has no [tool.unstall] table")
    if table is None:
        table = document
    if not isinstance(table, dict):
        raise UsageError(f"{_shown(file)}: `tool.unstall` must be a table")
    inherited = Settings()
    if "extend" in table:
        inherited = _load(_extended(file, table["extend"]), None, (*extended_by, file))
    try:
        return replace(apply_table(inherited, table, base or file.parent), file=file)
    except UsageError as error:
        raise UsageError(f"{_shown(file)}: {error}") from None


def _extended(file: Path, name: object) -> Path:
    if not isinstance(name, str):
        raise UsageError(f"{_shown(file)}: `extend` must be the path of a settings file")
    parent = Path(os.path.abspath(file.parent / os.path.expanduser(name)))
    if not os.path.isfile(parent):
        raise UsageError(f"{_shown(file)}: `extend` names {name}, which is not a file")
    return parent


def _tool_table(document: dict[str, object]) -> object:
    tools = document.get("tool")
    return tools.get("unstall") if isinstance(tools, dict) else None


def _text_of(file: Path) -> str:
    try:
        return decode(file.name, read_bytes(file)).text
    except Unreadable as reason:
        raise UsageError(f"cannot read {_shown(file)}: {reason}") from None


def _parse(file: Path, text: str) -> dict[str, object]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{_shown(file)} is not valid TOML: {error}") from None


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)

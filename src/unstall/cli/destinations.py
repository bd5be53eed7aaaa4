"""Refuses a file to write, before any long work, if writing it would fail or destroy an input."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import typer

from unstall.errors import UsageError
from unstall.settings.files import FILE_NAMES

_SOURCE_SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb")


def checked_destination(context: typer.Context, path: Path | None) -> Path | None:
    """An option's callback. The context's object is the command line."""
    if path is not None:
        require_writable(path)
        if _has_content(path) and _times_named(path, context.obj or ()) > 1:
            raise UsageError(f"cannot write {path}: the command also takes it as an input")
    return path


def require_writable(path: Path) -> None:
    existing = next(it for it in (path, *path.absolute().parents) if os.path.exists(it))
    if existing.is_dir() == (existing == path):
        problem = "is a directory" if existing == path else "is not a directory"
        raise UsageError(f"cannot write {path}: {existing} {problem}")
    if not os.access(existing, os.W_OK):
        raise UsageError(f"cannot write {path}: permission denied")
    if _has_content(path) and _is_source(path):
        raise UsageError(f"cannot write {path}: that would replace a source file")


def _has_content(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size > 0


def _is_source(path: Path) -> bool:
    names = (path, path.resolve())
    if any(it.suffix.lower() in _SOURCE_SUFFIXES or it.name in FILE_NAMES for it in names):
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == b"#!"
    return False


def _times_named(path: Path, words: Sequence[str]) -> int:
    def names_it(word: str) -> bool:
        forms = (word, word.partition("=")[2], word.removeprefix("-o"))
        return any(os.path.exists(it) and path.samefile(it) for it in forms)

    return sum(map(names_it, words))

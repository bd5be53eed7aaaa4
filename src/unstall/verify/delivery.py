"""Write what was kept: into the user's files, or as a patch. Neither may lose anything."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from unstall.errors import UsageError
from unstall.render.wording import plural
from unstall.verify.changes.change import Change
from unstall.verify.changes.patches import LARGEST_PATCH, is_only_a_patch
from unstall.verify.copies.scratch import File, put, read
from unstall.writing import NotWritten, write_whole


def require_room_for_patch(path: Path, tried: Sequence[str] = ()) -> bytes:
    """Gives what the file holds now."""
    if not path.is_file():
        return b""
    if any(os.path.exists(it) and path.samefile(it) for it in tried):
        raise UsageError(f"--patch {path} would replace a patch that is being tried")
    try:
        with path.open("rb") as file:
            held = file.read(LARGEST_PATCH)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if held and not is_only_a_patch(held):
        raise UsageError(f"--patch would replace {path}, which is not a patch")
    return held


def write_patch(path: Path, change: Change) -> str:
    held, diff = require_room_for_patch(path), change.diff.encode(errors="surrogateescape")
    if held and not diff:
        return f"Nothing was kept, so {path} is as it was. To judge that patch, pass --try {path}."
    try:
        write_whole(path, diff, expected=held or None)
    except NotWritten as reason:
        raise UsageError(f"cannot write {path}: {reason}") from None
    return f"Wrote {path}, {'for `patch -p1`' if diff else 'which is empty'}."


def apply(change: Change) -> str:
    """All of it or none of it, since only the whole was proved."""
    done: list[Path] = []
    try:
        for path, new in change.after.items():
            _replace(path, change.before[path], new)
            done.append(path)
    except OSError as error:
        for written in done:
            _replace(written, change.after[written], change.before[written])
        reason = error.strerror or error
        raise UsageError(f"{os.path.relpath(path)} was not fixed: {reason}") from None
    return f"Fixed {plural(len(done), 'file')}."


def _replace(path: Path, old: File | None, new: File | None) -> None:
    if old and new:
        write_whole(path, new.data, expected=old.data)
        if new.is_executable != old.is_executable:
            path.chmod(new.mode_from(path.stat().st_mode))
    elif ((now := read(path)) and now.data) != (old and old.data):
        raise NotWritten("it changed since it was read")
    else:
        put(path, new)

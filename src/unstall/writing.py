"""The one way to write a file: all at once, or not at all."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
"""They may lead to a file that the shell holds open."""


class NotWritten(OSError):
    """The file is as it was. The message is the reason."""


def write_whole(
    path: Path, content: bytes, *, expected: bytes | None = None, durable: bool = True
) -> None:
    """Keeps the mode and, where allowed, the owner. A symbolic link's target is what changes.

    With `expected`, the file must still hold that. Only a cache can do without `durable`.
    """
    try:
        if os.path.abspath(path).startswith(_STREAMS) or (path.exists() and not path.is_file()):
            path.write_bytes(content)
            return
        target = Path(os.path.realpath(path))
        status = target.stat() if expected is not None or target.exists() else None
        if status and not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise NotWritten("it is read-only")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _replace(target, status, content, expected, durable)
        except OSError as error:
            if not status or expected is not None or error.errno not in (errno.EACCES, errno.EBUSY):
                raise
            _overwrite(target, content)
    except OSError as error:
        raise NotWritten((error.strerror or str(error)).lower()) from None


def _replace(
    target: Path, old: os.stat_result | None, content: bytes, expected: bytes | None, durable: bool
) -> None:
    draft = target.with_name(f".unstall-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if old:
                with suppress(OSError, AttributeError):
                    os.chown(draft, old.st_uid, old.st_gid)
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        # Compared last, to leave an editor the least time to save in between.
        if expected is not None and target.read_bytes() != expected:
            raise NotWritten("it changed since it was read")
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _overwrite(target: Path, content: bytes) -> None:
    """For a file that is mounted by itself, or lies in a closed folder. It is grown first."""
    with target.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            while (end := file.tell()) < len(content):
                file.write(content[end:])
        except OSError:
            file.truncate(size)
            raise
    with target.open("r+b") as file:
        file.write(content)
        file.truncate()

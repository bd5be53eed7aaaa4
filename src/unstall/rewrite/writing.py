"""Replaces a file's content all at once, or not at all."""

from __future__ import annotations

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


class NotWritten(Exception):
    """The file is as it was. The message is the reason."""


def replace_content(path: Path, expected: bytes, content: bytes) -> None:
    """Keeps the mode and, where allowed, the owner. A symbolic link's target is what changes."""
    try:
        target = path.resolve(strict=True)
        status = target.stat()
        if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise NotWritten("it is read-only")
        descriptor, draft = tempfile.mkstemp(prefix=".unstall-", suffix=".tmp", dir=target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if hasattr(os, "chown"):
                with suppress(OSError):
                    os.chown(draft, status.st_uid, status.st_gid)
            os.chmod(draft, stat.S_IMODE(status.st_mode))
            # Compared last, to leave an editor the least time to save in between.
            if target.read_bytes() != expected:
                raise NotWritten("it changed since it was read")
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise NotWritten((error.strerror or str(error)).lower()) from None

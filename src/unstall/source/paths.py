"""How a path is shown."""

import os
from pathlib import Path


def relative(path: Path, start: Path | None = None) -> str:
    try:
        return Path(os.path.relpath(path, start or os.curdir)).as_posix()
    except ValueError:
        # On Windows, no relative path leads to another drive.
        return path.as_posix()

"""Some files as they were and as they are to be."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from unstall.rewrite.diffs import file_diff
from unstall.verify.copies.scratch import Contents

_LARGEST_COMPARED = 1 << 20


class Change(NamedTuple):
    before: Contents
    after: Contents
    """Of the same paths."""

    @property
    def diff(self) -> str:
        """For `patch -p1` in the working directory. Encode it with `surrogateescape`."""
        return "".join(file_diff(*it) for it in self._versions())

    @property
    def shown_diff(self) -> str:
        """Data files are only named."""
        return "".join(
            f"The data in {name} differs.\n"
            if _is_data(old) or _is_data(new)
            else file_diff(name, old, new)
            for name, old, new in self._versions()
        )

    def _versions(self) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        for path in sorted(self.after):
            old, new = self.before[path], self.after[path]
            yield Path(os.path.relpath(path)).as_posix(), old and old.data, new and new.data


def _is_data(content: bytes | None) -> bool:
    return content is not None and (len(content) > _LARGEST_COMPARED or b"\0" in content)

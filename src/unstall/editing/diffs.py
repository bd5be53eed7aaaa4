"""Differences in the form that `patch -p1` and `git apply` take."""

from __future__ import annotations

import difflib
import re

_LINES = re.compile(r"[^\n]*\n|[^\n]+")


def file_diff(name: str, before: bytes, after: bytes) -> str:
    """Bytes that are not UTF-8 come back from `.encode("utf-8", "surrogateescape")`."""
    old, new = (_LINES.findall(data.decode("utf-8", "surrogateescape")) for data in (before, after))
    # The tab tells `patch` where a name with spaces ends.
    label = f"{name}\t" if " " in name else name
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(old, new, f"a/{label}", f"b/{label}")
    )

"""Differences in the form that `patch -p1` and `git apply` take."""

from __future__ import annotations

import difflib
import re

_LINES = re.compile(r"[^\n]*\n|[^\n]+")


def file_diff(name: str, before: bytes | None, after: bytes | None) -> str:
    """None is no file. Encoding with `surrogateescape` brings back bytes that are not UTF-8."""
    old, new = (
        _LINES.findall((it or b"").decode(errors="surrogateescape")) for it in (before, after)
    )
    # The tab tells `patch` where a name with spaces ends.
    label = f"{name}\t" if " " in name else name
    sides = (("a", before), ("b", after))
    source, target = ("/dev/null" if data is None else f"{side}/{label}" for side, data in sides)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(old, new, source, target)
    )

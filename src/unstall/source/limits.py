"""The sizes past which a file is skipped, by name, without being parsed."""

from __future__ import annotations

from unstall.source.text import Unreadable

MEBIBYTE = 1 << 20
MAX_CODE_BYTES = 5 * MEBIBYTE
MAX_NOTEBOOK_BYTES = 256 * MEBIBYTE
"""Outputs make up most of a big notebook. Its code is held to `MAX_CODE_BYTES` as well."""
MAX_BROKEN_STATEMENTS = 20


def check_size(size: int, limit: int, what: str = "the file") -> None:
    if size > limit:
        raise Unreadable(
            f"{what} is {size / MEBIBYTE:.1f} MiB, over the limit of {limit // MEBIBYTE} MiB"
        )

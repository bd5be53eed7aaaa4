"""Turns a file's bytes into text, forgiving what does not change the program."""

from __future__ import annotations

import codecs
import re

from unstall.source.text import Unreadable

# UTF-32's little-endian mark starts with UTF-16's, so it has to be tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING_LINE = re.compile(
    rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)"
)
_MAX_STRAY_NUL_SHARE = 0.02
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def decode_bytes(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that gave it. Bytes that do not fit become U+FFFD."""
    if data.startswith(_LFS_POINTER):
        raise Unreadable("a Git LFS pointer, not the file itself; run `git lfs pull`")
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding, errors="replace")
    except (LookupError, ValueError):
        encoding = "utf-8"
        text = data.decode(encoding, errors="replace")
    # DOS editors end a file with Ctrl-Z, and interrupted copies pad it with zeros.
    text = text.rstrip("\x1a\0")
    if "\0" in text:
        if text.count("\0") > _MAX_STRAY_NUL_SHARE * len(text):
            raise Unreadable("a binary file (it has NUL bytes)")
        text = text.replace("\0", " ")
    return (text if encoding == "utf-8" else without_surrogates(text)), encoding


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def without_surrogates(text: str) -> str:
    """Lone surrogates, which escapes can spell but the parser refuses, become `?`."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) >= 4:
        zeros = tuple(byte == 0 for byte in data[:4])
        if zeros == (False, True, False, True):
            return "utf-16-le"
        if zeros == (True, False, True, False):
            return "utf-16-be"
    declared = _CODING_LINE.match(data, 0, 1024)
    if declared is None:
        return "utf-8"
    name = declared[1].decode()
    try:
        # The declaration was just read as ASCII, so an encoding that disagrees is not the file's.
        # The escape codecs would turn a `\n` in a string into a line break.
        if declared[1].decode(name) == name and "escape" not in name:
            return codecs.lookup(name).name
    except (LookupError, ValueError):
        pass
    return "utf-8"

"""Turns a file's bytes into text, forgiving what does not change the program."""

from __future__ import annotations

import codecs
import json
import tokenize

from unstall.source.text import Unreadable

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
    if (marked := json.detect_encoding(data)) != "utf-8":
        return marked
    # Python refuses a stray byte in the first two lines, where the declaration is.
    lines = data[:1024].decode("ascii", "replace").encode().splitlines(keepends=True)
    try:
        name, _ = tokenize.detect_encoding(iter(lines).__next__)
        # The declaration was just read as ASCII, so an encoding that disagrees is not the file's.
        # The escape codecs would turn a `\n` in a string into a line break.
        if name.encode().decode(name) == name and "escape" not in name:
            return codecs.lookup(name).name
    except (LookupError, SyntaxError, ValueError):
        pass
    return "utf-8"

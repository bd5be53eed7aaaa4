"""Files that are compressed whole, as joblib's and pandas' often are."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib

from unstall.artifacts.parts import LARGEST_EXPANSION, UnreadableError
from unstall.artifacts.spans import Span
from unstall.render.wording import size as format_size

COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ\0|\]\0\0[\0-\xff]{6}[\0\xff]{4})"
    rb"|(?P<zlib>x[\x01\x5e\x9c\xda])"
)


def expanded(span: Span, method: str) -> Span:
    most = LARGEST_EXPANSION + 1
    try:
        if method == "zlib":
            content = zlib.decompressobj().decompress(span.head(2 * most), most)
        else:
            library = {"gzip": gzip, "bzip2": bz2, "xz": lzma}[method]
            with library.open(span.as_file()) as file:
                content = file.read(most)
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        raise UnreadableError(f"the {method} data is cut short or damaged: {error}") from None
    if len(content) > LARGEST_EXPANSION:
        limit = format_size(LARGEST_EXPANSION)
        raise UnreadableError(f"it expands past the limit of {limit}; save it uncompressed")
    return Span.of_bytes(content)

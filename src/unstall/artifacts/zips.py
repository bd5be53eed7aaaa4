"""The members of a zip archive, expanded only on demand and within a limit."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence

from unstall.artifacts.parts import LARGEST_EXPANSION, Part, UnreadableError, group, shortened
from unstall.artifacts.spans import Span
from unstall.render.wording import size as format_size

LOCAL_HEADER = struct.Struct("<4s22xHH")
ZIP_MAGIC = b"PK\x03\x04"
BOOKKEEPING = frozenset({"byteorder", "version"})
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Archive:
    def __init__(self, span: Span) -> None:
        self._span = span
        try:
            self._zip = zipfile.ZipFile(span.as_file())
        except ZIP_ERRORS as error:
            raise UnreadableError(
                "the zip archive is cut short or damaged: its directory cannot be read"
            ) from error
        self.members = {info.filename: info for info in self._zip.infolist() if info.file_size}

    def can_open(self, name: str) -> bool:
        info = self.members[name]
        return info.compress_type == zipfile.ZIP_STORED or info.file_size <= LARGEST_EXPANSION

    def open(self, name: str) -> Span:
        """A member's content. One that is stored uncompressed stays on disk."""
        info = self.members[name]
        if info.compress_type == zipfile.ZIP_STORED:
            header = self._span.slice(info.header_offset, LOCAL_HEADER.size)
            magic, *lengths = LOCAL_HEADER.unpack(header.read())
            if magic != ZIP_MAGIC:
                raise UnreadableError(f"the zip archive is damaged at {shortened(name)}")
            return self._span.slice(info.header_offset + header.size + sum(lengths), info.file_size)

        if info.file_size > LARGEST_EXPANSION:
            raise UnreadableError(
                f"{shortened(name)} expands to {format_size(info.file_size)}, "
                f"past the limit of {format_size(LARGEST_EXPANSION)}"
            )
        # Only for deflate does zipfile stop expanding at the size that the archive states.
        if info.compress_type != zipfile.ZIP_DEFLATED:
            raise UnreadableError(f"{shortened(name)} is compressed by a method other than deflate")
        try:
            with self._zip.open(info) as member:
                return Span.of_bytes(member.read(info.file_size))
        except ZIP_ERRORS as error:
            raise UnreadableError(f"{shortened(name)} cannot be expanded: {error}") from error

    def sizes_under(self, folder: str) -> dict[str, int]:
        return {
            info.filename.removeprefix(folder): info.file_size
            for info in self._zip.infolist()
            if info.filename.startswith(folder)
        }


def member_parts(sizes: dict[str, int]) -> Sequence[Part]:
    """Members that are only measured, gathered by their top folder."""
    parts = []
    folders = defaultdict(list)
    for name, size in sizes.items():
        folder, _, rest = name.partition("/")
        if name.startswith(".") or name in BOOKKEEPING:
            continue
        if rest:
            folders[folder].append(Part(shortened(rest), "file", size, objects=0))
        else:
            parts.append(Part(shortened(name), "file", size, objects=0))
    return parts + [
        group(shortened(name) + "/", "folder", files) for name, files in folders.items()
    ]

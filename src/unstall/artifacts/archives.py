"""Zip archives: PyTorch checkpoints, TorchScript modules and Keras models."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from unstall.artifacts.configs import json_part, parse_json
from unstall.artifacts.parts import (
    MIB,
    Artifact,
    Part,
    UnreadableError,
    group,
    join_path,
    shortened,
)
from unstall.artifacts.pickle_walk import walk_pickle
from unstall.artifacts.pickles import object_problems
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems
from unstall.render.wording import size as format_size

LARGEST_EXPANSION = 256 * MIB
LOCAL_HEADER = struct.Struct("<4s22xHH")
ZIP_MAGIC = b"PK\x03\x04"
BOOKKEEPING = frozenset({"byteorder", "version"})
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class _Archive:
    def __init__(self, span: Span) -> None:
        self._span = span
        try:
            self._zip = zipfile.ZipFile(span.stream)
        except ZIP_ERRORS as error:
            raise UnreadableError(
                "the zip archive is cut short or damaged: its directory cannot be read"
            ) from error
        self.members = {info.filename: info for info in self._zip.infolist() if info.file_size}

    def open(self, name: str) -> Span:
        """A member's content. One that is stored uncompressed stays on disk."""
        info = self.members[name]
        if info.compress_type == zipfile.ZIP_STORED:
            header = self._span.slice(info.header_offset, LOCAL_HEADER.size)
            magic, *lengths = LOCAL_HEADER.unpack(header.read())
            if magic != ZIP_MAGIC:
                raise UnreadableError(f"the zip archive is damaged at {shortened(name)}")
            return self._span.slice(header.end + sum(lengths), info.file_size)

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


def read_archive(span: Span) -> Artifact:
    archive = _Archive(span)
    if {"config.json", "metadata.json"} <= archive.members.keys():
        return _read_keras(archive)
    # PyTorch puts everything in one folder, named after the file as it was first saved.
    for name in archive.members:
        folder, _, rest = name.partition("/")
        if rest == "data.pkl":
            return _read_torch(archive, folder + "/")
        if rest == "model.json":
            return _read_early_torchscript(archive, folder + "/")
    raise UnreadableError("a zip archive, but not one that PyTorch, TorchScript or Keras wrote")


def _read_keras(archive: _Archive) -> Artifact:
    sizes = archive.sizes_under("")
    total = sum(sizes.values())
    config = json_part(parse_json(archive.open("config.json")))
    problems = table_problems(config, total, is_config=True)
    config.name, config.size = "config.json", sizes.pop("config.json")
    return Artifact("Keras archive", group("", "", [config, *_member_parts(sizes)]), problems)


def _read_torch(archive: _Archive, folder: str) -> Artifact:
    sizes = archive.sizes_under(folder)
    is_torchscript = "constants.pkl" in sizes
    walked = walk_pickle(archive.open(folder + "data.pkl"), archive.sizes_under(folder + "data/"))
    counted = ["data.pkl", *(f"data/{key}" for key in walked.storages)]
    format_name = "TorchScript archive" if is_torchscript else "PyTorch checkpoint"
    return _with_other_members(format_name, walked.root, sizes, counted)


def _read_early_torchscript(archive: _Archive, folder: str) -> Artifact:
    """PyTorch 1.1 pickles a list of the modules' attributes, and names them in model.json."""
    sizes = archive.sizes_under(folder)
    model = parse_json(archive.open(folder + "model.json"))
    if not isinstance(model, dict) or "mainModule" not in model:
        raise UnreadableError(
            "a zip archive whose model.json does not describe a TorchScript model"
        )
    root = Part("", "", size=0, objects=0)
    if folder + "attributes.pkl" in archive.members:
        root = walk_pickle(archive.open(folder + "attributes.pkl")).root
        names = dict(_attribute_names(model["mainModule"], ""))
        for attribute in root.children:
            attribute.name = names.get(attribute.name, attribute.name)
    return _with_other_members("TorchScript archive (1.x)", root, sizes, ["attributes.pkl"])


def _attribute_names(module: object, path: str) -> Iterator[tuple[str, str]]:
    match module:
        case {"attributes": list(attributes)}:
            for attribute in attributes:
                match attribute:
                    case {"id": index, "name": str(name)}:
                        yield f"[{index}]", shortened(join_path(path, name))
    match module:
        case {"submodules": list(submodules)}:
            for submodule in submodules:
                match submodule:
                    case {"name": str(name)}:
                        yield from _attribute_names(submodule, join_path(path, name))


def _with_other_members(
    format_name: str, content: Part, sizes: dict[str, int], counted: Iterable[str]
) -> Artifact:
    total = sum(sizes.values())
    problems = object_problems(content, total)
    for name in counted:
        sizes.pop(name, None)
    content.children = [*content.children, *_member_parts(sizes)]
    content.size = total
    return Artifact(format_name, content, problems)


def _member_parts(sizes: dict[str, int]) -> Sequence[Part]:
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

"""Tells a file's format from its content, and hands it to that format's reader."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace
from pathlib import Path

from unstall.artifacts import paddle
from unstall.artifacts.archives import read_archive
from unstall.artifacts.compressed import COMPRESSED, expanded
from unstall.artifacts.configs import config_artifact, json_part, parse_json
from unstall.artifacts.messages import read_message
from unstall.artifacts.parts import Artifact, UnreadableError
from unstall.artifacts.pickle_walk import PICKLE_START
from unstall.artifacts.pickles import read_pickle, read_unmarked_pickle
from unstall.artifacts.safetensors import is_safetensors, read_safetensors
from unstall.artifacts.spans import Span
from unstall.artifacts.zips import ZIP_MAGIC

SAVED_MODEL_FILE = "saved_model.pb"

NOT_READ = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    b"\x04\x22\x4d\x18": "compressed with LZ4; expand it first",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; expand it first",
    b"ZF0x": "compressed by joblib before 0.10; load it and save it again",
    b"\x93NUMPY": "a NumPy array, which has no parts to show",
}
PADDLE_PARAMETERS = re.compile(rb"\0{16}[^\0]\0{3}\x08")
TEXT_PROTOBUF = re.compile(rb"\s*\w+ \{\r?\n")


def read_artifact(path: Path) -> Artifact:
    """Read a file, or a SavedModel's folder. Raises UnreadableError with the cause."""
    try:
        if path.is_dir():
            path /= SAVED_MODEL_FILE
            if not path.exists():
                raise UnreadableError(f"a folder with no {SAVED_MODEL_FILE}; name the files in it")
        if path.exists() and not path.is_file():
            raise UnreadableError("not a regular file")
        with path.open("rb") as stream:
            return read_span(Span(stream, 0, path.stat().st_size))
    except OSError as error:
        raise UnreadableError((error.strerror or str(error)).lower()) from error


def read_span(span: Span) -> Artifact:
    head = span.head(256)
    compressed = COMPRESSED.match(head)
    if not compressed or is_safetensors(head) or span.looks_like_text():
        return _read_plain(span)
    artifact = _read_plain(expanded(span, str(compressed.lastgroup)))
    return replace(artifact, format=f"{artifact.format}, expanded from {compressed.lastgroup}")


def _read_plain(span: Span) -> Artifact:
    head = span.head(256)
    if not head:
        raise UnreadableError("the file is empty")
    # First, because the header's length may begin with any other format's magic number.
    if is_safetensors(head):
        return read_safetensors(span)
    for magic, reason in NOT_READ.items():
        if head.startswith(magic):
            raise UnreadableError(reason)
    if PADDLE_PARAMETERS.match(head):
        raise UnreadableError("Paddle parameters, which have no names; inspect the program instead")
    if head.startswith(ZIP_MAGIC):
        return read_archive(span)
    if PICKLE_START.match(head):
        return read_pickle(span)
    # Their libraries are slow to import.
    if head.startswith(b"\x89HDF\r\n"):
        from unstall.artifacts.hdf5 import read_hdf5

        return read_hdf5(span)
    if head.startswith(b"GGUF") and not span.looks_like_text():
        from unstall.artifacts.gguf import read_gguf

        return read_gguf(span)
    if unmarked := read_unmarked_pickle(span):
        return unmarked
    if span.looks_like_text():
        return _read_text(span, head.removeprefix(codecs.BOM_UTF8))
    return read_message(span)


def _read_text(span: Span, head: bytes) -> Artifact:
    if head.lstrip().startswith((b"{", b"[")):
        document = parse_json(span)
        if paddle.is_json_program(document):
            return paddle.read_json_program(document, span.size)
        return config_artifact("JSON config", json_part(document), span.size)
    if TEXT_PROTOBUF.match(head):
        raise UnreadableError(
            "a protobuf message in text form, which is not read; save it as binary"
        )

    from unstall.artifacts.yaml_configs import read_yaml  # PyYAML is slow to import.

    return read_yaml(span)

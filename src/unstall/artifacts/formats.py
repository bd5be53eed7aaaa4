"""Tells a file's format from its content, and hands it to that format's reader."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from unstall.artifacts import paddle
from unstall.artifacts.archives import ZIP_MAGIC, read_archive
from unstall.artifacts.configs import config_artifact, json_part, parse_json
from unstall.artifacts.messages import read_message
from unstall.artifacts.parts import Artifact, UnreadableError
from unstall.artifacts.pickle_walk import PICKLE_START
from unstall.artifacts.pickles import read_pickle
from unstall.artifacts.safetensors import is_safetensors, read_safetensors
from unstall.artifacts.spans import Span

SAVED_MODEL_FILE = "saved_model.pb"

NOT_READ = {
    b"version https://git-lfs": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    b"\x89HDF\r\n": "an HDF5 file, which is not read; save a Keras model as `.keras`",
    b"\x1f\x8b": "compressed with gzip; expand it first",
    b"\xfd7zXZ\x00": "compressed with xz; expand it first",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; expand it first",
    b"\x93NUMPY": "a NumPy array, which has no parts to show",
    b"GGUF": "a GGUF file, which is not read",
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

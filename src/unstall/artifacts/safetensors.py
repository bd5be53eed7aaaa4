"""safetensors files: a JSON header that places each tensor in the bytes after it."""

from __future__ import annotations

from unstall.artifacts.configs import json_part, parse_json
from unstall.artifacts.parts import (
    Artifact,
    Part,
    UnreadableError,
    describe_array,
    group,
    shortened,
)
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems

LENGTH_SIZE = 8
METADATA = "__metadata__"


def is_safetensors(head: bytes) -> bool:
    # The format allows a header of 100 MB, so the upper half of its length is always zero.
    return head[4 : LENGTH_SIZE + 1] == b"\0\0\0\0{"


def read_safetensors(span: Span) -> Artifact:
    header_size = int.from_bytes(span.head(LENGTH_SIZE), "little")
    header = parse_json(span.slice(LENGTH_SIZE, header_size))
    if not isinstance(header, dict):
        raise UnreadableError("the safetensors header is not a JSON object")
    data = span.slice(LENGTH_SIZE + header_size)

    settings = json_part({METADATA: header.pop(METADATA)} if METADATA in header else {})
    tensors = [_tensor(shortened(name), entry, data) for name, entry in header.items()]
    root = group("", "", [*tensors, *settings.children], span.size)
    return Artifact("safetensors", root, table_problems(settings, span.size, is_config=True))


def _tensor(name: str, entry: object, data: Span) -> Part:
    match entry:
        case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [int(start), int(end)]}:
            size = data.slice(start, end - start).size
            return Part(name, f"tensor {describe_array(dtype, shape)}", size, array_size=size)
    raise UnreadableError(f"the safetensors header is damaged at `{name}`")

"""GGUF files, through the format's own library."""

from __future__ import annotations

from typing import Any

import gguf
import numpy as np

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

MOST_VALUES = 4_000_000
"""The library keeps an array for each. The largest vocabularies take under half of this."""


class _Reader(gguf.GGUFReader):  # type: ignore[misc]
    """The library's own reads come up short in silence, and a damaged count then never ends."""

    _reads = 0

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        self._reads += 1
        if self._reads > MOST_VALUES:
            raise UnreadableError(f"its header is past the limit of {MOST_VALUES:,} values")
        ordered = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        return np.ndarray(int(count), ordered, self.data, int(offset))


def read_gguf(span: Span) -> Artifact:
    try:
        with np.errstate(all="raise"):
            reader = _Reader(span.stream)
    except (ArithmeticError, LookupError, OSError, RecursionError, TypeError, ValueError) as error:
        raise UnreadableError(f"the GGUF file is cut short or damaged: {error}") from None
    tensors = [
        Part(
            shortened(it.name),
            f"tensor {describe_array(it.tensor_type.name, reversed(it.shape.tolist()))}",
            int(it.n_bytes),
            array_size=int(it.n_bytes),
        )
        for it in reader.tensors
    ]
    fields = [_field(it) for it in reader.fields.values() if not it.name.startswith("GGUF.")]
    # The format is meant to carry the tokeniser.
    settings = group("", "", [it for it in fields if not it.name.startswith("tokenizer.")])
    root = group("", "", [group("tensors", "", tensors), group("metadata", "", fields)], span.size)
    return Artifact("GGUF", root, table_problems(settings, span.size, is_config=True))


def _field(field: Any) -> Part:
    kinds = [it.name.lower().replace("string", "str") for it in field.types]
    size, entries = sum(it.nbytes for it in field.parts), len(field.data)
    if kinds[0] != "array":
        return Part(shortened(field.name), kinds[0], size)
    objects = entries if kinds[-1] == "str" else 1
    return Part(shortened(field.name), f"{kinds[-1]} array", size, objects, entries)

"""HDF5 files, which Keras saves. No data set is read, and no link is followed."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import h5py

from unstall.artifacts.configs import DEEPEST_NESTING, json_part, parse_json
from unstall.artifacts.parts import (
    BULK_BYTES,
    Artifact,
    Part,
    UnreadableError,
    describe_array,
    group,
    shortened,
)
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems

_ERRORS = (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError, MemoryError)


def read_hdf5(span: Span) -> Artifact:
    try:
        with h5py.File(span.as_file(), "r") as file:
            settings = [_setting(name, file.attrs) for name in file.attrs]
            parts = _contents(file)
            is_keras = "model_config" in file.attrs or "vars" in file or "layer_names" in file.attrs
    except _ERRORS as error:
        raise UnreadableError(f"the HDF5 file is cut short or damaged: {error}") from None
    problems = table_problems(group("", "", settings), span.size, is_config=True)
    root = group("", "", [*parts, *settings], span.size)
    return Artifact("Keras HDF5" if is_keras else "HDF5", root, problems)


def _contents(file: Any) -> list[Part]:
    inside: dict[str, list[Part]] = {"": []}

    def note(name: str | bytes, item: Any) -> None:
        path = name if isinstance(name, str) else name.decode(errors="replace")
        if path.count("/") > DEEPEST_NESTING:
            raise UnreadableError(f"its groups are nested more than {DEEPEST_NESTING} levels deep")
        above, _, own = path.rpartition("/")
        if isinstance(item, h5py.Group):
            inside[path] = []
        elif isinstance(item, h5py.Dataset):
            kind = f"array {describe_array(item.dtype.name, item.shape or ())}"
            size = item.id.get_storage_size()
            inside[above].append(Part(shortened(own), kind, size, array_size=size))

    file.visititems(note)
    for path in reversed(list(inside)[1:]):
        above, _, own = path.rpartition("/")
        if inside[path]:
            inside[above].append(_joined(shortened(own), inside[path]))
    return inside[""]


def _joined(name: str, children: list[Part]) -> Part:
    """Keras wraps a layer's weights in groups that hold nothing else."""
    is_wrapper = len(children) == 1 and children[0].kind == "group"
    if is_wrapper:
        return group(shortened(f"{name}/{children[0].name}"), "group", children[0].children)
    return group(name, "group", children)


def _setting(name: str, attributes: Any) -> Part:
    value = attributes[name]
    part = Part("", "attribute", getattr(value, "nbytes", 0))
    if isinstance(value, str | bytes):
        text = value.encode(errors="replace") if isinstance(value, str) else value
        part = Part("", "str", len(text))
        if text.startswith(b"{") and (len(text) >= BULK_BYTES or name == "model_config"):
            with suppress(UnreadableError):
                part = json_part(parse_json(Span.of_bytes(text)))
    part.name = shortened(str(name))
    return part

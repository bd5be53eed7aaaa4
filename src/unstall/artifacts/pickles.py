"""Plain pickles, and PyTorch's checkpoints from before it used zip archives."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from contextlib import suppress

from unstall.artifacts.parts import (
    BULK_BYTES,
    Artifact,
    Part,
    Problem,
    UnreadableError,
    bulky_parts,
    impact_of_size,
)
from unstall.artifacts.pickle_walk import Walked, walk_pickle
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems
from unstall.render.wording import size as format_size

TORCH_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
TORCH_MAGIC = pickle.LONG1 + b"\x0a" + TORCH_MAGIC_NUMBER.to_bytes(10, "little")
STORAGE_HEADER_SIZE = 8
LEAST_SHARE_USED = 0.25


def read_pickle(span: Span) -> Artifact:
    if TORCH_MAGIC in span.head(24):
        return _read_legacy_checkpoint(span)
    return _of_walk(walk_pickle(span), span)


def _of_walk(walked: Walked, span: Span) -> Artifact:
    if walked.root.size > span.size:
        raise UnreadableError("it refers to tensors stored elsewhere: inspect the whole archive")
    problems = object_problems(walked.root, span.size)
    root = walked.root
    if unread := span.size - walked.length:
        root.children = [*root.children, Part("(after the pickle)", "not read", unread, objects=0)]
    root.size = span.size
    return Artifact("joblib dump" if walked.has_raw_arrays else "pickle", root, problems)


def read_unmarked_pickle(span: Span) -> Artifact | None:
    """Protocols 0 and 1 have no magic number, so only following one to its end tells."""
    if b"." in span.slice(max(span.size - 3, 0)).read():
        with suppress(UnreadableError):
            walked = walk_pickle(span)
            if walked.is_tidy and (span.size - walked.length <= 2 or walked.root.objects > 2):
                return _of_walk(walked, span)
    return None


def _read_legacy_checkpoint(span: Span) -> Artifact:
    """Five pickles (magic number, version, platform, content, storage keys), then the storages."""
    pickles = []
    rest = span
    for _ in range(5):
        pickles.append(walk_pickle(rest))
        rest = rest.slice(pickles[-1].length)
    content = pickles[3]

    needed = sum(STORAGE_HEADER_SIZE + storage.size for storage in content.storages.values())
    if needed > rest.size:
        raise UnreadableError(
            f"the checkpoint is cut short: its tensors need {needed - rest.size:,} more bytes"
        )
    problems = object_problems(content.root, span.size)
    content.root.size = span.size
    return Artifact("PyTorch checkpoint (legacy)", content.root, problems)


def object_problems(root: Part, file_size: int) -> list[Problem]:
    dragged = list(_dragged_storages(root))
    explained = {problem.part for problem in dragged}
    tables = table_problems(root, file_size, is_config=False)
    return [*dragged, *(problem for problem in tables if problem.part not in explained)]


def _dragged_storages(root: Part) -> Iterator[Problem]:
    # A storage's bytes count towards the first tensor that uses it, so only that one is bulky.
    for path, part in bulky_parts(root):
        if (storage := part.storage) is None:
            continue
        unused = storage.size - storage.used
        if unused >= BULK_BYTES and storage.used < LEAST_SHARE_USED * storage.size:
            subject = f"`{path}`" if path else "the saved tensor"
            yield Problem(
                impact_of_size(unused),
                path,
                storage.size,
                f"{subject} ({part.kind}) is a view: {format_size(storage.size)} of storage "
                f"is saved for the {format_size(storage.used)} in use",
                "save `tensor.clone()`, which has a storage of its own size",
            )

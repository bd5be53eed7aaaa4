"""Protobuf files: picks the schema, and holds the whole message to protobuf's size limits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from unstall.artifacts import onnx, paddle, tensorflow, wire
from unstall.artifacts.parts import GIB, MIB, Artifact, Part, Problem, UnreadableError
from unstall.artifacts.spans import Span
from unstall.artifacts.unknown_messages import read_unknown_message
from unstall.render.wording import size as format_size

HARD_LIMIT = 2 * GIB
OLD_READERS_LIMIT = 64 * MIB
NEAR_THE_LIMIT = 0.75

SCHEMAS: tuple[tuple[Callable[[Span], bool], Callable[[Span], Artifact]], ...] = (
    (tensorflow.is_saved_model, tensorflow.read_saved_model),
    (tensorflow.is_meta_graph, tensorflow.read_meta_graph),
    (tensorflow.is_graph, tensorflow.read_graph),
    (onnx.is_onnx, onnx.read_onnx),
    (paddle.is_program, paddle.read_program),
)


def read_message(message: Span) -> Artifact:
    read = next((read for matches, read in SCHEMAS if matches(message)), read_unknown_message)
    try:
        artifact = read(message)
    except wire.NotAMessageError as error:
        if read is read_unknown_message:
            raise UnreadableError(
                f"of an unknown format, or a protobuf message that is cut short ({error})"
            ) from error
        raise UnreadableError(f"the protobuf message is cut short or damaged: {error}") from error

    note = (
        f"takes {message.size / HARD_LIMIT:.1%} of protobuf's 2 GiB limit, and "
        f"{message.size / OLD_READERS_LIMIT:.1%} of the 64 MiB that older readers accept."
    )
    problems = [*artifact.problems, *_size_problems(artifact.root)]
    return replace(artifact, problems=problems, notes=[note])


def _size_problems(root: Part) -> Iterator[Problem]:
    if root.size <= OLD_READERS_LIMIT:
        return
    largest = _largest_leaf(root)
    size = format_size(root.size)
    cause = f"its largest part is `{largest.name}` ({format_size(largest.size)})"
    is_mostly_weights = root.size - root.array_size <= OLD_READERS_LIMIT
    help_text = (
        "store the weights outside it: as ONNX external data, or as a SavedModel's variables"
        if is_mostly_weights
        else "keep the data in a file of its own and store that file's name"
    )
    if root.size >= NEAR_THE_LIMIT * HARD_LIMIT:
        nearness = "past" if root.size >= HARD_LIMIT else f"{root.size / HARD_LIMIT:.0%} of"
        message = f"the message is {size}, {nearness} protobuf's 2 GiB limit; {cause}"
        yield Problem("high", "", root.size, message, help_text)
    else:
        message = f"the message is {size}, past the 64 MiB that older readers accept; {cause}"
        # Programs that expect weights inside a message raise the limit themselves.
        yield Problem("low" if is_mostly_weights else "high", "", root.size, message, help_text)


def _largest_leaf(part: Part) -> Part:
    while part.children:
        part = max(part.children, key=lambda child: child.size)
    return part

"""What TensorFlow, ONNX and Paddle graphs have in common: their tree, and their problems."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from unstall.artifacts.parts import BULK_BYTES, Part, Problem, group, impact_of_size, shortened
from unstall.render.wording import size as format_size

MANY_COPIES = 500
HUGE_REPETITION = 20_000
COMPARED_DEPTH = 3
"""Two operations are copies if they, and their inputs this far back, are of the same types."""
MOST_CONSTANTS_NAMED = 5
NUMBER_SUFFIX = re.compile(r"_\d+(?=/|$)")

Role = Literal["compute", "constant", "weights", "source"]
"""A source is a variable or an input. Like weights, it is never a copy of another."""


@dataclass(slots=True)
class Operation:
    name: str
    type: str
    size: int
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    role: Role = "compute"
    holds: str = ""
    """The type and shape of a constant or of weights."""

    @property
    def kind(self) -> str:
        return shortened(f"{self.type} {self.holds}".strip())


def graph_part(name: str, operations: Sequence[Operation], size: int | None = None) -> Part:
    """One child per operation, except that small ones with numbered names are gathered."""
    children = []
    families = defaultdict(list)
    for operation in operations:
        if operation.role == "weights" or operation.size >= BULK_BYTES:
            children.append(_operation_part(operation))
        else:
            families[NUMBER_SUFFIX.sub("", operation.name), operation.type].append(operation)
    for (stem, operation_type), family in families.items():
        if len(family) == 1:
            children.append(_operation_part(family[0]))
        else:
            kind = f"{len(family):,} {shortened(operation_type)} operations"
            children.append(Part(f"{shortened(stem)}_*", kind, _size_of(family), len(family)))
    return group(name, "graph", children, size)


def _operation_part(operation: Operation) -> Part:
    weights = operation.size if operation.role == "weights" else 0
    return Part(shortened(operation.name), operation.kind, operation.size, array_size=weights)


def graph_problems(operations: Sequence[Operation], constant_help: str) -> list[Problem]:
    return [*_big_constants(operations, constant_help), *_repetition(operations)]


def _big_constants(operations: Sequence[Operation], help_text: str) -> Iterator[Problem]:
    constants = [op for op in operations if op.role == "constant" and op.size >= BULK_BYTES]
    constants.sort(key=lambda constant: -constant.size)
    named = constants if len(constants) <= MOST_CONSTANTS_NAMED else constants[:1]
    others = constants[len(named) :]
    for constant in named:
        name = shortened(constant.name)
        message = f"`{name}` ({constant.kind}) puts {format_size(constant.size)} into the graph"
        if others:
            message += f", and {len(others):,} more constants add {format_size(_size_of(others))}"
        size = constant.size + _size_of(others)
        yield Problem(impact_of_size(size), name, size, message, help_text)


def _repetition(operations: Sequence[Operation]) -> Iterator[Problem]:
    consumed = {name for operation in operations for name in operation.inputs}
    # Every graph is full of small constants. They count with the operations that use them.
    counted = [
        (operation, signature)
        for operation, signature in zip(operations, _signatures(operations), strict=True)
        if operation.role != "constant" or consumed.isdisjoint(operation.outputs)
    ]
    copies = Counter(signature for _, signature in counted)
    repeated = [operation for operation, signature in counted if copies[signature] >= MANY_COPIES]
    if not repeated or 2 * len(repeated) < len(counted):
        return

    commonest, count = copies.most_common(1)[0]
    last = next(operation for operation, signature in reversed(counted) if signature == commonest)
    name = shortened(last.name)
    yield Problem(
        "high" if len(repeated) >= HUGE_REPETITION else "medium",
        name,
        _size_of(repeated),
        f"{len(repeated):,} of the graph's {len(operations):,} operations are repeats: "
        f"`{name}` is one of {count:,} copies of the same {shortened(last.type)}",
        "build each operation once, before the loop that runs it, and feed what changes; "
        "in place of an unrolled loop, use the graph's own loop operation",
    )


def _signatures(operations: Sequence[Operation]) -> list[int]:
    """A number for each operation that is equal for copies.

    The layers of a deep network are not copies, since each is near weights of its own.
    """
    producers = {name: index for index, op in enumerate(operations) for name in op.outputs}
    own = [op.type if op.role in ("compute", "constant") else i for i, op in enumerate(operations)]
    signatures = [0] * len(operations)
    for _ in range(COMPARED_DEPTH + 1):
        numbers: dict[tuple[object, ...], int] = {}
        keys = [
            (identity, *(signatures[producers[i]] if i in producers else i for i in op.inputs))
            for identity, op in zip(own, operations, strict=True)
        ]
        signatures = [numbers.setdefault(key, len(numbers)) for key in keys]
    return signatures


def _size_of(operations: Sequence[Operation]) -> int:
    return sum(operation.size for operation in operations)

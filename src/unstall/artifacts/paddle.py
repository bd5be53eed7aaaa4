"""Paddle's inference programs: protobuf before Paddle 3, and JSON since."""

from __future__ import annotations

import json
from collections.abc import Iterator

from unstall.artifacts import wire
from unstall.artifacts.graphs import Operation, Role, graph_part, graph_problems
from unstall.artifacts.parts import BULK_BYTES, Artifact, UnreadableError
from unstall.artifacts.spans import Span

PROGRAM_BLOCK = 1
BLOCK_INDEX, BLOCK_PARENT, BLOCK_VARIABLE, BLOCK_OP = 1, 2, 3, 4
OP_INPUT, OP_OUTPUT, OP_TYPE = 1, 2, 3
SLOT_ARGUMENT = 2

CONSTANTS = frozenset({"assign_value", "assign_value_", "fill_constant", "full", "full_int_array"})
SOURCES = frozenset({"data", "feed", "parameter"})
CONSTANT_HELP = (
    "make it an input, or a parameter or persistable buffer, which is saved beside the program"
)


def is_program(message: Span) -> bool:
    block = wire.opening_fields(wire.content_of(wire.opening_fields(message), PROGRAM_BLOCK))
    return (
        wire.has_integer(block, BLOCK_INDEX)
        and wire.has_integer(block, BLOCK_PARENT)
        and bool(wire.opening_fields(wire.content_of(block, BLOCK_VARIABLE)))
    )


def read_program(message: Span) -> Artifact:
    operations = []
    for block in wire.contents(message, PROGRAM_BLOCK):
        for op in wire.contents(block, BLOCK_OP):
            op_type = wire.text(op, OP_TYPE)
            inputs, outputs = _arguments(op, OP_INPUT), _arguments(op, OP_OUTPUT)
            name = outputs[0] if outputs else op_type
            role = _role(op_type, op.size)
            operations.append(Operation(name, op_type, op.size, inputs, outputs, role))
    return _artifact("Paddle program", operations, message.size)


def _arguments(op: Span, direction: int) -> list[str]:
    slots = wire.contents(op, direction)
    return [argument.name() for slot in slots for argument in wire.contents(slot, SLOT_ARGUMENT)]


def is_json_program(document: object) -> bool:
    match document:
        case {"base_code": {"magic": "pir"}}:
            return True
    return False


def read_json_program(document: object, file_size: int) -> Artifact:
    match document:
        case {"program": program}:
            return _artifact("Paddle program (JSON)", list(_json_operations(program)), file_size)
    raise UnreadableError("the Paddle program is damaged: it has no `program`")


def _json_operations(owner: object) -> Iterator[Operation]:
    for region in _objects(owner, "regions"):
        for block in _objects(region, "blocks"):
            for op in _objects(block, "ops"):
                yield _json_operation(op)
                yield from _json_operations(op)


def _json_operation(op: dict[str, object]) -> Operation:
    # A type is written as the number of its dialect, a dot and its name.
    op_type = str(op.get("#")).rpartition(".")[2]
    inputs, outputs = ([str(value.get("%")) for value in _objects(op, key)] for key in "IO")
    name = "_".join([op_type, *outputs[:1]])
    match op:
        case {"#": "p", "A": [*_, str(name)]}:
            op_type = "parameter"
    own = {key: value for key, value in op.items() if key != "regions"}
    size = len(json.dumps(own, separators=(",", ":")))
    return Operation(name, op_type, size, inputs, outputs, _role(op_type, size))


def _objects(owner: object, key: str) -> list[dict[str, object]]:
    found = owner.get(key) if isinstance(owner, dict) else None
    items = found if isinstance(found, list) else [found]
    return [item for item in items if isinstance(item, dict)]


def _role(op_type: str, size: int) -> Role:
    if op_type in CONSTANTS or size >= BULK_BYTES:
        return "constant"
    return "source" if op_type in SOURCES else "compute"


def _artifact(format_name: str, operations: list[Operation], file_size: int) -> Artifact:
    root = graph_part("", operations, file_size)
    return Artifact(format_name, root, graph_problems(operations, CONSTANT_HELP))

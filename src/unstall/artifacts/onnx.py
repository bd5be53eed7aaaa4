"""ONNX models."""

from __future__ import annotations

from enum import IntEnum

from unstall.artifacts import wire
from unstall.artifacts.graphs import Operation, graph_part, graph_problems
from unstall.artifacts.parts import (
    BULK_BYTES,
    Artifact,
    Part,
    Problem,
    UnreadableError,
    describe_array,
    group,
    impact_of_size,
    shortened,
)
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import MOVE_IT_OUT
from unstall.render.wording import size as format_size


class Node(IntEnum):
    INPUT = 1
    OUTPUT = 2
    NAME = 3
    OP_TYPE = 4
    ATTRIBUTE = 5


class Tensor(IntEnum):
    DIMENSIONS = 1
    DATA_TYPE = 2
    NAME = 8


MODEL_IR_VERSION, MODEL_GRAPH, MODEL_METADATA = 1, 7, 14
METADATA_KEY = 1
GRAPH_NODE, GRAPH_INITIALIZER = 1, 5
ATTRIBUTE_TENSOR, ATTRIBUTE_GRAPH = 5, 6
DEEPEST_SUBGRAPH = 64

DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    6: "int32",
    7: "int64",
    8: "string",
    9: "bool",
    10: "float16",
    11: "float64",
    16: "bfloat16",
}
TAKE_WEIGHTS = frozenset({"Conv", "ConvTranspose", "Gemm", "GRU", "LSTM", "MatMul", "RNN"})
WEIGHTS_IN_ATTRIBUTES = ("Linear", "SVM", "TreeEnsemble")
CONSTANT_HELP = "make it an input of the graph, or an initializer stored as external data"


def is_onnx(message: Span) -> bool:
    opening = wire.opening_fields(message)
    graph = wire.opening_fields(wire.content_of(opening, MODEL_GRAPH))
    node = wire.opening_fields(wire.content_of(graph, GRAPH_NODE))
    has_content = GRAPH_INITIALIZER in graph or Node.INPUT in node or Node.OUTPUT in node
    return wire.has_integer(opening, MODEL_IR_VERSION) and has_content


def read_onnx(message: Span) -> Artifact:
    operations: list[Operation] = []
    metadata = []
    for field in wire.fields(message):
        if field.number == MODEL_GRAPH and field.content is not None:
            _read_graph(field.content, operations, depth=0)
        elif field.number == MODEL_METADATA and field.content is not None:
            key = shortened(wire.text(field.content, METADATA_KEY))
            metadata.append(Part(f"metadata_props.{key}", "str", field.size))

    # Some exporters write the weights as Constant nodes.
    weights = {name for op in operations if op.type in TAKE_WEIGHTS for name in op.inputs[1:]}
    for operation in operations:
        if operation.role == "constant" and not weights.isdisjoint(operation.outputs):
            operation.role = "weights"

    problems = graph_problems(operations, CONSTANT_HELP) + [
        Problem(
            impact_of_size(part.size),
            part.name,
            part.size,
            f"`{part.name}` puts {format_size(part.size)} of text into the model",
            MOVE_IT_OUT,
        )
        for part in metadata
        if part.size >= BULK_BYTES
    ]
    children = [*graph_part("", operations).children, *metadata]
    return Artifact("ONNX model", group("", "", children, message.size), problems)


def _read_graph(graph: Span, operations: list[Operation], depth: int) -> None:
    if depth > DEEPEST_SUBGRAPH:
        raise UnreadableError(f"its graphs are nested more than {DEEPEST_SUBGRAPH} levels deep")
    for field in wire.fields(graph):
        if field.number == GRAPH_NODE and field.content is not None:
            _read_node(field.content, operations, depth)
        elif field.number == GRAPH_INITIALIZER and field.content is not None:
            name, holds = _read_tensor(field.content)
            initializer = Operation(name, "initializer", field.size, (), [name], "weights", holds)
            if holds.startswith("string"):
                initializer.role = "constant"
            operations.append(initializer)


def _read_node(node: Span, operations: list[Operation], depth: int) -> None:
    names: dict[int, list[str]] = {number: [] for number in Node}
    size, holds = node.size, ""
    for field in wire.fields(node):
        if field.content is None or field.number not in names:
            continue
        if field.number != Node.ATTRIBUTE:
            names[field.number].append(field.content.name())
            continue
        attribute = wire.opening_fields(field.content)
        if tensor := wire.content_of(attribute, ATTRIBUTE_TENSOR):
            _, holds = _read_tensor(tensor)
        if subgraph := wire.content_of(attribute, ATTRIBUTE_GRAPH):
            _read_graph(subgraph, operations, depth + 1)
            size -= subgraph.size

    op_type = "".join(names[Node.OP_TYPE])
    name = next(filter(None, [*names[Node.NAME], *names[Node.OUTPUT]]), op_type)
    operation = Operation(name, op_type, size, names[Node.INPUT], names[Node.OUTPUT], holds=holds)
    if op_type.startswith(WEIGHTS_IN_ATTRIBUTES):
        operation.role = "weights"
    elif op_type == "Constant" or size >= BULK_BYTES:
        operation.role = "constant"
    operations.append(operation)


def _read_tensor(tensor: Span) -> tuple[str, str]:
    """Its name, and its type and shape."""
    name, dtype, shape = "", 0, []
    for field in wire.fields(tensor):
        if field.number == Tensor.DIMENSIONS:
            shape += wire.integers(field)
        elif field.number == Tensor.DATA_TYPE:
            dtype = field.integer or 0
        elif field.number == Tensor.NAME and field.content is not None:
            name = field.content.name()
    return name, describe_array(DTYPES.get(dtype, "tensor"), shape)

"""TensorFlow's GraphDef, the MetaGraphDef around it, and the SavedModel around that."""

from __future__ import annotations

import re
from enum import IntEnum
from itertools import islice

from unstall.artifacts import wire
from unstall.artifacts.graphs import Operation, graph_part, graph_problems
from unstall.artifacts.parts import Artifact, Part, describe_array, group
from unstall.artifacts.spans import Span


class Node(IntEnum):
    NAME = 1
    OP = 2
    INPUT = 3
    ATTRIBUTE = 5


GRAPH_NODE, GRAPH_LIBRARY = 1, 2
LIBRARY_FUNCTION = 1
FUNCTION_NAME, FUNCTION_NODE = (1, 1), 3
ATTRIBUTE_TENSOR = (2, 8)
TENSOR_DTYPE, TENSOR_SHAPE = 1, 2
SHAPE_DIMENSION, DIMENSION_SIZE = 2, 1
META_GRAPH_GRAPH = 2
META_GRAPH_FIELDS = {
    1: "meta_info_def",
    3: "saver_def",
    4: "collection_def",
    5: "signature_def",
    6: "asset_file_def",
    7: "object_graph_def",
}
SAVED_MODEL_VERSION, SAVED_MODEL_META_GRAPH = 1, 2

DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    7: "string",
    9: "int64",
    10: "bool",
    11: "qint8",
    12: "quint8",
    14: "bfloat16",
    19: "float16",
}
WEIGHT_DTYPES = ("float", "bfloat", "qint", "quint")
OP_TYPE = re.compile(r"[A-Z_][\w>]*")
VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
INPUTS = frozenset({"Placeholder", "PlaceholderV2"})
ONCE_A_VARIABLE = re.compile(r"(/read|ReadVariableOp(_\d+)?|/resource|/kernel)$")
"""Freezing turns variables into constants, but leaves their names and their readers' names."""
CONSTANT_HELP = (
    "feed it through a placeholder, read it from a file as the graph runs "
    "(`TextFileInitializer` for a vocabulary), or load it into a variable"
)


def is_graph(message: Span | None) -> bool:
    node = wire.opening_fields(wire.content_of(wire.opening_fields(message), GRAPH_NODE))
    op = wire.content_of(node, Node.OP)
    return Node.NAME in node and op is not None and OP_TYPE.fullmatch(op.name()) is not None


def is_meta_graph(message: Span | None) -> bool:
    opening = wire.opening_fields(message)
    return all(field.content for field in opening.values()) and is_graph(
        wire.content_of(opening, META_GRAPH_GRAPH)
    )


def is_saved_model(message: Span) -> bool:
    opening = wire.opening_fields(message)
    return opening.keys() <= {SAVED_MODEL_VERSION, SAVED_MODEL_META_GRAPH} and is_meta_graph(
        wire.content_of(opening, SAVED_MODEL_META_GRAPH)
    )


def read_graph(message: Span) -> Artifact:
    operations = _operations(message)
    root = graph_part("", operations, message.size)
    return Artifact("TensorFlow GraphDef", root, graph_problems(operations, CONSTANT_HELP))


def read_meta_graph(message: Span) -> Artifact:
    children: dict[str, Part] = {}
    operations: list[Operation] = []
    for field in wire.fields(message):
        if field.number == META_GRAPH_GRAPH and field.content is not None:
            operations = _operations(field.content)
            children["graph_def"] = graph_part("graph_def", operations, field.size)
        else:
            name = META_GRAPH_FIELDS.get(field.number, f"field {field.number}")
            children.setdefault(name, Part(name, "", size=0, objects=0)).size += field.size
    root = group("", "", list(children.values()), message.size)
    return Artifact("TensorFlow MetaGraph", root, graph_problems(operations, CONSTANT_HELP))


def read_saved_model(message: Span) -> Artifact:
    graphs = [read_meta_graph(meta) for meta in wire.contents(message, SAVED_MODEL_META_GRAPH)]
    for index, graph in enumerate(graphs):
        graph.root.name = f"meta_graphs[{index}]"
    children = graphs[0].root.children if len(graphs) == 1 else [graph.root for graph in graphs]
    # Graphs for training and for serving often hold the same constant.
    problems = list(dict.fromkeys(problem for graph in graphs for problem in graph.problems))
    return Artifact("TensorFlow SavedModel", group("", "", children, message.size), problems)


def _operations(graph: Span) -> list[Operation]:
    operations = []
    for field in wire.fields(graph):
        if field.content is None:
            continue
        if field.number == GRAPH_NODE:
            operations.append(_operation(field.content, scope=""))
        elif field.number == GRAPH_LIBRARY:
            for function in wire.contents(field.content, LIBRARY_FUNCTION):
                scope = wire.text(function, *FUNCTION_NAME) + "/"
                nodes = wire.contents(function, FUNCTION_NODE)
                operations += [_operation(node, scope) for node in nodes]

    if _is_frozen(operations):
        for operation in operations:
            if operation.holds.startswith(WEIGHT_DTYPES) and not operation.holds.endswith("[]"):
                operation.role = "weights"
    return operations


def _is_frozen(operations: list[Operation]) -> bool:
    return not any(operation.type in VARIABLES for operation in operations) and any(
        operation.type in ("Const", "Identity") and ONCE_A_VARIABLE.search(operation.name)
        for operation in operations
    )


def _operation(node: Span, scope: str) -> Operation:
    name = op_type = holds = ""
    inputs = []
    for field in wire.fields(node):
        if field.content is None:
            continue
        if field.number == Node.NAME:
            name = scope + field.content.name()
        elif field.number == Node.OP:
            op_type = field.content.name()
        elif field.number == Node.INPUT:
            # "^name" orders two operations, and "name:1" picks an output.
            inputs.append(scope + field.content.name().lstrip("^").partition(":")[0])
        elif field.number == Node.ATTRIBUTE and op_type == "Const":
            holds = _describe_tensor(wire.first(field.content, *ATTRIBUTE_TENSOR)) or holds

    operation = Operation(name, op_type, node.size, inputs, [name], holds=holds)
    if op_type == "Const":
        operation.role = "constant"
    elif op_type in VARIABLES or op_type in INPUTS or "/Initializer/" in name:
        operation.role = "source"
    return operation


def _describe_tensor(tensor: Span | None) -> str:
    if tensor is None:
        return ""
    # The type and shape come first. After them may come a field for each of a million strings.
    opening = {field.number: field for field in islice(wire.fields(tensor), 2)}
    dtype = (opening[TENSOR_DTYPE].integer or 0) if TENSOR_DTYPE in opening else 0
    shape = wire.content_of(opening, TENSOR_SHAPE)
    dimensions = [] if shape is None else wire.contents(shape, SHAPE_DIMENSION)
    lengths = [wire.integer(dimension, DIMENSION_SIZE) for dimension in dimensions]
    return describe_array(DTYPES.get(dtype, "tensor"), lengths)

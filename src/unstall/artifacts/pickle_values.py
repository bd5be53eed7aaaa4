"""Stand-ins for the objects that a pickle describes, and what its well-known calls would make."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from unstall.artifacts.parts import Part, Storage, describe_array, shortened

STORAGE_DTYPES = {
    "BFloat16Storage": "bfloat16",
    "BoolStorage": "bool",
    "ByteStorage": "uint8",
    "CharStorage": "int8",
    "ComplexDoubleStorage": "complex128",
    "ComplexFloatStorage": "complex64",
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "IntStorage": "int32",
    "LongStorage": "int64",
    "QInt32Storage": "qint32",
    "QInt8Storage": "qint8",
    "QUInt8Storage": "quint8",
    "ShortStorage": "int16",
}
TENSOR_BUILDERS = frozenset(
    {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3", "_rebuild_qtensor"}
)
WRAPPERS = frozenset(
    {
        "_rebuild_parameter",
        "_rebuild_parameter_with_state",
        "build_boollist",
        "build_doublelist",
        "build_intlist",
        "build_tensorlist",
        "restore_type_tag",
    }
)
"""PyTorch's functions whose result is, for our purposes, their first argument."""
ARRAY = "array"
JOBLIB_ARRAY = "NumpyArrayWrapper"
_DTYPE = "NumPy dtype"


@dataclass(frozen=True, slots=True)
class Global:
    """A class or function, known by name only."""

    module: str
    name: str


@dataclass(frozen=True, slots=True)
class Blob:
    """Bytes, or a string too long to read."""

    kind: str
    size: int
    head: bytes


@dataclass(slots=True)
class Composite:
    """A container, or the result of a call."""

    kind: str
    start: int = -1
    """Where the pickle defines it. Met anywhere else, it is only a reference."""
    entries: int = 0
    children: list[Part] = field(default_factory=list)
    items: Sequence[object] = ()
    """A short tuple's values, in case it is a call's arguments."""
    storage: Storage | None = None
    is_atom: bool = False
    """Whether it counts as one object, however many it takes to describe it."""
    is_array: bool = False


@dataclass(frozen=True, slots=True)
class RawArray:
    """One that joblib wrote between the opcodes."""

    kind: str
    size: int | None
    """None if it holds objects."""
    is_padded: bool

    @classmethod
    def of(cls, state: object) -> RawArray:
        items = items_of(state)
        fields = dict(zip(map(key_name, items[::2]), items[1::2], strict=True))
        code, flags, *_ = items_of(fields["dtype"])
        parsed = re.fullmatch(r"(\w)(\d{1,9})", str(code))
        count = math.prod(_shape(fields["shape"]))
        if not (parsed and isinstance(flags, int) and count >= 0):
            raise ValueError(code)
        size = count * int(parsed[2]) * (4 if parsed[1] == "U" else 1)
        kind = _array(fields["dtype"], fields["shape"]).kind
        is_padded = fields.get("numpy_array_alignment_bytes") is not None
        return cls(kind, None if flags & 1 else size, is_padded)


def kind_of(value: object) -> str:
    if isinstance(value, Composite | Blob):
        return value.kind
    if isinstance(value, Global):
        return "class or function"
    return "None" if value is None else type(value).__name__.lower()


def key_name(key: object) -> str:
    if isinstance(key, str):
        return shortened(key) or '[""]'
    return f"[{key}]" if isinstance(key, int) else f"[{kind_of(key)}]"


def items_of(value: object) -> Sequence[object]:
    return value.items if isinstance(value, Composite) else ()


def bytes_per_element(dtype: str) -> int:
    bits = re.search(r"\d{1,3}", dtype)
    return max(int(bits.group()) // 8, 1) if bits else 1


def storage_dtype(storage_class: str) -> str:
    return STORAGE_DTYPES.get(storage_class, "uint8")


def result_of_call(function: object, arguments: object) -> object:
    """What calling `function` would give, as far as its name tells."""
    name = function.name if isinstance(function, Global) else "object"
    values = items_of(arguments)
    first = values[0] if values else None

    if name == "_rebuild_from_type_v2" and len(values) >= 3:
        return _tensor(items_of(values[2]))
    if name in TENSOR_BUILDERS:
        return _tensor(values)
    if name == "encode" and isinstance(first, Blob):
        # How protocol 2 writes bytes.
        return Blob("bytes", first.size, first.head)
    if name == "_load_from_bytes" and isinstance(first, Blob):
        storage_class = re.search(rb"\n(\w+Storage)\n", first.head)
        return Storage(
            storage_dtype(storage_class[1].decode() if storage_class else ""), first.size
        )
    if name == "_reconstruct" and isinstance(function, Global) and "numpy" in function.module:
        return Composite(ARRAY)
    if name == "_frombuffer" and len(values) >= 3:
        return _array(dtype=values[1], shape=values[2])
    if name in ("dtype", "scalar"):
        return Composite(f"NumPy {name}", items=values[:1], is_atom=True)
    if name in WRAPPERS and isinstance(first, Composite) and first.is_array:
        return Composite(first.kind, storage=first.storage, is_atom=True, is_array=True)
    if name == "_reconstructor" and isinstance(first, Global):
        # How protocols 0 and 1 make an instance.
        name = first.name

    result = Composite(kind_of(first) if name in WRAPPERS else shortened(name))
    absorb(result, arguments)
    return result


def set_state(target: Composite, state: object) -> None:
    values = items_of(state)
    if target.kind == ARRAY and len(values) == 5 and kind_of(values[4]) != "list":
        array = _array(dtype=values[2], shape=values[1])
        target.kind, target.is_atom, target.is_array = array.kind, True, True
    elif target.kind == _DTYPE:
        target.items = [*target.items[:1], *values[7:8]]  # Its code, and its flags.
    elif not target.is_atom:
        absorb(target, state)


def absorb(target: Composite, content: object) -> None:
    """Show an object's arguments or state as its own children, as its user thinks of them."""
    if not isinstance(content, Composite):
        return
    children: Sequence[Part] = content.children
    entries = content.entries
    if content.kind == "tuple":
        # Positions among arguments mean nothing to a reader: go straight to the one container.
        containers = [child for child in children if child.entries]
        entries = max((child.entries for child in containers), default=0)
        if len(containers) == 1:
            children = containers[0].children
    target.children += children
    target.entries += entries
    content.children = []


def _shape(value: object) -> list[int]:
    return [length for length in items_of(value) if isinstance(length, int)]


def _array(dtype: object, shape: object) -> Composite:
    code = next((item for item in items_of(dtype) if isinstance(item, str)), "")
    return Composite(f"array {describe_array(code, _shape(shape))}", is_atom=True, is_array=True)


def _tensor(arguments: Sequence[object]) -> Composite:
    tensor = Composite("tensor", is_atom=True, is_array=True)
    if len(arguments) >= 3 and isinstance(storage := arguments[0], Storage):
        # Newer types share an untyped storage, and are named in the seventh argument.
        named = arguments[6] if len(arguments) > 6 else None
        dtype = named.name if isinstance(named, Global) else storage.dtype
        shape = _shape(arguments[2])
        storage.used += max(math.prod(shape), 0) * bytes_per_element(dtype)
        tensor.kind = f"tensor {describe_array(dtype, shape)}"
        tensor.storage = storage
    return tensor

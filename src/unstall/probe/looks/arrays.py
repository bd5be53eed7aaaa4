"""The layout of NumPy's and the frameworks' arrays, and statistics of those on the host.

Content is read through /proc/self/mem, so memory that has been unmapped gives nothing, not a crash.
"""

from __future__ import annotations

import sys

from .. import native
from . import variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WHOLE_BYTES = 32 << 10
"""Up to this size all of an array is read. Of a larger one, evenly spread windows."""
WINDOWS = 16
NARROWEST_PADDED = 24
MOST_ROWS = 64
LONGEST_ROW = 64 << 10
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}
_OTHER_KINDS = {"O": "object", "U": "str", "S": "bytes"}
_FORMATS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_memory: list[native.SystemFile] = []


class Array:
    def __init__(self, shape: Any, dtype: str, item_size: int) -> None:
        self.shape: tuple[int, ...] = tuple(shape)
        self.dtype = dtype
        self.item_size = item_size
        self.size = item_size
        for length in self.shape:
            self.size *= length
        self.device = "cpu"
        self.has_graph = False
        self.address = 0
        """0 if the content is out of reach."""
        self.strides: tuple[int, ...] = ()
        """In bytes; empty if the rows simply follow each other."""
        self.owner = self.owner_size = 0
        """The address and the size of the memory that a view keeps alive."""

    @property
    def is_column_major(self) -> bool:
        return len(self.strides) == 2 and self.strides[0] == self.item_size < self.strides[1]

    def content(self) -> bytes:
        reach = [(length - 1) * step for length, step in zip(self.shape, self.strides)]
        start = self.address + sum(it for it in reach if it < 0)
        extent = sum(map(abs, reach)) + self.item_size if self.strides else self.size
        if not self.address or not self.size:
            return b""
        if extent <= WHOLE_BYTES:
            return _read(start, extent)
        width = WHOLE_BYTES // WINDOWS
        offsets = ((extent - width) * it // (WINDOWS - 1) // 16 * 16 for it in range(WINDOWS))
        return b"".join(_read(start + offset, width) for offset in offsets)

    def zero_share(self) -> float | None:
        data = self.content()
        if not data or self.item_size not in _FORMATS or len(data) % self.item_size:
            return None
        numbers = memoryview(data).cast(_FORMATS[self.item_size])  # type: ignore[call-overload]
        sample: list[int] = numbers[:: len(numbers) // 1000 | 1].tolist()
        return sample.count(0) / len(sample)

    def middle(self, size: int) -> bytes:
        size = min(size, self.size)
        is_plain = self.address and not self.strides
        return _read(self.address + (self.size - size) // 2, size) if is_plain else b""

    def some_rows(self) -> list[bytes]:
        """Evenly spread. Of a very long row, the middle."""
        if self.strides or not self.address or not self.size or len(self.shape) < 2:
            return []
        rows = self.shape[0]
        row_size = self.size // rows
        size = row_size if row_size <= LONGEST_ROW else WHOLE_BYTES // 4
        count = min(rows, MOST_ROWS, 8 * WHOLE_BYTES // size)
        first = self.address + (row_size - size) // 2
        sampled = [_read(first + rows * it // count * row_size, size) for it in range(count)]
        return sampled if all(len(row) == size for row in sampled) else []

    def padding(self) -> tuple[float, float] | None:
        """For a batch of sequences: the share that pads even the longest, and that pads any."""
        if len(self.shape) not in (2, 3) or self.shape[1] < NARROWEST_PADDED or not self.size:
            return None
        rows, width = self.shape[:2]
        row_size = self.size // rows
        sampled = self.some_rows() if row_size <= LONGEST_ROW else []
        if not sampled:
            return None
        step = row_size // width
        best = [0]
        for edge in (slice(-step, None), slice(step)):
            ends = [row[edge] for row in sampled]
            is_ids = "int" in self.dtype and len(self.shape) == 2
            filler = max(ends, key=ends.count) if is_ids else bytes(step)
            runs = [_run_of(filler, row, edge.stop is None) for row in sampled]
            if min(runs) < width and sum(runs) > sum(best):
                best = runs
        return min(best) / width, sum(best) / len(best) / width


def _run_of(filler: bytes, row: bytes, at_end: bool) -> int:
    matches = row.endswith if at_end else row.startswith
    low, high = 0, len(row) // len(filler)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if matches(filler * middle) else (low, middle - 1)
    return low


def array_of(value: Any) -> Array | None:
    kind = type(value)
    ndarray = _exported("numpy", "ndarray")
    if ndarray is not None and issubclass(kind, ndarray):
        return _of_numpy(ndarray, value)
    if kind is _exported("torch", "Tensor") or kind is _exported("torch.nn.parameter", "Parameter"):
        return _of_torch(sys.modules["torch"], value)
    if kind is _exported("jax._src.array", "ArrayImpl"):
        return _out_of_reach(value.aval.shape, str(value.aval.dtype), value.aval.dtype.itemsize)
    if kind is _exported("tensorflow.python.framework.ops", "EagerTensor"):
        return _out_of_reach(value._shape_tuple(), value.dtype.name, value.dtype.size)
    return None


def columns_of(value: object) -> tuple[tuple[int, ...], list[Any]] | None:
    """The shape of a pandas table, and the arrays that hold it."""
    base = _exported("pandas.core.generic", "NDFrame")
    if base is None or not issubclass(type(value), base):
        return None
    manager = variables.attribute(value, "_mgr")
    blocks = [block.values for block in manager.blocks[:16]]
    shape = tuple(len(axis) for axis in reversed(manager.axes))
    return shape, [variables.attributes_of(it).get("_ndarray", it) for it in blocks]


def _exported(module: str, name: str) -> Any:
    return variables.attributes_of(sys.modules.get(module)).get(name)


def _out_of_reach(shape: Any, dtype: str, item_size: int) -> Array:
    array = Array(shape, dtype, item_size)
    array.device = ""
    return array


def _of_numpy(ndarray: Any, value: Any) -> Array:
    def field(name: str, of: Any) -> Any:
        return vars(ndarray)[name].__get__(of)  # A subclass may have its own.

    dtype = field("dtype", value)
    name = _OTHER_KINDS.get(dtype.kind, "other")
    if dtype.kind in _KINDS:
        name = _KINDS[dtype.kind] + str(8 * dtype.itemsize) * (dtype.kind != "b")
    array = Array(field("shape", value), name, dtype.itemsize)
    interface = field("__array_interface__", value)
    array.address, array.strides = interface["data"][0], interface["strides"] or ()
    base = field("base", value)
    owner = array_of(base) if base is not None else None
    if owner is not None:
        array.owner = owner.owner or owner.address
        array.owner_size = owner.owner_size or owner.size
    return array


def _of_torch(torch: Any, tensor: Any) -> Array | None:
    if torch._C._is_tracing():
        return None  # The tracer would record the questions.
    with torch._C.DisableTorchFunction():
        if tensor.is_nested:
            return None
        array = Array(tensor.shape, str(tensor.dtype).partition(".")[2], tensor.element_size())
        array.device = tensor.device.type
        array.has_graph = tensor.requires_grad and not tensor.is_leaf
        if tensor.layout != torch.strided:
            array.size = 0
        elif array.device == "cpu" and torch._C._has_storage(tensor):
            storage = tensor.untyped_storage()
            try:
                array.owner, array.owner_size = storage.data_ptr(), storage.nbytes()
            except RuntimeError:
                return None  # It stands for a tensor while PyTorch 2.1 exports a program.
            array.address = tensor.data_ptr()
            if not tensor.is_contiguous():
                array.strides = tuple(step * array.item_size for step in tensor.stride())
    return array


def _read(address: int, size: int) -> bytes:
    if not _memory:
        _memory.append(native.SystemFile("/proc/self/mem"))
    return _memory[0].read(size, address)


def forget() -> None:
    """After a fork, the open file still shows the parent's memory."""
    while _memory:
        _memory.pop().close()

"""Follows a pickle's opcodes with stand-in values. Nothing it names is imported or called.

Three running totals advance as the walk goes: bytes, objects and bytes of arrays. Each value on
the stack remembers them as they stood where it began, so its own figures are the difference from
where the next one begins. A value that is shared counts once, where it is defined.
"""

from __future__ import annotations

import pickle as op  # For the names of the opcodes only.
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unstall.artifacts import pickle_values as values
from unstall.artifacts.parts import Part, Storage, UnreadableError, is_worth_keeping
from unstall.artifacts.pickle_input import PickleInput
from unstall.artifacts.pickle_values import Blob, Composite, Global
from unstall.artifacts.spans import Span

LONGEST_ARGUMENTS = 64
PICKLE_START = re.compile(
    rb"\x80[\x02-\x05]"  # Protocol 2 and later say so.
    rb"|\(*(?:[}\]]q[\x00\x01]|\([dl]p[01]\n|c[\w.]+\n\w+\n(?:p[01]\n|q[\x00\x01]))"
)

Entry = tuple[object, int, int, int]
"""A value, and the totals of bytes, objects and array bytes where it began."""


@dataclass(frozen=True, slots=True)
class Walked:
    root: Part
    length: int
    """The bytes of the pickle itself. The root's size adds the storages it refers to."""
    storages: Mapping[str, Storage]
    is_tidy: bool
    """It left nothing on the stack but its root."""
    has_raw_arrays: bool


def walk_pickle(span: Span, storage_sizes: Mapping[str, int] | None = None) -> Walked:
    """Read the pickle at the start of `span`. An archive passes the sizes of its storages."""
    return _Walk(span, storage_sizes).run()


class _Walk:
    def __init__(self, span: Span, storage_sizes: Mapping[str, int] | None) -> None:
        self.span = span
        self.input = PickleInput(span)
        self.has_raw_arrays = self.is_inner = False
        self.storage_sizes = storage_sizes
        self.storages: dict[str, Storage] = {}
        self.stack: list[Entry] = []
        self.marks: list[tuple[int, Entry]] = []
        self.memo: dict[int, object] = {}
        self.position = 0
        self.stored_outside = 0
        self.objects = 0
        self.array_size = 0

    def run(self) -> Walked:
        source = self.input
        scalars = self._scalar_readers()
        actions = self._actions()
        while True:
            offset = source.offset
            self.position = offset + self.stored_outside
            opcode = source.take(1)
            try:
                if read := scalars.get(opcode):
                    self.push(read())
                elif act := actions.get(opcode):
                    act()
                elif opcode == op.STOP:
                    root = self.part("", self.stack[-1], self.here())
                    root.size = source.offset + self.stored_outside
                    is_tidy = len(self.stack) == 1 and not self.marks
                    return Walked(root, source.offset, self.storages, is_tidy, self.has_raw_arrays)
                else:
                    raise ValueError(opcode)
            except (LookupError, ValueError):
                raise UnreadableError(
                    f"the pickle is damaged: opcode 0x{opcode.hex()} at byte {offset:,} "
                    "does not belong there"
                ) from None

    def _scalar_readers(self) -> dict[bytes, Callable[[], object]]:
        """The opcodes that push one value and take nothing from the stack."""
        source, memo = self.input, self.memo
        unsigned, text, blob, line = source.unsigned, source.text, source.blob, source.line
        return {
            op.NONE: lambda: None,
            op.NEWTRUE: lambda: True,
            op.NEWFALSE: lambda: False,
            op.BININT1: lambda: unsigned(1),
            op.BININT2: lambda: unsigned(2),
            op.BININT: lambda: int.from_bytes(source.take(4), "little", signed=True),
            op.LONG1: lambda: source.integer(unsigned(1)),
            op.LONG4: lambda: source.integer(unsigned(4)),
            op.INT: lambda: _number(line()),
            op.LONG: lambda: _number(line()),
            op.BINFLOAT: lambda: blob("float", 8),
            op.FLOAT: lambda: Blob("float", len(str(line())), b""),
            op.SHORT_BINUNICODE: lambda: text(unsigned(1)),
            op.BINUNICODE: lambda: text(unsigned(4)),
            op.BINUNICODE8: lambda: text(unsigned(8)),
            op.SHORT_BINSTRING: lambda: text(unsigned(1)),
            op.BINSTRING: lambda: text(unsigned(4)),
            op.UNICODE: line,
            op.STRING: lambda: _unquoted(line()),
            op.SHORT_BINBYTES: lambda: blob("bytes", unsigned(1)),
            op.BINBYTES: lambda: blob("bytes", unsigned(4)),
            op.BINBYTES8: lambda: blob("bytes", unsigned(8)),
            op.BYTEARRAY8: lambda: blob("bytearray", unsigned(8)),
            op.NEXT_BUFFER: lambda: blob("out-of-band buffer", 0),
            op.EMPTY_DICT: lambda: Composite("dict", self.position),
            op.EMPTY_LIST: lambda: Composite("list", self.position),
            op.EMPTY_SET: lambda: Composite("set", self.position),
            op.EMPTY_TUPLE: lambda: Composite("tuple", self.position),
            op.GLOBAL: lambda: _global(line(), line()),
            op.EXT1: lambda: _global("", unsigned(1)),
            op.EXT2: lambda: _global("", unsigned(2)),
            op.EXT4: lambda: _global("", unsigned(4)),
            op.PERSID: line,
            op.GET: lambda: memo[_number(line())],
            op.BINGET: lambda: memo[unsigned(1)],
            op.LONG_BINGET: lambda: memo[unsigned(4)],
        }

    def _actions(self) -> dict[bytes, Callable[[], object]]:
        source, stack = self.input, self.stack
        return {
            op.PROTO: lambda: source.take(1),
            op.FRAME: lambda: source.take(8),
            op.READONLY_BUFFER: lambda: None,
            op.MARK: lambda: self.marks.append((len(stack), self.here())),
            op.POP: self.pop,
            op.POP_MARK: self.pop_to_mark,
            op.DUP: lambda: self.push(stack[-1][0]),
            op.MEMOIZE: lambda: self.remember(len(self.memo)),
            op.PUT: lambda: self.remember(_number(source.line())),
            op.BINPUT: lambda: self.remember(source.unsigned(1)),
            op.LONG_BINPUT: lambda: self.remember(source.unsigned(4)),
            op.APPEND: lambda: self.add_items(self.pop_last(1)),
            op.APPENDS: lambda: self.add_items(self.pop_to_mark()[1]),
            op.ADDITEMS: lambda: self.add_items(self.pop_to_mark()[1]),
            op.SETITEM: lambda: self.add_pairs(self.pop_last(2)),
            op.SETITEMS: lambda: self.add_pairs(self.pop_to_mark()[1]),
            op.TUPLE1: lambda: self.make_short_tuple(1),
            op.TUPLE2: lambda: self.make_short_tuple(2),
            op.TUPLE3: lambda: self.make_short_tuple(3),
            op.TUPLE: lambda: self.make("tuple", *self.pop_to_mark()),
            op.LIST: lambda: self.make("list", *self.pop_to_mark()),
            op.FROZENSET: lambda: self.make("frozenset", *self.pop_to_mark()),
            op.DICT: lambda: self.make("dict", *self.pop_to_mark()),
            op.STACK_GLOBAL: self.make_global,
            op.REDUCE: lambda: self.call(2),
            op.NEWOBJ: lambda: self.call(2),
            op.NEWOBJ_EX: lambda: self.call(3),
            op.INST: lambda: self.make_instance(_global(source.line(), source.line()).name),
            op.OBJ: lambda: self.make_instance("object"),
            op.BUILD: self.build,
            op.BINPERSID: self.refer_to_storage,
        }

    def here(self) -> Entry:
        return None, self.position, self.objects, self.array_size

    def push(self, value: object) -> None:
        self.stack.append((value, self.position, self.objects, self.array_size))
        self.objects += 1

    def push_from(self, beginning: Entry, value: object) -> None:
        """Push a value that was made out of everything since `beginning`."""
        _, start, objects, array_size = beginning
        self.stack.append((value, start, objects, array_size))
        if not isinstance(value, Composite) or value.is_atom:
            self.objects = objects + 1
        if isinstance(value, Composite):
            value.start = start
            if value.is_array:
                self.array_size = array_size + self.position - start

    def remember(self, index: int) -> None:
        self.memo[index] = self.stack[-1][0]

    def pop(self) -> None:
        if self.marks and self.marks[-1][0] == len(self.stack):
            self.marks.pop()
        else:
            self.stack.pop()

    def pop_last(self, count: int) -> list[Entry]:
        if not 0 <= count <= len(self.stack):
            raise IndexError(count)
        height = len(self.stack) - count
        entries = self.stack[height:]
        del self.stack[height:]
        return entries

    def pop_to_mark(self) -> tuple[Entry, list[Entry]]:
        height, mark = self.marks.pop()
        return mark, self.pop_last(len(self.stack) - height)

    def target(self) -> Composite:
        value = self.stack[-1][0]
        if not isinstance(value, Composite):
            raise ValueError(value)
        return value

    def part(self, name: str, entry: Entry, following: Entry, first: Entry | None = None) -> Part:
        """The Part for `entry`, measured from `first` if it has a key before it."""
        value = entry[0]
        _, start, objects, array_size = first or entry
        part = Part(
            name,
            values.kind_of(value),
            size=following[1] - start,
            objects=following[2] - objects,
            array_size=following[3] - array_size,
        )
        if isinstance(value, Composite) and value.start == entry[1]:
            part.entries, part.children, part.storage = value.entries, value.children, value.storage
            value.children = []
        return part

    def add_items(self, entries: list[Entry]) -> None:
        target = self.target()
        bounds = [*entries[1:], self.here()]
        for index, (entry, following) in enumerate(zip(entries, bounds, strict=False)):
            value = entry[0]
            # A small number or string with no name is never worth a line of the tree.
            kept = len(target.children) if isinstance(value, Composite) else LONGEST_ARGUMENTS
            if is_worth_keeping(kept, following[1] - entry[1], following[2] - entry[2]):
                target.children.append(self.part(f"[{target.entries + index}]", entry, following))
            else:
                _forget_children(value)
        target.entries += len(entries)

    def add_pairs(self, entries: list[Entry]) -> None:
        target = self.target()
        if values.kind_of(self.stack[-2:][0][0]) == values.JOBLIB_ARRAY:
            target.items = [*target.items, *(entry[0] for entry in entries)]
        bounds = [*entries[2::2], self.here()] if entries else []
        for key, entry, following in zip(entries[::2], entries[1::2], bounds, strict=True):
            size, objects = following[1] - key[1], following[2] - key[2]
            if is_worth_keeping(len(target.children), size, objects):
                target.children.append(self.part(values.key_name(key[0]), entry, following, key))
            else:
                _forget_children(entry[0])
        target.entries += len(bounds)

    def make(self, kind: str, beginning: Entry, entries: list[Entry]) -> None:
        made = Composite(kind)
        if len(entries) <= LONGEST_ARGUMENTS:
            made.items = [entry[0] for entry in entries]
        self.push_from(beginning, made)
        (self.add_pairs if kind == "dict" else self.add_items)(entries)
        self.objects += 1

    def make_short_tuple(self, length: int) -> None:
        entries = self.pop_last(length)
        self.make("tuple", entries[0], entries)

    def make_instance(self, class_name: str) -> None:
        self.make(values.key_name(class_name), *self.pop_to_mark())

    def make_global(self) -> None:
        module, name = self.pop_last(2)
        self.push_from(module, _global(module[0], name[0]))

    def call(self, operands: int) -> None:
        function, arguments, *_ = self.pop_last(operands)
        self.push_from(function, values.result_of_call(function[0], arguments[0]))

    def build(self) -> None:
        state = self.stack.pop()[0]
        target = self.target()
        if target.kind == values.JOBLIB_ARRAY:
            self.pass_raw_array(target, values.RawArray.of(state))
        else:
            values.set_state(target, state)
        if target.start == self.stack[-1][1]:
            self.push_from(self.stack.pop(), target)

    def pass_raw_array(self, target: Composite, array: values.RawArray) -> None:
        """joblib follows an array's description with its bytes, or with a pickle of its objects."""
        source, self.has_raw_arrays = self.input, True
        target.kind = array.kind
        if array.size is None:
            if self.is_inner:
                raise ValueError(array)
            inner = _Walk(self.span.slice(source.offset), None)
            inner.is_inner = True
            walked = inner.run()
            self.span.stream.seek(self.span.start + source.offset)
            source.blob("pickle", walked.length)
            target.entries, target.children = walked.root.entries, list(walked.root.children)
            self.objects += walked.root.objects
            self.array_size += walked.root.array_size
        else:
            source.take(source.unsigned(1) if array.is_padded else 0)
            source.blob("bytes", array.size)
            target.is_atom = target.is_array = True
        self.position = source.offset + self.stored_outside

    def refer_to_storage(self) -> None:
        """PyTorch keeps tensor data outside the pickle, under an id with its type and length."""
        entry = self.stack.pop()
        match values.items_of(entry[0]):
            case ["storage", Global(name=storage_class), str(key), _, int(length), *_]:
                if key not in self.storages:
                    self.add_storage(key, values.storage_dtype(storage_class), length)
                self.push_from(entry, self.storages[key])
            case _:
                self.push_from(entry, Composite("persistent object", is_atom=True))

    def add_storage(self, key: str, dtype: str, length: int) -> None:
        if self.storage_sizes is None:
            size = max(length, 0) * values.bytes_per_element(dtype)
        elif key in self.storage_sizes:
            size = self.storage_sizes[key]
        else:
            raise UnreadableError(f"the archive is damaged: it lacks the tensor data {key!a}")
        self.storages[key] = Storage(dtype, size)
        self.stored_outside += size


def _forget_children(value: object) -> None:
    """The memo keeps every container alive until the end, so let it keep no more than that."""
    if isinstance(value, Composite):
        value.children.clear()


def _number(line: str | Blob) -> int:
    return int(line.rstrip("L")) if isinstance(line, str) and len(line) < 22 else 0


def _unquoted(line: str | Blob) -> str | Blob:
    return line[1:-1] if isinstance(line, str) else line


def _global(module: object, name: object) -> Global:
    return Global(
        module if isinstance(module, str) else "", name if isinstance(name, str) else "object"
    )

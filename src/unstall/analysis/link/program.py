"""A project's modules, classes, functions and operations. Bodies are decoded on first use."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from unstall.analysis.link import edits
from unstall.analysis.lower.ir import (
    Body,
    ClassHead,
    FunctionHead,
    In,
    Is,
    LoweredFile,
    Operation,
    Region,
)

_NAMED, _IMPORT = (Is.ATTR, Is.NAME), Is.IMPORT
_TEST_FOLDERS = {"test", "testing", "tests", "unittest", "unittests"}


def _position(field: int) -> Any:
    return property(lambda op: op.function.positions[5 * op.index + field])


class Op(Operation):
    """An operation that knows its function, and through that its operands and users."""

    function: Function = None  # type: ignore[assignment]  # set on decoding

    line: ClassVar[int] = _position(0)
    column: ClassVar[int] = _position(1)
    end_line: ClassVar[int] = _position(2)
    end_column: ClassVar[int] = _position(3)
    statement: ClassVar[int] = _position(4)
    """The line on which its statement starts."""

    def __repr__(self) -> str:
        return f"<op {self.index} kind {self.kind} {self.name!r} at line {self.line}>"

    def arg(self, position: int) -> Op:
        return self.function.ops[self.args[position]]

    @property
    def literal(self) -> object:
        return self.name if self.kind == Is.CONST else None

    @property
    def operands(self) -> list[Op]:
        ops = self.function.ops
        return [ops[it] for it in self.args]

    @property
    def users(self) -> list[Op]:
        return self.function.users[self.index]

    @property
    def positional(self) -> list[Op]:
        """A call's positional arguments."""
        return self.operands[1 : len(self.args) - len(self.name)]

    @property
    def keywords(self) -> dict[str, Op]:
        """A call's keyword arguments."""
        return dict(zip(self.name, self.operands[len(self.args) - len(self.name) :], strict=True))

    def argument(self, position: int | None, *keywords: str) -> Op | None:
        """A call's argument, given by position or under one of these keywords."""
        if position is not None and position + 1 < len(self.args) - len(self.name):
            return self.arg(position + 1)
        for keyword in keywords:
            if keyword in self.name:
                return self.arg(self.name.index(keyword) - len(self.name))
        return None

    @property
    def receiver(self) -> Op | None:
        """The object whose method a call invokes."""
        if self.kind != Is.CALL:
            return None
        callee = self.function.ops[self.args[0]]
        return callee.arg(0) if callee.kind == Is.ATTR else None

    @property
    def method(self) -> str:
        """The attribute that a call invokes, or "" for anything else."""
        if self.kind != Is.CALL:
            return ""
        callee = self.function.ops[self.args[0]]
        return callee.name if callee.kind == Is.ATTR else ""

    @property
    def spelling(self) -> str:
        """The last name that the source gives this value."""
        if self.kind in (Is.ATTR, Is.NAME):
            return self.name  # type: ignore[no-any-return]
        if self.kind == Is.IMPORT:
            return self.name.rpartition(".")[2]  # type: ignore[no-any-return]
        return self.label


class Function:
    """A function, a lambda or a file's top level."""

    def __init__(self, module: Module, number: int) -> None:
        self.module = module
        self.number = number
        self.head = module.lowered.functions[number]
        self.name = self.head.name
        self._of_kind: dict[int, list[Op]] = {}

    def __repr__(self) -> str:
        return f"<function {self.qualified_name}>"

    @cached_property
    def body(self) -> Body[Op]:
        body = decode_body(self.head.body)
        for op in body.ops:
            op.function = self
        return body

    @property
    def positions(self) -> memoryview:
        return memoryview(self.head.positions).cast("I")

    def move(self, head: FunctionHead) -> bool:
        """Take a new place in the file. Gives False if the function now does something else."""
        if head.body != self.head.body:
            new = decode_body(head.body)
            if not edits.keeps_work(self.body, new):
                return False
            for region, placed_region in zip(self.body.regions, new.regions, strict=True):
                region.line = placed_region.line
        old, self.head = self.head, head
        return edits.keeps_signature(old, head)

    def release(self) -> None:
        """Break the cycles by hand: operations are too many for the garbage collector to track."""
        vars(self).clear()

    @cached_property
    def ops(self) -> list[Op]:
        return self.body.ops

    @cached_property
    def regions(self) -> list[Region]:
        return self.body.regions

    @property
    def parent(self) -> Function | None:
        return self.module.function(self.head.parent) if self.number else None

    @property
    def owner(self) -> Class | None:
        return self.module.cls(self.head.owner) if self.head.owner >= 0 else None

    @property
    def closure(self) -> Op | None:
        """The operation that creates this function."""
        head = self.head
        return self.module.function(head.parent).ops[head.closure] if self.number else None

    @cached_property
    def scope(self) -> str:
        """The dotted name within its file."""
        outer = self.owner or self.parent
        return f"{outer.scope}.{self.name}" if outer and outer.scope else self.name

    @property
    def qualified_name(self) -> str:
        return f"{self.module.name}.{self.scope}"

    @cached_property
    def parameters(self) -> list[Op]:
        count = next((op.index for op in self.ops if op.kind != Is.PARAM), len(self.ops))
        return self.ops[:count]

    @cached_property
    def calls(self) -> list[Op]:
        return self.of_kind(Is.CALL)

    @cached_property
    def calls_by_spelling(self) -> Mapping[str, list[Op]]:
        calls = defaultdict(list)
        for call in self.calls:
            calls[self.ops[call.args[0]].spelling].append(call)
        return calls

    @cached_property
    def results(self) -> list[Op]:
        """The values that it returns, or yields if it is a generator."""
        kind = Is.YIELD if self.head.is_generator else Is.RETURN
        return [op.arg(0) for op in self.of_kind(kind) if op.args]

    @cached_property
    def loops(self) -> list[Region]:
        return [region for region in self.regions if region.kind in In.LOOPS]

    def mentions(self, *names: str) -> bool:
        """Whether it uses any of these names or marks. Its body is not decoded for this."""
        table, number = self.module.lowered.mentions, self.number
        for name in names:
            users = table.get(name)
            if users and users[bisect(users, number) - 1] == number:
                return True
        return False

    def loads_of(self, name: str) -> Sequence[Op]:
        """The attributes, variables and imports that have this name."""
        return self._loads.get(name, ())

    @cached_property
    def _loads(self) -> Mapping[str, list[Op]]:
        loads = defaultdict(list)
        for op in self.ops:
            kind = op.kind
            if kind in _NAMED:
                loads[op.name].append(op)
            elif kind == _IMPORT:
                for name in {op.label, op.spelling}:
                    loads[name].append(op)
        return loads

    def of_kind(self, kind: int) -> list[Op]:
        if kind not in self._of_kind:
            self._of_kind[kind] = [op for op in self.ops if op.kind == kind]
        return self._of_kind[kind]

    def inside(self, region: Region) -> list[Op]:
        return self.ops[region.start : region.end]

    def around(self, op: Op) -> Iterator[Region]:
        """The regions that hold an operation, innermost first."""
        region = self.regions[op.region]
        while region.parent >= 0:
            yield region
            region = self.regions[region.parent]

    def loops_around(self, op: Op) -> list[Loop]:
        return [Loop(self, region) for region in self.around(op) if region.kind in In.LOOPS]

    @cached_property
    def users(self) -> Sequence[list[Op]]:
        users: list[list[Op]] = [[] for _ in self.ops]
        for op in self.ops:
            for operand in op.args:
                users[operand].append(op)
        return users

    @cached_property
    def is_test(self) -> bool:
        outermost = self.scope.partition(".")[0]
        is_test_class = outermost.startswith("Test") and self.name.startswith("test")
        return self.module.is_test or is_test_class


class Loop(NamedTuple):
    function: Function
    region: Region

    @property
    def subject(self) -> Op:
        """The element of one round, or the condition of a `while`."""
        return self.function.ops[self.region.subject]

    @property
    def ops(self) -> list[Op]:
        return self.function.inside(self.region)

    @property
    def calls(self) -> list[Op]:
        return [op for op in self.ops if op.kind == Is.CALL]

    def holds(self, op: Op) -> bool:
        return op.function is self.function and self.region.holds(op)


class Class:
    def __init__(self, module: Module, number: int) -> None:
        self.module = module
        self.number = number
        self.head: ClassHead = module.lowered.classes[number]
        self.name = self.head.name

    def __repr__(self) -> str:
        return f"<class {self.qualified_name}>"

    @property
    def function(self) -> Function:
        """Where the class statement runs."""
        return self.module.function(self.head.function)

    @property
    def op(self) -> Op:
        return self.function.ops[self.head.op]

    @property
    def scope(self) -> str:
        return f"{self.function.scope}.{self.name}".lstrip(".")

    @property
    def qualified_name(self) -> str:
        return f"{self.module.name}.{self.scope}"

    def member(self, name: str) -> Op | None:
        """What the class's own body binds to this name."""
        return self.module.binding(name, self)


class Reading(msgspec.Struct, array_like=True, gc=False):
    """All that a slice's outcome can owe to one file, beside its classes and imports."""

    functions: list[int]
    names: list[str]
    """Those whose binding, or whose uses, were looked up."""


class Module:
    def __init__(self, path: Path, location: str, name: str, lowered: LoweredFile) -> None:
        self.path = path
        self.location = location
        """Its path from the project's root, without the suffix or a final `__init__`."""
        self.name = name
        self.lowered = lowered
        self.is_package = path.stem == "__init__"
        self.directory = location if self.is_package else location.rpartition("/")[0]
        self._functions: dict[int, Function] = {}
        self._classes: dict[int, Class] = {}
        self._names_asked: set[str] = set()
        self.note: Callable[[Hashable], None] | None = None
        """In a live analysis, learns of each function and name that is looked up here."""

    @property
    def reading(self) -> Reading | None:
        """What the analysis has looked at since `start_over`, if anything."""
        if not (self._functions or self._classes or self._names_asked):
            return None
        return Reading(list(self._functions), list(self._names_asked))

    def start_over(self) -> None:
        for function in self._functions.values():
            function.release()
        self._functions, self._classes, self._names_asked = {}, {}, set()

    def revise(self, lowered: LoweredFile) -> list[Hashable]:
        """Take the file's new version. Gives what `note` was told of, and no longer holds."""
        old, self.lowered, was_test = self.lowered, lowered, self.is_test
        for derived in ("is_test", "_homes", "_spans", "_by_base"):
            vars(self).pop(derived, None)
        is_alike = edits.keeps_outline(old, lowered) and was_test == self.is_test
        names = [
            name
            for name in self._names_asked
            if not is_alike or old.mentions.get(name) != lowered.mentions.get(name)
        ]
        numbers = [
            number
            for number, function in self._functions.items()
            if not (is_alike and function.move(lowered.functions[number]))
        ]
        for number in numbers:
            self._functions.pop(number).release()
        if is_alike:
            for number, cls in self._classes.items():
                cls.head = lowered.classes[number]
            return [(self, key) for key in (*names, *numbers)]
        self._classes = {}
        return [self, *((self, key) for key in (*names, *numbers))]

    def function(self, number: int) -> Function:
        if self.note:
            self.note((self, number))
        if number not in self._functions:
            self._functions[number] = Function(self, number)
        return self._functions[number]

    def cls(self, number: int) -> Class:
        if self.note:
            self.note(self)
        if number not in self._classes:
            self._classes[number] = Class(self, number)
        return self._classes[number]

    @property
    def top(self) -> Function:
        return self.function(0)

    def binding(self, name: str, cls: Class | None = None) -> Op | None:
        """What the top level, or a class's own body, binds to this name."""
        self._names_asked.add(name)
        scope = cls.function if cls else self.top
        index = (scope.body.members[cls.number] if cls else scope.body.bindings).get(name)
        return None if index is None else scope.ops[index]

    def mentions(self, *names: str) -> bool:
        """Whether any of its code uses one of these names or marks."""
        return any(map(self.numbers_mentioning, names))

    def mentioning(self, name: str) -> list[Function]:
        return list(map(self.function, self.numbers_mentioning(name)))

    def using(self, name: str, cls: Class) -> list[int]:
        """The methods of a class that mention a name, and the functions within them."""
        if not (numbers := self.numbers_mentioning(name)):
            return []
        first, last = self._spans[cls.number]
        within = numbers[bisect(numbers, first - 1) : bisect(numbers, last)]
        return [number for number in within if self._homes[number] == cls.number]

    def classes_using(self, name: str) -> list[Class]:
        homes = dict.fromkeys(self._homes[number] for number in self.numbers_mentioning(name))
        return [self.cls(home) for home in homes if home >= 0]

    @cached_property
    def _homes(self) -> list[int]:
        homes: list[int] = []
        for head in self.lowered.functions:
            homes.append(homes[head.parent] if head.owner < 0 <= head.parent else head.owner)
        return homes

    @cached_property
    def _spans(self) -> Mapping[int, tuple[int, int]]:
        spans: defaultdict[int, tuple[int, int]] = defaultdict(lambda: (0, -1))
        for number, home in enumerate(self._homes):
            spans[home] = (spans[home][0] or number, number)
        return spans

    def extending(self, spellings: Iterable[str]) -> list[Class]:
        """The classes with a base that is spelled so."""
        if self.note:
            self.note(self)
        return [self.cls(number) for it in spellings for number in self._by_base.get(it, ())]

    @cached_property
    def _by_base(self) -> Mapping[str, list[int]]:
        numbers = defaultdict(list)
        for number, head in enumerate(self.lowered.classes):
            for spelling in head.base_spellings:
                numbers[spelling].append(number)
        return numbers

    def numbers_mentioning(self, name: str) -> Sequence[int]:
        self._names_asked.add(name)
        if self.note:
            self.note((self, name))
        return self.lowered.mentions.get(name, ())

    @cached_property
    def is_test(self) -> bool:
        stem = self.path.stem
        is_named_so = stem.startswith("test_") or stem.endswith(("_test", "_tests"))
        # An evaluation script is often called test_something too, but it has no test runner.
        has_runner = not {"pytest", "unittest", "absl"}.isdisjoint(self.lowered.imported_roots)
        has_cases = any(
            head.name.startswith("test") and head.name != "test" for head in self.lowered.functions
        )
        is_script = "__name__" in self.lowered.mentions and "TestCase" not in self.lowered.mentions
        return (
            stem == "conftest"
            or not _TEST_FOLDERS.isdisjoint(self.directory.split("/"))
            or (is_named_so and (has_runner or (has_cases and not is_script)))
        )


decode_body = msgspec.msgpack.Decoder(Body[Op]).decode

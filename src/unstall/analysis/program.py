"""A project's modules, classes and functions. Bodies are decoded on first use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from unstall.analysis.ir import Body, ClassHead, In, Is, LoweredFile, Op, Region

_decode_body = msgspec.msgpack.Decoder(Body).decode
_NAMED, _IMPORT = (Is.ATTR, Is.NAME), Is.IMPORT
_TEST_FOLDERS = {"test", "testing", "tests", "unittest", "unittests"}


class Function:
    """A function, a lambda or a file's top level."""

    def __init__(self, module: Module, number: int) -> None:
        self.module = module
        self.number = number
        self.head = module.lowered.functions[number]
        self.name = self.head.name

    def __repr__(self) -> str:
        return f"<function {self.qualified_name}>"

    @cached_property
    def body(self) -> Body:
        body = _decode_body(self.head.body)
        for index, op in enumerate(body.ops):
            op.index = index
            op.function = self
        return body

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
        return self.parent.ops[self.head.closure] if self.parent else None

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
        table = self.module.lowered.mentions
        return any(self.number in table.get(name, ()) for name in names)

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
        return [op for op in self.ops if op.kind == kind]

    def inside(self, region: Region) -> list[Op]:
        return self.ops[region.start : region.end]

    def around(self, op: Op) -> Iterator[Region]:
        """The regions that hold an operation, innermost first."""
        region = self.regions[op.region]
        while region.parent >= 0:
            yield region
            region = self.regions[region.parent]

    def loops_around(self, op: Op) -> list[Region]:
        return [region for region in self.around(op) if region.kind in In.LOOPS]

    def users(self, op: Op) -> list[Op]:
        return self._users.get(op.index, [])

    @cached_property
    def _users(self) -> dict[int, list[Op]]:
        users: dict[int, list[Op]] = {}
        for op in self.ops:
            for operand in op.args:
                if operand in users:
                    users[operand].append(op)
                else:
                    users[operand] = [op]
        return users

    @cached_property
    def is_test(self) -> bool:
        outermost = self.scope.partition(".")[0]
        is_test_class = outermost.startswith("Test") and self.name.startswith("test")
        return self.module.is_test or is_test_class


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
        self._spare: dict[int, Function] = {}
        """Decoded for an earlier slice. They hold nothing that was worked out for it."""

    @property
    def reading(self) -> Reading | None:
        """What the analysis has looked at since `start_over`, if anything."""
        if not (self._functions or self._classes or self._names_asked):
            return None
        return Reading(list(self._functions), list(self._names_asked))

    def start_over(self, *, keep_bodies: bool) -> None:
        self._spare.update(self._functions)
        self._functions, self._classes, self._names_asked = {}, {}, set()
        if not keep_bodies:
            while self._spare:
                self._spare.popitem()[1].release()

    def function(self, number: int) -> Function:
        if number not in self._functions:
            self._functions[number] = self._spare.get(number) or Function(self, number)
        return self._functions[number]

    def cls(self, number: int) -> Class:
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
        self._names_asked.update(names)
        return any(name in self.lowered.mentions for name in names)

    def mentioning(self, name: str) -> list[Function]:
        self._names_asked.add(name)
        return [self.function(number) for number in self.lowered.mentions.get(name, ())]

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

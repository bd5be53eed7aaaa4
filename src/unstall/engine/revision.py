"""What an edit changed in a file, so that the slices that read only the rest need not run again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import accumulate
from typing import NamedTuple

from unstall.analysis.link.program import Function, Module, Op, Reading
from unstall.analysis.lower.ir import Body, Is, LoweredFile

_Key = tuple[Hashable, ...]
"""What a function is known by from one version of a file to the next."""


class Revision(NamedTuple):
    """Functions go by their numbers in the earlier version."""

    earlier_digest: bytes
    unchanged: Mapping[int, int]
    """The new number of each function that does just what it did."""
    changed_names: frozenset[str]
    """Those that mean something else, or that other functions use."""
    lines: Mapping[int, int | None]
    """Where each line of the unchanged code has gone. None if it went several ways."""

    def carried_over(self, reading: Reading) -> Reading | None:
        """The same reading of the new version, or None if it would find anything different."""
        is_intact = all(number in self.unchanged for number in reading.functions)
        if not (is_intact and self.changed_names.isdisjoint(reading.names)):
            return None
        return Reading([self.unchanged[number] for number in reading.functions], reading.names)


def compare(earlier: LoweredFile, module: Module) -> Revision | None:
    """None where the edit can matter to anything that reads the file."""
    old = _Version(Module(module.path, module.location, module.name, earlier))
    new = _Version(module)
    if old.outline != new.outline or earlier.directives or module.lowered.directives:
        return None
    changed_names = {
        name
        for before, after in ((old.definitions, new.definitions), (old.uses, new.uses))
        for name in before.keys() | after.keys()
        if before.get(name) != after.get(name)
    }
    redefined = {
        name
        for name in old.definitions.keys() & changed_names
        if old.definitions[name] != new.definitions.get(name)
    }
    unchanged: dict[int, int] = {}
    lines: dict[int, int | None] = {}
    for key, before in old.functions.items():
        after = new.functions.get(key)
        name = earlier.functions[before.number].name
        if after and before.content == after.content and name not in redefined:
            unchanged[before.number] = after.number
            for line, moved in zip(before.lines, after.lines, strict=True):
                lines[line] = moved if lines.get(line, moved) == moved else None
    return Revision(earlier.digest, unchanged, frozenset(changed_names), lines)


class _Form(NamedTuple):
    """A function, less what moves when code is added elsewhere in its file."""

    number: int
    content: object
    lines: list[int]
    """In rising order. `content` has a line's place in this list instead of its number."""


class _Version:
    """A file as other code sees it.

    The top level is read by whoever looks up any name. So the plain definitions in it, which
    nothing there decorates or calls, are taken out of it, and compared by name.
    """

    def __init__(self, module: Module) -> None:
        self._file = file = module.lowered
        self._keys = _keys_of(file)
        functions = [Function(module, number) for number in range(len(file.functions))]
        bodies = [function.body for function in functions]
        used = {operand for op in bodies[0].ops for operand in op.args}
        self._plain = {
            index: op
            for index, op in enumerate(bodies[0].ops)
            if op.kind == Is.CLOSURE and not op.args and index not in used
        }
        is_kept = (index not in self._plain for index in range(len(bodies[0].ops)))
        self._top_places = [0, *accumulate(is_kept)]

        self.functions = {key: self._form(n, bodies[n]) for n, key in enumerate(self._keys)}
        self.uses = {
            name: [self._keys[number] for number in users] for name, users in file.mentions.items()
        }
        self.definitions: dict[str, list[object]] = {}
        for scope, variables in ((-1, bodies[0].bindings), *bodies[0].members.items()):
            for name, index in variables.items():
                if index in self._plain:
                    defined = scope, self._keys[self._plain[index].name]
                    self.definitions.setdefault(name, []).append(defined)
        classes = [
            (it.name, self._keys[it.function], self._place(it.function, it.op), it.base_spellings)
            for it in file.classes
        ]
        self.outline = (classes, file.aliases, file.imported_roots, module.is_test)
        for function in functions:
            function.release()

    def _place(self, function: int, index: int) -> int:
        return index if function else self._top_places[index]

    def _form(self, number: int, body: Body[Op]) -> _Form:
        head = self._file.functions[number]
        skipped = {} if number else self._plain
        ops = [op for index, op in enumerate(body.ops) if index not in skipped]
        found = {line for op in ops for line in (op.line, op.end_line, op.statement)}
        lines = sorted({head.line if number else 0, *found, *(it.line for it in body.regions)})
        ranks = {line: rank for rank, line in enumerate(lines)}

        def place(index: int) -> int:
            return self._place(number, index) if index >= 0 else index

        def shape(op: Op) -> tuple[object, ...]:
            name = self._keys[op.name] if op.kind == Is.CLOSURE else repr(op.name)
            span = ranks[op.line], op.column, ranks[op.end_line], op.end_column, ranks[op.statement]
            return op.kind, tuple(map(place, op.args)), name, span, op.region, op.label

        regions = [(it.kind, it.parent, ranks[it.line], it.exit, it.implied) for it in body.regions]
        extents = [(place(it.subject), place(it.start), place(it.end)) for it in body.regions]
        variables = [
            {name: place(index) for name, index in scope.items() if index not in skipped}
            for scope in (body.bindings, *body.members.values())
        ]
        made_by = self._plain.get(head.closure) if head.parent == 0 else None
        creation = number and self._place(head.parent, head.closure), made_by and made_by.region
        signature = head.owner, head.positional_count, head.returns, head.is_generator, creation
        start = ranks[head.line] if number else 0
        content = signature, start, [*map(shape, ops)], regions, extents, variables
        return _Form(number, content, lines)


def _keys_of(file: LoweredFile) -> list[_Key]:
    keys: list[_Key] = []
    seen: Counter[_Key] = Counter()
    for head in file.functions:
        name = (keys[head.parent] if keys else None, head.owner, head.name)
        keys.append((*name, seen[name]))
        seen[name] += 1
    return keys

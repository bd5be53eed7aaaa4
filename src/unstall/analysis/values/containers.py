"""What is inside a container. Constant keys and tuple positions are kept apart."""

from __future__ import annotations

from msgspec.structs import replace

from unstall.analysis.link.aliases import Aliases
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.lattice import (
    SCALAR,
    TEXT,
    UNKNOWN,
    Kind,
    Value,
    ValueOf,
    join,
    join_all,
    tensor,
)
from unstall.analysis.values.types import FRAMEWORK_OF_ROOT, Types
from unstall.frameworks.schema import Trait

ZIP, ENUMERATE, ITEMS, VALUES = "builtins.zip", "builtins.enumerate", "dict.items", "dict.values"
VIEWS = (ZIP, ENUMERATE, ITEMS, VALUES)


class Containers:
    def __init__(self, solver: Solver, aliases: Aliases, of: ValueOf, types: Types) -> None:
        self._aliases, self._of, self._types = aliases, of, types
        self._in = solver.summary(self._joined_in, UNKNOWN, join)

    def indexed(self, op: Op) -> Value:
        container, key = self._of(op.arg(0)), op.arg(1)
        if key.kind == Is.SLICE and container.kind != Kind.OBJECT:
            is_positional = container.kind == Kind.TUPLE and container.sources
            return (
                Value(Kind.TUPLE, element=self.content(container)) if is_positional else container
            )
        return self.item(container, key.name if key.kind == Is.CONST else None)

    def item(self, container: Value, key: object) -> Value:
        """The element at a constant key or position; any element if the key is None."""
        if container.kind == Kind.TUPLE and container.name in VIEWS and isinstance(key, int):
            return join_all(self._in_view(container.name, op, key) for op in container.sources)
        if parts := self.parts_at(container, key):
            found = join_all(map(self._of, parts))
            return container.element or UNKNOWN if found.kind in Kind.NO_EVIDENCE else found
        if container.kind == Kind.DICT and key is not None and container.sources:
            # An entry that is not spelled out need not resemble those that are.
            is_spelled_out = any(op.kind == Is.DICT and op.args for op in container.sources)
            if is_spelled_out:
                return container.element or UNKNOWN
        return self.content(container)

    def parts_at(self, container: Value, key: object) -> list[Op]:
        """The operations that put something at this constant key or position."""
        parts: list[Op] = []
        for source in container.sources if key is not None else ():
            operands = source.operands
            if source.kind in (Is.TUPLE, Is.LIST) and isinstance(key, int):
                is_fixed = source.name == len(operands) and -len(operands) <= key < len(operands)
                if is_fixed and all(op.kind != Is.STAR for op in operands):
                    parts.append(operands[key])
            elif container.kind == Kind.DICT:
                parts += [v for k, v in self.entries(source) if k == key]
        return parts

    def entries(self, source: Op) -> list[tuple[object, Op]]:
        """A dict's values, with their keys where those are constant."""
        pairs: list[tuple[Op, Op]] = []
        if source.kind == Is.DICT:
            pairs += zip(source.operands[::2], source.operands[1::2], strict=True)
        pairs += [
            (op.arg(1), op.arg(2))
            for op in self._aliases.handling(source)
            if op.kind == Is.SET_INDEX
        ]
        found = [(key.name if key.kind == Is.CONST else None, value) for key, value in pairs]
        return found + (list(source.keywords.items()) if source.kind == Is.CALL else [])

    def iterated(self, container: Value) -> Value:
        return UNKNOWN if container.kind == Kind.DICT else self.content(container)

    def content(self, container: Value) -> Value:
        """Any element of a sequence, or value of a dict."""
        if container.kind in (Kind.TENSOR, Kind.ARRAY, Kind.TEXT):
            return container
        if container.kind == Kind.ITERATOR and container.name in (ZIP, ENUMERATE, ITEMS):
            return replace(container, kind=Kind.TUPLE)
        if container.kind in Kind.CONTAINERS:
            if container.name in (ZIP, ENUMERATE, ITEMS):
                return UNKNOWN
            found = join_all([container.element or UNKNOWN, *map(self._in, container.sources)])
            return UNKNOWN if found.kind == Kind.NONE else found
        if container.name == "file":
            return TEXT
        return self._batch(container)

    def put_in(self, source: Op) -> list[Op]:
        """The operations that a container gets its elements from, when it is made or later."""
        if source.kind == Is.COMPREHENSION:
            parts = [source.arg(0)]
        elif source.kind in (Is.DICT, Is.CALL):
            parts = [value for _, value in self.entries(source)]
        else:
            parts = source.operands
        handling = self._aliases.handling(source) if source.kind != Is.YIELD else ()
        return parts + [
            it.arg(1) for it in handling if it.method in ("append", "add") and it.positional
        ]

    def _joined_in(self, source: Op) -> Value:
        of = self._of
        if source.method == "values" and source.receiver:
            return self.content(of(source.receiver))
        parts = self.put_in(source)
        spread = [part.arg(0) for part in parts if part.kind == Is.STAR]
        handling = self._aliases.handling(source)
        spread += [it.arg(1) for it in handling if it.method == "extend" and it.positional]
        found = [of(part) for part in parts if part.kind != Is.STAR]
        return join_all([*found, *(self.content(of(it)) for it in spread)])

    def _in_view(self, view: str, call: Op, position: int) -> Value:
        of = self._of
        if view == ITEMS:
            return self.content(of(call.receiver)) if position == 1 and call.receiver else UNKNOWN
        if view == ENUMERATE and position == 0:
            return SCALAR
        part = call.argument(position if view == ZIP else 0)
        return self.iterated(of(part)) if part and position >= 0 else UNKNOWN

    def _batch(self, loader: Value) -> Value:
        root = self._types.having(loader, Trait.LOADER).partition(".")[0]
        framework = FRAMEWORK_OF_ROOT.get(root) if root != "keras" else None
        return (
            tensor(framework.tensor, framework.loads_to_device, exact=False)
            if framework
            else UNKNOWN
        )

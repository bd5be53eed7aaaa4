"""What is inside a container. Constant keys and tuple positions are kept apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import SCALAR, TEXT, UNKNOWN, Kind, Value, join_all, tensor
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

ZIP, ENUMERATE, ITEMS, VALUES = "builtins.zip", "builtins.enumerate", "dict.items", "dict.values"
VIEWS = (ZIP, ENUMERATE, ITEMS, VALUES)
_MOST_ELEMENTS = 12


class Containers:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._contents: dict[Op, Value] = {}

    def indexed(self, op: Op) -> Value:
        container, key = self._analysis.values.of(op.arg(0)), op.arg(1)
        if key.kind == Is.SLICE and container.kind != Kind.OBJECT:
            is_positional = container.kind == Kind.TUPLE and container.sources
            return (
                Value(Kind.TUPLE, element=self.content(container)) if is_positional else container
            )
        return self.item(container, key.name if key.kind == Is.CONST else None)

    def item(self, container: Value, key: object) -> Value:
        """The element at a constant key or position; any element if the key is None."""
        values = self._analysis.values
        if container.kind == Kind.TUPLE and container.name in VIEWS and isinstance(key, int):
            return join_all(self._in_view(container.name, op, key) for op in container.sources)
        if parts := self.parts_at(container, key):
            found = join_all(map(values.of, parts))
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
        pairs += [(op.arg(1), op.arg(2)) for op in self.changes(source) if op.kind == Is.SET_INDEX]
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

    def changes(self, source: Op) -> list[Op]:
        """The method calls and stores by key that reach a container where it was made."""
        found = []
        for alias in self._analysis.flow.aliases(source):
            for user in alias.users:
                if user.kind == Is.SET_INDEX and user.args[0] == alias.index:
                    found.append(user)
                elif user.kind == Is.ATTR:
                    found += [call for call in user.users if call.receiver is alias]
        return found

    def _in(self, source: Op) -> Value:
        if source not in self._contents:
            self._contents[source] = UNKNOWN  # a list that holds itself
            self._contents[source] = join_all(self._each_in(source)[:_MOST_ELEMENTS])
        return self._contents[source]

    def _each_in(self, source: Op) -> list[Value]:
        of = self._analysis.values.of
        if source.method == "values" and source.receiver:
            return [self.content(of(source.receiver))]
        if source.kind == Is.COMPREHENSION:
            parts = [source.arg(0)]
        elif source.kind in (Is.DICT, Is.CALL):
            parts = [value for _, value in self.entries(source)]
        else:
            parts = source.operands
        found = [
            self.content(of(part.arg(0))) if part.kind == Is.STAR else of(part)
            for part in parts[:_MOST_ELEMENTS]
        ]
        for change in self.changes(source) if source.kind != Is.YIELD else ():
            if change.method in ("append", "add", "extend") and change.positional:
                added = of(change.arg(1))
                found.append(self.content(added) if change.method == "extend" else added)
        return found

    def _in_view(self, view: str, call: Op, position: int) -> Value:
        of = self._analysis.values.of
        if view == ITEMS:
            return self.content(of(call.receiver)) if position == 1 and call.receiver else UNKNOWN
        if view == ENUMERATE and position == 0:
            return SCALAR
        part = call.argument(position if view == ZIP else 0)
        return self.iterated(of(part)) if part and position >= 0 else UNKNOWN

    def _batch(self, loader: Value) -> Value:
        for name in self._analysis.results.types(loader):
            if Trait.LOADER in self._analysis.facts.traits(name):
                root = name.partition(".")[0]
                framework = next(f for f in FRAMEWORKS if root in f.roots)
                if root != "keras":
                    return tensor(framework.tensor, framework.loads_to_device, exact=False)
        return UNKNOWN

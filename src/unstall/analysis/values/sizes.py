"""How much a value holds: a number, a few things, or as much as the data does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from math import prod
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import lasting_words, words_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.solver import Ledger, Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words, words
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait

FEW, MANY = 16, 1000
_LARGEST = 2**62
_PARTS = (Is.TUPLE, Is.LIST, Is.SET, Is.DICT)


class Extent(IntEnum):
    """Of several alternatives, the greatest counts."""

    SCALAR = 0
    SMALL = 1  # fixed by the code, at a few
    FIXED = 2  # fixed by the code, at more than a few
    UNKNOWN = 3
    LARGE = 4  # fixed by the code, at a thousand or more
    DATA = 5  # grows with the data: a listing, a data set, a decoded picture or sound
    FILE = 6  # as much as a file holds


class Size(NamedTuple):
    extent: Extent
    origin: Op | None = None
    """What makes it so big."""
    is_proved: bool = True
    """False if the file that it comes from may as well be a small one."""
    elements: int = 0
    """How many it has at least, where the code fixes that."""


_SCALAR, _SMALL, _UNKNOWN = Size(Extent.SCALAR), Size(Extent.SMALL), Size(Extent.UNKNOWN)


def _rank(size: Size) -> tuple[int, bool]:
    return size.extent, size.is_proved


def _greatest(sizes: Iterable[Size]) -> Size:
    found = None
    for size in sizes:
        if found is None or _rank(size) > _rank(found):
            found = size
        if _rank(found) == (Extent.FILE, True):
            break
    return found or _UNKNOWN


class Sizes:
    def __init__(self, values: Values, ledger: Ledger) -> None:
        solver = Solver(ledger)
        self._values, self._calls, self._flow = values, values.calls, values.flow
        self._of = solver.summary(self._size, _SCALAR, lambda *both: _greatest(both))
        self.number = solver.summary(self._number, None, lambda *_: None)
        self.counted = solver.summary(self._counted, _SCALAR, lambda *both: _greatest(both))

    def of(self, op: Op) -> Size:
        """Where nothing tells how big a file is, the names that its content goes by can."""
        size = self._of(op)
        if size.extent == Extent.FILE and size.origin and not size.is_proved:
            trail = closure(
                [op], lambda it: (s for s in self._built_from(it) if self._of(s) == size)
            )
            named = words_of(op).union(*map(words_of, [*trail, *_path_parts(size.origin)]))
            return _UNKNOWN if named & Words.SMALL else size
        return size

    def file_behind(self, op: Op) -> Op | None:
        """The call that read the file, if this value holds as much as the file did."""
        size = self.of(op)
        return size.origin if size.extent == Extent.FILE else None

    def is_long(self, op: Op) -> bool:
        return self.of(op).extent >= Extent.LARGE

    def may_be_long(self, op: Op) -> bool:
        """As `is_long`, but deaf to names."""
        return self._of(op).extent >= Extent.LARGE

    def proved(self, op: Op) -> Extent:
        """What holds whatever the variables are called."""
        size = self._of(op)
        return size.extent if size.is_proved else Extent.UNKNOWN

    def is_setting(self, op: Op) -> bool:
        """`config.sizes` or `options.get("sizes")`: what a user wrote out, and so is short."""
        owner = op.receiver if op.method == "get" else op
        parts = closure([owner] if owner else [], _owners)
        return not self.is_long(op) and any(words_of(part) & Words.SETTING for part in parts)

    def _number(self, op: Op) -> int | None:
        """The most that an integer can be, if constants fix it."""
        if op.kind == Is.CONST:
            return (
                int(op.name)
                if isinstance(op.name, int | float) and abs(op.name) <= _LARGEST
                else None
            )
        if op.kind == Is.BINARY:
            left = self.number(op.arg(0))
            right = None if left is None else self.number(op.arg(1))
            return None if left is None or right is None else _folded(op.name, left, right)
        is_length = op.kind == Is.CALL and op.arg(0).spelling == "len" and op.positional
        if is_length and self._of(op.arg(1)).extent <= Extent.SMALL:
            return FEW
        numbers = []
        for source in self._sources(op) if op.kind != Is.CARRY else ():
            if (number := self.number(source)) is None:
                return None
            numbers.append(number)
        return max(numbers, default=None)

    def _sources(self, op: Op) -> list[Op]:
        sources = self._flow.sources(op)
        return [it for it in sources if it.kind != Is.CONST or it.name is not None]

    def _counted(self, op: Op) -> Size:
        """The size of as many things as this number says."""
        if (number := self.number(op)) is not None:
            return _fixed(number, op)
        if op.kind == Is.CALL and op.arg(0).spelling in ("len", "int", "ceil") and op.positional:
            return (self._of if op.arg(0).spelling == "len" else self.counted)(op.arg(1))
        if (
            op.kind in (Is.INDEX, Is.UNPACK)
            and op.arg(0).kind == Is.ATTR
            and op.arg(0).name == "shape"
        ):
            axis = op.name if op.kind == Is.UNPACK else op.arg(1).literal
            return self._of(op.arg(0).arg(0)) if axis == 0 else _UNKNOWN
        if op.kind == Is.BINARY and op.name != "%":
            terms = op.operands[: 1 if op.name in ("/", "//", "-") else 2]
            return _greatest([_UNKNOWN, *map(self.counted, terms)])
        return _greatest(map(self.counted, self._sources(op)))

    def _size(self, op: Op) -> Size:
        if op.kind == Is.CONST or (value := self._values.of(op)).kind == Kind.SCALAR:
            return _SCALAR
        if op.kind == Is.CALL and (made := self._made_by(op)):
            return made
        if value.kind == Kind.TENSOR and (op.kind == Is.BINARY or not value.exact):
            return _UNKNOWN  # following a model's activations would lead through all of it
        found = _greatest(self._contributions(op))
        is_named_small = found.extent == Extent.FILE and lasting_words(op) & Words.SMALL
        return _UNKNOWN if is_named_small else found

    def _contributions(self, op: Op) -> Iterator[Size]:
        if op.kind in _PARTS:
            yield _fixed(op.name, op)
        if op.kind == Is.INDEX and op.arg(1).kind == Is.SLICE and "upper" in op.arg(1).name:
            bounds = [self.number(it) for it in op.arg(1).operands[:2]]
            if None not in bounds and (last := bounds[-1] or 0) > 0:
                yield min(_fixed(last, op), self._of(op.arg(0)), key=_rank)
        yield from map(self._of, self._built_from(op))
        for change, loop in self._filling(op):
            size = max(self.of_rounds(loop, is_filling=True), _UNKNOWN, key=_rank)
            # A set keeps only what is distinct, which can be a few labels.
            yield size._replace(is_proved=False) if change.method == "add" else size

    def of_rounds(self, loop: Loop, *, is_filling: bool = False) -> Size:
        """How many rounds a loop has."""
        if loop.region.kind == In.WHILE:
            return _UNKNOWN
        over = loop.subject.arg(0)
        size = self._of(over) if is_filling else self.of(over)
        # Nobody walks a file line by line for a setting or two.
        read = size.origin if is_filling and size.extent == Extent.FILE else None
        return size._replace(is_proved=True) if read and read.arg(0).spelling == "open" else size

    def _made_by(self, call: Op) -> Size | None:
        calls, spelling = self._calls, call.arg(0).spelling
        traits = calls.traits(call)
        if Trait.READS_FILE in traits:
            return self._of_file(call)
        if not traits.isdisjoint((Trait.LISTS_FILES, Trait.DECODES)):
            return Size(Extent.DATA, call)
        if self._values.is_a(call, Trait.DATASET) or self._values.is_a(call, Trait.LOADER):
            return Size(Extent.DATA, call)
        if self._values.of(call).name == "range" and call.positional:
            return self._of_range(call)
        if (
            not traits.isdisjoint((Trait.FILLS, Trait.RANDOM, Trait.MAKES_SQUARE))
            and call.positional
        ):
            return self._of_shape(call, spelling)
        if spelling in arrays.SHORTLISTS:
            return _SMALL
        return None

    def _of_file(self, read: Op) -> Size:
        inner = read.argument(0)
        if inner and inner.kind in (Is.CALL, Is.ENTER) and self._of(inner).extent == Extent.FILE:
            return self._of(inner)._replace(origin=read)
        parts = _path_parts(read)
        literals = [it.name for it in parts if it.kind == Is.CONST and isinstance(it.name, str)]
        named = frozenset().union(*map(words, literals), *map(lasting_words, parts))
        if named & Words.SMALL:
            return _UNKNOWN
        is_spelled_out = len(literals) == len(parts) == 1 or any("." in it[1:] for it in literals)
        return Size(Extent.FILE, read, is_proved=is_spelled_out)

    def _of_range(self, call: Op) -> Size:
        start, stop = call.positional[:2] if len(call.positional) > 1 else (None, call.arg(1))
        first, last = self.number(start) if start else 0, self.number(stop)
        if first is None or last is None:
            return _greatest([_UNKNOWN, self.counted(stop)])
        return _fixed(abs(last - first), call)

    def _of_shape(self, call: Op, spelling: str) -> Size:
        first, given = call.arg(1), call.positional
        if spelling in arrays.DRAW_BY_PARAMETERS and (size := _size_of_draw(call)):
            first, given = size, [size]
        sides = first.operands if first.kind in (Is.TUPLE, Is.LIST) else given
        sides = sides[:1] if spelling == "full" and sides == call.positional else sides
        sides = sides * 2 if spelling in ("eye", "identity") and len(sides) == 1 else sides
        numbers = [self.number(side) for side in sides]
        known = _fixed(prod(number for number in numbers if number is not None), call)
        if None not in numbers or known.extent == Extent.LARGE:
            return known
        counted = _greatest([_UNKNOWN, *map(self.counted, sides)])
        return counted._replace(extent=min(counted.extent, Extent.DATA))

    def _built_from(self, op: Op) -> list[Op]:
        if sources := self._sources(op):
            return sources
        if op.kind in _PARTS:
            return [
                it
                for it in op.operands
                if it.kind == Is.STAR or self._of(it).extent >= Extent.LARGE
            ]
        if op.kind in (Is.STAR, Is.UNPACK, Is.BINARY, Is.UNARY):
            return op.operands
        if op.kind == Is.COMPREHENSION:
            return [op.arg(1)]
        if op.kind == Is.INDEX:
            return [op.arg(0)] if self._keeps_most(op) else []
        if op.kind == Is.ATTR:
            return [op.arg(0)] if op.name in arrays.WHOLE_ATTRIBUTES else []
        return self._inputs(op) if op.kind == Is.CALL else []

    def _keeps_most(self, index: Op) -> bool:
        """An archive's member, or a slice with a free end. Any other part may be a small one."""
        key, whole = index.arg(1), index.arg(0)
        key = key.arg(0) if key.kind == Is.TUPLE and key.args else key
        if key.kind == Is.CONST and isinstance(key.name, str):
            read = self._of(whole).origin
            is_document = read and self._calls.name(read).startswith(("json.", "yaml."))
            return not is_document and self._values.of(whole).kind != Kind.DICT
        is_head = key.kind == Is.SLICE and "upper" in key.name and key.arg(0).kind == Is.CONST
        return key.kind == Is.SLICE and len(key.args) < 2 and not is_head

    def _inputs(self, call: Op) -> list[Op]:
        calls, of, spelling = self._calls, self._values.of, call.arg(0).spelling
        if spelling in arrays.SUMMARIES or calls.callee(call).kind == Kind.CLASS:
            return []
        if call.receiver and of(call.receiver).kind not in (Kind.EXTERNAL, Kind.MODULE):
            runs_model = calls.runs_model(call) or calls.has(call, Trait.RUNS_MODEL)
            return [] if runs_model else [call.receiver]
        is_array = (
            of(call).kind in (Kind.ARRAY, Kind.TENSOR) and calls.callee(call).kind == Kind.EXTERNAL
        )
        is_view = spelling in arrays.SAME_DATA or calls.has(call, Trait.ITERATES_ARGUMENT)
        return call.positional[:2] if is_array or is_view else []

    def _filling(self, container: Op) -> Iterator[tuple[Op, Loop]]:
        """A container that gains an entry for each element of something is as big as that."""
        is_made = container.kind in (Is.LIST, Is.DICT, Is.CALL)
        for change in self._values.links.aliases.handling(container) if is_made else ():
            if change.kind == Is.SET_INDEX or change.method in ("append", "extend", "add"):
                loops = change.function.loops_around(change)
                yield from ((change, loop) for loop in loops if not loop.holds(container))


def _size_of_draw(call: Op) -> Op | None:
    """It comes after the distribution's own parameters."""
    last = call.positional[-1]
    return last if last.kind == Is.TUPLE else call.argument(2, "size")


def _fixed(count: int, origin: Op) -> Size:
    if count <= FEW:
        return _SMALL
    return Size(
        Extent.LARGE if count >= MANY else Extent.FIXED, origin, elements=min(count, _LARGEST)
    )


def _folded(operator: str, left: int, right: int) -> int | None:
    if operator == "**":
        return min(left**right, _LARGEST) if 0 <= right < 64 else None
    results = {"+": left + right, "-": left - right, "*": left * right, "//": left // (right or 1)}
    return min(results[operator], _LARGEST) if operator in results else None


def _path_parts(read: Op) -> list[Op]:
    joined = (Is.CALL, Is.BINARY, Is.ENTER, Is.FORMAT)
    return list(closure(read.positional[:1], lambda op: op.operands if op.kind in joined else ()))


def _owners(op: Op) -> list[Op]:
    return [op.arg(0)] if op.kind in (Is.ATTR, Is.INDEX) else []

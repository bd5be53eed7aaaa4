"""What a loop runs over, and how long that is."""

from __future__ import annotations

from collections.abc import Callable

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import expression, words_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Decides, In, Is, Region
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Sizes
from unstall.analysis.words import Words, words
from unstall.frameworks.schema import Trait

_SHORT = 8
_LONG = 100
_VIEWS = {f"builtins.{name}" for name in ("enumerate", "len", "range", "set", "zip")}


class Ranges:
    def __init__(self, solver: Solver, values: Values, sizes: Sizes) -> None:
        self._values, self._calls, self._sizes = values, values.calls, sizes
        self.iterables = solver.summary(self._iterables, [])
        self.early_exits = solver.summary(_early_exits, [])

    def _iterables(self, loop: Loop) -> list[Op]:
        """What the loop runs over, and what that is a view or a count of."""
        is_while = loop.region.kind == In.WHILE
        return [] if is_while else list(closure([loop.subject.arg(0)], self._underneath))

    def _underneath(self, op: Op) -> list[Op]:
        if op.kind == Is.CALL:
            name = self._calls.name(op)
            if name in _VIEWS or name.endswith(".trange"):
                return op.positional
            if self._calls.has(op, Trait.ITERATES_ARGUMENT):
                return op.positional[:1]
            if op.receiver and op.method in ("items", "keys", "values"):
                return [op.receiver]
        if op.kind == Is.INDEX and op.arg(1).kind == Is.SLICE:
            return [op.arg(0)]
        if op.kind in (Is.PHI, Is.CARRY, Is.ENTER, Is.BINARY, Is.STAR):
            return op.operands
        return self._values.flow.sources(op) if op.kind in (Is.NAME, Is.IMPORT) else []

    def is_over_loader(self, loop: Loop) -> bool:
        return any(self._values.is_a(op, Trait.LOADER) for op in self.iterables(loop))

    def is_over_array(self, loop: Loop) -> bool:
        """Over the rows of a tensor, array or table, or over their number."""
        for op in self.iterables(loop):
            if op.kind == Is.INDEX and op.arg(0).spelling == "shape" and op.arg(1).literal == 0:
                op = op.arg(0).arg(0) if op.arg(0).kind == Is.ATTR else op
            elif op.method == "size" and op.receiver and op.positional and op.arg(1).literal == 0:
                op = op.receiver
            elif (
                op.kind == Is.UNPACK
                and op.name == 0
                and op.arg(0).kind == Is.ATTR
                and op.arg(0).name == "shape"
            ):
                op = op.arg(0).arg(0)
            value = self._values.of(op)
            if (value.kind in (Kind.TENSOR, Kind.ARRAY) and value.exact) or op.method in (
                "iterrows",
                "itertuples",
            ):
                return True
        return False

    def is_counted(self, loop: Loop) -> bool:
        return any(
            self._values.of(op).name == "range" for op in self.iterables(loop) if op.kind == Is.CALL
        )

    def is_short(self, loop: Loop) -> bool:
        """Whether the code spells out the rounds, and there are few."""
        built = loop.function.ops[loop.region.end : loop.region.end + 1]
        is_unpacked = any(user.kind == Is.UNPACK for op in built for user in op.users)
        if loop.region.kind == In.COMPREHENSION and is_unpacked:
            return True
        leaves = self._leaves(loop)
        return bool(leaves) and all(map(self._is_few, leaves))

    def _leaves(self, loop: Loop) -> list[Op]:
        return [op for op in self.iterables(loop) if not self._underneath(op)]

    def _is_few(self, op: Op) -> bool:
        if op.kind == Is.CONST:
            return isinstance(op.name, str) or op.name is None or op.name <= _SHORT
        if op.kind in (Is.LIST, Is.TUPLE, Is.SET, Is.DICT):
            is_spelled = 0 < op.name <= 2 * _SHORT and all(p.kind != Is.STAR for p in op.operands)
            return bool(is_spelled and not self._values.links.aliases.handling(op))
        return False

    def count(self, loop: Loop) -> int | None:
        """The most rounds that it can have, if constants fix that."""
        counts = (
            it
            for it in self.iterables(loop)
            if it.kind == Is.CALL and self._values.of(it).name == "range"
        )
        given = next((it.positional for it in counts), [])
        numbers = [self._sizes.number(it) for it in given[:2]]
        if not numbers or None in numbers:
            return None
        return abs((numbers[-1] or 0) - sum(filter(None, numbers[:-1])))

    def is_counted_short(self, loop: Loop) -> bool:
        return (count := self.count(loop)) is not None and count < _LONG

    def is_counted_long(self, loop: Loop) -> bool:
        return (self.count(loop) or 0) >= _LONG

    def own_words(self, loop: Loop) -> frozenset[str]:
        """Those of its own variables."""
        if loop.region.kind == In.WHILE:
            return frozenset()
        targets = [loop.subject, *(user for user in loop.subject.users if user.kind == Is.UNPACK)]
        return frozenset().union(*(words(target.label) for target in targets))

    def all_words(self, loop: Loop, of: Callable[[Op], frozenset[str]]) -> frozenset[str]:
        if loop.region.kind == In.WHILE:
            return frozenset().union(*map(of, expression(loop.subject))) - Words.STEP
        named = frozenset().union(*map(of, self.iterables(loop)))
        own = self.own_words(loop) if of is words_of else frozenset()
        if "size" in own:  # a sweep over batch sizes
            return (own | named) - Words.STEP
        if not (any(map(_divides, self.iterables(loop))) or named & Words.COUNT):
            # `for sample in batch` and `range(batch_size)` walk the samples of one batch.
            return (named - Words.BATCH) | (own - Words.BATCH if self.is_counted(loop) else own)
        return own | named


def _divides(op: Op) -> bool:
    if op.kind == Is.CALL:
        return len(op.positional) == 3 and op.arg(0).spelling.endswith("range")
    return op.kind == Is.BINARY and op.name in ("/", "//")


def _early_exits(loop: Loop) -> list[Op]:
    """The conditions that can end it before it has run its course."""
    ops, regions = loop.function.ops, loop.function.regions
    leaving = (it for it in regions if it.kind in In.BRANCHES and not it.implied and it.exit)
    inside = (it for it in leaving if loop.region.start <= it.start <= it.end <= loop.region.end)
    return [
        ops[it.subject]
        for it in inside
        if it.exit == Decides.RETURN
        or (it.exit == Decides.BREAK and _loop_of(regions, it) is loop.region)
    ]


def _loop_of(regions: list[Region], inner: Region) -> Region:
    while inner.kind not in In.LOOPS and inner.parent >= 0:
        inner = regions[inner.parent]
    return inner

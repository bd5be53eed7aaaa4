"""What a loop is for, judged by what it runs over and by what its body does."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from unstall.analysis.flow import closure
from unstall.analysis.guards import expression
from unstall.analysis.ir import Decides, In, Is, Op, Region
from unstall.analysis.lattice import Kind, Value
from unstall.analysis.program import Function
from unstall.analysis.words import words, words_of
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis
    from unstall.analysis.work import Work


class Pace(Enum):
    FIXED = auto()  # a few rounds that the code spells out, or retries
    PARTS = auto()  # a model's layers, parameters or devices; a dict's entries
    POLL = auto()
    EPOCH = auto()  # or fold, shard, trial: each round is a long job
    ITEM = auto()  # data of unknown length, with no sign of a model at work
    STEP = auto()


class Loop(NamedTuple):
    function: Function
    region: Region

    @property
    def subject(self) -> Op:
        return self.function.ops[self.region.subject]

    def holds(self, op: Op) -> bool:
        return op.function is self.function and self.region.holds(op)


_SHORT = 8
_LONG = 100
_EPOCH_WORDS = {"epoch", "ep", "fold", "shard", "trial", "seed", "episode", "experiment", "round"}
_STEP_WORDS = {"batch", "minibatch", "loader", "dataloader"}
_COUNTED_STEP_WORDS = {"step", "iter", "iteration"}
_PART_WORDS = {
    *("layer", "block", "head", "stage", "level", "expert", "module", "branch", "scale", "depth"),
    *("device", "gpu", "ctx", "tower", "rank", "param", "parameter", "var", "variable", "weight"),
    *("callback", "hook", "metric", "optimizer", "dim", "axis", "channel", "lvl", "unit"),
    "kernel",
}
_RETRY_WORDS = {"attempt", "retry", "retries", "tries"}
_VIEWS = {f"builtins.{name}" for name in ("enumerate", "len", "range", "set", "zip")}


class Loops:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._paces: dict[Region, Pace] = {}

    def around(self, op: Op) -> list[Loop]:
        return [Loop(op.function, region) for region in op.function.loops_around(op)]

    def pace(self, loop: Loop) -> Pace:
        if loop.region not in self._paces:
            self._paces[loop.region] = Pace.ITEM  # recursion
            hint = self._analysis.directives.heat(loop.function.module, loop.region.line)
            if hint is None:
                self._paces[loop.region] = self._judge(loop)
            else:
                self._paces[loop.region] = Pace.STEP if hint else Pace.FIXED
        return self._paces[loop.region]

    def unit(self, loop: Loop) -> str:
        """What one round stands for, in a message."""
        pace, named = self.pace(loop), self._names(loop)
        if pace == Pace.STEP:
            return "batch" if named & _STEP_WORDS or self._is_over_loader(loop) else "step"
        if pace == Pace.EPOCH:
            spelled = sorted(named & (_EPOCH_WORDS - {"ep"}))
            return spelled[0] if spelled else "round of an outer loop"
        return "poll" if pace == Pace.POLL else "item"

    def iterables(self, loop: Loop) -> list[Op]:
        """What the loop runs over, and what that is a view or a count of."""
        if loop.region.kind == In.WHILE:
            return []
        return list(closure([loop.subject.arg(0)], self._underneath))

    def _work(self, loop: Loop) -> Work:
        return self._analysis.works.of_loop(loop)

    def _underneath(self, op: Op) -> list[Op]:
        calls = self._analysis.calls
        if op.kind == Is.CALL:
            name = calls.name(op)
            if name in _VIEWS or name.endswith(".trange"):
                return op.positional
            if Trait.ITERATES_ARGUMENT in calls.traits(op):
                return op.positional[:1]
            if op.receiver and op.method in ("items", "keys", "values"):
                return [op.receiver]
        if op.kind == Is.INDEX and op.arg(1).kind == Is.SLICE:
            return [op.arg(0)]
        if op.kind in (Is.PHI, Is.CARRY, Is.ENTER, Is.BINARY, Is.STAR):
            return op.operands
        return self._analysis.flow.sources(op) if op.kind in (Is.NAME, Is.IMPORT) else []

    def _judge(self, loop: Loop) -> Pace:
        if loop.region.exit or self._is_retry(loop):
            return Pace.FIXED
        if self._is_over_loader(loop):
            return Pace.STEP
        named, work = self._names(loop), self._work(loop)
        if named & _STEP_WORDS and not self._own_names(loop) & _EPOCH_WORDS:
            return Pace.FIXED if self.is_short(loop) else Pace.STEP
        counts_steps = bool(named & _COUNTED_STEP_WORDS)
        if self._own_names(loop) & _EPOCH_WORDS or (named & _EPOCH_WORDS and not counts_steps):
            return Pace.EPOCH
        if self._sleeps(loop) and not work.optimises:
            return Pace.POLL
        converts = Trait.SAVES in work.traits and not (work.optimises or counts_steps)
        is_sweep = Trait.LOADS_MODEL in work.traits and (work.can_loop_over_steps or converts)
        if is_sweep:  # setting a job up can include a trial step
            is_step = work.optimises and counts_steps
        else:
            is_step = work.optimises or (work.runs_model and counts_steps)
        if not is_step and (
            is_sweep
            or work.always_loops_over_steps
            or (work.can_loop_over_steps and not work.runs_model)
        ):
            return Pace.EPOCH
        if self.is_short(loop):
            return Pace.FIXED
        if self._is_over_parts(loop, named) or (self._builds_model(loop) and not is_step):
            return Pace.PARTS
        return Pace.STEP if is_step or work.runs_model else Pace.ITEM

    def _own_names(self, loop: Loop) -> frozenset[str]:
        if loop.region.kind == In.WHILE:
            return frozenset()
        element = loop.subject
        targets = [element, *(user for user in element.users if user.kind == Is.UNPACK)]
        return frozenset().union(*(words(target.label) for target in targets))

    def _names(self, loop: Loop) -> frozenset[str]:
        if loop.region.kind == In.WHILE:
            return frozenset().union(*map(words_of, expression(loop.subject))) - _STEP_WORDS
        iterables = self.iterables(loop)
        named = frozenset().union(*map(words_of, iterables))
        own = self._own_names(loop)
        if "size" in own:  # a sweep over batch sizes
            return (own | named) - _STEP_WORDS
        divides = any(self._divides(op) for op in iterables)
        counts = "batches" in named or bool(named & {"num", "n", "total", "nb"})
        if not (divides or counts):
            # `for sample in batch` and `range(batch_size)` walk the samples of one batch.
            named -= {"batch", "minibatch"}
            if any(op.arg(0).spelling == "range" for op in iterables if op.kind == Is.CALL):
                own -= {"batch", "minibatch"}
        return own | named

    def _divides(self, op: Op) -> bool:
        if op.kind == Is.CALL:
            return len(op.positional) == 3 and op.arg(0).spelling.endswith("range")
        return op.kind == Is.BINARY and op.name in ("/", "//")

    def _is_over_loader(self, loop: Loop) -> bool:
        values, results = self._analysis.values, self._analysis.results
        return any(results.is_a(values.of(op), Trait.LOADER) for op in self.iterables(loop))

    def is_short(self, loop: Loop) -> bool:
        """Whether the code spells out the rounds, and there are few."""
        if loop.region.kind == In.COMPREHENSION and self._is_unpacked(loop):
            return True
        leaves = [op for op in self.iterables(loop) if not self._underneath(op)]
        return bool(leaves) and all(map(self._is_few, leaves))

    def is_counted_short(self, loop: Loop) -> bool:
        """Whether constants bound its rounds, at a few dozen."""
        leaves = [op for op in self.iterables(loop) if not self._underneath(op)]
        is_sum = all(op.name in ("+", "-") for op in self.iterables(loop) if op.kind == Is.BINARY)
        numbers = [op.name for op in leaves if op.kind == Is.CONST and isinstance(op.name, int)]
        return is_sum and 0 < len(numbers) == len(leaves) and sum(numbers) < _LONG

    def early_exits(self, loop: Loop) -> list[Op]:
        """The tests that can end it before it has run its course."""
        return [
            op
            for op in loop.function.inside(loop.region)
            if op.kind == Is.TEST
            and (
                op.name == Decides.RETURN
                or (op.name == Decides.BREAK and self.around(op)[0] == loop)
            )
        ]

    def is_sweep(self, loop: Loop) -> bool:
        """Whether its rounds are long jobs, one for each of a list of settings."""
        if self.pace(loop) != Pace.EPOCH or self._names(loop) & _EPOCH_WORDS:
            return False
        return loop.region.kind != In.WHILE and not self.is_counted(loop)

    def has_many_steps(self, loop: Loop) -> bool:
        """False for a count that only runs a model: over a clip's frames, or to draw one sample."""
        is_over_items = loop.region.kind != In.WHILE and not self.is_counted(loop)
        if is_over_items or self.unit(loop) == "batch":
            return True
        return self._work(loop).optimises or self.follows_data(loop)

    def is_counted(self, loop: Loop) -> bool:
        spellings = [op.arg(0).spelling for op in self.iterables(loop) if op.kind == Is.CALL]
        return any(name.endswith(("range", "count")) for name in spellings)

    def follows_data(self, loop: Loop) -> bool:
        """Whether anything shows that its rounds grow with the data, and are not a handful."""
        if loop.region.kind == In.WHILE:
            return loop.subject.kind == Is.CONST or Trait.READS_FILE in self._work(loop).traits
        iterables = self.iterables(loop)
        is_counted_far = any(
            op.kind == Is.CONST and isinstance(op.name, int) and op.name >= _LONG
            for op in iterables
        )
        return (
            is_counted_far
            or not self._work(loop).traits.isdisjoint((Trait.READS_FILE, Trait.DECODES))
            or any(map(self._analysis.bulk.origin, iterables))
        )

    def _is_unpacked(self, loop: Loop) -> bool:
        built = loop.function.ops[loop.region.end : loop.region.end + 1]
        return any(user.kind == Is.UNPACK for op in built for user in op.users)

    def _is_few(self, op: Op) -> bool:
        if op.kind == Is.CONST:
            return isinstance(op.name, str) or op.name is None or op.name <= _SHORT
        if op.kind in (Is.LIST, Is.TUPLE, Is.SET, Is.DICT):
            is_spelled = 0 < op.name <= 2 * _SHORT and all(p.kind != Is.STAR for p in op.operands)
            return bool(is_spelled and not self._analysis.containers.changes(op))
        return False

    def _is_over_parts(self, loop: Loop, named: frozenset[str]) -> bool:
        analysis = self._analysis
        for op in self.iterables(loop):
            name = analysis.calls.name(op) if op.kind == Is.CALL else f"?.{op.spelling}"
            if Trait.LISTS_PARTS in analysis.facts.traits(name) or op.method == "items":
                return True
        if loop.region.kind == In.WHILE:
            return False
        element = analysis.values.of(loop.subject)
        is_callable = element.kind in (Kind.FUNCTION, Kind.CLASS)
        if is_callable or analysis.results.is_a(element, Trait.MODEL) or named & _PART_WORDS:
            return True
        return any(self._is_layer_of_round(loop, call) for call in loop.function.calls)

    def _is_layer_of_round(self, loop: Loop, call: Op) -> bool:
        """`self.convs[i](x)` by the loop's own counter, or `conv(x)` for one of its elements."""
        if not loop.holds(call):
            return False
        callee = call.arg(0)
        picked = callee.arg(1) if callee.kind == Is.INDEX else callee
        while picked.kind == Is.UNPACK:
            picked = picked.arg(0)
        return picked is loop.subject and not self._work(loop).optimises

    def _builds_model(self, loop: Loop) -> bool:
        """A model's constructor runs its parts only to learn their shapes."""
        owner, analysis = loop.function.owner, self._analysis
        if owner is None or loop.function.name != "__init__" or not self._work(loop).runs_model:
            return False
        return analysis.results.is_a(Value(Kind.INSTANCE, classes=(owner,)), Trait.MODEL)

    def _is_retry(self, loop: Loop) -> bool:
        named = self._names(loop) if loop.region.kind == In.WHILE else self._own_names(loop)
        return bool(named & _RETRY_WORDS) or any(
            region.kind == In.TRY
            and loop.function.regions[region.parent] is loop.region
            and region.exit in (Decides.BREAK, Decides.RETURN)
            for region in loop.function.regions
        )

    def _sleeps(self, loop: Loop) -> bool:
        calls = self._analysis.calls
        sleeps = loop.function.calls_by_spelling.get("sleep", ())
        return any(
            Trait.SLEEPS in calls.traits(call) and self.around(call)[:1] == [loop]
            for call in sleeps
        )

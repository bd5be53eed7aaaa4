"""What a loop is for, judged by what it runs over and by what its body does."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guards
from unstall.analysis.heat.ranges import Ranges
from unstall.analysis.heat.work import Works
from unstall.analysis.link.directives import declared_heat
from unstall.analysis.link.expressions import lasting_words, words_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Decides, In, Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind, Value
from unstall.analysis.values.sizes import Extent, Sizes
from unstall.analysis.words import Words
from unstall.frameworks import python
from unstall.frameworks.schema import Trait


class Pace(Enum):
    FIXED = auto()  # a few rounds that the code spells out, or retries
    PARTS = auto()  # a model's layers, parameters or devices; a dict's entries
    POLL = auto()
    EPOCH = auto()  # or fold, shard, trial: each round is a long job
    ITEM = auto()  # data of unknown length, with no sign of a model at work
    STEP = auto()


class Rounds(NamedTuple):
    pace: Pace
    reason: str
    is_proved: bool = False
    """The code shows that they are many, whatever its variables are called."""


_UNKNOWN = Rounds(Pace.ITEM, "nothing shows how many rounds it has")


class Loops:
    def __init__(
        self, solver: Solver, values: Values, sizes: Sizes, ranges: Ranges, guards: Guards
    ) -> None:
        self._values, self._calls, self._sizes, self._ranges = values, values.calls, sizes, ranges
        self._unnamed = solver.summary(self._without_variables, _UNKNOWN)
        self.rounds = solver.summary(self._rounds, _UNKNOWN)
        self.works = Works(
            solver, values, guards, lambda it: self._unnamed(it).pace in (Pace.STEP, Pace.EPOCH)
        )

    def pace(self, loop: Loop) -> Pace:
        return self.rounds(loop).pace

    def _without_variables(self, loop: Loop) -> Rounds:
        hint = declared_heat(loop.function.module, loop.region.line)
        if hint is not None:
            return Rounds(Pace.STEP if hint else Pace.FIXED, "a comment says so", True)
        return self._judge(loop, self._ranges.all_words(loop, lasting_words), frozenset())

    def _rounds(self, loop: Loop) -> Rounds:
        unnamed = self._unnamed(loop)
        if unnamed.is_proved:
            return unnamed
        if unnamed.pace == Pace.STEP and self._feeds_model(loop):
            return Rounds(Pace.STEP, "each round feeds new data to a model", True)
        if unnamed.pace in (Pace.ITEM, Pace.STEP) and self._is_over_data(loop):
            return unnamed._replace(reason="it runs over data", is_proved=True)
        ranges = self._ranges
        named, own = ranges.all_words(loop, words_of), ranges.own_words(loop)
        if any(map(self._sizes.may_be_long, ranges.iterables(loop)[:1])):
            named, own = named - Words.PART - Words.EPOCH, frozenset()
        return self._judge(loop, named, own)

    def _judge(self, loop: Loop, named: frozenset[str], own: frozenset[str]) -> Rounds:
        ranges = self._ranges
        if (
            loop.region.exit
            or _is_retry(loop)
            or (named if loop.region.kind == In.WHILE else own) & Words.RETRY
        ):
            return Rounds(Pace.FIXED, "it ends with the first round that succeeds")
        if ranges.is_over_loader(loop):
            return Rounds(Pace.STEP, "it runs over a data loader", True)
        short = (
            Rounds(Pace.FIXED, "the code spells out a few rounds")
            if ranges.is_short(loop)
            else None
        )
        if named & Words.STEP and not own & Words.EPOCH:
            return short or Rounds(Pace.STEP, "it is named like a loop over batches")
        counts_steps = bool(named & Words.COUNTED_STEP)
        if own & Words.EPOCH or (named & Words.EPOCH and not counts_steps):
            return Rounds(Pace.EPOCH, "it is named like a loop over epochs or trials")
        work = self.works.of_loop(loop)
        if Trait.SLEEPS in work.traits and not work.optimises and self._sleeps(loop):
            return Rounds(Pace.POLL, "each round sleeps")
        converts = Trait.SAVES in work.traits and not (work.optimises or counts_steps)
        is_sweep = Trait.LOADS_MODEL in work.traits and (work.can_loop_over_steps or converts)
        if is_sweep:  # setting a job up can include a trial step
            is_step = work.optimises and counts_steps
        else:
            is_step = work.optimises or (work.runs_model and counts_steps)
        has_steps = work.always_loops_over_steps or (
            work.can_loop_over_steps and not work.runs_model
        )
        if not is_step and (is_sweep or has_steps):
            return Rounds(Pace.EPOCH, "each round is a job with steps or a model of its own")
        if short:
            return short
        if not is_step and self._takes_models(loop):
            return Rounds(Pace.EPOCH, "each round loads another model")
        if self._is_over_parts(loop) or (self._builds_model(loop) and not is_step):
            return Rounds(Pace.PARTS, "it runs over the parts of a model, or the entries of a dict")
        if named & Words.PART and loop.region.kind != In.WHILE:
            return Rounds(Pace.PARTS, "it is named like a loop over the parts of a model")
        if is_step or work.runs_model:
            return Rounds(Pace.STEP, f"each round {'trains' if work.optimises else 'runs'} a model")
        return _UNKNOWN

    def unit(self, loop: Loop) -> str:
        """What one round stands for, in a message."""
        pace, _, is_proved = self.rounds(loop)
        named = frozenset() if is_proved else self._ranges.all_words(loop, words_of)
        if pace == Pace.STEP:
            return "batch" if named & Words.STEP or self._ranges.is_over_loader(loop) else "step"
        if pace == Pace.EPOCH:
            return min(named & (Words.EPOCH - {"ep"}), default="round of an outer loop")
        return "poll" if pace == Pace.POLL else "item"

    def is_sweep(self, loop: Loop) -> bool:
        """Whether its rounds are long jobs, one for each of a list of settings."""
        if self.pace(loop) != Pace.EPOCH or self._ranges.all_words(loop, words_of) & Words.EPOCH:
            return False
        return loop.region.kind != In.WHILE and not self._ranges.is_counted(loop)

    def has_many_steps(self, loop: Loop) -> bool:
        """False for a count that only runs a model: over a clip's frames, or to draw one sample."""
        is_over_items = loop.region.kind != In.WHILE and not self._ranges.is_counted(loop)
        if is_over_items or self.unit(loop) == "batch" or self.works.of_loop(loop).optimises:
            return True
        return self._is_over_data(loop) or (
            not self.rounds(loop).is_proved and self.follows_data(loop)
        )

    def follows_data(self, loop: Loop) -> bool:
        """Whether anything suggests that its rounds grow with the data, and are not a handful."""
        if self._is_over_data(loop):
            return True
        if loop.region.kind == In.WHILE:
            return loop.subject.kind == Is.CONST
        size = self._sizes.of_rounds(loop).extent
        is_named_so = self._ranges.all_words(loop, words_of) & Words.DATA
        return size >= Extent.LARGE or (size == Extent.UNKNOWN and bool(is_named_so))

    def _is_over_data(self, loop: Loop) -> bool:
        if not self.works.of_loop(loop).traits.isdisjoint((Trait.READS_FILE, Trait.DECODES)):
            paths = (
                it for it in loop.calls if self._calls.has(it, Trait.READS_FILE, Trait.DECODES)
            )
            if loop.region.kind == In.WHILE or loop.subject in self._inputs(loop, paths):
                return True
        iterables = self._ranges.iterables(loop)
        return self._ranges.is_counted_long(loop) or any(
            self._sizes.proved(it) >= Extent.LARGE for it in iterables[:1]
        )

    def _inputs(self, loop: Loop, calls: Iterator[Op]) -> Iterator[Op]:
        """What a round computes the arguments of these calls from."""
        given = [argument for call in calls for argument in call.operands]
        return closure(
            given, lambda op: op.operands if loop.holds(op) and op.kind != Is.CARRY else ()
        )

    def _feeds_model(self, loop: Loop) -> bool:
        if self.works.of_loop(loop).can_loop_over_steps:
            return False
        is_counted = loop.region.kind == In.WHILE or self._ranges.is_counted(loop)
        return any(
            (op is loop.subject and not is_counted)
            or (
                op.kind == Is.INDEX
                and loop.holds(op)
                and loop.subject in closure([op.arg(1)], _operands)
            )
            or (op.kind == Is.CALL and loop.holds(op) and op.arg(0).spelling in python.DRAW_DATA)
            for op in self._inputs(loop, (it for it in loop.calls if self._is_step(it)))
        )

    def _is_step(self, call: Op) -> bool:
        return self.works.of_call(call).is_step

    def _takes_models(self, loop: Loop) -> bool:
        """As opposed to data, which is loaded by the same calls but is not run."""
        if Trait.LOADS_MODEL not in self.works.of_loop(loop).traits:
            return False
        loads = (it for it in loop.calls if self._calls.has(it, Trait.LOADS_MODEL))
        models = (it for it in loads if not self._calls.has(it, Trait.READS_FILE) or _is_run(it))
        return loop.region.kind != In.WHILE and loop.subject in self._inputs(loop, models)

    def _is_over_parts(self, loop: Loop) -> bool:
        for op in self._ranges.iterables(loop):
            name = (
                self._calls.name(op)
                if op.kind == Is.CALL
                else f"?.{op.name}"
                if op.kind == Is.ATTR
                else ""
            )
            if Trait.LISTS_PARTS in self._values.links.facts.traits(name) or op.method == "items":
                return True
        if loop.region.kind == In.WHILE:
            return False
        is_callable = self._values.of(loop.subject).kind in (Kind.FUNCTION, Kind.CLASS)
        if is_callable or self._values.is_a(loop.subject, Trait.MODEL):
            return True
        return (
            any(_is_layer_of_round(loop, it) for it in loop.calls)
            and not self.works.of_loop(loop).optimises
        )

    def _builds_model(self, loop: Loop) -> bool:
        """A model's constructor runs its parts only to learn their shapes."""
        owner = loop.function.owner
        if (
            owner is None
            or loop.function.name != "__init__"
            or not self.works.of_loop(loop).runs_model
        ):
            return False
        return bool(self._values.types.having(Value(Kind.INSTANCE, classes=(owner,)), Trait.MODEL))

    def _sleeps(self, loop: Loop) -> bool:
        sleeps = loop.function.calls_by_spelling.get("sleep", ())
        return any(loop.function.loops_around(call)[:1] == [loop] for call in sleeps)


def _operands(op: Op) -> list[Op]:
    return [] if op.kind in (Is.ITERATE, Is.CARRY) else op.operands


def _is_run(loaded: Op) -> bool:
    parts = closure([loaded], lambda op: [it for it in op.users if it.kind == Is.INDEX])
    return any(
        user.method in ("load_state_dict", "set_state_dict")
        or (user.kind == Is.ATTR and user.name == "eval")
        or (user.kind == Is.CALL and user.args[0] == part.index)
        for part in parts
        for user in part.users
    )


def _is_layer_of_round(loop: Loop, call: Op) -> bool:
    """`self.convs[i](x)` by the loop's own counter, or `conv(x)` for one of its elements."""
    callee = call.arg(0)
    picked = callee.arg(1) if callee.kind == Is.INDEX else callee
    while picked.kind == Is.UNPACK:
        picked = picked.arg(0)
    return picked is loop.subject


def _is_retry(loop: Loop) -> bool:
    regions = loop.function.regions
    return any(
        it.kind == In.TRY
        and regions[it.parent] is loop.region
        and it.exit in (Decides.BREAK, Decides.RETURN)
        for it in regions
    )

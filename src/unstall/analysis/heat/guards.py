"""What a branch's condition says about how often the branch runs."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, auto
from operator import or_
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.heat.first_times import FirstTimes
from unstall.analysis.link.conditions import (
    Test,
    asks_for_accelerator,
    tests_before,
    tests_in,
    tests_of,
)
from unstall.analysis.link.expressions import EXPRESSIONS, expression, lasting_words, words_of
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Decides, In, Is, Region
from unstall.analysis.solver import Solver
from unstall.analysis.values.calls import CallSite
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import Trait


class Guard(IntEnum):
    """In rising order of how much the guard holds back."""

    ALWAYS = auto()  # passes every time, at least in the job's first process
    SETTING = auto()  # the same way every time
    DATA = auto()  # depends on values that change, in a way that the analysis cannot tell
    INTERVAL = auto()  # every so many steps or seconds, or on a new best
    DIAGNOSTIC = auto()  # only when the user asks to debug
    ONCE = auto()  # fills a cache, sets a flag or tests for the first round
    FAILURE = auto()


class Branch(NamedTuple):
    guard: Guard
    reason: str
    unnamed: Guard
    """What it is if the names of variables count for nothing."""
    is_proved: bool = True
    """False if another name for a variable could change `guard`."""


_FAILURE = Branch(Guard.FAILURE, "runs only on an error", Guard.FAILURE)
_ORDERINGS = ("<", "<=", ">", ">=")


class Guards:
    def __init__(self, solver: Solver, values: Values, first_times: FirstTimes) -> None:
        self._values, self._first_times = values, first_times
        self._of = solver.summary(self._of_branch, _FAILURE)
        self._rarity = solver.summary(self._find_rarity, Guard.ALWAYS, _rarity_of_either)
        self._counts: Callable[[Op], bool] = solver.summary(self._find_counter, False, or_)
        self._may_be_none = solver.summary(self._find_none, False, or_)

    def of(self, function: Function, region: Region) -> Branch:
        is_failure = region.kind == In.FAILURE or region.exit == Decides.RAISE
        return _FAILURE if is_failure else self._of((function, region))

    def _of_branch(self, key: tuple[Function, Region]) -> Branch:
        found = [self._of_test(test, key[1]) for test in tests_of(*key)]
        unnamed, is_proved = max(it.unnamed for it in found), all(it.is_proved for it in found)
        return max(found)._replace(unnamed=unnamed, is_proved=is_proved)

    def _of_test(self, test: Test, region: Region) -> Branch:
        if seen := self._by_evidence(test, region):
            return Branch(*seen, seen[0])
        guard, reason = Guard.DATA, "depends on values that change"
        if self._is_setting(test.op):
            guard, reason = Guard.SETTING, "goes the same way every time"
        parts = _named_parts(test)
        named = _by_words(test, parts, words_of) or (guard, reason)
        lasting = _by_words(test, parts, lasting_words) or (guard, reason)
        has_variable = any(it.label or it.kind == Is.NAME for it in parts)
        return Branch(*named, lasting[0], not has_variable)

    def _by_evidence(self, test: Test, region: Region) -> tuple[Guard, str] | None:
        if any(_is_remainder(it) and it.arg(1).literal == 1 for it in expression(test.op)):
            return Guard.ALWAYS, "takes a remainder of one, and so always passes"
        if asks_for_accelerator(test):
            return Guard.ALWAYS, "passes wherever there is a device"
        if self._first_times.fills_cache(test, region):
            return Guard.ONCE, "sets what it tests, and so passes once"
        rarity = self._rarity(test._replace(is_certain=True))
        if rarity == Guard.ONCE and test.is_certain:
            return Guard.ONCE, "passes only on the first rounds"
        if rarity != Guard.ALWAYS and self._trains(test.op.function, region):
            return Guard.SETTING, "passes for every step of an optimiser"
        if rarity != Guard.ALWAYS:
            return Guard.INTERVAL, "passes on an interval"
        if self._first_times.resets_itself(test, region):
            return Guard.INTERVAL, "moves the mark that it compares with"
        return None

    def _trains(self, function: Function, region: Region) -> bool:
        """As with accumulated gradients, or a generator that trains less often than its critic."""
        steps = (
            it for name in ("step", "backward") for it in function.calls_by_spelling.get(name, ())
        )
        own = (it for it in steps if function.regions[it.region] is region)
        return any(self._values.calls.has(it, Trait.OPTIMISES) for it in own)

    def excludes(self, site: CallSite, tests: list[Test]) -> bool:
        """Whether the arguments at a call site rule out any of these tests of parameters."""
        return any(self._outcome_at(site, test) == (not test.outcome) for test in tests)

    def _outcome_at(self, site: CallSite, test: Test) -> bool | None:
        subject = test.op.arg(0) if test.operator else test.op
        if not (given := self._values.calls.passed(site, subject)):
            return None
        if test.is_for_none:
            if given.kind == Is.CONST:
                return given.name is None
            return None if self._may_be_none(given) else False
        if given.kind != Is.CONST or not test.operator:
            return bool(given.name) if given.kind == Is.CONST else None
        other = test.op.arg(1)
        return (
            bool(given.name == other.name)
            if test.operator == "==" and other.kind == Is.CONST
            else None
        )

    def _find_none(self, op: Op) -> bool:
        sources = self._values.flow.sources(op) or (op.operands if op.kind == Is.PARAM else [])
        return (op.kind == Is.CONST and op.name is None) or any(map(self._may_be_none, sources))

    def _is_setting(self, test: Op) -> bool:
        def inputs(op: Op) -> list[Op]:
            if op.kind == Is.CALL:
                return [op.arg(0)] if len(op.args) == 1 else []
            is_fixed = op.kind == Is.ATTR and op.name in arrays.DESCRIPTIONS
            return op.operands if op.kind in (*EXPRESSIONS, Is.PHI) and not is_fixed else []

        return not any(map(self._changes, closure([test], inputs)))

    def _changes(self, op: Op) -> bool:
        if op.kind == Is.CALL:
            if op.arg(0).spelling == "len" and op.positional and op.arg(1).kind == Is.LIST:
                return bool(self._values.links.aliases.handling(op.arg(1)))
            spelling = op.arg(0).spelling
            return (
                spelling not in python.TYPE_TESTS
                if op.operands[1:]
                else spelling in python.STATEFUL
            )
        if op.kind in (*EXPRESSIONS, Is.PHI) and op.name not in arrays.DESCRIPTIONS:
            return self._values.of(op).kind == Kind.TENSOR
        return op.kind in (Is.ITERATE, Is.CARRY, Is.UNPACK)

    def _find_rarity(self, test: Test) -> Guard:
        """ONCE for a test of the first rounds, INTERVAL for one that recurs, else ALWAYS."""
        op, outcome, operator = test.op, test.outcome, test.operator
        if op.kind == Is.BINARY:
            return _if(not outcome and _is_remainder(op), Guard.INTERVAL)
        if operator and any(map(_is_remainder, expression(op))):
            return _if(outcome or operator in _ORDERINGS, Guard.INTERVAL)
        if operator in ("==", "in"):
            counts = outcome and any(map(self._counts, op.operands[: 1 + (operator == "==")]))
            return _if(counts, Guard.ONCE if op.arg(1).literal in (0, 1) else Guard.INTERVAL)
        if operator in _ORDERINGS:
            if any(self._values.calls.has(it, Trait.READS_CLOCK) for it in expression(op)):
                return Guard.INTERVAL
            return _if(_is_early(test) and self._counts(op.arg(0)), Guard.ONCE)
        if operator:
            return Guard.ALWAYS
        if op.kind == Is.CARRY and len(op.args) > 1:  # a flag that the first round turns over
            first, *later = (bool(it.name) if it.kind == Is.CONST else None for it in op.operands)
            return _if(first == outcome and set(later) == {not outcome}, Guard.ONCE)
        if not outcome and op.kind in (Is.ITERATE, Is.UNPACK):
            return _if(self._counts(op), Guard.ONCE)
        found = _if(outcome and bool(lasting_words(op) & Words.INTERVAL), Guard.INTERVAL)
        for source in self._values.flow.sources(op):
            # `if step % n == 0: return True` is as much an interval as returning the test.
            is_flag = source.kind == Is.CONST and source.name is True and outcome
            for it in tests_before(source) if is_flag else tests_in(source, outcome):
                found = _rarity_of_either(found, self._rarity(it._replace(is_certain=True)))
        return found

    def _find_counter(self, op: Op) -> bool:
        if op.kind == Is.BINARY:
            return bool(op.name == "+=" and op.arg(1).literal == 1) or self._counts(op.arg(0))
        if op.kind in (Is.ITERATE, Is.UNPACK, Is.CARRY):
            return self._values.of(op).kind == Kind.SCALAR
        if op.kind == Is.ATTR and _names_counter(lasting_words(op)):
            return True
        return op.kind in (Is.PARAM, Is.NAME) and any(
            map(self._counts, self._values.flow.sources(op))
        )


def _if(holds: bool, guard: Guard) -> Guard:
    return guard if holds else Guard.ALWAYS


def _rarity_of_either(one: Guard, other: Guard) -> Guard:
    return Guard.INTERVAL if Guard.INTERVAL in (one, other) else max(one, other)


def _is_remainder(op: Op) -> bool:
    return op.kind == Is.BINARY and op.name == "%" and op.arg(0).kind != Is.CONST


def _is_early(test: Test) -> bool:
    """Nothing counts up to zero: `left <= 0` is a countdown, or a setting that is off."""
    return (test.operator in ("<", "<=")) == test.outcome and bool(test.op.arg(1).literal)


def _names_counter(named: frozenset[str]) -> bool:
    return bool(named & Words.COUNTER and not named & Words.LIMIT)


def _named_parts(test: Test) -> list[Op]:
    """Those whose names could tell something. An owner's does not, nor a mode's or a type's."""
    op = test.op
    is_mode = test.operator and any(
        it.kind == Is.CONST and isinstance(it.name, str) for it in op.operands
    )
    if is_mode or (op.kind == Is.CALL and op.arg(0).spelling in ("isinstance", "callable")):
        return []

    def step(part: Op) -> list[Op]:
        if part.kind in (Is.ATTR, Is.INDEX):
            return [it for it in part.operands[:1] if it.kind == Is.ATTR]
        if part.kind == Is.CALL:
            return [it for it in part.operands if it.kind != Is.NAME or it.index != part.args[0]]
        return part.operands if part.kind in EXPRESSIONS else []

    return list(closure([op], step))


def _by_words(
    test: Test, parts: list[Op], words: Callable[[Op], frozenset[str]]
) -> tuple[Guard, str] | None:
    if not parts:
        return None
    own, named = words(test.op), frozenset().union(*map(words, parts))
    is_compared = (test.operator in ("==", "in") and test.outcome) or (
        test.operator in _ORDERINGS and _is_early(test)
    )
    is_flag = test.op.kind != Is.COMPARE or bool(test.op.label)
    if is_flag and not test.outcome and own & Words.READY:
        return Guard.ONCE, "is named like a test for the first call"
    if (is_flag and test.outcome and own & Words.INTERVAL) or (
        is_compared and any(_names_counter(words(it)) for it in parts)
    ):
        return Guard.INTERVAL, "is named like an interval"
    if named & Words.DIAGNOSTIC and test.outcome != test.is_for_none and test.is_certain:
        return Guard.DIAGNOSTIC, "is named like a switch for debugging"
    return (
        (Guard.ALWAYS, "is named like a test for the first process") if named & Words.RANK else None
    )

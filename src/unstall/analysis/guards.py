"""What a branch's condition says about how often the branch runs."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from unstall.analysis.calls import CallSite
from unstall.analysis.flow import closure, place
from unstall.analysis.ir import Decides, In, Is, Op, Region
from unstall.analysis.lattice import Kind
from unstall.analysis.program import Function
from unstall.analysis.words import words_of
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis


class Guard(Enum):
    """In rising order of how much the guard holds back."""

    ALWAYS = auto()  # passes every time, at least in the job's first process
    SETTING = auto()  # the same way every time
    DATA = auto()  # depends on values that change, in a way that the analysis cannot tell
    INTERVAL = auto()  # every so many steps or seconds, on a new best, on the first round
    DIAGNOSTIC = auto()  # only when the user asks to debug
    ONCE = auto()  # fills a cache or sets a flag, and so does not pass again
    FAILURE = auto()


_EXPRESSIONS = (Is.BINARY, Is.UNARY, Is.COMPARE, Is.BOOL, Is.CALL, Is.ATTR, Is.INDEX)
_INTERVAL_WORDS = {"should", "every", "interval", "freq", "frequency", "period", "first", "best"}
_COUNTER_WORDS = {"step", "iter", "iteration", "epoch", "count", "counter", "idx"}
_DIAGNOSTIC_WORDS = {"debug", "verbose", "profile", "profiling", "visualize", "plot", "benchmark"}
_READY_WORDS = {"initialized", "initialised", "inited", "loaded", "built", "ready", "compiled"}
_RANK_WORDS = {"rank", "chief", "master", "main"}
_TYPE_TESTS = {"isinstance", "hasattr", "getattr", "callable", "is_tensor", "len", "get"}
_NEGATED = {"!=": "==", "is not": "is", "not in": "in"}


def expression(op: Op) -> Iterator[Op]:
    """The operation and those that it is computed from, without looking through merges."""
    return closure([op], lambda part: part.operands if part.kind in _EXPRESSIONS else ())


def atoms(op: Op, holds: bool) -> Iterator[tuple[Op, bool, bool]]:
    """A condition's simple tests: (test, its outcome, whether that outcome is certain)."""
    if op.kind == Is.UNARY and op.name == "not":
        yield from atoms(op.arg(0), not holds)
    elif op.kind == Is.BOOL:
        is_certain = (op.name == "and") == holds
        for operand in op.operands:
            for test, outcome, certain in atoms(operand, holds):
                yield test, outcome, certain and is_certain
    else:
        yield op, holds != (op.kind == Is.COMPARE and op.name in _NEGATED), True


def _operator(test: Op) -> str:
    return str(_NEGATED.get(test.name, test.name)) if test.kind == Is.COMPARE else ""


def _is_none_test(test: Op) -> bool:
    other = test.arg(1) if _operator(test) in ("is", "==") else None
    return other is not None and other.kind == Is.CONST and other.name is None


def _asked_attribute(op: Op) -> tuple[Op, str] | None:
    """The owner and the name in `hasattr(owner, "name")`, or in the like `getattr`."""
    is_lookup = op.kind == Is.CALL and op.arg(0).spelling in ("hasattr", "getattr")
    if is_lookup and len(op.args) > 2 and op.arg(2).kind == Is.CONST:
        return op.arg(1), str(op.arg(2).name)
    return None


def _names_accelerator(test: Op) -> bool | None:
    """True for `x.is_cuda` and `x.device.type == "cuda"`, False for their likes on the CPU."""
    if test.kind == Is.ATTR and test.name in ("is_cuda", "is_cpu"):
        return bool(test.name == "is_cuda")
    if _operator(test) not in ("==", "in") or test.arg(0).spelling not in ("type", "device"):
        return None
    named = {op.name for op in (test.arg(1), *test.arg(1).operands) if op.kind == Is.CONST}
    if named == {"cpu"}:
        return False
    return True if "cuda" in named and "cpu" not in named else None


class Guards:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._known: dict[Region, Guard] = {}

    def of(self, function: Function, region: Region) -> Guard:
        if region.kind == In.FAILURE or region.exit == Decides.RAISE:
            return Guard.FAILURE
        if region not in self._known:
            found = [
                self._of_test(test, outcome, certain, region)
                for test, outcome, certain in self._atoms(function, region)
            ]
            self._known[region] = max(found, key=lambda guard: guard.value)
        return self._known[region]

    def excludes(self, site: CallSite, op: Op) -> bool:
        """Whether the arguments at a call site rule out the branches that lead to `op`."""
        function = op.function
        for region in function.around(op):
            if region.kind in In.BRANCHES:
                for test, outcome, certain in self._atoms(function, region):
                    if certain and self._outcome_at(site, test) == (not outcome):
                        return True
        return False

    def is_only_on_cpu(self, op: Op) -> bool:
        """Whether a test of the device keeps accelerators away from `op`."""
        return any(
            certain and _names_accelerator(test) == (not outcome)
            for region in op.function.around(op)
            if region.kind in In.BRANCHES
            for test, outcome, certain in self._atoms(op.function, region)
        )

    def _atoms(self, function: Function, region: Region) -> Iterator[tuple[Op, bool, bool]]:
        return atoms(function.ops[region.subject], region.kind == In.THEN)

    def _outcome_at(self, site: CallSite, test: Op) -> bool | None:
        subject = test.arg(0) if test.kind == Is.COMPARE else test
        if subject.kind != Is.PARAM or not (given := self._analysis.calls.passed(site, subject)):
            return None
        if _is_none_test(test):
            if given.kind == Is.CONST:
                return given.name is None
            return None if self._may_be_none(given) else False
        if given.kind != Is.CONST:
            return None
        if test is subject:
            return bool(given.name)
        is_literal_test = _operator(test) == "==" and test.arg(1).kind == Is.CONST
        return bool(given.name == test.arg(1).name) if is_literal_test else None

    def _may_be_none(self, op: Op) -> bool:
        def step(current: Op) -> list[Op]:
            sources = self._analysis.flow.sources(current)
            return sources or (current.operands if current.kind == Is.PARAM else [])

        return any(part.kind == Is.CONST and part.name is None for part in closure([op], step))

    def _of_test(self, test: Op, outcome: bool, certain: bool, region: Region) -> Guard:
        parts = list(expression(test))
        named = frozenset().union(*map(words_of, parts))
        if any(
            part.name == "%" and part.kind == Is.BINARY and part.arg(1).name == 1 for part in parts
        ):
            return Guard.ALWAYS
        if self._fills_cache(test, outcome, region, parts):
            return Guard.ONCE
        if self._is_interval(test, outcome, 3) or self._resets_itself(test, region, parts):
            return Guard.INTERVAL
        if not named.isdisjoint(_DIAGNOSTIC_WORDS) and outcome != _is_none_test(test) and certain:
            return Guard.DIAGNOSTIC
        if not named.isdisjoint(_RANK_WORDS):
            return Guard.ALWAYS
        return Guard.SETTING if self._is_setting(test) else Guard.DATA

    def _is_setting(self, op: Op) -> bool:
        if op.kind == Is.CALL:
            if op.arg(0).spelling == "len" and op.positional and op.arg(1).kind == Is.LIST:
                return not self._analysis.containers.changes(op.arg(1))
            return op.arg(0).spelling in _TYPE_TESTS or (
                len(op.args) == 1 and self._is_setting(op.arg(0))
            )
        if op.kind == Is.ATTR and op.name in ("shape", "ndim", "dtype", "context", "device"):
            return True
        if op.kind in _EXPRESSIONS or op.kind == Is.PHI:
            is_tensor = self._analysis.values.of(op).kind == Kind.TENSOR
            return not is_tensor and all(map(self._is_setting, op.operands))
        return op.kind not in (Is.ITERATE, Is.CARRY, Is.UNPACK)

    def _is_interval(self, test: Op, outcome: bool, depth: int) -> bool:
        operator = _operator(test)
        if test.kind == Is.BINARY:
            return not outcome and self._is_remainder(test)
        if operator in ("==", "in"):
            if any(self._is_remainder(part) for part in expression(test)):
                return outcome
            return outcome and any(map(self._is_counter, test.operands[: 1 + (operator == "==")]))
        if operator in ("<", "<=", ">", ">="):
            parts = list(expression(test))
            if any(self._is_remainder(part) or self._reads_clock(part) for part in parts):
                return True
            is_early = (operator in ("<", "<=")) == outcome and test.arg(1).kind == Is.CONST
            return is_early and self._is_counter(test.arg(0))
        if operator or not outcome:
            return False
        if not words_of(test).isdisjoint(_INTERVAL_WORDS):
            return True
        sources = self._analysis.flow.sources(test)[:8] if depth else []
        return any(
            self._is_interval(inner, holds, depth - 1)
            or (inner.kind == Is.CONST and inner.name is True and self._is_behind_interval(inner))
            for source in sources
            for inner, holds, _ in atoms(source, True)
        )

    def _is_behind_interval(self, op: Op) -> bool:
        """`if step % n == 0: return True` is as much an interval as returning the test."""
        return any(
            self._is_interval(test, outcome, 0)
            for region in op.function.around(op)
            if region.kind in In.BRANCHES
            for test, outcome, _ in self._atoms(op.function, region)
        )

    def _is_remainder(self, op: Op) -> bool:
        return op.kind == Is.BINARY and op.name == "%" and op.arg(0).kind != Is.CONST

    def _reads_clock(self, op: Op) -> bool:
        return Trait.READS_CLOCK in self._analysis.calls.traits(op)

    def _is_counter(self, op: Op) -> bool:
        while op.kind == Is.BINARY:
            op = op.arg(0)
        if op.kind in (Is.ITERATE, Is.UNPACK, Is.CARRY):
            if self._analysis.values.of(op).kind == Kind.SCALAR:
                return True
        elif op.kind not in (Is.ATTR, Is.PARAM, Is.NAME):
            return False
        named = words_of(op)
        return not named.isdisjoint(_COUNTER_WORDS) and named.isdisjoint(("num", "max", "type"))

    def _fills_cache(self, test: Op, outcome: bool, region: Region, parts: list[Op]) -> bool:
        if _is_none_test(test):
            subject, is_missing = test.arg(0), outcome
            if subject.kind in (Is.NAME, Is.CARRY):
                return is_missing
            is_unset = subject.kind == Is.ATTR and is_missing
            if is_unset and self._is_set_later(subject.arg(0), subject.name):
                return True
        elif _operator(test) == "in" or test.kind != Is.COMPARE:
            is_missing = not outcome
            if is_missing and not words_of(test).isdisjoint(_READY_WORDS):
                return True
            if is_missing and (asked := _asked_attribute(test)) and self._is_set_later(*asked):
                return True
        else:
            return False
        if is_missing:
            return self._stores_what_it_tests(region, parts)
        return test.kind != Is.COMPARE and self._clears_flag(test, region)

    def _is_set_later(self, owner: Op, name: str) -> bool:
        analysis = self._analysis
        classes = analysis.values.of(owner).classes
        stores = [op for cls in classes for op in analysis.members.stores(cls, name)]
        return any(store.function.name != "__init__" for store in stores)

    def _stores_what_it_tests(self, region: Region, parts: list[Op]) -> bool:
        tested = {place(part) for part in parts if part.kind != Is.CONST}
        for owner, name in filter(None, map(_asked_attribute, parts)):
            tested.add((*place(owner), name))
        for op in parts[0].function.inside(region):
            if op.kind in (Is.SET_ATTR, Is.SET_NAME) and place(op) in tested:
                return True
            if op.kind == Is.SET_INDEX and place(op.arg(0)) in tested:
                return True
            if op.method in ("add", "append") and op.receiver and place(op.receiver) in tested:
                return True
            if op.receiver and any(self._method_sets(op, part) for part in parts):
                return True
        return self._reassigns(region, parts)

    def _method_sets(self, call: Op, tested: Op) -> bool:
        """`self.load()` behind `if not self.model`, where `load` assigns `self.model`."""
        owner = call.receiver
        if tested.kind != Is.ATTR or owner is None or place(owner) != place(tested.arg(0)):
            return False
        return any(
            store.name == tested.name and store.arg(0) in method.parameters[:1]
            for method in self._analysis.calls.targets(call)
            for store in method.of_kind(Is.SET_ATTR)
        )

    def _clears_flag(self, flag: Op, region: Region) -> bool:
        if flag.kind == Is.CARRY:
            return self._reassigns(region, [flag])
        return any(
            op.kind in (Is.SET_ATTR, Is.SET_NAME)
            and place(op) == place(flag)
            and op.arg(-1).kind == Is.CONST
            for op in flag.function.inside(region)
        )

    def _resets_itself(self, test: Op, region: Region, parts: list[Op]) -> bool:
        """A counter that is reset, a deadline that is moved, a best that is beaten."""
        if _operator(test) not in ("==", "<", "<=", ">", ">="):
            return False
        compared = {place(part) for part in parts if part.kind in (Is.ATTR, Is.NAME, Is.INDEX)}
        stores = (Is.SET_ATTR, Is.SET_NAME, Is.SET_INDEX)
        inside = test.function.inside(region)
        if any(op.kind in stores and place(op) in compared for op in inside):
            return True
        carried = any(part.kind == Is.CARRY for part in parts)
        return carried and self._reassigns(region, parts)

    def _reassigns(self, region: Region, parts: list[Op]) -> bool:
        """Whether this branch, and not its opposite, gives a tested variable a new value."""
        for part in parts:
            if part.kind in (Is.CARRY, Is.BINARY, Is.PHI) and part.label:
                for user in part.users:
                    is_merge = user.kind == Is.PHI and user.label == part.label
                    if is_merge and user.line == region.line and not region.implied:
                        return (user.args[0] != part.index) == (region.kind == In.THEN)
                    is_next_round = user.kind == Is.CARRY and region.implied
                    if is_next_round and any(map(region.holds, user.operands)):
                        return True
        return False

"""What the analysis believes about one line, and on what evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Loop, Module, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.values.lattice import Kind, Value
from unstall.analysis.values.sizes import Extent
from unstall.engine.placing import Placer
from unstall.engine.project import Engine, tuned_interpreter
from unstall.engine.running import Searcher
from unstall.finding import Hop
from unstall.rules.context import Hit, every

_SIZES = {
    Extent.SMALL: "a few elements",
    Extent.FIXED: "of a fixed size",
    Extent.LARGE: "large",
    Extent.DATA: "grows with the data",
    Extent.FILE: "as big as a file",
}
_UNTOLD = (Kind.EXTERNAL, Kind.MODULE, Kind.FUNCTION, Kind.CLASS, Kind.NONE)
_MOST_ROUTES = 5
_LONGEST_CODE = 48


@dataclass(frozen=True)
class Repetition:
    how_often: str
    reason: str
    is_proved: bool
    chain: list[Hop]


@dataclass(frozen=True)
class Belief:
    """About a loop or branch, a value, or what a rule makes of the line."""

    subject: str
    verdict: str
    reason: str


@dataclass(frozen=True)
class Explanation:
    place: str
    scope: str
    code: str
    routes: list[Repetition]
    more_routes: int
    around: list[Belief]
    values: list[Belief]
    rules: list[Belief]


def explain(engine: Engine, module: Module, line: int) -> Explanation | None:
    """None if the line has no code that the analysis looks at."""
    heads = module.lowered.functions
    functions = (
        module.function(number)
        for number, head in enumerate(heads)
        if head.line <= line or not number
    )
    ops = [
        op
        for function in functions
        for op in function.ops
        if op.line == line and op.kind != Is.CARRY
    ]
    if not ops:
        return None
    with tuned_interpreter():
        return _Explainer(engine, module, line).explanation(ops)


class _Explainer:
    def __init__(self, engine: Engine, module: Module, line: int) -> None:
        self._engine, self._analysis, self._module, self._line = (
            engine,
            engine.analysis,
            module,
            line,
        )
        self._placer = Placer(engine.job.contents)

    def explanation(self, ops: list[Op]) -> Explanation:
        deepest = max(
            ops,
            key=lambda op: (
                op.function.number,
                len(op.function.loops_around(op)),
                op.kind != Is.PHI,
            ),
        )
        routes = list(
            {
                (it.loop, it.entry, it.site): it
                for it in reversed(self._analysis.routes.to(deepest))
            }.values()
        )
        routes.sort(key=lambda route: route.rank)
        return Explanation(
            self._placer.locate(self._module, self._line),
            deepest.function.scope,
            self._placer.source(self._module).lines[self._line - 1].strip(),
            [self._repetition(route) for route in routes[:_MOST_ROUTES]],
            max(0, len(routes) - _MOST_ROUTES),
            list(self._around(deepest)),
            list(dict.fromkeys(self._values(ops))),
            list(dict.fromkeys(self._rules())),
        )

    def _repetition(self, route: Route) -> Repetition:
        how_often = every(route) if route.level != Level.PARTS else "for each of a few parts"
        return Repetition(how_often, route.reason, route.is_proved, list(self._placer.chain(route)))

    def _around(self, op: Op) -> Iterator[Belief]:
        function = op.function
        for region in reversed(list(function.around(op))):
            where = self._placer.locate(self._module, region.line)
            if region.kind in In.LOOPS:
                rounds = self._analysis.loops.rounds(Loop(function, region))
                yield Belief(f"loop at {where}", rounds.pace.name.lower(), rounds.reason)
            elif region.kind in (*In.BRANCHES, In.FAILURE):
                branch = self._analysis.guards.of(function, region)
                yield Belief(f"branch at {where}", branch.guard.name.lower(), f"it {branch.reason}")

    def _values(self, ops: list[Op]) -> Iterator[Belief]:
        computed = [
            it for it in ops if it.kind not in (Is.PHI, Is.TEST, Is.RETURN, Is.YIELD, *Is.STORES)
        ]
        for op in dict.fromkeys(
            [*(part for it in ops if it.kind != Is.PHI for part in it.operands), *computed]
        ):
            value = self._analysis.values.of(op)
            is_callee = op.kind == Is.ATTR and any(
                it.kind == Is.CALL and it.args[0] == op.index for it in op.users
            )
            if op.kind not in (Is.CONST, Is.SLICE) and not is_callee and value.kind not in _UNTOLD:
                size = self._analysis.sizes.of(op)
                told = [_described(value), *filter(None, [_SIZES.get(size.extent)])]
                reasons = [self._evidence(op, value)]
                if size.origin and size.extent in _SIZES:
                    reasons.append(f"its size comes from {self._where(size.origin)}")
                yield Belief(self._code(op), ", ".join(told), "; ".join(reasons))

    def _evidence(self, op: Op, value: Value) -> str:
        values = self._analysis.values
        if value.kind in (Kind.UNKNOWN, Kind.CONFLICT):
            return (
                "nothing shows what it is" if value.kind == Kind.UNKNOWN else "its sources disagree"
            )

        def alike(it: Op) -> list[Op]:
            inputs = values.flow.sources(it) or [*filter(None, [it.receiver]), *it.operands]
            known = (
                (part, values.of(part))
                for part in inputs
                if part.kind != Is.ATTR or part not in it.operands[:1] or it.kind != Is.CALL
            )
            return [
                part
                for part, seen in known
                if (seen.kind, seen.name, seen.on_device)
                == (value.kind, value.name, value.on_device)
            ][:1]

        *_, origin = closure([op], alike)
        if origin.kind in (Is.UNPACK, Is.ITERATE):
            return f"an element of what is taken apart at {self._where(origin)}"
        where = self._where(origin)
        if origin.kind == Is.PARAM:
            if values.links.classes.is_self(origin):
                return "it is the method's own object"
            if values.links.classes.hook(origin.function):
                return f"the framework passes `{origin.label}` at {where}"
            return (
                f"from the {'type hint' if origin.name else 'uses'} of `{origin.label}` at {where}"
            )
        name = values.calls.name(origin).removeprefix("?") or self._code(origin)
        return f"from `{name}` at {where}"

    def _where(self, op: Op) -> str:
        return self._placer.locate(op.function.module, op.line)

    def _code(self, op: Op) -> str:
        is_variable = op.label and (
            op.line != self._line or op.kind not in (Is.CALL, Is.BINARY, Is.ATTR, Is.INDEX)
        )
        if is_variable or op.kind == Is.NAME:
            return op.label.lstrip("*") or str(op.name)
        source = self._placer.source(op.function.module)
        start = source.column(op.line, op.column) - 1
        end = source.column(op.line, op.end_column) - 1 if op.end_line == op.line else None
        text = source.lines[op.line - 1][start:end]
        return text if end and len(text) <= _LONGEST_CODE else f"{text[:_LONGEST_CODE]}..."

    def _rules(self) -> Iterator[Belief]:
        own = next(it for it in self._engine.job.index.slices() if self._module in it)
        for name in self._engine.job.rules:
            searcher = Searcher(self._analysis, name)
            rule, code = searcher.rule, searcher.code
            here = (it for it in searcher.candidates(own) if it.function.module is self._module)
            for op in sorted(
                {it for it in here if it.line <= self._line <= it.end_line}, key=lambda it: it.index
            ):
                verdict = rule.judge(code, op)
                if isinstance(verdict, Hit) and code.is_silenced(op):
                    yield Belief(name, "quiet", "an `ignore` comment silences it")
                elif isinstance(verdict, Hit):
                    impact, reason, _ = verdict.tempered().rating
                    yield Belief(name, impact, f"{verdict.message}; {reason}")
                elif verdict:
                    yield Belief(name, "quiet", f"`{self._code(op)}`: {verdict}")


def _described(value: Value) -> str:
    if value.kind == Kind.TENSOR:
        side = {True: "on the device", False: "on the host", None: "on an unknown side"}[
            value.on_device
        ]
        return f"{value.name}{'' if value.exact else ' or a holder of them'} {side}"
    if value.kind == Kind.INSTANCE:
        return " or ".join(cls.name for cls in value.classes)
    return {Kind.OBJECT: value.name, Kind.SCALAR: "number", Kind.CONFLICT: "unknown"}.get(
        value.kind, value.kind
    )

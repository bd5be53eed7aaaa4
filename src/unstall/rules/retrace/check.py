from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, high, low, named

_TRACES_EVERY_SCALAR = ("tensorflow.function", "paddle.jit.to_static")
_GUARDS_ON_STATE = "torch.compile"


def candidates(code: Code) -> Iterable[Op]:
    for op in code.compilations():
        for target in code.value(op).functions:
            sites = code.callers(target)
            yield from (site.op for site in sites if code.calls.compiler_at(site))
    for function in code.mentioning(Mark.COUNTER):
        if function.head.owner >= 0 and function.name in ("forward", "update"):
            yield from (op for op in function.of_kind(Is.SET_ATTR) if op.arg(1).name == "+=")


def _compiles_modules(code: Code) -> bool:
    return any(
        code.calls.name(call) == _GUARDS_ON_STATE
        for module in code.program.modules_mentioning("compile")
        for function in module.mentioning("compile")
        for call in function.calls_by_spelling.get("compile", ())
    )


def _judge_counter_in_module(code: Code, store: Op) -> Verdict:
    """`torch.compile` guards on a module's Python integers. Whether it sees this one is unknown."""
    owner, before = store.arg(0), store.arg(1).arg(0)
    loads = (op for op in store.function.of_kind(Is.ATTR) if op.name == store.name)
    is_used = any(user.kind in (Is.CALL, Is.SLICE) for load in loads for user in load.users)
    if not (is_used and code.is_a(owner, Trait.MODEL) and code.once(_compiles_modules)):
        return None
    if code.value(before).kind != Kind.SCALAR or not (routes := code.routes(store)):
        return None
    return Hit(
        store,
        low("it is not known whether this module is compiled"),
        f"`self.{store.name}` is a changing Python number, so a compiled model recompiles",
        "keep it in a tensor buffer",
        routes,
    )


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.SET_ATTR:
        return _judge_counter_in_module(code, op)
    compiler = code.calls.callee(op).compiled_by
    if compiler is None or code.heat.is_traced(op.function):
        return None
    name = code.calls.decorator_name(compiler)
    for argument in _baked_arguments(code, op, compiler, name):
        counter = _counter(code, argument)
        routes = code.routes(op, Level.EPOCH)
        routes = [route for route in routes if code.invariance(route, op).varies(argument)]
        if counter and routes:
            counted = next(iter(code.routes(counter)), routes[0])
            is_static = name not in _TRACES_EVERY_SCALAR
            return Hit(
                op,
                high(
                    "it changes with every round",
                    is_proved=routes[0].is_proved
                    and routes[0].level == Level.STEP
                    and counted.is_proved,
                ),
                f"{named(argument, 'an argument')} is a Python number that changes with "
                f"every {routes[0].unit}, so `{op.arg(0).spelling}` is traced again each time",
                "stop marking it static" if is_static else "pass it as a tensor",
                routes,
                [Origin(compiler, "compiled here")],
                facts={"argument": str(op.args.index(argument.index) - 1), "compiler": name},
            )
    return "no Python number in its trace's key is seen to change"


def _baked_arguments(code: Code, call: Op, compiler: Op, name: str) -> Iterator[Op]:
    """The arguments whose Python value is part of the trace's key."""
    options = compiler.keywords if compiler.kind == Is.CALL else {}
    if name in _TRACES_EVERY_SCALAR:
        if not {"input_signature", "input_spec"} & options.keys():
            yield from call.operands[1:]
        return
    marked = [
        part.name
        for option, value in options.items()
        if option.startswith("static_")
        for part in [value, *value.operands]
        if part.kind == Is.CONST
    ]
    site = code.calls.site(call)
    for function in code.calls.targets(call):
        for parameter in function.parameters:
            if parameter.index in marked or parameter.label in marked:
                argument = code.calls.passed(site, parameter)
                if argument and argument in call.operands:
                    yield argument


def _counter(code: Code, argument: Op) -> Op | None:
    """The loop counter that a Python number follows, if it takes many distinct values."""

    def step(op: Op) -> list[Op]:
        if code.value(op).kind not in (Kind.SCALAR, Kind.UNKNOWN, Kind.TUPLE):
            return []
        if op.kind == Is.BINARY:
            return [] if op.name in ("%", "//", "&") else op.operands
        if op.kind == Is.CALL and code.calls.name(op) in ("builtins.float", "builtins.int"):
            return op.positional
        return op.operands if op.kind == Is.UNPACK else code.flow.sources(op)

    if code.value(argument).kind != Kind.SCALAR:
        return None
    for op in closure([argument], step):
        is_sum = op.kind == Is.BINARY and op.name in ("+=", "-=", "*=")
        if op.kind == Is.ITERATE or is_sum:
            loops = op.function.loops_around(op)[:1]
            if not any(
                code.ranges.is_short(loop) or code.loops.pace(loop) == Pace.PARTS for loop in loops
            ):
                return op
    return None

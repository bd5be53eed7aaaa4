from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.heat.invariance import within_closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import words_of
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.analysis.words import Words, words
from unstall.frameworks import tensorflow
from unstall.frameworks.schema import Embeds, Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, high, low, medium, named

_DISPLAYS = (Is.TUPLE, Is.LIST, Is.DICT)
_HUGE = 1_000_000


def candidates(code: Code) -> Iterable[Op]:
    facts = code.facts
    yield from code.spelled(*facts.embedding_spellings())
    yield from code.having(Trait.SUBMITS)
    for function in code.mentioning("SerializeToString"):
        yield from (call for call in function.calls if "_pb2." in code.calls.name(call))
    for op in code.compilations():
        value = code.value(op)
        name = code.calls.decorator_name(value.compiled_by or op)
        for target in () if name.startswith("torch") else value.functions:
            yield from _outside_loads(code, target)


def judge(code: Code, op: Op) -> Verdict:
    if op.kind != Is.CALL:
        return _judge_capture(code, op)
    if code.has(op, Trait.SUBMITS):
        return _judge_task(code, op)
    name = code.calls.name(op)
    if "_pb2." in name:
        if name.endswith("FromString"):
            return None  # the file is the message
        return _hit(
            code, op, op.operands[1:], "a protobuf message", "store the file's name instead"
        )
    embeds = code.facts.embeds(name)
    if embeds is None:
        return None
    is_sure = not name.startswith("tensorflow.") or _builds_graph(code, op, name)
    if not (is_sure or code.once(_uses_graphs)):
        return "nothing shows that it builds a graph"
    remedy = "pass the file's name instead, and read the file where the data is needed"
    if name.startswith("tensorflow."):
        remedy = "feed it through a placeholder, or give TensorFlow the file's name to read"
    given = _embedded(op, embeds)
    verdict = _hit(code, op, given, embeds.into, remedy)
    if isinstance(verdict, Hit) and not is_sure:
        return verdict._replace(rating=doubt("this file may run eagerly"))
    parts = (part for it in given for part in (it.operands if it.kind in _DISPLAYS else [it]))
    likely = next((it for it in parts if _is_named_like_data(code, it)), None)
    if isinstance(verdict, Hit) or not likely or embeds.position is None:
        return verdict
    message = f"{named(likely, 'the data')} is copied into {embeds.into}"
    return Hit(op, doubt("only its name suggests that it is big"), message, remedy)


def _is_named_like_data(code: Code, op: Op) -> bool:
    while op.kind == Is.INDEX and op.arg(0).kind in (Is.INDEX, Is.ATTR) and not words_of(op):
        op = op.arg(0)
    named = words_of(op)
    if not named & Words.BULK or named & (Words.SMALL | Words.PATH):
        return False
    is_host_data = code.value(op).kind in (Kind.ARRAY, Kind.LIST, Kind.UNKNOWN)
    return is_host_data and code.sizes.of(op).extent >= Extent.UNKNOWN


def _hit(code: Code, op: Op, values: Iterable[Op], into: str, remedy: str) -> Verdict:
    for value in values:
        size = code.sizes.of(value)
        if size.origin and (
            size.extent == Extent.FILE
            or (size.elements >= _HUGE and code.value(value).kind == Kind.ARRAY)
        ):
            is_read = size.extent == Extent.FILE
            what = (
                f"the data read from {_file_name(code, size.origin)}"
                if is_read
                else "a large array"
            )
            return Hit(
                op,
                high("all of the data is copied", is_proved=size.is_proved),
                f"{what} is copied into {into}",
                remedy,
                origins=[Origin(size.origin, f"the data is {'read' if is_read else 'made'} here")],
                mistake=(op.function, size.origin),
            )
    return "nothing shows that the value is big"


def _file_name(code: Code, read: Op) -> str:
    path: Op | None = read
    while path and (path.kind == Is.ENTER or code.has(path, Trait.READS_FILE)):
        path = (
            path.arg(0)
            if path.kind == Is.ENTER
            else path.argument(0, "file", "path") or path.receiver
        )
    if path and isinstance(path.literal, str):
        return f"`{path.name}`"
    return named(path, "the file") if path else "the file"


def _embedded(call: Op, embeds: Embeds) -> list[Op]:
    if embeds.position is not None:
        argument = call.argument(embeds.position, *embeds.keywords)
        return [argument] if argument else []
    # `save_hyperparameters` takes the constructor's arguments: those named, or all but the ignored.
    ignored = call.keywords.get("ignore")
    listed = (ignored, *ignored.operands) if ignored else ()
    left_out = {part.name for part in listed if part.kind == Is.CONST}
    chosen = {part.name for part in call.positional if part.kind == Is.CONST}
    parameters = call.function.parameters[1:]
    return [p for p in parameters if p.label not in left_out and (not chosen or p.label in chosen)]


def _uses_graphs(code: Code) -> bool:
    graph, eager = (
        sum(len(code.program.modules_mentioning(it)) for it in code.facts.spellings(trait))
        for trait in (Trait.FORCES_GRAPH_MODE, Trait.FORCES_EAGER_MODE)
    )
    return graph > 0 and not eager


def _builds_graph(code: Code, call: Op, name: str) -> bool:
    """An eager constant is only a tensor."""
    if name.endswith(tensorflow.GRAPH_ONLY) or code.heat.is_traced(call.function):
        return True
    callers = closure([call.function], lambda it: (s.op.function for s in code.callers(it)))
    modules = (function.module for function in callers)
    return any(
        module.mentions(*code.facts.spellings(Trait.FORCES_GRAPH_MODE))
        and not module.mentions("enable_eager_execution")
        for module in modules
    )


def _outside_loads(code: Code, compiled: Function) -> Iterator[Op]:
    """What a compiled function reads without taking it as an argument."""
    for op in within_closure(compiled.closure) if compiled.closure else ():
        if op.kind == Is.NAME or (op.kind == Is.ATTR and code.classes.is_self(op.arg(0))):
            yield op


def _judge_capture(code: Code, load: Op) -> Verdict:
    value = code.value(load)
    # TensorFlow captures its own tensors by reference.
    if (
        value.kind not in (Kind.ARRAY, Kind.TENSOR, Kind.UNKNOWN, Kind.INSTANCE, Kind.OBJECT)
        or value.name == "tensorflow.Tensor"
    ):
        return None
    uses = [
        user for user in load.users if user.kind != Is.ATTR or user.name not in ("shape", "dtype")
    ]
    if not any(user.kind != Is.CALL or user.args[0] != load.index for user in uses):
        return None
    hit = _hit(code, load, [load], "the compiled program", f"pass `{load.spelling}` as an argument")
    if not isinstance(hit, Hit) and _is_state_of_static_self(code, load):
        message = f"`self.{load.name}` is fixed at compile time, so its arrays become constants"
        return Hit(
            load,
            low("only its name suggests that it is big"),
            message,
            f"pass `{load.name}` as an argument",
        )
    rating = medium("whether JAX embeds a closure's arrays depends on its settings")
    return hit._replace(rating=rating) if isinstance(hit, Hit) else hit


def _is_state_of_static_self(code: Code, load: Op) -> bool:
    """Its size is unknown, so only its name suggests that it is big."""
    if load.kind != Is.ATTR or not any(
        root in load.function.module.lowered.imported_roots for root in ("jax", "flax")
    ):
        return False
    owner = code.classes.around(load.function)
    is_traced_argument = owner and any("Module" in name for name in code.classes.types(owner))
    return not is_traced_argument and bool(words(load.name) & Words.BIG)


def _judge_task(code: Code, call: Op) -> Verdict:
    function, *rest = call.positional or [call]
    partial = code.value(function).partial
    shared = partial.operands[2:] if partial else []
    routes = []
    if code.has(call, Trait.MAPS):
        shared += _repeated(code, rest[0]) if rest else []
    else:
        routes = code.routes(call, Level.PARTS)
        parts = [
            part
            for arg in call.operands[2:]
            for part in (arg.operands if arg.kind in (Is.TUPLE, Is.LIST) else [arg])
        ]
        shared += [p for p in parts if routes and code.invariance(routes[0], call).holds_for(p)]
        if not routes:
            return None
    shared = [op for op in shared if code.value(op).kind not in (Kind.TEXT, Kind.OBJECT)]
    remedy = "send it once per worker, through the pool's initializer, or pass the file's name"
    hit = _hit(code, call, shared, "every task, and pickled each time", remedy)
    return hit._replace(routes=routes) if isinstance(hit, Hit) else hit


def _repeated(code: Code, tasks: Op) -> list[Op]:
    """What every element of a list of tasks holds."""
    if tasks.kind == Is.COMPREHENSION and tasks.arg(0).kind in (Is.TUPLE, Is.LIST):
        loops = tasks.function.loops_around(tasks.arg(0))[:1]
        return [
            part
            for part in tasks.arg(0).operands
            for loop in loops
            if not loop.holds(part) or part.kind == Is.NAME
        ]
    if tasks.kind == Is.CALL and code.calls.name(tasks) == "builtins.zip":
        return [
            arg
            for arg in tasks.positional
            if arg.kind == Is.CALL and code.calls.name(arg) == "itertools.repeat"
        ]
    return []

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.keeping import is_kept
from unstall.analysis.graphs import closure
from unstall.analysis.heat.invariance import captured
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Rating, Verdict, every, high, low, medium, serves

_CACHES_BY_FUNCTION = ("jax", "flax", "equinox")
_CACHES_BY_CODE = "torch.compile"
_FAR = 4
_RUNS_OF_A_MODEL = ("experiment", "fold", "seed", "trial")


def candidates(code: Code) -> Iterable[Op]:
    return [*code.compilations(), *code.having(Trait.TRACES_CALLBACK)]


def judge(code: Code, op: Op) -> Verdict:
    compiler = code.value(op).compiled_by if op.kind == Is.CLOSURE else op
    if compiler is None:
        return None
    name = code.calls.decorator_name(compiler)
    routes = [route for route in code.routes(op) if _compiles_again(code, op, name, route)]
    if not routes:
        return "nothing makes it compile a new function again and again"
    if is_kept(code.values, op):
        return "each compiled function is kept"
    route, short = routes[0], name.rpartition(".")[2]
    is_changing = _captures_what_varies(code, op, route)
    return Hit(
        op,
        _rating(code, op, name, route, is_changing),
        f"`{short}` compiles a new function {every(route)}",
        "define and compile the function once, outside the loop"
        + (", and pass it what changes as arguments" if is_changing else ""),
        routes,
        facts={"invariant": "no" if is_changing else "yes"},
    )


def _rating(code: Code, op: Op, name: str, route: Route, is_changing: bool) -> Rating:
    if route.level == Level.UNKNOWN:
        return low("nothing shows that it is called often")
    if name == _CACHES_BY_CODE:
        return low("`torch.compile` reuses its work for the same code")
    if code.has(op, Trait.TRACES_CALLBACK):
        if route.level == Level.STEP and route.loop and route.is_close:
            return medium("a loop of steps close by traces it again")
        return low("some caller probably compiles the whole")
    if route.depth > _FAR:
        return low("the calls on the way may not be made in every round")
    if route.level == Level.STEP:
        return high("every step compiles", is_proved=route.is_proved)
    if op.method == "hybridize":
        return low("it only records a graph, and trainers switch it around evaluation")
    is_per_model = is_changing and route.unit != "epoch" and not route.is_throttled
    is_per_job = route.unit == "round of an outer loop" and op in op.function.results
    if (
        is_per_model
        or is_per_job
        or route.unit in _RUNS_OF_A_MODEL
        or (route.loop and code.loops.is_sweep(route.loop))
    ):
        return low("it compiles once for each model or setting")
    return medium("it compiles again, but not on every step")


def _compiles_again(code: Code, op: Op, name: str, route: Route) -> bool:
    if route.level == Level.PARTS or (
        route.unit == "forward pass" and name.startswith(_CACHES_BY_FUNCTION)
    ):
        return False  # a Flax module runs inside its caller's jit
    if name.startswith(_CACHES_BY_FUNCTION) and any(site.handed_by for site in route.sites):
        return False  # JAX code hands functions to helpers that trace them
    iterables = code.ranges.iterables(route.loop) if route.loop else ()
    is_in_graph = any(code.calls.name(it) == "tensorflow.range" for it in iterables)
    if is_in_graph or (route.loop and code.heat.is_traced(route.loop.function)):
        return False
    is_run = _is_called_here(op) or (code.has(op, Trait.TRACES_CALLBACK) and serves(route))
    if route.level == Level.UNKNOWN and not is_run:
        return False
    if op.kind == Is.CLOSURE:
        return True
    if name.startswith(_CACHES_BY_FUNCTION) or name == _CACHES_BY_CODE:
        return bool(_fresh_functions(code, op, route))
    subject = op.argument(0) or op.receiver
    is_same = subject is not None and code.invariance(route, op).holds_for(subject)
    return is_same or bool(_fresh_functions(code, op, route))


def _is_called_here(op: Op) -> bool:
    """A function that compiles something and returns it is a factory, meant to be called once."""
    names = closure([op], lambda it: (user for user in it.users if user.kind == Is.PHI))
    return any(
        user.kind == Is.CALL and user.args[0] == it.index for it in names for user in it.users
    )


def _fresh_functions(code: Code, op: Op, route: Route) -> list[Op]:
    """The lambdas, closures and wrappers among the arguments that each round makes anew."""
    frames = route.frames(op)

    def is_fresh(origin: Op) -> bool:
        if origin.kind != Is.CLOSURE and not code.has(origin, Trait.WRAPS):
            return False
        if route.loop and origin.function is route.loop.function:
            return route.loop.holds(origin)
        return origin.function in frames and origin.function.number > 0

    arguments = op.positional[:3] if code.has(op, Trait.TRACES_CALLBACK) else op.positional[:1]
    return [origin for arg in arguments for origin in code.flow.origins(arg) if is_fresh(origin)]


def _captures_what_varies(code: Code, op: Op, route: Route) -> bool:
    varies = code.invariance(route, op).varies
    if op.kind == Is.CLOSURE:
        return any(map(varies, captured(code.links.imports, op)))
    return any(map(varies, _fresh_functions(code, op, route)))

"""Hooks for JAX."""

from __future__ import annotations

import sys
from _thread import get_ident

from .. import calls, kinds, ledger, patching, places, reads, recompiles, steps
from ..patching import after_import, hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_COMPILE_EVENTS = "/jax/core/compile/"
_LAST_STAGE = _COMPILE_EVENTS + "backend_compile_duration"
_CONTROL_FLOW = ("scan", "while", "cond")
_SMALLEST_CONSTANT = 64 * 1024

_preparing: dict[int, float] = {}
"""For each thread, the seconds of tracing and lowering that the next compile has taken so far."""


def watch_steps() -> None:
    after_import("jax", _watch_jitted_calls, "jax.jit")
    hook("jax._src.pjit", "_get_fastpath_data", calls.observing(_after_uncached_call))


def watch_events() -> None:
    after_import("jax", _watch_reads, "jax.Array")
    after_import("jax", _watch_compiles, "jax.monitoring")
    hook("jax._src.api", "device_get", reads.counting("device_get", _describe, queues=True))
    waiting = reads.counting("block_until_ready", _describe, kinds.WAIT, queues=True)
    hook("jax._src.api", "block_until_ready", waiting)


def _describe(array: Any) -> tuple[str, bool]:
    if hasattr(array, "addressable_shards"):
        return str(next(iter(array.devices())).platform), False
    return str(sys.modules["jax"].default_backend()), False


def _watch_reads(jax: Any) -> None:
    array = sys.modules["jax._src.array"].ArrayImpl
    methods = ("item", "tolist", "tobytes", *reads.CONVERSIONS, *reads.FORMATTING)
    reads.watch_methods(array, methods, _describe, queues=True)
    reads.watch_methods(array, ["block_until_ready"], _describe, kinds.WAIT, queues=True)


def _watch_jitted_calls(jax: Any) -> None:
    """A cached call never enters Python, except through the hook that `debug_nans` uses."""
    api = sys.modules["jax._src.api"]
    state = getattr(api, "_post_hook_state", None) or _EarlyState(api.jax_jit.global_state())
    own_functions: set[int] = set()

    def after_call(function: Any, args: object, kwargs: object, result: object) -> None:
        if id(function) in own_functions:
            return
        try:
            if recompiles.is_users(function):
                steps.tick(kinds.BY_MODEL, places.quick_stack(sys._getframe(1)))
            elif _lives_in_its_module(function):
                own_functions.add(id(function))
        except Exception as error:
            ledger.fault("jax.jit", error)

    if state.get_global() is None:
        state.set_global(after_call)
        patching.on_undo(lambda: state.set_global(None))
        patching.on_undo(lambda: state.set_local(None))
        if isinstance(state, _EarlyState):
            # Any change to `jax_debug_nans` clears it, and the next compile puts it back.
            again = calls.observing(lambda call: state.set_global(state.get_global() or after_call))
            hook("jax._src.pjit", "_python_pjit_helper", again)
        else:
            patching.Patch(api, "_post_hook_state", _HookState(state, after_call))


class _EarlyState:
    """In earlier releases the hook is an attribute, and a thread with none uses the global one."""

    def __init__(self, state: Any) -> None:
        self._state = state

    def get_global(self) -> Any:
        return self._state.post_hook

    def set_global(self, hook: Any) -> None:
        self._state.post_hook = hook

    def set_local(self, hook: Any) -> None:
        """The probe sets none."""


class _HookState:
    """Keeps the probe's hook where JAX would clear it, as `relu` and `var` do while traced."""

    def __init__(self, state: Any, hook: Any) -> None:
        self._state, self._hook = state, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._state, name)

    def set_global(self, hook: Any) -> None:
        self._state.set_global(hook or self._hook)

    def set_local(self, hook: Any) -> None:
        self._state.set_local(hook or self._hook)


def _after_uncached_call(call: calls.Call) -> None:
    is_being_traced = not sys.modules["jax._src.core"].trace_state_clean()
    if not is_being_traced and recompiles.is_users(_jitted(call.frame.f_locals)):
        steps.tick(kinds.BY_MODEL, places.quick_stack(call.frame))


def _jitted(variables: dict[str, Any]) -> Any:
    """The function that a frame of `cache_miss` is for."""
    return variables.get("fun") or getattr(variables.get("jit_info"), "fun", None)


def _lives_in_its_module(function: Any) -> bool:
    """Whether it is one of JAX's operations, which live, and keep their ids, until exit."""
    module, name = (str(getattr(function, it, "<")) for it in ("__module__", "__qualname__"))
    return module.startswith("jax.") and "<" not in name


def _watch_compiles(jax: Any) -> None:
    monitoring = sys.modules["jax._src.monitoring"]
    monitoring.register_event_duration_secs_listener(_on_duration)
    unregister = getattr(monitoring, "unregister_event_duration_listener", None)
    unregister = unregister or monitoring._unregister_event_duration_listener_by_callback
    patching.on_undo(lambda: unregister(_on_duration))


def _on_duration(event: str, seconds: float, **details: object) -> None:
    if not event.startswith(_COMPILE_EVENTS):
        return
    try:
        seconds += _preparing.pop(get_ident(), 0.0)
        if event == _LAST_STAGE:
            _note_compile(seconds, str(details.get("fun_name", "")))
        else:
            _preparing[get_ident()] = seconds
    except Exception as error:
        ledger.fault("jax.monitoring", error)


def _note_compile(seconds: float, compiled_name: str) -> None:
    caller = sys._getframe(1)
    stack = places.user_stack(caller)
    if not stack or not calls.is_outermost():
        return
    dispatch = places.enclosing("cache_miss")
    variables = dispatch.f_locals if dispatch is not None else {}
    function = _jitted(variables)
    compiled_name = compiled_name or str(getattr(function, "__name__", ""))
    name = compiled_name.partition("(")[2].rstrip(")") or compiled_name
    if function is None:
        kind, detail = kinds.COMPILE, {"name": name}
    elif name in _CONTROL_FLOW:
        kind, detail = kinds.COMPILE, _explain_control_flow(name, stack)
    else:
        kind = kinds.COMPILE if recompiles.is_users(function) else kinds.OP_COMPILE
        options = variables["jit_info"]
        static = frozenset((*options.static_argnums, *options.static_argnames))
        detail = recompiles.explain(function, variables["args"], variables["kwargs"], static)
        helper = places.enclosing("_python_pjit_helper")
        _note_constants(helper.f_locals if helper else variables, stack)
    if kind == kinds.COMPILE:
        steps.tick_by_event(stack, places.user_frame(caller))
    ledger.counter(kind, stack, **detail).add(seconds)


def _explain_control_flow(name: str, stack: places.Stack) -> recompiles.Fields:
    if ledger.counter(kinds.COMPILE, stack, name).calls:
        return recompiles.fresh(name, "body function, or new shapes")
    return {"name": name}


def _note_constants(variables: dict[str, Any], stack: places.Stack) -> None:
    """What a jitted function closes over is compiled into it, unless this version passes it."""
    passes_them = getattr(sys.modules["jax"].config, "jax_use_simplified_jaxpr_constants", False)
    parameters = getattr(variables.get("p"), "params", None) or variables.get("params")
    if parameters is None or passes_them:
        return
    constants = getattr(parameters.get("jaxpr"), "consts", ())
    size = sum(getattr(constant, "nbytes", 0) for constant in constants)
    if size >= _SMALLEST_CONSTANT:
        ledger.counter(kinds.EMBEDDED, stack, "a jitted function's closure", on_use=True).add(
            0.0, size
        )

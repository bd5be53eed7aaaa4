"""Hooks for PyTorch."""

from __future__ import annotations

import gc
import os
import re
import sys
from _thread import get_ident
from sys import _getframe
from time import perf_counter
from types import CodeType, FunctionType

from .. import batches, calls, kinds, ledger, patching, places, reads, recompiles, relay, steps
from ..patching import after_import, hook
from . import quick_item

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_READS = ("item", "tolist", "numpy", "cpu", *reads.CONVERSIONS, *reads.FORMATTING)
_LOADER = "torch.utils.data.dataloader"
_ITERABLE_KIND = 1  # _DatasetKind.Iterable
_NO_SITE = (None, None)
_RESUMED = ("torch_dynamo_resume", "<resume in", "resume_in")
_GUARDS = (
    (r"len\(([\w.]+)", "length"),
    (r"___check_type_id\(([\w.]+)", "type"),
    (r"___check_obj_id\(([\w.]+)", "identity"),
    (r"G\['(\w+)'\]", "Python value"),
    (r"([A-Za-z_][\w.]*)\S* (?:==|is) ", "Python value"),
)
_hidden_from_dynamo: list[patching.Patch] = []
_compiles: list[_Compiles] = []


def watch_steps() -> None:
    after_import("torch", _watch_optimizers_and_models, "torch.optim")
    hook(_LOADER, "_BaseDataLoaderIter.__next__", batches.timing(_describe_loader))
    hook("torch.distributed.distributed_c10d", "_update_default_pg", calls.observing(_note_rank))
    after_import("torch._dynamo", _watch_dynamo)


def watch_events() -> None:
    after_import("torch", _watch_reads, "torch.Tensor")
    hook("torch.serialization", "load", calls.loading("torch.load"))
    hook("torch.serialization", "save", calls.saving("torch.save"))
    hook("torch.jit._serialization", "load", calls.loading("torch.jit.load"))
    hook("torch.jit._serialization", "save", calls.saving("torch.jit.save"))
    starting = calls.counted(kinds.WORKER_START, "DataLoader")
    hook(_LOADER, "_MultiProcessingDataLoaderIter.__init__", starting)
    after_import("torch._dynamo", _watch_dynamo)


def _watch_reads(torch: Any) -> None:
    def describe(tensor: Any) -> tuple[str, bool]:
        # A subclass or a mode must not see the probe's questions.
        with torch._C.DisableTorchFunction():
            return str(tensor.device.type), tensor.requires_grad

    _hidden_from_dynamo.extend(reads.watch_methods(torch.Tensor, _READS, describe))
    patching.on_undo(_hidden_from_dynamo.clear)
    quick_item.prepare(torch, describe, _entry_points)


def _describe_loader(iterator: Any) -> dict[str, Any]:
    size = vars(iterator).get("_index_sampler")
    size = getattr(size, "__dict__", {}).get("batch_size")
    return {
        "workers": getattr(iterator, "_num_workers", 0),
        "batch_size": size if type(size) is int else None,
        "is_stream": vars(iterator).get("_dataset_kind") == _ITERABLE_KIND,
    }


def _note_rank(call: calls.Call) -> None:
    group = call.argument(0, "pg")
    if hasattr(group, "rank"):
        ledger.rank = group.rank()


def _watch_optimizers_and_models(torch: Any) -> None:
    model_calls = [
        patching.replace(torch.nn.Module, "__call__", lambda m: calls.StepOnCall(m, "_call_impl"))
    ]
    _hidden_from_dynamo.extend(model_calls)
    is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)
    sites = ledger.new_cache()

    def clock_of(frame: FrameType) -> steps.Clock | None:
        while model_calls:  # An optimiser is the better clock, and the cheaper one.
            _hidden_from_dynamo.remove(model_calls[0])
            model_calls.pop().revert()
        clock = steps.clock_at(kinds.BY_OPTIMIZER, places.quick_stack(frame))
        if places.owners[frame.f_code.co_filename] == places.USER:
            sites[frame.f_lasti] = (frame.f_code, clock)
        return clock

    def before_update(optimizer: object, args: object, kwargs: object) -> None:
        # Dynamo folds this test, so a compiled optimiser holds nothing of the probe.
        if is_compiling():
            return
        try:
            frame = _getframe(2)
            code, clock = sites.get(frame.f_lasti, _NO_SITE)
            if code is not frame.f_code:
                clock = clock_of(frame)
            if clock is not None and not (ledger.inside and get_ident() in ledger.inside):
                clock.advance()
        except Exception as error:
            ledger.fault("torch.optim", error)

    _entry_points.append(before_update)
    optimizers = sys.modules["torch.optim.optimizer"]
    patching.on_undo(optimizers.register_optimizer_step_pre_hook(before_update).remove)


_entry_points: list[Any] = [
    calls.observing()(len),
    reads.counting("", lambda tensor: ("", False))(len),
    batches.timing()(next),
    reads.ReadMethod.__get__,
    calls.StepOnCall.__get__,
    calls.RoundOnCall.__get__,
]
"""One function for each piece of the probe's code that the program calls directly."""


def _watch_dynamo(dynamo: Any) -> None:
    frames = dynamo.eval_frame
    if hasattr(frames, "FrameExecStrategy"):
        skip = frames.FrameAction.SKIP
        for function in (*_entry_points, *calls.interruptions):
            frames.set_code_exec_strategy(function.__code__, frames.FrameExecStrategy(skip, skip))
    else:  # Earlier releases would still compile what a skipped function calls.
        for code in _code_of_the_probe():
            frames.skip_code(code)
        relay.marking[:] = [frames.skip_code]
    if _compiles:
        return
    compiles = _Compiles()
    _compiles.append(compiles)
    patching.on_undo(_compiles.clear)
    if hasattr(dynamo, "callback_handler"):
        # Registered callbacks would be lost at `torch.compiler.reset()`.
        handler = dynamo.callback_handler
        patching.replace(handler, "run_start_callbacks", calls.observing(after=compiles.start))
        patching.replace(handler, "run_end_callbacks", calls.observing(after=compiles.end))
    else:
        patching.replace(dynamo.convert_frame, "_compile", compiles.around)


def _code_of_the_probe() -> list[CodeType]:
    home = os.path.dirname(os.path.dirname(__file__))
    functions = (it for it in gc.get_objects() if type(it) is FunctionType)
    codes = (it.__code__ for it in functions)
    found = [it for it in codes if it.co_filename.startswith(home) or relay.is_relay(it)]
    for code in found:
        found += (it for it in code.co_consts if type(it) is CodeType)
    return found


class _Compiles:
    """Times Dynamo's compiles, and shows it the original methods while it works."""

    def __init__(self) -> None:
        self.current: tuple[Any, places.Stack, str | None, bool] | None = None
        self.thread = 0
        self.started = 0.0
        self.seen: set[tuple[str, int]] = set()

    def around(self, original: Any) -> Any:
        """For releases that have no callbacks."""

        start, end = (calls.observing(it)(bool) for it in (self.start, self.end))

        def _compile(code: Any, *args: Any, **kwargs: Any) -> Any:
            cache_entry = args[8] or None if args[8:] else None  # noqa: F841  # `start` reads it.
            start()
            try:
                return original(code, *args, **kwargs)
            finally:
                end()

        return _compile

    def start(self, call: calls.Call) -> None:
        quick_item.retire()
        for patch in _hidden_from_dynamo:
            patch.revert()
        frame = places.enclosing("_compile")
        stack = places.user_stack(call.frame)
        if frame is None or not stack or not calls.is_outermost():
            return
        known = frame.f_locals
        is_unexplained = known.get("cache_entry") is not None and "recompile_reason" not in known
        self.current = (known["code"], stack, known.get("recompile_reason"), is_unexplained)
        self.thread, self.started = get_ident(), perf_counter()
        ledger.inside[self.thread] = kinds.COMPILE

    def end(self, call: calls.Call) -> None:
        for patch in _hidden_from_dynamo:
            patch.apply_again()
        if self.current is None:
            return
        (code, stack, reason, is_unexplained), self.current = self.current, None
        ledger.inside.pop(self.thread, None)
        if is_unexplained:  # Earlier releases work out the reason later, or never.
            reason = str((sys.modules["torch._dynamo.utils"].guard_failures.get(code) or "?")[-1])
        counter = ledger.counter(kinds.COMPILE, stack, **self._explain(code, reason))
        # The code after a graph break is compiled apart, yet belongs to the same function.
        counter.add(perf_counter() - self.started, calls=int(not code.co_name.startswith(_RESUMED)))

    def _explain(self, code: Any, failed_guard: str | None) -> recompiles.Fields:
        place = (code.co_filename, code.co_firstlineno)
        is_known = place in self.seen
        if places.owners[code.co_filename] == places.USER:
            self.seen.add(place)
        if failed_guard:
            return _cause_of(code.co_name, failed_guard)
        return (
            recompiles.fresh(code.co_name, "function object")
            if is_known
            else {"name": code.co_name}
        )


def _cause_of(function: str, failed_guard: str) -> recompiles.Fields:
    """Keep the name from a guard such as `0/1: rate == 0.5`, and drop the value."""
    guard = re.sub(
        r"^\d+/\d+: |L\['(\w+)'\]", lambda it: it[1] or "", failed_guard.partition("\n")[0]
    )
    tensor = re.search(r"tensor '([\w.]+).*' (\w+) mismatch", guard)
    if tensor:
        what = "shape" if tensor[2] in ("size", "rank") else tensor[2]
        return recompiles.changed(function, tensor[1], what)
    for pattern, what in _GUARDS:
        match = re.match(pattern, guard)
        if match:
            return recompiles.changed(function, match[1], what)
    return {"name": function, "again": kinds.GUARD}

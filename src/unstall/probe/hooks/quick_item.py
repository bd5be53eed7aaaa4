"""A cheaper `Tensor.item` for plain, steady training.

Adam calls it for every parameter, and a descriptor costs four times what a function with a fixed
signature does. But a function is not the original to Dynamo, to the tracer or to
`__torch_function__`. So it takes over only after warm-up, and gives way to the descriptor, for
good, as soon as one of those is about to look.
"""

from __future__ import annotations

from _thread import get_ident
from sys import _getframe
from time import perf_counter

from .. import calls, ledger, patching, reads, relay, steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_active: list[patching.Patch] = []


def prepare(torch: Any, describe: reads.Describe, entry_points: list[Any]) -> None:
    item = _counting_item(torch, reads.Sites("item", describe))
    entry_points.append(item)

    def take_over() -> None:
        steps.on_steady_training = None
        if isinstance(vars(torch.Tensor).get("item"), reads.ReadMethod):
            _active.append(patching.Patch(torch.Tensor, "item", item))

    steps.on_steady_training = take_over
    patching.on_undo(retire)


def retire() -> None:
    steps.on_steady_training = None
    while _active:
        _active.pop().revert()


def _counting_item(torch: Any, sites: reads.Sites) -> Any:
    original, recent, inside = torch.Tensor.item, sites.recent, ledger.inside
    is_overridden, is_tracing = torch._C._has_torch_function_unary, torch._C._is_tracing
    optimizer_code = None

    def item(tensor: Any) -> Any:
        nonlocal optimizer_code
        try:
            frame = _getframe(1)
            if frame.f_code is optimizer_code and not is_overridden(tensor):
                site = reads.UNKNOWN
            else:
                outer = frame.f_back or frame
                key = outer.f_lasti << 24 | frame.f_lasti
                site = recent.get(key, reads.UNKNOWN)
                if site.code is not frame.f_code or site.outer_code is not outer.f_code:
                    site = sites.find(frame, key, tensor)
                    if frame.f_code.co_name == "_get_value" and site.counter is None:
                        optimizer_code = frame.f_code
                if is_overridden(tensor) or is_tracing():
                    retire()
        except Exception as error:
            ledger.fault("item", error)
            site = reads.UNKNOWN
        counter = site.counter
        start = counter and perf_counter()
        try:
            return original(tensor) if _active else site.relay(original, (tensor,), {})
        except BaseException as error:
            relay.hide_frames(error, 1 if _active else 2)
            raise
        finally:
            if counter is not None and start and not (inside and get_ident() in inside):
                counter.last = end = perf_counter()
                counter.seconds += end - start
                counter.calls += 1

    calls.disguise(item, original)
    item.__module__, item.__qualname__ = "torch", "Tensor.item"  # Where pickle will find it.
    return item

"""A call that computes: its inputs must be on one side, and its results are there too."""

from __future__ import annotations

from typing import Any, Callable, Dict, Tuple

import torch
from torch.utils import _device as default_device
from torch.utils._python_dispatch import TorchDispatchMode

from . import refusals, sides, tally

Args = Tuple[Any, ...]
Options = Dict[str, Any]
Rule = Callable[[Any, Args, Options], Any]
"""Makes a call in the program's place."""

_MOST_SIGNATURES = 10_000
_READS = ("_local_scalar_dense", "item", "is_nonzero")
_reads_no_number: set[object] = set()


def compute(func: Any, args: Args, kwargs: Options) -> Any:
    tensors = sides.tensors_in(args, [])
    if kwargs:
        sides.tensors_in(kwargs.values(), tensors)
    return call(func, args, kwargs, tensors, common_side(func, tensors))


def common_side(func: Any, tensors: list[Any]) -> int:
    if len(tensors) == 1:
        return sides.of(tensors[0])
    found = set(map(sides.of, tensors))
    side = max(found, default=sides.HOST)
    if side >= 0 and len(found) > 1:
        _check_mix(func, tensors, side)
    return side


def follow_first(func: Any, args: Args, kwargs: Options) -> Any:
    """Its other tensors only describe something, or may be on either side."""
    tensors = sides.tensors_in((*args, *kwargs.values()), [])
    found = [sides.of(it) for it in tensors]
    return call(func, args, kwargs, tensors, found[0] if found else sides.HOST)


def follow_any(func: Any, args: Args, kwargs: Options) -> Any:
    """What it accepts is not known."""
    tensors = sides.tensors_in((*args, *kwargs.values()), [])
    return call(func, args, kwargs, tensors, max(map(sides.of, tensors), default=sides.HOST))


def construct(func: Any, args: Args, kwargs: Options) -> Any:
    """Its tensors are only numbers, and do not decide the side."""
    tensors = sides.tensors_in((*args, *kwargs.values()), [])
    out = kwargs.get("out")
    side = sides.HOST if out is None else sides.of(out)
    return call(func, args, with_default_device(kwargs), tensors, side)


def with_default_device(kwargs: Options) -> Options:
    default = default_device.CURRENT_DEVICE
    is_left_open = default is not None and kwargs.get("device") is None
    return {**kwargs, "device": default} if is_left_open else kwargs


def placed(kwargs: Options, side: int) -> tuple[Options, int]:
    """The options for a CPU, and the side of the result."""
    side = max(side, sides.HOST)
    if kwargs.get("device") is not None:
        side = sides.named(kwargs["device"])
        kwargs = {**kwargs, "device": "cpu"} if side >= 0 else kwargs
    if kwargs.get("pin_memory"):
        return {**kwargs, "pin_memory": False}, sides.PINNED
    return kwargs, side


def call(func: Any, args: Args, kwargs: Options, tensors: list[Any], side: int) -> Any:
    if kwargs or side < sides.HOST:
        kwargs, side = placed(kwargs, side)
    if side >= 0 and len(tensors) > 1 and _needs_autocast(tensors):
        with torch.autocast("cpu", torch.get_autocast_dtype("cuda")):
            return call(func, args, kwargs, [], side)
    try:
        for tensor in tensors:
            if tensor.numel() == 1 and sides.of(tensor) >= 0:
                return sides.mark(_counting_numbers(func, args, kwargs, tensors), side)
        return sides.mark(func(*args, **kwargs), side)
    except NotImplementedError as error:
        if side >= 0:
            refusals.refuse_if_only_on_cuda(func, error)
        raise


def _needs_autocast(tensors: list[Any]) -> bool:
    """Most CPUs are many times slower in half precision, so only mixed types are cast."""
    if not torch.is_autocast_enabled("cuda"):
        return False
    types = {it.dtype for it in tensors if it.is_floating_point()}
    return len(types) > 1 and torch.get_autocast_dtype("cuda") is not torch.float32


def _check_mix(func: Any, tensors: list[Any], side: int) -> None:
    """A host's tensor may stand for a number, but cannot take a result."""
    if sides.thread.gradients is not None:
        return  # The sides of gradients are only guessed.
    name = getattr(func, "__name__", "")
    is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    for position, tensor in enumerate(tensors):
        other = sides.of(tensor)
        is_number = not tensor.dim() or (tensor.numel() == 1 and not tensor.is_floating_point())
        if other != side and (other >= 0 or not is_number or (is_in_place and not position)):
            raise mixed(side, other)


def mixed(side: int, other: int) -> RuntimeError:
    return RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{sides.device_of(side)} and {sides.device_of(other)}!"
    )


def _counting_numbers(func: Any, args: Args, kwargs: Options, tensors: list[Any]) -> Any:
    """A tensor that is given where a number is wanted is read, as only native code can tell.

    Watching that doubles a small call's cost, so a form of call that read nothing is not watched
    again.
    """
    singles = tuple([it.numel() == 1 and it.dtype for it in tensors])
    signature = (func, tuple(map(type, args)), tuple(kwargs), singles)
    if signature in _reads_no_number:
        return func(*args, **kwargs)
    watch = _NumberWatch()
    with watch:
        result = func(*args, **kwargs)
    for size in watch.sizes:
        tally.download(f"a tensor as a number in {_label(func)}", size)
    # Every form of indexing has the same types.
    if not watch.sizes and "item" not in _label(func) and len(_reads_no_number) < _MOST_SIGNATURES:
        _reads_no_number.add(signature)
    return result


def _label(func: Any) -> str:
    return str(getattr(func, "__name__", "a call")).strip("_")


class _NumberWatch(TorchDispatchMode):  # type: ignore[misc]
    """What a call makes for itself has no mark, so the checks of CPU kernels do not count."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[int] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it would import it, which takes seconds.

    def __torch_dispatch__(self, op: Any, types: Any, args: Args = (), kwargs: Any = None) -> Any:
        is_read = op.__name__.partition(".")[0] in _READS
        if is_read and getattr(sides.storage(args[0]), "stand_in_side", sides.HOST) >= 0:
            self.sizes.append(args[0].element_size())
        with torch._C.DisableTorchFunction():
            return op(*args, **(kwargs or {}))

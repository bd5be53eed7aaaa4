"""Which side each tensor is on. The mark is on its storage, so views and `.data` share it."""

from __future__ import annotations

import threading
from typing import Any

import torch

HOST, PINNED = -1, -2
"""A device's side is its index."""

is_active = False
_PLAIN = (torch.Tensor, torch.nn.Parameter)
_storage_of = torch.Tensor.untyped_storage
_Device = torch.device


class _Thread(threading.local):
    device = 0
    gradients: int | None = None
    """During a backward pass, the side of its loss."""


thread = _Thread()


class _NoStorage:
    """Takes the mark of a tensor whose memory cannot be reached."""

    def resizable(self) -> bool:
        return False


def storage(tensor: Any) -> Any:
    if type(tensor) in _PLAIN:
        try:
            return _storage_of(tensor)
        except RuntimeError:
            pass
    # A subclass must not see these questions.
    with torch._C.DisableTorchFunction():
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        try:
            if tensor.layout is not torch.strided:
                tensor = tensor._values() if tensor.is_sparse else tensor.detach().values()
            return _storage_of(tensor)
        except RuntimeError:
            return _NoStorage()


def of(tensor: Any) -> int:
    """What native code made has no mark: gradients, and otherwise the host's own data."""
    memory = storage(tensor)
    try:
        side: int = memory.stand_in_side
    except AttributeError:
        is_gradient = thread.gradients is not None and memory.resizable()
        side = memory.stand_in_side = (thread.gradients or 0) if is_gradient else HOST
    return side


def is_on_device(value: object) -> bool:
    return isinstance(value, torch.Tensor) and of(value) >= 0


def mark(result: Any, side: int) -> Any:
    """The new tensors in a result. One that shares an input's memory stays where that is."""
    if isinstance(result, torch.Tensor):
        storage(result).__dict__.setdefault("stand_in_side", side)
    elif isinstance(result, (tuple, list)):
        for part in result:
            mark(part, side)
    return result


def move(tensor: Any, side: int) -> Any:
    storage(tensor).stand_in_side = side
    return tensor


def named(device: Any) -> int:
    """The side that a `device=` argument names. Other kinds, such as `meta`, are the host's."""
    if isinstance(device, int):
        return device
    if not isinstance(device, _Device):
        device = _Device(device)
    if device.type != "cuda":
        return HOST
    return thread.device if device.index is None else int(device.index)


def device_of(side: int) -> Any:
    return _Device("cuda", side) if side >= 0 else _Device("cpu")


def tensors_in(values: Any, found: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (tuple, list)):
            tensors_in(value, found)
        elif type(value) is slice:
            tensors_in((value.start, value.stop, value.step), found)
    return found


def bytes_of(tensor: Any) -> int:
    if tensor.layout is not torch.strided:
        return int(storage(tensor).nbytes())
    return int(tensor.numel() * tensor.element_size())

"""Subscripts. A mask on the device must be counted, and an index on the host uploaded."""

from __future__ import annotations

from typing import Any

import torch

from . import computing, moves, sides, tally
from .computing import Args, Options

_MASKS = (torch.bool, torch.uint8)
_BASIC = (int, slice, type(None), type(...), bool)
_INDEX_BYTES = 8


def get(func: Any, args: Args, kwargs: Options) -> Any:
    side, indices = sides.of(args[0]), _indices(args[1])
    masks = _prepare(side, indices)
    result = computing.call(func, args, kwargs, _numbers(args[1]), side)
    if masks and result.requires_grad:
        result.register_hook(lambda _: tally.wait("the gradient of a mask", times=masks))
    return result


def put(func: Any, args: Args, kwargs: Options) -> Any:
    tensor, key, value = args
    side, indices = sides.of(tensor), _indices(key)
    is_tensor = isinstance(value, torch.Tensor)
    source = sides.of(value) if is_tensor else sides.HOST
    is_number = not is_tensor or value.numel() == 1
    if side < 0 and source < 0:
        _prepare(side, indices)
    elif not indices:
        target = tensor[key]
        # A number fills a slice, but is copied into a single element.
        if not (source < 0 and target.dim() and not (is_tensor and value.dim())):
            moves.count("assignment", source, side, sides.bytes_of(target))
    elif not (is_number and source < 0 and len(indices) == 1 and _is_device_mask(indices[0])):
        if max(source, sides.HOST) != max(side, sides.HOST) and not is_number:
            raise computing.mixed(max(side, source), min(side, source))
        _prepare(side, indices)
        moves.count("assignment", source, side, tensor.element_size())
    return computing.call(func, args, kwargs, _numbers(key), side)


def index_put(func: Any, args: Args, kwargs: Options) -> Any:
    given = {**dict(zip(("input", "indices", "values"), args)), **kwargs}
    _prepare(sides.of(given["input"]), _indices(tuple(given["indices"])))
    return computing.follow_first(func, args, kwargs)


def _numbers(key: Any) -> list[Any]:
    """Bounds, and the indices that PyTorch reads as whole numbers."""
    keys = key if type(key) is tuple else (key,)
    return sides.tensors_in((it for it in keys if type(it) is slice or _is_whole_number(it)), [])


def _is_whole_number(index: Any) -> bool:
    if isinstance(index, torch.Tensor):
        return not index.dim() and index.dtype not in _MASKS
    return getattr(index, "ndim", None) == 0


def _indices(key: Any) -> list[Any]:
    """Those that pick scattered elements: tensors, lists and arrays."""
    keys = key if isinstance(key, tuple) else (key,)
    is_spread = type(key) is list and any(isinstance(it, (slice, torch.Tensor)) for it in key[:32])
    keys = key if is_spread and not all(map(_is_whole_number, key)) else keys
    return [it for it in keys if not isinstance(it, _BASIC) and not _is_whole_number(it)]


def _is_device_mask(index: Any) -> bool:
    return sides.is_on_device(index) and index.dtype in _MASKS


def _is_host_mask(index: Any) -> bool:
    if isinstance(index, torch.Tensor):
        return index.dtype in _MASKS and sides.of(index) < 0
    first = index[0] if isinstance(index, list) and index else None
    return str(getattr(index, "dtype", "")) == "bool" or type(first) is bool


def _prepare(side: int, indices: list[Any]) -> int:
    """Count what the indices cost, and say how many are masks on the device."""
    if side < 0:
        if any(map(sides.is_on_device, indices)) and sides.thread.gradients is None:
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
            )
        return 0
    for index in indices:
        if _is_device_mask(index):
            tally.wait("indexing by a mask")
        elif _is_host_mask(index):
            # Its positions are found on the host, in pinned memory.
            size = int(torch.as_tensor(index, device="cpu").sum()) * _INDEX_BYTES
            tally.upload("upload by indexing", size, blocks=False)
        elif not sides.is_on_device(index):
            for part in filter(sides.is_on_device, sides.tensors_in([index], [])):
                tally.download("a list of tensors as an index", sides.bytes_of(part))
            tally.upload("upload by indexing", sides.bytes_of(torch.as_tensor(index, device="cpu")))
    return sum(map(_is_device_mask, indices))

"""The calls that take data from one side to the other."""

from __future__ import annotations

from typing import Any

import torch

from . import computing, sides, tally
from .computing import Args, Options

_NO_NUMPY = (
    "can't convert {} device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host "
    "memory first."
)


def count(name: str, source: int, target: int, size: int, *, blocks: bool = True) -> None:
    if target >= 0 > source:
        tally.upload(f"upload by {name}", size, blocks=blocks)
    elif source >= 0 > target:
        tally.download(name, size, blocks=blocks)


def moved(name: str, tensor: Any, target: int, options: Options, device: Any = None) -> Any:
    """`device` is the real one, where that is not the stand-in."""
    options, source = dict(options), sides.of(tensor)
    blocks = not options.pop("non_blocking", False)
    if max(source, sides.HOST) != target:
        options["copy"] = True
    real = "cpu" if target >= 0 else device
    result = sides.mark(torch.Tensor.to(tensor, device=real, **options), target)
    if options.get("copy") and result.device.type == "cpu":
        count(name, source, target, sides.bytes_of(result), blocks=blocks)
    return result


def to(func: Any, args: Args, kwargs: Options) -> Any:
    tensor, *given = args
    options = {key: it for key, it in kwargs.items() if key not in ("device", "other", "tensor")}
    flags = [it for it in given if type(it) is bool]
    options.update(zip(("non_blocking", "copy"), flags))
    options.update(("dtype", it) for it in given if isinstance(it, torch.dtype))
    places = (*given[:1], kwargs.get("device"), kwargs.get("other"), kwargs.get("tensor"))
    place = next((it for it in places if it is not None and not isinstance(it, torch.dtype)), None)
    if place is None:
        return computing.follow_first(func, args, kwargs)
    if isinstance(place, torch.Tensor):
        options["dtype"] = place.dtype
        return moved(func.__name__, tensor, max(sides.of(place), sides.HOST), options, place.device)
    return moved("to", tensor, sides.named(place), options, place)


def cuda(func: Any, args: Args, kwargs: Options) -> Any:
    options = {**dict(zip(("device", "non_blocking"), args[1:])), **kwargs}
    device = options.pop("device", None)
    return moved("cuda", args[0], sides.named("cuda" if device is None else device), options)


def cpu(func: Any, args: Args, kwargs: Options) -> Any:
    return moved("cpu", args[0], sides.HOST, kwargs, "cpu")


def legacy_type(func: Any, args: Args, kwargs: Options) -> Any:
    """`x.type(torch.FloatTensor)` names a side as well as a type."""
    tensor, wanted = args[0], (*args[1:], kwargs.get("dtype"))[0]
    if wanted is None:
        name = func(tensor)
        return name.replace("torch.", "torch.cuda.", 1) if sides.of(tensor) >= 0 else name
    if isinstance(wanted, torch.dtype):
        return computing.follow_first(func, args, kwargs)
    name = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
    dtype = func(torch.empty(0, device="cpu"), name.replace(".cuda", "")).dtype
    options = {"dtype": dtype, "non_blocking": (*args[2:], kwargs.get("non_blocking"))[0]}
    target = sides.thread.device if ".cuda" in name else sides.HOST
    return moved("type", tensor, target, options, "cpu")


def copy_into(func: Any, args: Args, kwargs: Options) -> Any:
    targets = sides.tensors_in(args[:1], [])
    sources = sides.tensors_in((*args[1:2], *kwargs.values()), [])
    blocks = not (*args[2:], kwargs.get("non_blocking"))[0]
    for target, source in zip(targets, sources):
        count("copy_", sides.of(source), sides.of(target), sides.bytes_of(target), blocks=blocks)
    return func(*args, **kwargs)


def from_data(func: Any, args: Args, kwargs: Options) -> Any:
    """`torch.tensor` and its like build Python's data on the host, and then upload it."""
    name = func.__name__
    is_method = name.startswith("new")
    data = (*args[is_method:], kwargs.get("data", kwargs.get("obj")))[0]
    is_tensor = isinstance(data, torch.Tensor)
    source = sides.of(data) if is_tensor else sides.HOST
    kwargs = kwargs if is_method else computing.with_default_device(kwargs)
    kwargs, target = computing.placed(kwargs, sides.of(args[0]) if is_method else source)
    if name == "new" and not (
        is_tensor or isinstance(data, (list, tuple)) or hasattr(data, "ndim")
    ):
        return sides.mark(func(*args, **kwargs), target)
    if not is_tensor and isinstance(_first_leaf(data), torch.Tensor):
        for part in filter(sides.is_on_device, sides.tensors_in([data], [])):
            tally.download(f"a list of tensors in {name}", sides.bytes_of(part))
    result = func(*args, **kwargs)
    is_crossing = max(source, sides.HOST) != max(target, sides.HOST)
    if name in ("as_tensor", "asarray") and is_crossing:
        result = result.clone()
    if not isinstance(data, torch.Size) or name != "new":
        count(name, source, target, sides.bytes_of(result))
    return sides.mark(result, target)


def sparse(func: Any, args: Args, kwargs: Options) -> Any:
    """It would share its values with what it is given, and so share their side."""
    parts = sides.tensors_in((*args, *kwargs.values()), [])
    source = max(map(sides.of, parts), default=sides.HOST)
    kwargs, target = computing.placed(computing.with_default_device(kwargs), source)
    result = func(*args, **kwargs)
    if max(source, sides.HOST) != target:
        result = result.clone()
        count(func.__name__, source, target, sides.bytes_of(result))
    return sides.mark(result, target)


def _first_leaf(data: Any) -> Any:
    while isinstance(data, (list, tuple)) and data:
        data = data[0]
    return data


def to_numpy(func: Any, args: Args, kwargs: Options) -> Any:
    tensor, side = args[0], sides.of(args[0])
    if side < 0:
        return func(*args, **kwargs)
    if not kwargs.get("force") and sides.thread.gradients is None:
        raise TypeError(_NO_NUMPY.format(sides.device_of(side)))
    tally.download("numpy", sides.bytes_of(tensor))
    return func(tensor.clone(), *args[1:], **kwargs)


def pin(func: Any, args: Args, kwargs: Options) -> Any:
    tensor, side = args[0], sides.of(args[0])
    if side >= 0:
        name = legacy_type(torch.Tensor.type, (tensor,), {})
        raise RuntimeError(f"cannot pin '{name}' only dense CPU tensors can be pinned")
    return tensor if side == sides.PINNED else sides.mark(tensor.clone(), sides.PINNED)

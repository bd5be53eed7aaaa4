"""The parts of PyTorch that pass no mode, and would find out that the device is a CPU."""

from __future__ import annotations

import threading
from typing import Any

import torch

from . import changes, mode, refusals, sides, tally

_BEFORE_PYTORCHS_OWN = 5


def install() -> None:
    changes.wrap(threading.Thread, "_bootstrap_inner", _in_the_mode)
    # Hooks, custom gradients and checkpoints run the program's code from within `backward`.
    changes.wrap(torch.autograd, "_engine_run_backward", _in_the_mode)
    changes.wrap(torch._C, "_group_tensors_by_device_and_dtype", _group)
    changes.wrap(torch, "set_default_tensor_type", _set_default_type)
    for scripted in (torch._C.ScriptFunction, torch._C.ScriptMethod):
        changes.wrap(scripted, "__call__", _run_script)
    changes.wrap(torch.jit, "load", _load_script)
    changes.wrap(torch.nn.parallel.comm, "scatter", _scatter)
    changes.after_import("torch._dynamo", _compile_nothing)
    changes.after_import("torch.utils.checkpoint", _compare_real_devices)
    _install_generator()
    _install_storages()
    if torch.distributed.is_available():
        for name in ("init_process_group", "new_group", "barrier"):
            changes.wrap(torch.distributed, name, _over_gloo)


def _in_the_mode(original: Any, *args: Any, **kwargs: Any) -> Any:
    is_new = mode.enter()
    try:
        return original(*args, **kwargs)
    finally:
        if is_new:
            mode.leave()


def _group(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Optimisers and clipping move their numbers to the device that each group names."""
    groups = {}
    for (device, dtype), group in original(*args, **kwargs).items():
        first = group[0][0][0]
        groups[first.device if device.type == "cpu" else device, dtype] = group
    return groups


def _set_default_type(original: Any, kind: Any) -> None:
    name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"
    original(name.replace(".cuda", ""))
    torch.set_default_device("cuda" if ".cuda" in name else None)


def _run_script(original: Any, script: Any, *args: Any, **kwargs: Any) -> Any:
    inputs = sides.tensors_in((*args, *kwargs.values()), [])
    side = max(sides.HOST, *map(sides.of, inputs)) if inputs else sides.HOST
    with torch._C.DisableTorchFunction():
        result = original(script, *args, **kwargs)
    sides.mark(list(result.values()) if isinstance(result, dict) else result, side)
    return result


def _load_script(original: Any, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    is_on_device = map_location is not None and sides.named(map_location) >= 0
    module = original(f, "cpu" if is_on_device else map_location, *args, **kwargs)
    return module.to(map_location) if is_on_device else module


def _scatter(original: Any, tensor: Any, devices: Any = None, *args: Any, **kwargs: Any) -> Any:
    if len(devices or ()) != 1:
        raise refusals.refusal("`DataParallel` over several devices")
    return (tensor.to(devices[0], non_blocking=True),)


def _compile_nothing(dynamo: Any) -> None:
    """A compiler would write kernels for a GPU."""
    torch.compiler.set_stance("force_eager")
    changes.on_undo(lambda: torch.compiler.set_stance("default"))


def _compare_real_devices(checkpoints: Any) -> None:
    """What is saved within a call is described with the mode off, and later compared with it on."""
    checks = checkpoints._allowed_determinism_checks_to_fns

    def describe(tensor: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return checks["default"](tensor)

    changes.put_only(
        checkpoints, "_allowed_determinism_checks_to_fns", {**checks, "default": describe}
    )


def _over_gloo(original: Any, *args: Any, **kwargs: Any) -> Any:
    def for_a_cpu(value: Any) -> Any:
        return "gloo" if isinstance(value, str) and "nccl" in value.lower() else value

    options = {key: for_a_cpu(it) for key, it in kwargs.items() if not key.startswith("device_id")}
    if original.__name__ == "init_process_group" and not (args or options.get("backend")):
        options["backend"] = "gloo"
    return original(*map(for_a_cpu, args), **options)


def _install_generator() -> None:
    plain: Any = torch.Generator

    class OnDevice(plain):  # type: ignore[misc]
        device = property(lambda self: sides.device_of(sides.thread.device))

    class Maker(type):
        def __call__(cls, device: Any = "cpu") -> Any:
            return OnDevice() if sides.named(device) >= 0 else plain(device)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, plain)

    changes.put_only(torch, "Generator", Maker("Generator", (), {"__module__": "torch"}))


def _install_storages() -> None:
    """A checkpoint says where each tensor was, as one from a GPU does."""

    def location_of(storage: Any) -> str | None:
        side = getattr(storage, "stand_in_side", sides.HOST)
        if side < 0:
            return None
        tally.download("torch.save", storage.nbytes())
        return f"cuda:{side}"

    def restore(storage: Any, location: str) -> Any:
        return _uploaded(storage, sides.named(location)) if location.startswith("cuda") else None

    def to_device(original: Any, storage: Any, device: Any = None, *_: Any, **__: Any) -> Any:
        return _uploaded(storage.clone(), sides.named("cuda" if device is None else device))

    registry = torch.serialization._package_registry
    torch.serialization.register_package(_BEFORE_PYTORCHS_OWN, location_of, restore)
    changes.on_undo(lambda: registry.remove((_BEFORE_PYTORCHS_OWN, location_of, restore)))
    changes.wrap(torch.UntypedStorage, "cuda", to_device)


def _uploaded(storage: Any, side: int) -> Any:
    storage.stand_in_side = side
    tally.upload("upload by torch.load", storage.nbytes())
    return storage

"""`torch.cuda` and `torch.accelerator`, as they are with a GPU that is never behind."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import nullcontext
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import torch

from . import changes, sides, tally

NAME = "unstall stand-in"
_MEMORY = 80 << 30
_CAPABILITY = (8, 0)
# Roughly an A100's, for the libraries that choose a method by them.
_PROPERTIES = SimpleNamespace(
    name=NAME,
    gcnArchName=NAME,
    uuid="",
    major=_CAPABILITY[0],
    minor=_CAPABILITY[1],
    total_memory=_MEMORY,
    multi_processor_count=108,
    max_threads_per_multi_processor=2048,
    warp_size=32,
    is_integrated=0,
    is_multi_gpu_board=0,
    L2_cache_size=40 << 20,
    clock_rate=1_410_000,
    memory_clock_rate=1_593_000,
    memory_bus_width=5120,
    shared_memory_per_block=48 << 10,
    shared_memory_per_multiprocessor=164 << 10,
)
_DEBUG_LEVELS = {"default": 0, "warn": 1, "error": 2}
_TYPES = "Float Double Half BFloat16 Long Int Short Char Byte Bool"
_NO_MEMORY = (
    "memory_allocated max_memory_allocated memory_reserved max_memory_reserved memory_cached "
    "max_memory_cached utilization memory_usage"
)
_NO_EFFECT = (
    "init reset_peak_memory_stats reset_accumulated_memory_stats reset_max_memory_allocated "
    "reset_max_memory_cached set_per_process_memory_fraction ipc_collect set_stream "
    "set_rng_state set_rng_state_all"
)


def _nothing(*args: Any, **kwargs: Any) -> None:
    return None


def _giving(value: object) -> Any:
    return lambda *args, **kwargs: value


def _waiting(name: str) -> Any:
    return lambda *args, **kwargs: tally.wait(name, is_explicit=True)


def _device_count() -> int:
    """One for each rank that `torchrun` has started on this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _set_device(device: Any) -> None:
    if device is not None and sides.named(device) >= 0:
        sides.thread.device = sides.named(device)


class Device:
    def __init__(self, device: Any) -> None:
        self._device = device.device if isinstance(device, torch.Tensor) else device

    def __enter__(self) -> None:
        self._outer = sides.thread.device
        _set_device(self._device)

    def __exit__(self, *error: object) -> None:
        sides.thread.device = self._outer


class Event:
    wait = _nothing
    query = _giving(True)
    synchronize = _waiting("Event.synchronize")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.record()

    def record(self, stream: object = None) -> None:
        self._moment = perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return (end._moment - self._moment) * 1000


class Stream:
    wait_stream = wait_event = __enter__ = __exit__ = _nothing
    query, is_capturing = _giving(True), _giving(False)
    synchronize = _waiting("Stream.synchronize")
    cuda_stream = stream_id = priority = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.device_index = sides.thread.device
        self.device = sides.device_of(self.device_index)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event


class _TensorType(type):
    """Such as `torch.cuda.FloatTensor`."""

    is_cuda = True
    dtype: Any

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        return torch.empty(0, dtype=cls.dtype, device=device or "cuda").new(*args)

    def __instancecheck__(cls, value: Any) -> bool:
        return sides.is_on_device(value) and value.dtype == cls.dtype


def _set_debug_mode(level: Any) -> None:
    tally.debug_level = _DEBUG_LEVELS.get(level, level)


def _rng_state(*args: Any, **kwargs: Any) -> Any:
    """Random numbers come from the host's generator, as they do on a CPU."""
    return torch.get_rng_state()


def install() -> None:
    stream = Stream()
    functions = {
        **dict.fromkeys(_NO_MEMORY.split(), _giving(0)),
        **dict.fromkeys(_NO_EFFECT.split(), _nothing),
        **dict.fromkeys(("is_available", "is_bf16_supported", "is_tf32_supported"), _giving(True)),
        **dict.fromkeys(("set_device", "set_device_index", "set_device_idx"), _set_device),
        **dict.fromkeys(("device", "device_of", "device_index"), Device),
        **dict.fromkeys(("current_stream", "default_stream"), _giving(stream)),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), _giving((_MEMORY, _MEMORY))),
        **dict.fromkeys(
            ("current_device", "current_device_index", "current_device_idx"),
            lambda: sides.thread.device,
        ),
        "current_accelerator": _giving(torch.device("cuda")),
        "device_count": _device_count,
        "get_device_name": _giving(NAME),
        "get_device_capability": _giving(_CAPABILITY),
        "get_device_properties": _giving(_PROPERTIES),
        "memory_stats": lambda *args, **kwargs: defaultdict(int),
        "memory_summary": _giving(""),
        "get_rng_state": _rng_state,
        "get_rng_state_all": lambda: [_rng_state()],
        "is_current_stream_capturing": _giving(False),
        "synchronize": _waiting("synchronize"),
        "empty_cache": _waiting("empty_cache"),
        "set_sync_debug_mode": _set_debug_mode,
        "get_sync_debug_mode": lambda: tally.debug_level,
        "stream": lambda stream: nullcontext(),
        "Stream": Stream,
        "Event": Event,
    }
    for name, function in functions.items():
        for module in filter(None, (torch.cuda, getattr(torch, "accelerator", None))):
            changes.put(module, name, function)
    for name in (f"{it}Tensor" for it in _TYPES.split()):
        fields = {"dtype": getattr(torch, name).dtype, "__module__": "torch.cuda"}
        changes.put(torch.cuda, name, _TensorType(name, (), fields))
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        changes.put(torch.cuda.nvtx, name, _nothing)
    changes.put(torch.Tensor, "record_stream", _nothing)
    changes.put(torch.backends.cudnn, "is_acceptable", _giving(False))
    changes.on_undo(lambda: _set_debug_mode(0))

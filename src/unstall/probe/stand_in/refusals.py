"""What needs a real GPU ends in one clear error."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

import torch

from . import changes

_HUB_KERNELS = "USE_HUB_KERNELS"


class NeedsRealDevice(RuntimeError):
    pass


def refusal(what: str) -> NeedsRealDevice:
    return NeedsRealDevice(
        f"unstall's stand-in runs PyTorch's CPU kernels, and cannot stand in for {what}. "
        "Choose the program's plain PyTorch path, or run it on a GPU"
    )


def refuse_if_only_on_cuda(func: Any, error: NotImplementedError) -> None:
    name = getattr(func, "__name__", func)
    if "'CPU' backend" in str(error) or "no kernel registered" in str(error).lower():
        raise refusal(f"`{name}`, which has no CPU kernel") from error
    if re.search(r"not implemented for '(Half|BFloat16|Float8\w*)'", str(error)):
        raise refusal(f"`{name}` on this type, for which it has no CPU kernel") from error


def install() -> None:
    # Whatever else touches CUDA, natively too, starts it through this function.
    changes.put(torch.cuda, "_lazy_init", _refuse_to_start)
    for name in ("CUDAGraph", "graph", "make_graphed_callables"):
        _refuse(torch.cuda, name, "CUDA graphs")
    _refuse(torch.cuda, "_compile_kernel", "a custom CUDA kernel")
    changes.after_import("triton.runtime.jit", _refuse_triton)
    changes.after_import("torch.utils.cpp_extension", _refuse_cuda_sources)
    # Seeing a GPU, Transformers would download kernels for it.
    if _HUB_KERNELS not in os.environ:
        os.environ[_HUB_KERNELS] = "0"
        changes.on_undo(lambda: os.environ.pop(_HUB_KERNELS, None))


def _refuse_to_start() -> None:
    caller = sys._getframe(2)
    module = str(caller.f_globals.get("__name__"))
    is_cuda = module.startswith("torch.cuda")
    raise refusal(f"`torch.cuda.{caller.f_code.co_name}`" if is_cuda else "this native use of CUDA")


def _refuse(owner: Any, name: str, what: str) -> None:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise refusal(what)

    original = getattr(owner, name, None)
    if isinstance(original, type):  # Libraries name these in their annotations.
        changes.put(owner, name, type(name, (), {"__init__": refuse}))
    else:
        changes.put(owner, name, refuse)


def _refuse_triton(jit: Any) -> None:
    def launch(original: Any, kernel: Any, grid: Any) -> Any:
        raise refusal("a Triton kernel")

    changes.wrap(jit.KernelInterface, "__getitem__", launch)


def _refuse_cuda_sources(extensions: Any) -> None:
    def build(original: Any, name: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        if any(
            str(it).endswith((".cu", ".cuh"))
            for it in ([sources] if isinstance(sources, str) else sources)
        ):
            raise refusal(f"the CUDA extension `{name}`")
        return original(name, sources, *args, **kwargs)

    changes.wrap(extensions, "_jit_compile", build)

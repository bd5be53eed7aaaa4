"""What the events of a `torch.profiler` trace mean, on CUDA and on ROCm."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum

from unstall.frameworks.schema import names, under


class Role(IntEnum):
    FRAME = 0
    OPERATOR = 1
    OVERHEAD = 2
    """The profiler's, or the driver's, own work."""
    CALL = 3
    """Of the device's runtime or driver."""
    KERNEL = 4
    COPY = 5
    FILL = 6


ROLE_OF_CATEGORY: Mapping[str, Role] = {
    "python_function": Role.FRAME,
    **dict.fromkeys(("cpu_op", "user_annotation", "Operator"), Role.OPERATOR),
    "overhead": Role.OVERHEAD,
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), Role.CALL),
    **dict.fromkeys(("kernel", "Kernel"), Role.KERNEL),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), Role.COPY),
    **dict.fromkeys(("gpu_memset", "Memset"), Role.FILL),
}
"""Those in capitals are from PyTorch 1."""

WAIT = re.compile(
    r"(cuda|cu|hip)((Stream|Device|Ctx|Event|Thread)Synchronize|Memcpy(WithStream|DtoH|HtoD)?)(_\w+)?"
)
"""Calls that return only when the device has caught up."""
ALLOCATION = re.compile(
    r"(cuda|cu|hip)(Malloc|Free|Host(Alloc|Malloc|Free)|Mem(Alloc|Free|Map))\w*"
)
UPLOAD = re.compile(r"HtoD|HostToDevice")
DOWNLOAD = re.compile(r"DtoH|DeviceToHost")
COLLECTIVE_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)", re.IGNORECASE)
"""It runs from when its rank arrives until all the others have, and the data has moved."""
POINT_TO_POINT = re.compile(r"Send|Recv", re.IGNORECASE)
GROUP_FIELDS = ("Process Group Name", "Process Group Ranks", "Collective name")

STEP = "ProfilerStep#"
LOADER = "enumerate(DataLoader)*"
LOADER_WITHOUT_WORKERS = "_SingleProcessDataLoaderIter"
MODULE_CALL = "nn.Module: "

# Patterns of operators' names, and of frames as `module.function`.
COMPILING = (
    *("*(dynamo_timed)", "*Module Loading", "Lazy Function Loading", "*uModuleLoad*"),
    *("hipModuleLoad*", "torch._inductor.async_compile.*", "triton.compiler.*"),
    *("triton.runtime.autotuner._bench", "torch._inductor.*.autotune_to_one_config"),
)
COLLECTIVES = (
    *("gloo:*", "torch.distributed.distributed_c10d.*barrier"),
    "torch.distributed.distributed_c10d.*_object*",
)
OPTIMISING = ("Optimizer.*", "torch.optim.*", "torch.nn.utils.clip_grad.*", "*.grad_scaler.*")
PROFILING = (*under("torch.profiler.profiler", "step stop start"), "*.probe.device_trace.*")
PREPARING_INPUT = under("*", "__getitem__ preprocess collate collate_fn get_batch")
"""Functions outside PyTorch, by their names alone."""

FOUNDATIONS = names(
    "torch numpy scipy pandas PIL sklearn cv2 h5py pyarrow triton tqdm typing_extensions unstall"
)
"""Packages that a user calls and does not change. A finding stands on what called them."""
GENERATED_FILE = re.compile(r"^<|(^|/)[a-z0-9]{52}\.py$|/unstall/probe/")
"""Python's, a compiler's or ours."""

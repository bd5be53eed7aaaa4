"""Writes traces as `torch.profiler` does, of a made-up host that feeds one stream of a device."""

import gzip
import json
from contextlib import contextmanager

CALLS = {
    "cuda": {
        "launch": "cudaLaunchKernel",
        "copy": "cudaMemcpyAsync",
        "wait": "cudaStreamSynchronize",
    },
    "rocm": {"launch": "hipLaunchKernel", "copy": "hipMemcpyWithStream", "wait": None},
}
MAIN, AUTOGRAD = 4100, 4177
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


class Job:
    """Times are in microseconds."""

    def __init__(self, vendor="cuda", stacks=True, rank=None, start=1_700_000_000_000.0):
        self.calls, self.stacks, self.rank = CALLS[vendor], stacks, rank
        self.now = self.device_free = start
        self.thread = MAIN
        self.host, self.device = [], []
        self.launches = 0
        self.busy = 0.0

    def event(self, category, name, start, length, thread=None, **args):
        place = {"pid": MAIN, "tid": self.thread} if thread is None else {"pid": 0, "tid": thread}
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            **place,
            "ts": start,
            "dur": length,
            "args": args,
        }

    def work(self, length):
        self.now += length

    @contextmanager
    def span(self, category, name, **args):
        start = self.now
        self.work(0.5)
        yield
        self.work(0.5)
        if self.stacks or category != "python_function":
            self.host.append(self.event(category, name, start, self.now - start, **args))

    def function(self, name):
        return self.span("python_function", name)

    def operator(self, name):
        return self.span("cpu_op", name)

    def annotation(self, name):
        return self.span("user_annotation", name)

    @contextmanager
    def on_autograd_thread(self):
        self.thread = AUTOGRAD
        yield
        self.thread = MAIN

    def enqueue(self, call, category, name, length, **args):
        self.launches += 1
        with self.span("cuda_runtime", call, correlation=self.launches):
            self.work(4)
            start = max(self.now + 3, self.device_free + 1)
            self.device_free, self.busy = start + length, self.busy + length
            if call == "hipMemcpyWithStream":
                self.now = self.device_free
        args["correlation"] = self.launches
        self.device.append(self.event(category, name, start, length, 7, **args))

    def launch(self, length, overhead=20, name="gemm_kernel", operator="aten::mm", **args):
        with self.operator(operator):
            self.work(overhead)
            self.enqueue(self.calls["launch"], "kernel", name, length, **args)

    def copy(self, direction, size, operator):
        with self.operator(operator):
            self.enqueue(self.calls["copy"], "gpu_memcpy", f"Memcpy {direction}", 2, bytes=size)
            if self.calls["wait"]:
                with self.span("cuda_runtime", self.calls["wait"]):
                    self.now = max(self.now, self.device_free) + 2

    def upload(self, size=4096):
        with self.function("<built-in method to of Tensor object at 0x7f3a10>"):
            self.copy("HtoD (Pageable -> Device)", size, "aten::copy_")

    def read(self):
        with self.function(f"<built-in method item of Tensor object at {self.launches:#x}>"):
            self.copy("DtoH (Device -> Pinned)", 4, "aten::item")

    @property
    def arrival(self):
        """When a kernel that was launched now would start."""
        return max(self.now + 28, self.device_free + 1)

    def all_reduce(self, last_arrival, length=200):
        details = {"Collective name": "allreduce", "Process Group Name": "0"}
        self.launch(last_arrival - self.arrival + length, name=ALL_REDUCE, **details)

    def document(self):
        rank = {} if self.rank is None else {"distributedInfo": {"rank": self.rank}}
        label = {
            "ph": "M",
            "name": "process_name",
            "pid": MAIN,
            "tid": 0,
            "args": {"name": "python"},
        }
        host = sorted(self.host, key=lambda it: (it["cat"] == "cuda_runtime", it["ts"]))
        return {"schemaVersion": 1, **rank, "traceEvents": [label, *host, *self.device]}

    def write(self, path):
        content = json.dumps(self.document(), indent=1).encode()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
        return path

"""Budgets with the stand-in, and what it refuses. Prints what became of each."""

import json
import threading

import torch

import unstall


def outcome(work, **limits):
    try:
        with unstall.budget(stand_in=True, **limits):
            work()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "passed"


with unstall.budget(stand_in=True):
    model = torch.nn.Linear(4, 1).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    on_device = torch.rand(8, 4, device="cuda")
on_host = torch.rand(8, 4)


def step():
    batch = on_host.pin_memory().to("cuda", non_blocking=True)
    model(batch).square().mean().backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return on_host.sum().item()


def masking():
    return on_device[on_device > 0.5]  # the mask


def in_a_thread():
    thread = threading.Thread(target=masking)
    thread.start()
    thread.join()


def nested():
    masking()
    with unstall.budget(syncs=0):
        step()


@torch.library.custom_op("example::only_on_cuda", mutates_args=(), device_types="cuda")
def only_on_cuda(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


def adding_in_place():
    total = torch.tensor(0.0)
    total += on_device.sum()


results = {
    "step": outcome(step, syncs=0),
    "masking": outcome(masking, syncs=0),
    "thread": outcome(in_a_thread, syncs=0),
    "nested": outcome(nested, syncs=1),
    "mixed": outcome(lambda: on_device + on_host),
    "host input": outcome(lambda: model(on_host)),
    "joined": outcome(lambda: torch.cat([on_device, on_host])),
    "in place": outcome(adding_in_place),
    "device index": outcome(lambda: on_host[on_device.argmax(1)]),
    "numpy": outcome(lambda: on_device.numpy()),
    "custom kernel": outcome(lambda: only_on_cuda(on_device)),
    "graph": outcome(lambda: torch.cuda.CUDAGraph()),
    "driver": outcome(lambda: torch.cuda.cudart()),
    "afterwards": [torch.cuda.is_available(), str(on_device.device), model(on_host).numel()],
}
print(json.dumps(results))

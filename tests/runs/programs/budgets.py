"""Tries budgets on the real frameworks, and prints each one's complaint, or null."""

import json
import sys

import torch
from torch import load

import unstall

outcomes = {}
x = torch.ones(4, requires_grad=True)
torch.save(x, "x.pt")
originals = (dict(vars(torch.Tensor)), dict(vars(torch.nn.Module)), torch.load, sys.meta_path[:])


def attempt(work, **limits):
    try:
        with unstall.budget(**limits):
            work()
        outcomes[work.__name__] = None
    except AssertionError as error:
        outcomes[work.__name__] = str(error)


def reading():
    for _ in range(3):
        x.sum().item()  # reads


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return torch.ones(()).item()


def training():
    optimizer = torch.optim.Adam([x])
    for batch in torch.utils.data.DataLoader(Rows()):
        (x * batch).sum().backward()
        optimizer.step()


def fetching():
    x.detach().cpu().numpy()  # fetches
    brought = x.detach().cpu()
    brought.numpy()
    x.sum().cpu().item()


def loading():
    load("x.pt")  # loads


def using_safetensors():
    import safetensors.torch

    safetensors.torch.save_file({"x": x}, "x.safetensors")  # saves safely
    safetensors.torch.load_file("x.safetensors")
    with safetensors.safe_open("x.safetensors", "pt") as file:  # opens safely
        file.get_tensor("x")


def nesting():
    with unstall.budget(syncs=3):
        reading()
    reading()


def failing():
    x.sum().item()
    raise AssertionError("the test's own")


def compiling_once():
    compiled = torch.compile(lambda t: t + 1, backend="eager", fullgraph=True)
    compiled(x)
    compiled(x)


def importing_and_recompiling():
    import jax

    compiled = jax.jit(lambda t: t + 1)
    for size in (1, 2):
        compiled(jax.numpy.ones(size))  # compiles


attempt(reading, syncs=0)
attempt(loading, syncs=0, loads=0)
attempt(using_safetensors, saves=0, loads=1)
attempt(fetching, syncs=2)
attempt(nesting, syncs=5)
attempt(failing, syncs=0)
now = (dict(vars(torch.Tensor)), dict(vars(torch.nn.Module)), torch.load, sys.meta_path)
outcomes["restored"] = now == originals and load is torch.load
attempt(training, syncs=0, compiles=0, loads=0)
attempt(compiling_once, compiles=1)
attempt(importing_and_recompiling, compiles=1)
print(json.dumps(outcomes))

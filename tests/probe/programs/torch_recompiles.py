import torch


@torch.compile(backend="eager", dynamic=False)
def scale(x):
    return x * 2


for size in range(1, 6):
    scale(torch.ones(size))

"""How often each statement makes the host wait for a CUDA device, by PyTorch's source.

It prints what PyTorch's own sync warnings count, and so runs under the stand-in and on a GPU alike.
"""

import json
import warnings

SET_UP = """\
import numpy as np
import torch
import torch.nn.functional as F

torch.manual_seed(0)
values = torch.rand(6, device="cuda")
square = torch.rand(3, 3, device="cuda")
invertible = square + 3 * torch.eye(3, device="cuda")
number = torch.rand((), device="cuda")
picks = torch.randint(6, (4,), device="cuda")
position = torch.randint(1, 3, (), device="cuda")
counts = torch.full((6,), 2, device="cuda")
mask = values > values.mean()
host = torch.rand(6)
pinned = host.pin_memory()
host_picks = torch.tensor([0, 2])
host_mask = host > host.mean()
names = ["a", "b", "c"]
"""
WAITS = {
    "number.item()": 1,
    "values.tolist()": 1,
    "float(number)": 1,
    "int(position)": 1,
    "1 if number > 0 else 2": 1,
    "f'{number:.2f}'": 1,
    "values.cpu()": 1,
    "values.cpu().numpy()": 1,
    "values.cpu().sum().item()": 1,
    "values.numpy(force=True)": 1,
    "values.to('cpu')": 1,
    "values.to('cpu', non_blocking=False)": 1,
    "values.to('cpu', non_blocking=True)": 0,
    "values.type(torch.FloatTensor)": 1,
    "values.to(torch.float16)": 0,
    "values.to('cuda')": 0,
    "host.sum().item()": 0,
    "host.cuda()": 1,
    "host.to(values)": 1,
    "pinned.cuda()": 1,
    "pinned.to('cuda', non_blocking=True)": 0,
    "values.clone().copy_(host)": 1,
    "torch.tensor([1.0, 2.0], device='cuda')": 1,
    "values.new_tensor([1.0])": 1,
    "torch.as_tensor(np.ones(3), device='cuda')": 1,
    "torch.tensor([number, number])": 2,
    "torch.zeros(3, device='cuda')": 0,
    "torch.randperm(20_000, device='cuda')": 0,
    "values * torch.tensor(2.0)": 0,
    "values[mask]": 1,
    "values[host_mask]": 0,
    "values[picks]": 0,
    "values[host_picks]": 1,
    "values[[0, 2]]": 1,
    "values[1:3]": 0,
    "values[position]": 1,
    "values[:position]": 1,
    "names[position]": 1,
    "range(position)": 1,
    "values[mask] = 1.0": 0,
    "square[:, mask[:3]] = 1.0": 0,
    "square[mask[:3], ...] = 1.0": 0,
    "values[mask] = number": 1,
    "values[host_mask] = number": 0,
    "values[picks] = number": 0,
    "values[host_picks] = number": 1,
    "values[picks] = 1.0": 1,
    "values[0] = 1.0": 1,
    "values[:2] = 1.0": 0,
    "values[0] = number": 0,
    "values.nonzero()": 1,
    "torch.nonzero_static(values, size=2)": 0,
    "torch.where(mask)": 1,
    "torch.where(mask, values, number)": 0,
    "values.masked_select(mask)": 1,
    "values.masked_fill(mask, 0.0)": 0,
    "values.masked_fill(mask, number)": 1,
    "torch.unique(picks)": 1,
    "torch.bincount(picks, minlength=6)": 1,
    "torch.histc(picks, bins=6, min=0, max=5)": 0,
    "F.one_hot(picks)": 1,
    "F.one_hot(picks, num_classes=6)": 0,
    "values.repeat_interleave(counts)": 1,
    "values.repeat_interleave(counts, output_size=12)": 0,
    "torch.repeat_interleave(values, 2, output_size=12)": 0,
    "values.repeat_interleave(2)": 0,
    "torch.any(number)": 0,
    "torch.equal(values, values + 1)": 1,
    "torch.allclose(values, values + 1)": 1,
    "torch.is_nonzero(number)": 1,
    "2 in picks": 1,
    "torch.arange(position)": 1,
    "torch.zeros(position, 2)": 1,
    "values.topk(position)": 1,
    "values.clamp(max=number)": 0,
    "values.add(values, alpha=number)": 1,
    "torch.linalg.inv(invertible)": 1,
    "torch.linalg.inv_ex(invertible)": 0,
    "torch.linalg.solve(invertible, square)": 1,
    "F.cross_entropy(square, picks[:3] % 3)": 0,
    "torch.multinomial(values, 2)": 0,
}


def count(statement, names):
    torch = names["torch"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            exec(statement, names)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(it.message) for it in caught)


if __name__ == "__main__":
    names = {}
    exec(SET_UP, names)
    print(json.dumps({statement: count(statement, names) for statement in WAITS}))

"""Data-parallel training under `torchrun`, as it is written for GPUs."""

import os

import torch
import torch.distributed as dist

torch.set_num_threads(1)
rank, has_gpu = int(os.environ["LOCAL_RANK"]), torch.cuda.is_available()
device = torch.device(f"cuda:{rank}" if has_gpu else "cpu")
if has_gpu:
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if has_gpu else "gloo")
torch.manual_seed(rank)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)).to(device)
model = torch.nn.parallel.DistributedDataParallel(model, device_ids=[rank] if has_gpu else None)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
total = 0.0
for _ in range(10):
    loss = model(torch.randn(8, 4, device=device)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    dist.all_reduce(loss.detach_())
    total += loss.item()  # each rank's read
totals = [None, None]
dist.all_gather_object(totals, total)
dist.barrier()
if not rank:
    print(f"{sum(totals):.4f}")
dist.destroy_process_group()

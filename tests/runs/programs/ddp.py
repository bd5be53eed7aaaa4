"""Data-parallel training, in which the rank named on the command line is slow."""

import os
import sys
import time

import torch

torch.set_num_threads(1)
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(40):
    time.sleep(0.02)
    if os.environ["RANK"] == sys.argv[1]:
        time.sleep(0.05)  # straggles
    model(torch.randn(4, 8)).sum().backward()
    optimizer.step()
torch.distributed.destroy_process_group()

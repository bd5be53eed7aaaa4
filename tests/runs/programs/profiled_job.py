"""A small training job, on a GPU if there is one. It can also profile itself."""

import sys
import time

import torch

torch.set_num_threads(1)
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Linear(64, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters())


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 120

    def __getitem__(self, index):
        time.sleep(0.002)
        return torch.full((64,), index / 120)


def train():
    total = 0.0
    for batch in torch.utils.data.DataLoader(Rows(), 4):
        loss = model(batch.to(device)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    return total


if "later" in sys.argv:
    train()
if sys.argv[1:]:
    with torch.profiler.profile() as profiler:
        print(f"{train():.4f}")
    print(sum(it.name == "Optimizer.step#Adam.step" for it in profiler.events()))
else:
    print(f"{train():.4f}")

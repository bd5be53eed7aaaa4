"""Trains a small classifier with PyTorch."""

import torch
from torch import nn
from torch.utils.data import DataLoader

from data import CLASSES, LENGTH, Recordings

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(LENGTH, 512), nn.ReLU(), nn.Linear(512, CLASSES))
optimizer = torch.optim.Adam(model.parameters())
loader = DataLoader(Recordings(), batch_size=32, shuffle=True)
for epoch in range(2):
    for waves, labels in loader:
        loss = nn.functional.cross_entropy(model(waves), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.4f}")

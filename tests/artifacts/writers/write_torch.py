"""Writes PyTorch, NumPy and safetensors files into the working directory."""

import argparse
import pickle

import numpy as np
import safetensors.torch
import torch

vocabulary = {f"word{number}": number for number in range(40_000)}
model = torch.nn.Sequential(torch.nn.Embedding(5000, 128), torch.nn.Linear(128, 5000))
model[1].weight = model[0].weight
optimizer = torch.optim.Adam(model.parameters())
model(torch.tensor([1])).sum().backward()
optimizer.step()
flat = torch.zeros(1000, 1000)


class Classifier(torch.nn.Module):
    vocabulary: dict[str, int]

    def __init__(self, vocabulary):
        super().__init__()
        self.vocabulary = vocabulary
        self.output = torch.nn.Linear(4, 2)

    def forward(self, features):
        return self.output(features)


CHECKPOINTS = {
    "ordinary": {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3},
    "table": {"state_dict": model.state_dict(), "hyper_parameters": {"vocab": vocabulary}},
    "view": {"stats": {"first_row": flat[0]}, "bias": torch.zeros(4)},
    "shared": {"rows": list(flat)},
    "small": {"model": torch.nn.Linear(2, 2).state_dict(), "wide": torch.zeros(3).to(torch.uint16)},
}
for name, checkpoint in CHECKPOINTS.items():
    torch.save(checkpoint, f"{name}.pt")
    torch.save(checkpoint, f"{name}_legacy.pt", _use_new_zipfile_serialization=False)

deep = torch.nn.Sequential(*(torch.nn.Linear(1, 1) for _ in range(7000)))
torch.save(deep.state_dict(), "deep_state.pt")
torch.save(deep[:2000], "deep_module.pt")
torch.save({"args": argparse.Namespace(rate=0.1, pixels=np.ones((600, 600)))}, "settings.pt")
torch.save({"weights": flat.to_sparse(), "scale": torch.nn.Parameter(flat)}, "sparse.pt")

torch.jit.save(torch.jit.script(Classifier(vocabulary)), "script_table.pt")
torch.jit.save(torch.jit.script(Classifier({"a": 1})), "script_small.pt")
torch.jit.save(torch.jit.freeze(torch.jit.trace(model.eval(), torch.tensor([1]))), "frozen.pt")

for protocol in (2, 4, 5):
    with open(f"arrays_{protocol}.pkl", "wb") as file:
        pickle.dump({"kernel": np.zeros((1000, 500), np.float32)}, file, protocol)
with open("view.pkl", "wb") as file:
    pickle.dump({"first_row": flat[0]}, file)
with open("samples.pkl", "wb") as file:
    pickle.dump({"train": [(np.zeros(2), np.int64(n % 10)) for n in range(20_000)]}, file)

safetensors.torch.save_file({"encoder.weight": flat}, "ordinary.safetensors")
safetensors.torch.save_file({"bias": torch.zeros(4)}, "small.safetensors", {"format": "pt"})
safetensors.torch.save_file(
    {"bias": torch.zeros(4)}, "metadata.safetensors", {"vocab": " ".join(vocabulary) * 4}
)

exported = torch.export.export(model, (torch.zeros(4, dtype=torch.long),))
torch.export.save(exported, "exported.pt2")

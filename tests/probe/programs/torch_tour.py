"""Uses PyTorch in the ways that a wrapper could disturb, and prints all that it can observe."""

import copy
import io
import logging
import pickle
import sys
import traceback

import numpy as np
import torch

HANDLED = {torch.Tensor.item, torch.Tensor.tolist}
torch.manual_seed(0)
x = torch.randn(4, 3)
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.Adam(model.parameters())
for (batch,) in torch.utils.data.DataLoader([(row,) for row in torch.randn(12, 3)], shuffle=True):
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()  # Adam reads its step counts, which is its own business.
    last = loss.item()  # read 12
print(last)

print(repr(x))  # read 1
print(f"{x.sum():.3f}")  # read 1
print(float(model(x).sum()))  # read 1
print(np.asarray(x))  # read 1
logging.warning("%.3f", x.sum())  # read 1
print("positive" if x.sum() > 0 else "not")  # read 1
print(hasattr(x, "item"), hasattr(x, "numpy"))

print(pickle.loads(pickle.dumps(torch.Tensor.item)) is torch.Tensor.item)
print(pickle.loads(pickle.dumps(torch.load)) is torch.load, torch.load.__name__)
print(len(pickle.dumps(copy.deepcopy(optimizer).state_dict()["param_groups"])))
print(torch.nn.LazyLinear(2).cpu())
try:
    x.item()  # read 1
except RuntimeError:
    traceback.print_exc(file=sys.stdout)


class Logged(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        print("function", func.__name__, func in HANDLED)
        return super().__torch_function__(func, types, args, kwargs or {})


print(torch.ones(2).as_subclass(Logged).tolist())  # read 1
print(torch.ones(1).as_subclass(Logged).item())  # read 1
print(torch.Tensor.item is torch.Tensor.__base__.item)


@torch.jit.script
def scripted(t: torch.Tensor, path: str) -> float:
    if not path:
        torch.save(t, path)
    return float(t.sum().item())


print(scripted(x, "unused"), scripted.code)
print(torch.jit.trace(lambda t: t * int(t.shape[0]), x)(x).shape)  # read 2
buffer = io.BytesIO()
torch.jit.save(torch.jit.script(model), buffer)  # save 1
buffer.seek(0)
print(torch.jit.load(buffer)(x).shape)  # load 1
print(torch.fx.symbolic_trace(torch.nn.Sequential(model)).code)

torch._dynamo.config.capture_scalar_outputs = True


def whole(t):
    return model(t.cpu()).sum() * t.max().item()


def broken(t):  # unchecked
    doubled = t * 2
    return doubled + len(doubled.numpy().tobytes()) + len(doubled.tolist())  # unchecked


compiled = torch.compile(whole, fullgraph=True, backend="eager")
with torch.no_grad():
    results = [compiled(x) for _ in range(3)]  # compile 1
print(torch.stack(results).tolist())  # read 1
torch.compiler.reset()
update = torch.compile(lambda: optimizer.step(), backend="eager")  # unchecked
update()  # unchecked
update()  # unchecked
if torch.__version__ >= "2.2":  # Before, it cannot trace `tobytes`.
    torch.compile(broken, backend="eager")(x)  # unchecked
print(dict(torch._dynamo.utils.counters["frames"]), dict(torch._dynamo.utils.counters["stats"]))
print(torch.export.export(model, (x,)).graph)  # unchecked
print(model.weight.tolist(), torch.rand(2).tolist())  # read 2

"""What programs for a GPU do. Each part prints its result, and runs on a CPU as well."""

import copy
import io
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

warnings.simplefilter("ignore")
torch.set_num_threads(1)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PARTS = []


def part(function):
    PARTS.append(function)
    return function


def network():
    layers = (nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 2))
    return nn.Sequential(*layers).to(DEVICE)


def train(model, optimizer, steps=3):
    for _ in range(steps):
        loss = model(torch.randn(4, 8, device=DEVICE)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    assert {it.grad.device.type for it in model.parameters()} == {DEVICE}
    return loss


@part
def optimisers():
    kinds = (torch.optim.SGD, torch.optim.Adam, torch.optim.RMSprop, torch.optim.Adagrad)
    models = [network() for _ in range(len(kinds) + 1)]
    made = [kind(it.parameters(), lr=0.01) for kind, it in zip(kinds, models, strict=False)]
    made.append(torch.optim.AdamW(models[-1].parameters(), fused=True))
    return sum(map(train, models, made))


@part
def mixed_precision():
    model = network()
    optimizer, scaler = torch.optim.Adam(model.parameters()), torch.amp.GradScaler(DEVICE)
    for _ in range(3):
        with torch.autocast("cuda", dtype=torch.float16):
            output = model(torch.randn(4, 8, device=DEVICE))
        optimizer.zero_grad()
        scaler.scale(output.float().square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() > 1
    halved = nn.Linear(8, 2, device=DEVICE, dtype=torch.bfloat16)
    with torch.autocast(DEVICE, dtype=torch.bfloat16):
        return model[0].weight.sum() + halved(torch.ones(8, device=DEVICE)).sum()


@part
def checkpoints():
    model = network()
    optimizer, file = torch.optim.Adam(model.parameters()), io.BytesIO()
    train(model, optimizer)
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file)
    for location, wanted in ((DEVICE, DEVICE), ("cpu", "cpu"), (None, DEVICE)):
        file.seek(0)
        saved = torch.load(file, map_location=location)
        assert saved["model"]["0.weight"].device.type == wanted
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
    return train(model, optimizer) + copy.deepcopy(model)[0].bias.sum()


@part
def pinned_loaders():
    rows, total = TensorDataset(torch.arange(24.0).view(12, 2)), torch.zeros((), device=DEVICE)
    for workers in (0, 1):
        for (batch,) in DataLoader(rows, 4, shuffle=True, num_workers=workers, pin_memory=True):
            assert batch.is_pinned() == (DEVICE == "cuda")
            total += batch.to(DEVICE, non_blocking=True)[0].sum()
    return total


@part
def threads():
    model, found = network().eval(), []
    inputs = torch.randn(3, 2, 8)
    worker = threading.Thread(target=lambda: found.append(model(inputs[0].to(DEVICE))))
    worker.start()
    worker.join()
    with ThreadPoolExecutor(2) as pool:
        found += pool.map(lambda it: model(it.to(DEVICE)), inputs[1:])
    assert {it.device.type for it in found} == {DEVICE}
    return torch.stack(found).sum()


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, gradient):
        assert gradient.device.type == DEVICE
        return gradient * torch.full((1,), 2.0, device=DEVICE)


@part
def custom_gradients():
    model, x = network(), torch.randn(4, 8, device=DEVICE, requires_grad=True)
    scale = torch.ones(8, device=DEVICE)
    x.register_hook(lambda gradient: gradient * scale)
    for is_reentrant in (False, True):
        Doubling.apply(checkpoint(model, x, use_reentrant=is_reentrant)).sum().backward()
    (slope,) = torch.autograd.grad(x.square().sum(), x, create_graph=True)
    per_row = torch.func.vmap(torch.func.grad(lambda row: (row * scale).square().sum()))(x)
    return (slope * scale + x.grad + per_row).sum()


@part
def sequences():
    lstm = nn.LSTM(4, 4, batch_first=True).to(DEVICE)
    packed = nn.utils.rnn.pack_padded_sequence(
        torch.randn(2, 3, 4, device=DEVICE), torch.tensor([2, 3]), True, enforce_sorted=False
    )
    padded, lengths = nn.utils.rnn.pad_packed_sequence(lstm(packed)[0], batch_first=True)
    assert (padded.device.type, lengths.device.type) == (DEVICE, "cpu")
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, device=DEVICE)
    mask = nn.Transformer.generate_square_subsequent_mask(3, device=DEVICE)
    scores = layer(padded, mask, is_causal=True).log_softmax(-1).transpose(0, 1)
    return F.ctc_loss(
        scores, torch.tensor([[1], [2]], device=DEVICE), lengths, torch.tensor([1, 1])
    )


@part
def sparse():
    links = torch.eye(3).to_sparse().to(DEVICE)
    made = torch.sparse_coo_tensor([[0], [1]], [2.0], (3, 3), device=DEVICE)
    assert links.device.type == made.device.type == DEVICE
    table = nn.Embedding(3, 2, sparse=True).to(DEVICE)
    loss = torch.sparse.mm(links + made, table(torch.arange(3, device=DEVICE))).sum()
    loss.backward()
    torch.optim.SparseAdam(table.parameters()).step()
    return loss + table.weight.sum()


@part
def streams_and_events():
    x = torch.ones(3, device=DEVICE)
    if DEVICE == "cuda":
        side, start, end = (
            torch.cuda.Stream(),
            *(torch.cuda.Event(enable_timing=True) for _ in "ab"),
        )
        start.record()
        with torch.cuda.stream(side), torch.cuda.device(0):
            x.record_stream(side)
        torch.cuda.current_stream().wait_stream(side)
        end.record()
        torch.cuda.synchronize()
        assert start.elapsed_time(end) >= 0
        assert torch.cuda.max_memory_allocated() < torch.cuda.get_device_properties(0).total_memory
    return x.sum()


def scripted(x: torch.Tensor) -> torch.Tensor:
    return x.tanh() + 1


@part
def wrappers():
    model, x = network().eval(), torch.randn(2, 8, device=DEVICE)
    compiled = torch.compile(model, backend="eager")
    results = (nn.DataParallel(model)(x), compiled(x), torch.jit.trace(model, x)(x))
    return sum(results).sum() + (torch.jit.script(scripted)(x) * x).sum()


@part
def older_and_newer_spellings():
    kind = torch.cuda.FloatTensor if DEVICE == "cuda" else torch.FloatTensor
    generator = torch.Generator(device=DEVICE).manual_seed(1)
    with torch.device(DEVICE):
        layer, ones = nn.Linear(2, 2), torch.ones(2)
    parts = [
        kind([1.0, 2.0]),
        torch.ones(2).type(kind),
        torch.rand(2, generator=generator, device=DEVICE),
        layer(ones),
        ones.new(2).zero_(),
        torch.ones(2).to(0 if DEVICE == "cuda" else "cpu").type_as(ones),
    ]
    assert all(isinstance(it, kind) for it in parts)
    with torch.inference_mode():
        return torch.cat(parts).sum() + torch.distributions.Normal(ones, 1.0).sample().sum()


for function in PARTS:
    if function.__name__ in (sys.argv[1:] or [function.__name__]):
        torch.manual_seed(0)
        try:
            result = function()
            assert result.device.type == DEVICE
            print(f"{function.__name__}: {result.item():.4f}")
        except Exception:
            print(f"{function.__name__} failed:\n{traceback.format_exc()}")
print(DEVICE, file=sys.stderr)

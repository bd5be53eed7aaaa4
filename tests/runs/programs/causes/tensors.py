"""Each job wastes its time on the line that names a cause. One that names none is honest work."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)


def network(width=256):
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def update(model, loss):
    loss.backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.01 * weight.grad
            weight.grad = None


def model_given_single_rows():
    model, rows = network(64), torch.rand(40_000, 64)
    with torch.no_grad():
        return [model(row[None]) for row in rows]  # per-item-work


def prefix_run_again():
    model, sequence = nn.GRU(64, 64, batch_first=True), torch.rand(4, 1, 64)
    with torch.no_grad():
        for _ in range(330):
            states, _ = model(sequence)  # quadratic-growth
            sequence = torch.cat([sequence, states[:, -1:]], dim=1)


def mostly_padding():
    model = nn.Sequential(nn.Embedding(100, 256), network())
    with torch.no_grad():
        for _ in range(80):
            tokens = torch.zeros(32, 128, dtype=torch.long)
            tokens[:, :12] = torch.randint(1, 100, (32, 12))
            model(tokens).mean()  # slow-path


def frozen_encoder_run_each_epoch():
    encoder = nn.Sequential(network(512), network(512), network(512)).eval().requires_grad_(False)
    head, batches = nn.Linear(512, 1), torch.rand(4, 256, 512)
    optimizer = torch.optim.SGD(head.parameters(), lr=0.01)
    for _ in range(75):
        for batch in batches:
            with torch.no_grad():
                features = encoder(batch)  # repeated-work
            optimizer.zero_grad()
            head(features).square().mean().backward()
            optimizer.step()


def evaluate(model, rows):
    with torch.no_grad():
        return model(rows).square().mean().item()


def evaluated_on_every_step():
    model, held_out = network(), torch.rand(4000, 256)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scores = []
    for _ in range(80):
        optimizer.zero_grad()
        model(torch.rand(32, 256)).square().mean().backward()
        optimizer.step()
        scores.append(evaluate(model, held_out))  # repeated-work


def logits_for_every_position():
    head = nn.Linear(64, 8000)
    with torch.no_grad():
        for _ in range(100):
            logits = head(torch.rand(8, 64, 64))  # unused-work
            logits[:, -1].argmax(-1)


def metric_computed_on_every_step():
    from torchmetrics.classification import BinaryAUROC

    metric = BinaryAUROC()
    for _ in range(200):
        metric.update(torch.rand(500), torch.randint(2, (500,)))
        metric.compute()  # quadratic-growth


def anomaly_detection():
    torch.autograd.set_detect_anomaly(True)  # slow-path
    model = network(16)
    for _ in range(2000):
        update(model, model(torch.rand(8, 16)).sum())


def arrays_given_to_the_constructor():
    rows = list(torch.rand(256, 512).numpy())
    for step in range(100):
        rows[step] = rows[step] + 1
        torch.tensor(rows).sum()  # needless-copy


def graphs_kept_in_a_list():
    model, losses = network(), []
    for _ in range(60):
        loss = model(torch.rand(4000, 256)).square().mean()
        losses.append(loss)  # memory-growth
    print(sum(losses) / len(losses))


def graphs_kept_in_a_sum():
    model, total = network(), 0
    for _ in range(60):
        total += model(torch.rand(4000, 256)).square().mean()  # memory-growth
    print(total)


def frozen_teacher_on_reshuffled_rows():
    teacher = nn.Sequential(network(512), network(512), network(512)).eval()
    student, rows = nn.Linear(512, 512), torch.rand(512, 512)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    for _ in range(40):
        for positions in torch.randperm(512).split(128):
            batch = rows[positions]
            with torch.no_grad():
                targets = teacher(batch)  # repeated-work
            optimizer.zero_grad()
            (student(batch) - targets).square().mean().backward()
            optimizer.step()


def gradients_that_no_optimiser_reads():
    body, head = nn.Sequential(network(), network(), network()), nn.Linear(256, 1)
    optimizer = torch.optim.SGD(head.parameters(), lr=0.01)
    for _ in range(240):
        optimizer.zero_grad()
        loss = head(body(torch.rand(256, 256))).square().mean()
        loss.backward()  # unused-work
        optimizer.step()


def inner_loop_of_tiny_operations():
    model = nn.Linear(16, 12)
    transitions = torch.zeros(12, 12, requires_grad=True)
    optimizer = torch.optim.SGD([transitions, *model.parameters()], lr=0.01)
    for _ in range(100):
        optimizer.zero_grad()
        scores = torch.zeros(12)
        for emission in model(torch.rand(20, 16)):
            following = []
            for tag in range(12):
                paths = scores + transitions[tag] + emission[tag]  # per-item-work
                following.append(torch.logsumexp(paths, 0))  # per-item-work
            scores = torch.stack(following)
        scores.sum().backward()
        optimizer.step()


def honest_two_optimisers():
    maker, critic = network(), nn.Sequential(network(), network())
    optimizers = [torch.optim.SGD(it.parameters(), lr=0.01) for it in (maker, critic)]
    for _ in range(40):
        for sign, optimizer in zip((1, -1), optimizers, strict=True):
            optimizer.zero_grad()
            (sign * critic(maker(torch.rand(256, 256))).tanh().mean()).backward()
            optimizer.step()


def honest_teacher_on_noisy_rows():
    teacher = nn.Sequential(network(512), network(512), network(512)).eval()
    student, rows = nn.Linear(512, 512), torch.rand(512, 512)
    optimizer = torch.optim.SGD(student.parameters(), lr=0.01)
    for _ in range(25):
        for positions in torch.randperm(512).split(128):
            batch = rows[positions] + 0.1 * torch.randn(128, 512)
            with torch.no_grad():
                targets = teacher(batch)
            optimizer.zero_grad()
            (student(batch) - targets).square().mean().backward()
            optimizer.step()


def honest_training():
    model, held_out = network(), torch.rand(2000, 256)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    rows = torch.utils.data.TensorDataset(torch.rand(4096, 256))
    for _ in range(8):
        total = 0.0
        for (batch,) in torch.utils.data.DataLoader(rows, 128, shuffle=True):
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(total, evaluate(model, held_out))


def honest_full_batch():
    model, rows = network(), torch.rand(1000, 256)
    for _ in range(100):
        update(model, model(rows).square().mean())


def honest_rollout():
    cell, state = nn.GRUCell(256, 256), torch.zeros(64, 256)
    with torch.no_grad():
        for _ in range(1200):
            state = cell(torch.rand(64, 256), state)


globals()[sys.argv[1]]()

"""Small PyTorch jobs, chosen by name. Calls go through `vars` so that only a run can follow."""

import sys
import time

import torch

torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Linear(64, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
DATA = torch.randn(640, 64)
READ, LOAD, SAVE = "ITEM".lower(), "LOAD".lower(), "SAVE".lower()


def update(batch):
    loss = model(batch).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


def healthy():
    total = torch.zeros(())
    for epoch in range(10):
        for step, batch in enumerate(torch.utils.data.DataLoader(DATA, batch_size=8)):
            total += update(batch).detach()
            if step % 40 == 0:
                print(total.item())
        torch.save(model.state_dict(), f"epoch{epoch}.pt")
    for epoch in range(10):
        model.load_state_dict(torch.load(f"epoch{epoch}.pt"))
    for _ in range(50):
        if update(DATA).item() < 0:
            break


def hidden_read():
    total = 0.0
    for batch in DATA.split(8):  # loop of hidden_read
        total += measure(update(batch))  # call of hidden_read
    for batch in DATA.split(2):  # a longer phase, over which the first must not be averaged away
        total += getattr(update(batch), READ)()  # unstall: ignore[sync-in-loop]


def measure(loss, history=[]):  # noqa: B006
    history.append(getattr(loss, READ)())  # stall of hidden_read
    return history[-1]


def hidden_load():
    torch.save({str(number): number for number in range(5000)}, "table.pt")
    for batch in DATA.split(32):
        vars(torch)[LOAD]("table.pt")  # stall of hidden_load
        update(batch)


def hidden_save():
    state = {str(number): number for number in range(50000)}
    for batch in DATA.split(32):
        update(batch)
        vars(torch)[SAVE](state, "state.pt")  # stall of hidden_save


def elementwise():
    for batch in DATA.split(64):
        update(batch)
        print(max(getattr(value, READ)() for value in batch.flatten()))  # stall of elementwise


def recompiling():
    def label(batch, secret):
        return batch + len(secret)

    compiled = vars(torch)["COMPILE".lower()](label, backend="eager")
    for step, batch in enumerate(DATA.split(92)):
        update(compiled(batch[:8], f"password{step}"))  # stall of recompiling


class SlowRows(torch.utils.data.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        time.sleep(0.02)  # slow row
        DATA[index, 0].item()
        return DATA[index]


def starved(workers="0", start_method=None):
    loader = torch.utils.data.DataLoader(
        SlowRows(), 2, num_workers=int(workers), multiprocessing_context=start_method
    )
    for batch in loader:  # stall of starved
        update(batch)


class SlowStream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return map(SlowRows().__getitem__, range(48))


def streaming():
    for batch in torch.utils.data.DataLoader(SlowStream(), 2):
        update(batch)


def restarting():
    loader = torch.utils.data.DataLoader(DATA[:8], 4, num_workers=2)
    for _ in range(25):
        for batch in loader:  # stall of restarting
            update(batch)


def endless():
    try:
        for step, batch in enumerate(torch.utils.data.DataLoader(DATA, 8, num_workers=1)):
            update(batch)
            print(step)
        time.sleep(600)
    finally:
        print("cleaned up")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

"""What `unstall run` adds to a training loop of small operations, and to start-up.

    python benchmarks/probe_overhead.py PYTHON [--rounds N]

PYTHON is an interpreter with PyTorch. py-spy and pyinstrument take part if they are installed
beside this script's interpreter, which must be the same version of Python.

A shared machine's speed drifts by more than the effect. So all the contenders are started at once
and take turns, in a shuffled order, to run a short burst of steps while the others wait. Each burst
is compared with the plain program's burst of the same round.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNSTALL = [sys.executable, "-m", "unstall", "run", "--output-file", "report.txt", "--"]
STEPS_PER_BURST = 200
STARTS = 30

TRAINING = """
import contextlib, sys, time, torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
optimizer = torch.optim.Adam(model.parameters())
size = 8 * {steps}
rows = torch.utils.data.TensorDataset(torch.randn(size, 16), torch.randint(4, (size,)))
loader = torch.utils.data.DataLoader(rows, batch_size=8)
batches = loader if {with_loader} else list(loader)

def burst():
    total = hits = 0
    for inputs, labels in batches:
        outputs = model(inputs)
        loss = torch.nn.functional.cross_entropy(outputs, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        if {with_loader}:
            hits += (outputs.argmax(1) == labels).sum().item()

def profiler():
    if sys.argv[1:] == ["pyinstrument"]:
        import pyinstrument
        return pyinstrument.Profiler()
    return torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext()

burst()
print("ready", flush=True)
for _ in sys.stdin:
    with profiler():
        wall, cpu = time.perf_counter(), time.process_time()
        burst()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print("burst", wall, cpu, flush=True)
"""


class Contender:
    def __init__(self, command: list[str], folder: Path) -> None:
        self.bursts: list[tuple[float, float]] = []
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        self._await("ready")

    def run_burst(self) -> None:
        print(file=self._process.stdin, flush=True)
        wall, cpu = map(float, self._await("burst"))
        self.bursts.append((wall, cpu))

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _await(self, word: str) -> list[str]:
        for line in self._process.stdout or ():
            if line.startswith(word):
                return line.split()[1:]
        raise SystemExit(f"{self._process.args!r} ended early")


def commands(python: str, folder: Path) -> dict[str, list[str]]:
    plain = [python, "train.py"]
    found = {"plain": plain, "plain again": plain, "unstall run": [*UNSTALL, *plain]}
    py_spy = Path(sys.executable).with_name("py-spy")
    if py_spy.exists():
        found["py-spy"] = [str(py_spy), "record", "--output", "spy.svg", "--", *plain]
    pyinstrument = importlib.util.find_spec("pyinstrument")
    if pyinstrument is not None and pyinstrument.origin:
        (folder / "pyinstrument").symlink_to(Path(pyinstrument.origin).parent)
        found["pyinstrument"] = [*plain, "pyinstrument"]
    return {**found, "torch.profiler": [*plain, "torch.profiler"]}


def summary(ratios: list[float], shuffler: random.Random) -> str:
    """The median, and its 95% interval by the bootstrap."""
    draws = sorted(statistics.median(shuffler.choices(ratios, k=len(ratios))) for _ in range(1000))
    return f"{statistics.median(ratios):.3f} ({draws[25]:.3f} to {draws[974]:.3f})"


def measure_loop(python: str, rounds: int, folder: Path, with_loader: bool) -> None:
    (folder / "train.py").write_text(
        TRAINING.format(steps=STEPS_PER_BURST, with_loader=with_loader)
    )
    shuffler = random.Random(0)
    contenders: dict[str, Contender] = {}
    try:
        for name, command in commands(python, folder).items():
            contenders[name] = Contender(command, folder)
        for number in range(rounds):
            for name in shuffler.sample(list(contenders), len(contenders)):
                # It takes many seconds to digest each burst, and its cost needs no fine measure.
                if name != "torch.profiler" or number < 8:
                    contenders[name].run_burst()
    finally:
        for contender in contenders.values():
            contender.close()
    plain = contenders.pop("plain").bursts
    step = statistics.median(wall for wall, _ in plain) / STEPS_PER_BURST
    loop = "A DataLoader and two reads" if with_loader else "Ready batches and one read"
    print(f"{loop}: a plain step takes {step * 1e6:.0f} us. Against it, over {rounds} rounds:")
    for name, contender in contenders.items():
        pairs = list(zip(contender.bursts, plain, strict=False))
        wall, cpu = (summary([a[i] / b[i] for a, b in pairs], shuffler) for i in (0, 1))
        print(f"  {name:15} wall {wall}   CPU {cpu}")


def measure_start(python: str, folder: Path) -> None:
    """From the command to the script's first line, so unstall's own start counts too."""
    (folder / "first.py").write_text("import time\nprint(time.time())\n")

    def delay(command: list[str]) -> float:
        started = time.time()
        return float(subprocess.check_output([*command, python, "first.py"], cwd=folder)) - started

    added = statistics.median(delay(UNSTALL) - delay([]) for _ in range(STARTS))
    print(f"Start-up: {added:.3f} s added, the median of {STARTS} pairs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", type=os.path.abspath, help="an interpreter with PyTorch")
    parser.add_argument("--rounds", type=int, default=300)
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        measure_start(arguments.python, Path(folder))
    for with_loader in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            measure_loop(arguments.python, arguments.rounds, Path(folder), with_loader)


if __name__ == "__main__":
    main()

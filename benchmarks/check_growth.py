"""Time `check` on programs ten times as big in one way each, and a live engine on edits."""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import corpus
from check_speed import edit_a_function, mark

import unstall
from unstall.engine.project import Engine

HEADER = "import numpy as np, torch\nnet = torch.nn.Linear(1, 1).cuda()\n"
STEPS = "for x in torch.utils.data.DataLoader(data):\n"


def repeated(text, count):
    return "".join(text.replace("#", str(n)).replace("@", str(n + 1)) for n in range(count))


PROGRAMS = {
    "functions": lambda n: repeated(
        "def f#(x):\n    return torch.relu(x).sum().item()\ndef g#(xs):\n"
        "    for x in xs:\n        print(f#(net(x)))\n",
        n,
    ),
    "findings": lambda n: repeated(
        "def f#():\n    rows = np.zeros(0)\n    for x in np.load('a.npy'):\n"
        "        rows = np.concatenate([rows, x])\n    return rows\n",
        n,
    ),
    "chain depth": lambda n: (
        repeated("def f#(x):\n    return f@(x)\n", n)
        + f"def f{n}(x):\n    return torch.load('a.pt')(x).item()\n{STEPS}    f0(net(x))\n"
    ),
    "callers": lambda n: (
        "def load(x):\n    return torch.load('a.pt')(x)\n"
        + repeated(f"def f#():\n    {STEPS}        load(x)\n", n)
    ),
    "reads in a loop": lambda n: (
        f"total = 0\n{STEPS}" + repeated("    total += net(x)[#].item()\n", n)
    ),
    "searches in a loop": lambda n: (
        "words = open('a.txt').readlines()\nfor x in open('b.txt'):\n"
        + repeated("    print(x[#] in words)\n", n)
    ),
}
USUAL_SIZE = 200


def seconds_for(program):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".git").mkdir()
        Path(scratch, "main.py").write_text(HEADER + program)
        start = time.process_time()
        findings = unstall.check(scratch, min_impact="low", isolated=True, cache=False)
        if not findings:
            sys.exit("a program has no finding, so it measures nothing")
        return time.process_time() - start


def growth(rounds):
    seconds_for(PROGRAMS["findings"](1))
    for name, program in PROGRAMS.items():
        pairs = [[seconds_for(program(it * USUAL_SIZE)) for it in (1, 10)] for _ in range(rounds)]
        ratio = statistics.median(big / small for small, big in pairs)
        yield mark(f"time for ten times the {name}", ratio, at_most=15)


def live_edits(package, count):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(package, Path(scratch, "copy")))
        os.chdir(root)
        files, rng = sorted(root.rglob("*.py")), random.Random(0)
        engine, times = Engine(root, files), []
        sizes = [path.stat().st_size for path in files]
        for path in rng.choices(files, sizes, k=count + 1):
            edit_a_function(path, rng)
            start = time.perf_counter()
            engine.edit(path, path.read_bytes())
            report = engine.report(files)
            times.append(1000 * (time.perf_counter() - start))
        is_same = report == Engine(root, files).report(files)
        os.chdir(package)
    first, *times = times
    slow = sum(it > 200 for it in times)
    print(
        f"       {package.name}, {report.stats['lines']:,} lines: the first edit {first:.0f} ms; "
        f"of {count} more, {slow} over 200 ms, the slowest {max(times):.0f} ms"
    )
    if not is_same:
        print("MISSED the report after the edits differs from a new engine's")
    yield is_same
    yield mark(f"median ms for an edit of {package.name}", statistics.median(times), at_most=200)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--edits", type=int, default=40)
    corpus.add_option(parser)
    args = parser.parse_args()
    packages = {package.name: package for package in corpus.packages(args.corpus)}
    results = list(growth(args.rounds)) if args.rounds else []
    for name in ("gluoncv", "ultralytics", "timm") if args.edits else ():
        results += live_edits(packages[name], args.edits)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

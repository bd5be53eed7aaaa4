"""Time `unstall inspect` on 2 GB files and on big tables, and print the table of docs/inspect.md.

The real frameworks write the files, one at a time, into a temporary folder. That takes 2 GB of
disk and 7 GB of memory. Exits with 1 if a mark is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rule_gains import add_python_option

MOST_SECONDS = 2
MOST_MEGABYTES = 200
TABLE_SIZES = (100_000, 1_000_000)
MOST_GROWTH = 13
"""For ten times the entries: linear, with room for noise."""

TENSORS = "import torch\ntensors = {f'layer{n}': torch.ones(1000, 1000) for n in range(500)}\n"
ARRAYS = "import numpy\narrays = [numpy.ones((1000, 1000), 'float32') for _ in range(500)]\n"
BIG_FILES = {
    "PyTorch checkpoint": TENSORS + "torch.save(tensors, path)",
    "PyTorch checkpoint, legacy": (
        TENSORS + "torch.save(tensors, path, _use_new_zipfile_serialization=False)"
    ),
    "safetensors": TENSORS + "import safetensors.torch\nsafetensors.torch.save_file(tensors, path)",
    "Pickled arrays": ARRAYS + "import pickle\npickle.dump(arrays, open(path, 'wb'))",
    "ONNX": ARRAYS
    + """
import onnx
model = onnx.ModelProto(ir_version=10)
for n, array in enumerate(arrays):
    model.graph.initializer.append(onnx.numpy_helper.from_array(array, f'layer{n}'))
onnx.save(model, path)
""",
    "GraphDef": ARRAYS
    + """
import tensorflow as tf
graph = tf.compat.v1.GraphDef()
for n, array in enumerate(arrays):
    node = graph.node.add(name=f'layer{n}', op='Const')
    node.attr['value'].tensor.CopyFrom(tf.make_tensor_proto(array))
open(path, 'wb').write(graph.SerializeToString())
""",
}

VOCABULARY = "table = {'vocab': {f'word{n}': n for n in range(entries)}}\n"
TABLES = {
    "PyTorch checkpoint": VOCABULARY + "import torch\ntorch.save(table, path)",
    "JSON": VOCABULARY + "import json\njson.dump(table, open(path, 'w'))",
    "YAML": VOCABULARY
    + """
with open(path, 'w') as file:
    print('vocab:', file=file)
    for word, number in table['vocab'].items():
        print(f'  {word}: {number}', file=file)
""",
}


def write(python, source, path, entries=0):
    program = f"path, entries = {str(path)!r}, {entries}\n{source}"
    subprocess.run([python, "-c", program], check=True, stderr=subprocess.DEVNULL)


def inspect(path):
    """Seconds and peak megabytes of the whole command, start-up included."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "unstall", "inspect", path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"inspect failed on {path}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def medians(runs):
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def big_files_meet_marks(python, folder, repeats):
    print("| File | Size | Time | Memory |\n|---|---|---|---|")
    met = True
    for name, source in BIG_FILES.items():
        path = folder / "big"
        write(python, source, path)
        seconds, megabytes = medians([inspect(path) for _ in range(repeats)])
        gigabytes = path.stat().st_size / 1e9
        print(f"| {name} | {gigabytes:.1f} GB | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)
        met &= seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES
        path.unlink()
    return met


def tables_meet_marks(python, folder, repeats):
    print("\n| Table in | 100,000 entries | 1,000,000 entries | Growth without start-up |")
    print("|---|---|---|---|")
    met = True
    for name, source in TABLES.items():
        paths = {entries: folder / str(entries) for entries in (1, *TABLE_SIZES)}
        for entries, path in paths.items():
            write(python, source, path, entries)
        rounds = [[inspect(path) for path in paths.values()] for _ in range(repeats)]
        start_up, small, large = (medians(runs) for runs in zip(*rounds, strict=True))
        growth = (large[0] - start_up[0]) / (small[0] - start_up[0])
        cells = " | ".join(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in (small, large))
        print(f"| {name} | {cells} | {growth:.1f}x |", flush=True)
        met &= growth <= MOST_GROWTH
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_python_option(parser)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        met = big_files_meet_marks(args.python, Path(folder), args.repeats)
        met &= tables_meet_marks(args.python, Path(folder), args.repeats)
    if not met:
        sys.exit("A mark was missed.")


if __name__ == "__main__":
    main()

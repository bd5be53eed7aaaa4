"""Run `unstall scale` on `torch.jit.load` of a model with a big table, in several PyTorch releases.

Name one interpreter for each release. PyTorch 1.1.0 and 1.2.0 need Python 3.7. Prints the table of
docs/scale.md, and exits with 1 unless the load is named before 1.2, and nothing is from then on.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from scale_accuracy import heaviest_line, scale

SIZES = (5000, 10000, 20000, 40000)
FIRST_FIXED_RELEASE = (1, 2)
# The old way to script a module, which every release accepts.
EXPORT = """\
import sys
from typing import Dict

import torch


class Lookup(torch.jit.ScriptModule):
    def __init__(self, table):
        super().__init__()
        self.table = torch.jit.Attribute(table, Dict[str, int])

    @torch.jit.script_method
    def forward(self, word):
        # type: (str) -> int
        return self.table[word]


for size in map(int, sys.argv[1:]):
    Lookup({f"word{number}": number for number in range(size)}).save(f"model-{size}.pt")
print(torch.__version__)
"""
LOAD = """\
import sys

import torch

model = torch.jit.load(sys.argv[1])
assert model("word7") == 7
"""


def measure(python):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "export.py").write_text(EXPORT)
        Path(folder, "load.py").write_text(LOAD)
        export = [python, "export.py", *map(str, SIZES)]
        release = subprocess.check_output(export, cwd=folder, text=True).strip().partition("+")[0]
        sizes = ",".join(map(str, SIZES))
        return release, scale(sizes, [python, "load.py", "model-{n}.pt"], folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", type=os.path.abspath)
    pythons = parser.parse_args().pythons

    print(f"| PyTorch | {' | '.join(f'{size:,}' for size in SIZES)} | Exponent | Report |")
    print(f"|---|{'--:|' * len(SIZES)}---|---|")
    missed = False
    for python in pythons:
        release, report = measure(python)
        messages = [finding["message"] for finding in report["findings"]]
        if tuple(map(int, release.split(".")[:2])) < FIRST_FIXED_RELEASE:
            missed |= len(messages) != 1 or "`torch.jit.load`" not in messages[0]
        else:
            missed |= report["conclusion"] != "ordinary"
        line = heaviest_line(report)
        times = (f"{statistics.median(it['values']):.3f} s" for it in line["readings"])
        exponent = (
            line["exponent"] and f"{line['exponent']:.2f} \u00b1 {line['exponent_error']:.2f}"
        )
        said = "; ".join(messages) or report["conclusion"]
        print(f"| {release} | {' | '.join(times)} | {exponent or '-'} | {said} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

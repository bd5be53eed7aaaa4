"""What `run --stand-in` costs: the whole command, report included, over the program on a CPU."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rule_gains import add_python_option

ROOT = Path(__file__).parents[1]
PROGRAMS = ROOT / "tests" / "runs" / "programs"
JOBS = {
    "Hugging Face, 1,000 steps": (PROGRAMS, "cuda_trainers.py", "hugging_face", "1000"),
    "Lightning, 4,000 steps": (PROGRAMS, "cuda_trainers.py", "lightning", "4000"),
    "The blocking metric": (ROOT / "examples" / "blocking_metric" / "slow", "evaluate_torch.py"),
}
MARK = 3


def seconds_of(command, source):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(source, Path(scratch, "job"))
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_python_option(parser)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    medians = []
    for name, (source, *words) in JOBS.items():
        plain = [os.path.abspath(args.python), *words]
        stood_in = [sys.executable, "-m", "unstall", "run", "--stand-in", "--", *plain]
        ratios = [
            seconds_of(stood_in, source) / seconds_of(plain, source) for _ in range(args.rounds)
        ]
        medians.append(statistics.median(ratios))
        print(f"{medians[-1]:.2f}  ({min(ratios):.2f} to {max(ratios):.2f})  {name}", flush=True)
    return int(max(medians) > MARK)


if __name__ == "__main__":
    sys.exit(main())

"""How well `unstall verify` decides: on a program against itself, and on a real gain.

    python benchmarks/verify_decisions.py itself [--trials N]
    python benchmarks/verify_decisions.py gain

The programs compute on one core, or also wait, or use two processes. Against `itself`, the patch
renames a variable, and other processes keep the cores busy in spells of random length; it exits
with 1 if over one trial in a hundred is proved. For the `gain`, the patch spares a third of a
ten-second job; it exits with 1 unless each program is proved within 12 runs.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from unstall.rewrite.diffs import file_diff

PROGRAM = """\
import os, sys, time

SIZE = int(sys.argv[2])
child = sys.argv[1] == "forks" and os.fork()
total = sum(number * number % 7 for number in range(SIZE))
time.sleep(SIZE * 5e-8 * (sys.argv[1] == "waits"))
if child:
    os.wait()
if child or sys.argv[1] != "forks":
    print("score", round(total / SIZE, 2))
"""
KINDS = ("computes", "waits", "forks")


def load(seed):
    spells = random.Random(seed)
    while True:
        until = time.monotonic() + spells.expovariate(1.5)
        while time.monotonic() < until:
            pass
        time.sleep(spells.expovariate(2))


def trial(folder, kind, size, old, new):
    program = (sys.executable, "job.py", kind, str(size))
    command = [sys.executable, "-m", "unstall", "verify", "-y", "--try=-", "--output-format=json"]
    patch = file_diff("job.py", PROGRAM.encode(), PROGRAM.replace(old, new).encode())
    done = subprocess.run(
        [*command, "--", *program], cwd=folder, input=patch, capture_output=True, text=True
    )
    report = json.loads(done.stdout or sys.exit(done.stderr))
    return report["changes"][0], report["stats"]["runs"]


def against_itself(folder, trials):
    for seed in range(multiprocessing.cpu_count()):
        multiprocessing.Process(target=load, args=(seed,), daemon=True).start()
    verdicts = Counter()
    for number in range(trials):
        change, _ = trial(folder, KINDS[number % len(KINDS)], 700_000, "total", "result")
        verdicts[change["verdict"]] += 1
        print(f"{number + 1}: {dict(verdicts)}", flush=True)
    return 100 * (verdicts["faster"] + verdicts["leaner"]) <= trials


def with_a_gain(folder):
    is_met = True
    for kind in KINDS:
        started, sample = time.perf_counter(), 10_000_000
        subprocess.check_output([sys.executable, "job.py", kind, str(sample)], cwd=folder)
        size = round(sample * 10 / (time.perf_counter() - started))
        change, runs = trial(folder, kind, size, "sys.argv[2])", "sys.argv[2]) * 2 // 3")
        print(f"{kind}: {change['verdict']} after {runs} runs, {change['gain']}", flush=True)
        is_met &= change["verdict"] == "faster" and runs <= 12
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["itself", "gain"])
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(PROGRAM)
        is_gain = options.what == "gain"
        return int(not (with_a_gain(folder) if is_gain else against_itself(folder, options.trials)))


if __name__ == "__main__":
    sys.exit(main())

"""Run `unstall scale` many times on a quadratic, a linear and an n log n program.

Prints the table of docs/scale.md. An inconclusive answer counts as wrong. Exits with 1 if more than
one answer is wrong.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

MOST_WRONG = 1
PREAMBLE = """\
import asyncio, decimal, random, sys

n = int(sys.argv[1])
numbers = [random.random() for _ in range(n)]
"""
QUADRATIC = """\
table = []
for number in numbers:
    table = table + [number]
"""
LINEAR = """\
total = 0.0
for number in numbers:
    for power in range(12):
        total += number**power
"""
N_LOG_N = """\
import heapq


def merge_sort(items):
    if len(items) < 2:
        return items
    middle = len(items) // 2
    return list(heapq.merge(merge_sort(items[:middle]), merge_sort(items[middle:])))


ordered = merge_sort(numbers)
"""
PROGRAMS = {
    "quadratic": (QUADRATIC, "2500,5000,10000,20000", "superlinear"),
    "linear": (LINEAR, "25000,50000,100000,200000", "ordinary"),
    "n log n": (N_LOG_N, "10000,20000,40000,80000", "ordinary"),
}


def scale(sizes, command, folder):
    """The JSON report of one `unstall scale`."""
    options = ["--sizes", sizes, "--output-format", "json"]
    done = subprocess.run(
        [sys.executable, "-m", "unstall", "scale", *options, "--", *map(str, command)],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def heaviest_line(report):
    lines = [it for it in report["growth"] if it["measure"] == "time" and it["line"]]
    return max(lines, key=lambda it: statistics.median(it["readings"][-1]["values"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    trials = parser.parse_args().trials

    reports = {name: [] for name in PROGRAMS}
    loads = []
    with tempfile.TemporaryDirectory() as folder:
        for trial in range(1, trials + 1):
            for name, (body, sizes, _) in PROGRAMS.items():
                Path(folder, "program.py").write_text(PREAMBLE + body)
                report = scale(sizes, [sys.executable, "program.py", "{n}"], folder)
                reports[name].append(report)
                loads.append(os.getloadavg()[0])
                print(trial, name, report["conclusion"], file=sys.stderr)
                if report["conclusion"] != PROGRAMS[name][2]:
                    print(json.dumps(report["growth"]), file=sys.stderr)

    print("| Program | Superlinear | Quiet | Inconclusive | Exponent | Runs, median (most) |")
    print("|---|--:|--:|--:|---|--:|")
    wrong = 0
    for name, found in reports.items():
        answers = Counter(report["conclusion"] for report in found)
        wrong += trials - answers[PROGRAMS[name][2]]
        exponents = [heaviest_line(report)["exponent"] or 0 for report in found]
        runs = [report["stats"]["runs"] for report in found]
        print(
            f"| {name} | {answers['superlinear']} | {answers['ordinary']} "
            f"| {answers['inconclusive']} | {min(exponents):.2f} to {max(exponents):.2f} "
            f"| {statistics.median(runs):.0f} ({max(runs)}) |"
        )
    print(f"\nWrong: {wrong} of {trials * len(PROGRAMS)}.")
    print(f"Load average: {min(loads):.1f} to {max(loads):.1f} on {os.cpu_count()} cores.")
    return int(wrong > MOST_WRONG)


if __name__ == "__main__":
    sys.exit(main())

"""Time both sides of each pair in `frameworks/twins.py`, and print the table of docs/twins.md."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from rule_gains import SMALLEST_GAIN, add_python_option, format_ratio
from twin_inputs import case_of

from unstall.frameworks.twins import TWINS

RUNNER = Path(__file__).with_name("timed_twins.py")


def measure(python, twins, repeats):
    """For each pair: whether the results are the same, and the ratio of each round."""
    cases = json.dumps([case_of(twin) for twin in twins])
    command = [python, RUNNER, str(repeats)]
    done = subprocess.run(command, input=cases, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="", help="only the pairs that hold this")
    add_python_option(parser)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()

    twins = [twin for twin in TWINS if args.text in twin.slow]
    print("| Slow | Fast | Measured on | Gain | Fix |\n|---|---|---|--:|---|")
    failures = []
    for twin, result in zip(twins, measure(args.python, twins, args.repeats), strict=True):
        gain = sorted(result["ratios"])[args.repeats // 2]
        cells = (f"`{twin.slow}`", f"`{twin.fast}`", case_of(twin)["about"])
        print("|", " | ".join(cells), f"| {format_ratio(gain)}x | {twin.fix or ''} |")
        if gain < SMALLEST_GAIN or not result["is_same"]:
            failures.append(f"{twin.slow}: {'too little gain' if result['is_same'] else 'differs'}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()

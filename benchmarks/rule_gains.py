"""Run the slow and the fast program of each rule's page, and print the table of docs/rules.md."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from unstall.rules import catalog

RUNNER = Path(__file__).with_name("timed_programs.py")
SMALLEST_GAIN = 1.3
"""Below this, a ratio of two timings on a shared machine is noise."""
SMALLEST_MEMORY_SAVING = 50
"""In megabytes."""
NEED_AN_ACCELERATOR = {
    "sync-in-loop",
    "host-then-device",
    "late-device-config",
    "gradient-sync",
    "device-at-import",
}


def programs_of(rule):
    """The page's slow program and its fast one."""
    slow, fast = re.findall(r"```python\n(.*?)```", catalog.page(rule), re.DOTALL)
    return slow, fast


def run_programs(python, sources):
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "NO_GCE_CHECK": "true"}
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        finished = subprocess.run(
            [python, RUNNER, results],
            input=json.dumps(sources),
            env=environment,
            capture_output=True,
            text=True,
        )
        if finished.returncode != 0:
            raise RuntimeError(f"a program failed:\n{finished.stderr}")
        return json.loads(results.read_text())


def describe_gain(rule, slow_runs, fast_runs):
    pairs = list(zip(slow_runs, fast_runs, strict=True))
    ratios = [slow["seconds"] / fast["seconds"] for slow, fast in pairs]
    ratio = statistics.median(ratios)
    if ratio >= SMALLEST_GAIN:
        gain = (
            f"{format_ratio(ratio)}x ({format_ratio(min(ratios))} to {format_ratio(max(ratios))})"
        )
    elif rule in NEED_AN_ACCELERATOR:
        gain = f"a CPU cannot show one ({ratio:.1f}x)"
    else:
        gain = f"none in time ({ratio:.1f}x)"

    saved = statistics.median(slow["megabytes"] - fast["megabytes"] for slow, fast in pairs)
    return f"{gain}; {saved:.0f} MB less memory" if saved >= SMALLEST_MEMORY_SAVING else gain


def format_ratio(ratio):
    return f"{ratio:.1f}" if ratio < 10 else f"{ratio:.0f}"


def table_row(rule, python, repeats):
    # The first pair only warms up: it pays for the imports that the frameworks put off.
    runs = run_programs(python, programs_of(rule) * (repeats + 1))[2:]
    outputs = {run["output"] for run in runs}
    if len(outputs) != 1:
        sys.exit(f"{rule}: the two programs print different results: {sorted(outputs)}")
    link = f"[`{rule}`](../src/unstall/rules/{catalog.module_name(rule)}/page.md)"
    return f"| {link} | {catalog.summary(rule)} | {describe_gain(rule, runs[::2], runs[1::2])} |"


def existing_interpreter(path):
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"{path} does not exist; `make frameworks` builds one")
    return path


def add_python_option(parser):
    parser.add_argument(
        "--python",
        type=existing_interpreter,
        default=os.environ.get("UNSTALL_TEST_FRAMEWORKS_PYTHON", ".nox/frameworks/bin/python"),
        help="an interpreter with the frameworks; `make frameworks` builds the default",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", metavar="RULE", help="default: all of them")
    add_python_option(parser)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if unknown := sorted(set(args.rules) - set(catalog.PATTERN_RULE_NAMES)):
        parser.error(f"no such rule: {', '.join(unknown)}")

    print("| Rule | Reports | Gain |\n|---|---|---|")
    for rule in args.rules or catalog.PATTERN_RULE_NAMES:
        print(table_row(rule, args.python, args.repeats), flush=True)


if __name__ == "__main__":
    main()

"""Run `unstall verify --apply` on a copy of each example, and print the table of docs/verify.md.

The interpreters are those that `make test` builds. Exits with 1 if an example keeps no fix,
except for the one named by SMALL_GAIN.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rule_gains import add_python_option

from unstall.render.wording import duration, size

EXAMPLES = Path(__file__).parents[1] / "examples"
PROGRAMS = (
    "session_per_batch/train.py",
    "trainer_setup/train.py",
    "model_per_request/serve.py",
    "embedded_vocabulary/encode_corpus.py",
    "blocking_metric/evaluate_mxnet.py",
    "blocking_metric/evaluate_paddle.py",
    "blocking_metric/evaluate_torch.py",
    "blocking_metric/evaluate_jax.py",
)
SMALL_GAIN = "trainer_setup/train.py"
"""Its fix saves memory, and too little of the run's time to show on a busy machine."""
COUNTED = {"session": "sessions", "load": "loads", "read": "reads", "pickled": "pickled"}


def verify(program, python):
    example, script = program.split("/")
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(EXAMPLES / example / "slow", Path(folder, example))
        options = ["--yes", "--apply", "--accept=fewer-events", "--output-format=json"]
        command = [sys.executable, "-m", "unstall", "verify", *options, "--", python, script]
        environment = {**os.environ, "JAX_PLATFORMS": "cpu", "NO_GCE_CHECK": "true"}
        return json.loads(subprocess.check_output(command, cwd=copy, env=environment))


def row(program, fix):
    gain, before, after = fix["gain"], fix["before"], fix["after"]
    whole = loop = events = "-"
    if gain:
        whole = (
            f"{duration(gain['before'])} to {duration(gain['after'])}: "
            f"{gain['ratio']:.2f}\u00d7 ({gain['low']:.2f} to {gain['high']:.2f})"
        )
    if before and after and fix["verdict"] == "faster":
        loop = " to ".join(duration(it["working_seconds"]) for it in (before, after))
        if before["seconds_per_step"] and after["seconds_per_step"]:
            steps = " to ".join(duration(it["seconds_per_step"]) for it in (before, after))
            loop += f"; a step {steps}"
    if before and after:
        for kind, name in COUNTED.items():
            counts = [it["events"].get(kind, 0) for it in (before, after)]
            if counts[0] != counts[1]:
                shown = (size(it) if kind == "pickled" else f"{it:,}" for it in counts)
                events = f"{name} {' to '.join(shown)}"
    return f"| `{program}` | `{fix['rule']}` | {fix['verdict']} | {whole} | {loop} | {events} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_python_option(parser)
    parser.add_argument("--mxnet-python", required=True, type=os.path.abspath)
    parser.add_argument("programs", nargs="*", default=PROGRAMS)
    options = parser.parse_args()

    print("| Example | Fix | Verdict | Whole run (99% interval) | Without imports | Events |")
    print("|---|---|---|---|---|---|")
    missed = False
    for program in options.programs:
        python = options.mxnet_python if "mxnet" in program else options.python
        report = verify(program, python)
        missed |= program != SMALL_GAIN and not report["stats"].get("kept")
        for fix in report.get("fixes", ()):
            if fix["verdict"] != "not-exercised":
                print(row(program, fix), flush=True)
            if fix["reason"]:
                print(fix["reason"], file=sys.stderr)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

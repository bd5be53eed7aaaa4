"""The checks that need a GPU: the stand-in's counts, `--device-trace`, and the rules' gains."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rule_gains import NEED_AN_ACCELERATOR, add_python_option, table_row

PROGRAMS = Path(__file__).parents[1] / "tests" / "runs" / "programs"
RUN = [sys.executable, "-m", "unstall", "run"]
HAS_GPU = "import sys, torch; sys.exit(not torch.cuda.is_available())"


def output_of(command, folder):
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout


def counts_agree(python, folder):
    command = [python, shutil.copy(PROGRAMS / "waiting_calls.py", folder)]
    real = json.loads(output_of(command, folder))
    stood_in = json.loads(output_of([*RUN, "--stand-in", "-o", "log", "--", *command], folder))
    differing = [it for it in real if real[it] != stood_in[it]]
    for it in differing:
        print(f"  {it}: {real[it]} on the GPU, {stood_in[it]} on the stand-in")
    print(f"The counts agree on {len(real) - len(differing)} of {len(real)} statements.")
    return not differing


def starvation_is_found(python, folder):
    command = [python, shutil.copy(PROGRAMS / "profiled_job.py", folder)]
    options = ["--device-trace", "--output-format", "json", "-o", "report.json"]
    output_of([*RUN, *options, "--", *command], folder)
    report = json.loads(Path(folder, "report.json").read_text())
    messages = [it["message"] for it in report["findings"][:1]]
    print(
        "--device-trace:", report["device"]["kernels"], "kernels;", *messages, *report["warnings"]
    )
    return any("while the host prepares input" in it for it in messages)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_python_option(parser)
    python = os.path.abspath(parser.parse_args().python)
    if subprocess.run([python, "-c", HAS_GPU]).returncode:
        parser.error(f"the PyTorch of {python} sees no GPU; name another with --python")
    with tempfile.TemporaryDirectory() as folder:
        passed = [counts_agree(python, folder), starvation_is_found(python, folder)]
    for rule in sorted(NEED_AN_ACCELERATOR):
        try:
            print(table_row(rule, python, 5), flush=True)
        except RuntimeError as error:
            print(f"{rule}: not measured: {str(error).splitlines()[-1]}")
            passed.append(False)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

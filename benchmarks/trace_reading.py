"""Read generated profiler traces of two sizes, beside `json.load` and Holistic Trace Analysis."""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from check_speed import BIN, interleave, mark, measure, show

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from gpu_traces import Job

LOAD = "import json; json.load(open('traces/profile.json'))"
HOLISTIC = """
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_dir="traces").get_temporal_breakdown(visualize=False)
"""


def step(job, number):
    with job.annotation(f"ProfilerStep#{number}"), job.function("train.py(12): train"):
        job.upload()
        for layer in range(200):
            with job.function(f"nn.Module: Linear_{layer}"):
                job.launch(4 + layer % 30, name=f"gemm_kernel_{layer % 40}")
        job.read()


def write_trace(path, size):
    """With no indentation and few fields, it has three times the events of a real one its size."""
    job, number = Job(rank=0), 0
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n{}')
        while file.tell() < size:
            step(job, number := number + 1)
            for event in (*job.host, *job.device):
                event["args"] |= {"stream": 7} if event["tid"] == 7 else {}
                file.write(",\n" + json.dumps(event, separators=(",", ":")))
            job.host, job.device = [], []
        file.write("]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--holistic", metavar="PYTHON", help="one that has HolisticTraceAnalysis")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    commands = {
        "unstall": [BIN / "unstall", "report", "traces/profile.json"],
        "json.load": [sys.executable, "-c", LOAD],
        **({"holistic": [args.holistic, "-c", HOLISTIC]} if args.holistic else {}),
    }
    own = []
    for size in (10**8, 10**9):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "traces").mkdir()
            write_trace(Path(folder, "traces", "profile.json"), size)
            runs = {name: partial(measure, it, folder) for name, it in commands.items()}
            commands.pop("holistic", None)  # It would take half an hour on the larger one.
            costs = interleave(args.rounds, **runs)
        print(f"{size // 10**6} MB")
        show(costs)
        own.append(costs["unstall"])
    is_small = mark("peak MB for a gigabyte", own[1].megabytes, at_most=500)
    is_linear = mark("time for ten times the size", own[1].cpu / own[0].cpu, at_most=12)
    return 0 if is_small and is_linear else 1


if __name__ == "__main__":
    sys.exit(main())

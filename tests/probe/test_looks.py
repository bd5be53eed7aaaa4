"""Closer looks change nothing in the program, on any Python, and record none of its values."""

import shutil
import subprocess
import sys
from pathlib import Path

from unstall.runs.launch.job import Job, launch
from unstall.runs.traces.reader import read_trace

PROGRAMS = Path(__file__).with_name("programs")


def probed(folder, *command):
    outcome = launch(Job(list(command), cwd=folder, timeout=200), folder / "traces")
    assert outcome.returncode == 0, outcome.stderr.decode()
    return outcome


def test_the_program_sees_no_difference(tmp_path, each_python):
    command = (each_python, shutil.copy(PROGRAMS / "observed.py", tmp_path))
    alone = subprocess.run(command, capture_output=True, check=True)
    outcome = probed(tmp_path, *command)
    assert (outcome.stdout, outcome.stderr) == (alone.stdout, alone.stderr)
    assert alone.stdout.startswith(b"lifetimes (0, [])")
    leader = read_trace(outcome.trace).leaders[0]
    assert not leader.faults
    assert any(it.executions for it in leader.looks.lines), "no burst ran"
    assert any("touchy" in it.operands for it in leader.looks.lines), "no operand was seen"


SLOW_FINALISERS = """
import gc, sys, time
real_tracer, caught = sys.gettrace.__wrapped__, 0
class Cycle:
    def __init__(self):
        self.itself = self
    def __del__(self):
        global caught
        if real_tracer() is not None and caught < 3:
            caught += 1
            until = time.monotonic() + 0.3
            while time.monotonic() < until:
                pass
def step(_):
    pass
gc.set_threshold(1)
deadline = time.monotonic() + 20
while caught < 3 and time.monotonic() < deadline:
    gc.collect(0)
    gc.disable()
    Cycle()
    step(gc.enable())
print(caught)
"""


def test_a_finaliser_may_outlast_the_burst_whose_event_set_it_off(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "debug")  # Any use of freed memory then crashes.
    (tmp_path / "job.py").write_text(SLOW_FINALISERS)
    outcome = probed(tmp_path, sys.executable, "job.py")
    assert outcome.stdout == b"3\n"
    assert not read_trace(outcome.trace).leaders[0].faults


SEARCHING = """
import sys, time
names = [f"secret{number}" for number in range(20_000)]
salaries = {name: 7654321 for name in names}
def is_known(name, salary):
    return name in names and salary in (salaries[name], 0)
deadline = time.monotonic() + float(sys.argv[1])
while time.monotonic() < deadline:
    is_known(names[-1], salaries[names[0]])
"""


def test_a_trace_holds_sizes_and_no_values_and_does_not_follow_the_runs_length(tmp_path):
    sizes = []
    for seconds in ("1", "5"):
        folder = tmp_path / seconds
        folder.mkdir()
        (folder / "job.py").write_text(SEARCHING)
        outcome = probed(folder, sys.executable, "job.py", seconds)
        (path,) = outcome.trace.glob("*.trace")
        assert "secret" not in path.read_text()
        assert "7654321" not in path.read_text()
        lines = read_trace(outcome.trace).leaders[0].looks.lines
        assert 20_000 in [name.value.length for it in lines for name in it.operands.values()]
        sizes.append(path.stat().st_size)
    assert sizes[1] < 2 * sizes[0]

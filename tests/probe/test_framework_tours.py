"""Each tour runs with and without the probe. Comments in it say what a line should count."""

import functools
import os
import re
from pathlib import Path

import pytest

from unstall.probe import kinds
from unstall.runs.launch.job import Job, launch
from unstall.runs.traces import totals
from unstall.runs.traces.reader import read_trace

PROGRAMS = Path(__file__).with_name("programs")
NOT_ANNOTATED = (kinds.OP_COMPILE, kinds.DATA)
# Time-stamped lines from the frameworks' native loggers. TensorFlow follows some with a trace,
# as when it happens to cancel a pipeline's tuning at exit.
NATIVE_LOG = re.compile(
    rb"(?m)^(?:[IWE]\d{4} |\d{4}-\d\d-\d\d |\[\d\d:\d\d:\d\d\]).*\n"
    rb"(?:=== Source Location Trace: === *\n(?:\S+:\d+\n)+\n?)?"
)

TOURS = {
    "torch": ("frameworks_python", "torch_tour.py", kinds.BY_OPTIMIZER, 12),
    "tensorflow": ("frameworks_python", "tensorflow_tour.py", kinds.BY_OPTIMIZER, 20),
    "session": ("frameworks_python", "session_tour.py", kinds.BY_SESSION, 10),
    "session-1.15": ("tf1_python", "session_tour.py", kinds.BY_SESSION, 10),
    "jax": ("frameworks_python", "jax_tour.py", kinds.BY_MODEL, 10),
    "paddle": ("frameworks_python", "paddle_tour.py", kinds.BY_OPTIMIZER, 12),
    "mxnet": ("mxnet_python", "mxnet_tour.py", kinds.BY_OPTIMIZER, 12),
}


class Tour:
    def __init__(self, python, script, step_source, steps, folder):
        self.script, self.step_source, self.steps = script, step_source, steps
        environment = {**os.environ, "PYTHONHASHSEED": "0"}
        job = functools.partial(Job, [python, script], PROGRAMS, environment, timeout=300)
        self.plain = launch(job(probe="off"), folder)
        self.probed = launch(job(), folder)
        assert self.plain.returncode == 0, self.plain.stderr.decode()
        self.trace = read_trace(self.probed.trace)


@pytest.fixture(scope="module", params=TOURS)
def tour(request, tmp_path_factory):
    interpreter, *facts = TOURS[request.param]
    return Tour(request.getfixturevalue(interpreter), *facts, tmp_path_factory.mktemp("tour"))


def test_the_program_behaves_as_without_the_probe(tour):
    def observed(outcome):
        errors = NATIVE_LOG.sub(b"", outcome.stderr)
        return outcome.stdout.decode(), errors.decode(), outcome.returncode

    for probed, plain in zip(observed(tour.probed), observed(tour.plain), strict=True):
        assert probed == plain


def test_every_hook_fits(tour):
    assert [process.faults for process in tour.trace.processes if process.faults] == []


def test_events_are_counted_on_their_lines_and_nowhere_else(tour):
    lines = dict(enumerate((PROGRAMS / tour.script).read_text().splitlines(), start=1))
    expected = {
        (kind, number): int(count)
        for number, text in lines.items()
        for kind, count in re.findall(r"([a-z-]+) (\d+)", text.partition("  # ")[2])
    }
    counted = {
        (kind, line): total.calls
        for (kind, _, line), total in totals.events(tour.trace).items()
        if kind not in NOT_ANNOTATED and not lines[line].endswith("# unchecked")
    }
    assert counted == expected


def test_steps_are_found(tour):
    (leader,) = tour.trace.leaders
    assert (leader.steps.source, leader.steps.count) == (tour.step_source, tour.steps)


def test_a_recompile_is_not_put_down_to_a_new_function(frameworks_python, tmp_path):
    outcome = launch(Job([frameworks_python, "torch_recompiles.py"], PROGRAMS), tmp_path)
    compiles = [it for _, it in totals.sites_of(read_trace(outcome.trace), [kinds.COMPILE])]
    assert sum(it.calls for it in compiles) == 5
    (again,) = (it.detail for it in compiles if it.detail.again)
    # PyTorch 2.1 works out no reason unless it is asked to.
    version = read_trace(outcome.trace).leaders[0].versions["torch"]
    expected = ((), "") if version.startswith("2.1.") else (("x",), "shape")
    assert (again.names, again.what) == expected

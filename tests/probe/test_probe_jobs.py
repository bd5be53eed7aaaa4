"""The probe through `launch`, as `verify` and `scale` use it, with no framework."""

import ast
import json
import sys
import textwrap
from pathlib import Path

import pytest

import unstall.probe
from unstall.probe import trace_file
from unstall.runs.launch.job import Job, launch
from unstall.runs.traces import totals
from unstall.runs.traces.reader import read_process, read_trace

PROBE_FILES = sorted(Path(unstall.probe.__file__).parent.rglob("*.py"))


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments, python=sys.executable, **options):
        (tmp_path / "main.py").write_text(textwrap.dedent(source).lstrip("\n"))
        job = Job([python, "main.py", *map(str, arguments)], cwd=tmp_path, timeout=120, **options)
        outcome = launch(job, tmp_path / "traces")
        assert outcome.returncode == 0, outcome.stderr.decode()
        return outcome

    return run


def test_the_probe_is_python_3_7_and_imports_only_the_standard_library():
    for path in PROBE_FILES:
        nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))))
        imported = [alias.name for it in nodes if isinstance(it, ast.Import) for alias in it.names]
        imported += [it.module for it in nodes if isinstance(it, ast.ImportFrom) and not it.level]
        packages = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
        # The stand-in is loaded only once the program has imported PyTorch.
        assert packages <= ({"torch"} if path.parent.name == "stand_in" else set()), path


def test_with_the_probe_off_the_environment_is_untouched(run):
    source = (
        "import os, sys\nprint(os.environ.get('PYTHONPATH'), sys.stdin.read(), file=sys.stderr)"
    )
    outcome = run(source, probe="off", env={})
    assert outcome.stderr == b"None \n"
    assert read_trace(outcome.trace).processes == ()


def test_watched_lines_are_known_to_have_run_or_not(run):
    source = """
        def choose(flag):
            if flag:
                return 1
            return 2
        choose(True)
    """
    trace = read_trace(run(source, watch=[("main.py", 3), ("main.py", 4)]).trace)
    assert totals.exercised_lines(trace) & {("main.py", 3), ("main.py", 4)} == {("main.py", 3)}


def test_a_loop_that_ends_in_an_if_keeps_its_time(run):
    source = """
        seen = []
        for item in range(8000):
            if item not in seen:
                seen.append(item)
    """
    seconds = totals.seconds_per_line(read_trace(run(source).trace))
    busiest = max((place for place in seconds if place[0] == "main.py"), key=seconds.get)
    assert busiest[1] in (2, 3, 4)


def test_native_time_and_peak_memory_are_recorded(run):
    source = """
        import ctypes
        block = b"x" * 200_000_000
        del block
        for _ in range(8):
            ctypes.PyDLL(None).usleep(150_000)
        print("done")
    """
    trace = read_trace(run(source).trace)
    # A call that starts while the sampler is at work can go to the next line, so there are several.
    assert totals.seconds_per_line(trace)["main.py", 5] > 0.7
    assert totals.peak_memory(trace) > 200_000_000


MANY_EVENTS = """
    import json, sys, mxnet as mx
    value = mx.nd.ones(1)
    model = mx.gluon.nn.Lambda(lambda x: x)

    def held_by_probe():
        import gc
        modules = [it for name, it in sys.modules.items() if name.startswith("_unstall_probe.")]
        unvisited = [it for module in modules for it in vars(module).values()]
        seen = set()
        for it in unvisited:
            is_ours = type(it).__module__.startswith("_unstall_probe")
            if id(it) not in seen and (is_ours or type(it) in (dict, list, tuple)):
                seen.add(id(it))
                if not (type(it) is dict and "__name__" in it):
                    unvisited += gc.get_referents(it)
        return len(seen)

    held = []
    for count in (500, 30_000):
        for step in range(count):
            model(value).asscalar()
        held.append(held_by_probe())
    print(json.dumps(held))
"""


def test_the_trace_and_the_probes_memory_do_not_follow_the_runs_length(run, mxnet_python):
    outcome = run(MANY_EVENTS, python=mxnet_python)
    early, late = json.loads(outcome.stdout)
    assert late < early + 400
    (path,) = outcome.trace.glob("*.trace")
    assert read_process(path).steps.count == 30_500
    assert path.stat().st_size < 16_000


STEPPING = """
    import sys, threading, mxnet as mx
    model = mx.gluon.nn.Lambda(lambda x: x)

    def work():
        for step in range(100):
            try:
                print(model(mx.nd.ones(1)).asscalar() + step)
            except BaseException:
                if sys.argv[1] != "swallowing":
                    raise

    threading.Thread(target=work).start() if sys.argv[1] == "thread" else work()
"""


@pytest.mark.parametrize("manner", ["plain", "swallowing", "thread"])
def test_the_step_limit_alone_stops_the_program_and_counts_nothing(run, mxnet_python, manner):
    outcome = run(STEPPING, manner, python=mxnet_python, probe="steps", steps=3)
    assert outcome.stdout.split() == [b"1.0", b"2.0", b"3.0"]
    trace = read_trace(outcome.trace)
    assert trace.leaders[0].ending == "steps"
    assert totals.events(trace) == {}


def test_a_write_cut_short_leaves_the_previous_snapshot(run, tmp_path):
    (finished,) = run("pass").trace.glob("*.trace")
    snapshot = json.loads(finished.read_text())
    file = trace_file.TraceFile(str(tmp_path / "torn.trace"))
    for sequence, written in ((1, 1), (2, 2), (3, 1)):
        file.update(json.dumps({**snapshot, "sequence": sequence, "written": written}).encode())
    file.close()
    assert read_process(tmp_path / "torn.trace").sequence == 2


def test_a_read_from_a_gpu_is_counted_as_such(run, frameworks_python):
    source = """
        import torch
        if torch.cuda.is_available():
            print(torch.ones(8, device="cuda").sum().item())
    """
    outcome = run(source, python=frameworks_python)
    if not outcome.stdout:
        pytest.skip("CUDA is not available")
    read = totals.events(read_trace(outcome.trace))["read", "main.py", 3]
    assert (read.calls, read.detail) == (1, "item cuda")


@pytest.mark.parametrize(
    "finale",
    [
        "torch.jit.trace(lambda t: t * t.sum().item(), x)",
        "torch.compile(lambda t: t * torch.Tensor.item(t), fullgraph=True, backend='eager')(x)",
    ],
    ids=["trace", "compile"],
)
def test_the_quick_item_of_steady_training_gives_way(run, frameworks_python, finale):
    source = f"""
        import torch
        x = torch.ones(1, requires_grad=True)
        optimizer = torch.optim.Adam([x])
        for _ in range(20):
            optimizer.step()
            x.item()
        {finale}
    """
    outcome = run(source, python=frameworks_python)
    assert b"quick_item.py" not in outcome.stderr
    read = totals.events(read_trace(outcome.trace))["read", "main.py", 6]
    assert (read.calls, read.per_step) == (20, 1)

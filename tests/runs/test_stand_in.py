"""Programs for a GPU under `run --stand-in` and `budget(stand_in=True)`, on real PyTorch."""

import json
import os
import runpy
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from markdown_cases import check_files

import unstall

PROGRAMS = Path(__file__).with_name("programs")
CALLS = runpy.run_path(str(PROGRAMS / "waiting_calls.py"))
WITHOUT_A_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def on_both(workspace, python, *command):
    """The report under the stand-in, once the program has printed there what it does on a CPU."""
    (workspace.folder / "cpu").mkdir()
    for script in workspace.folder.glob("*.py"):
        shutil.copy(script, workspace.folder / "cpu")
    options = {"env": os.environ | WITHOUT_A_GPU, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, *command], cwd=workspace.folder / "cpu", **options) as plain:
        report = workspace.measure("--stand-in", "--min-impact", "low", "--", python, *command)
        assert report["stdout"] == plain.communicate()[0] != ""
    assert report["warnings"] == []
    return report


def waits_at(report, line):
    found = (it for it in report["findings"] if it["line"] == line and it["impact"] != "low")
    return [(it["measured"]["calls"], it["measured"]["per_step"]) for it in found]


def test_each_call_waits_as_often_as_on_a_gpu(workspace, frameworks_python):
    workspace.copy("waiting_calls.py")
    report = workspace.measure("--stand-in", "waiting_calls.py", python=frameworks_python)
    assert json.loads(report["stdout"]) == CALLS["WAITS"]


def test_check_reports_no_call_that_does_not_wait(tmp_path):
    imports, set_up = CALLS["SET_UP"].split("\n\n")
    head = f"{imports}\ndef train(loader, optimizer):\n    for batch in loader:\n"
    head += textwrap.indent(f"{set_up}optimizer.step()\n", " " * 8)
    statements = {f"call{number}.py": it for number, it in enumerate(CALLS["WAITS"])}
    files = {
        name: f"{head}        {it if ' = ' in it else f'keep({it})'}\n"
        for name, it in statements.items()
    }
    found = check_files(tmp_path, files, ["sync-in-loop"]).findings
    reported = {statements[it.path] for it in found if it.line > head.count("\n")}
    assert [it for it in reported if not CALLS["WAITS"][it]] == []
    assert {"torch.linalg.inv(invertible)", "values.to('cpu', non_blocking=False)"} <= reported


def test_what_programs_do_on_a_gpu_gives_a_cpus_results(workspace, frameworks_python):
    workspace.copy("cuda_features.py")
    report = on_both(workspace, frameworks_python, "cuda_features.py")
    assert "failed" not in report["stdout"]
    callers = [detail for it in report["events"] for detail in it["details"]]
    assert "upload by torch.load" in callers


def test_a_trainers_waits_are_told_apart(workspace, frameworks_python):
    workspace.copy("cuda_trainers.py")
    report = on_both(workspace, frameworks_python, "cuda_trainers.py", "hugging_face")
    line = workspace.line_of("cuda_trainers.py", "# the trainer's steps")
    remedies = [it["help"] for it in report["findings"] if it["line"] == line]
    assert any("logging_nan_inf_filter" in it for it in remedies)
    assert not any("save" in it for it in remedies)


def test_lightning_runs_and_its_hook_is_counted(workspace, frameworks_python):
    workspace.copy("cuda_trainers.py")
    report = on_both(workspace, frameworks_python, "cuda_trainers.py", "lightning")
    line = workspace.line_of("cuda_trainers.py", "# the module's read")
    assert waits_at(report, line) == [(12, 1), (12, 1)]


def test_ranks_run_over_gloo(workspace, frameworks_python):
    workspace.copy("cuda_ranks.py")
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d")
    local = ("--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    report = on_both(workspace, frameworks_python, *launcher, *local, "cuda_ranks.py")
    assert waits_at(report, workspace.line_of("cuda_ranks.py", "# each rank's read")) == [(20, 1)]


def test_the_blocking_metric_has_counts_and_bytes_and_no_seconds(workspace, frameworks_python):
    for script in (Path(__file__).parents[2] / "examples/blocking_metric/slow").glob("*.py"):
        shutil.copy(script, workspace.folder)
    report = on_both(workspace, frameworks_python, "evaluate_torch.py")
    read = report["findings"][0]
    assert read["line"] == workspace.line_of("evaluate_torch.py", ".item()")
    assert (read["rule"], read["cause"]) == ("sync-in-loop", "device-wait")
    figures = {key: it for key, it in read["measured"].items() if it is not None}
    assert figures == {"calls": 2400, "per_step": 8, "bytes": 8 * 2400}
    assert report["stand_in"]["downloaded_bytes"] == 8 * 2400
    assert workspace.report()["findings"] == report["findings"]


def test_a_program_that_never_uses_it_is_told(workspace):
    workspace.write("job.py", "print(1)")
    assert "nothing moved" in workspace.measure("--stand-in", "job.py")["warnings"][0]


@pytest.fixture(scope="module")
def outcomes(new_workspace, frameworks_python):
    workspace = new_workspace()
    workspace.copy("stand_in_budgets.py")
    (workspace.folder / "site-packages").mkdir()
    (workspace.folder / "site-packages/unstall").symlink_to(Path(unstall.__file__).parent)
    command = [frameworks_python, "-W", "error:unstall", "stand_in_budgets.py"]
    environment = os.environ | WITHOUT_A_GPU | {"PYTHONPATH": "site-packages"}
    return json.loads(subprocess.check_output(command, cwd=workspace.folder, env=environment))


@pytest.mark.parametrize(
    ("work", "outcome"),
    [
        ("step", "passed"),
        ("nested", "passed"),
        ("masking", "1 x indexing by a mask: return on_device[on_device > 0.5]"),
        ("thread", "syncs: 1, where the budget is 0"),
        *(
            (it, "RuntimeError: Expected all tensors to be on the same device")
            for it in ("mixed", "host input", "joined", "in place")
        ),
        ("device index", "indices should be either on cpu or on the same device"),
        ("numpy", "TypeError: can't convert cuda:0 device type tensor to numpy"),
        ("custom kernel", "cannot stand in for `only_on_cuda.default`, which has no CPU kernel"),
        ("graph", "cannot stand in for CUDA graphs"),
        ("driver", "cannot stand in for `torch.cuda.cudart`"),
    ],
)
def test_a_budget_counts_what_would_wait_and_raises_what_a_gpu_would(outcomes, work, outcome):
    assert outcome in outcomes[work]


def test_after_a_budget_pytorch_is_as_it_was(outcomes):
    assert outcomes["afterwards"] == [False, "cpu", 8]

"""`unstall run --device-trace`. Without a GPU the recording has only the host's side."""

import json

import pytest
from gpu_traces import Job

SCRIPT = "profiled_job.py"


@pytest.fixture(scope="module")
def recorded(new_workspace, frameworks_python):
    workspace = new_workspace()
    workspace.copy(SCRIPT)
    report = workspace.measure("--device-trace", "--trace", "t", SCRIPT, python=frameworks_python)
    (path,) = workspace.folder.glob("t/*/*.torch.json")
    return workspace, report, path


def test_five_warm_steps_are_recorded_with_stacks(recorded):
    _, report, path = recorded
    names = [it.get("name", "") for it in json.loads(path.read_text())["traceEvents"]]
    # The recording begins with the loader's warm steps, which may come before the optimiser's.
    assert 5 <= sum(it.startswith("enumerate(DataLoader)") for it in names) <= 15
    assert any(it.startswith(SCRIPT) and it.endswith("__getitem__") for it in names)
    assert (report["stdout"], report["stats"]["steps"]) == ("0.0045\n", 30)
    assert report["ranks"][0]["warmup_steps"] >= 7


def test_the_recording_is_read_as_any_other(recorded):
    workspace, report, path = recorded
    document = json.loads(path.read_text())
    if not report["device"]["kernels"]:
        assert "no event of a device" in report["warnings"][0]
        products = [it for it in document["traceEvents"] if it.get("name") == "aten::addmm"]
        document["traceEvents"] += (
            Job().event("kernel", "gemm", it["ts"], 5, 7) for it in products
        )
        path.write_text(json.dumps(document))

    first = workspace.report("t")["findings"][0]
    assert (first["cause"], first["path"]) == ("input-wait", SCRIPT)
    assert first["line"] == workspace.line_of(SCRIPT, "time.sleep")
    assert first["message"].startswith("the device idles")


def test_it_steps_aside_for_the_programs_own_profiler(workspace, frameworks_python):
    workspace.copy(SCRIPT)
    report = workspace.measure("--device-trace", SCRIPT, "itself", python=frameworks_python)
    assert report["stdout"] == "0.0045\n30\n"
    assert "stepped aside" in report["warnings"][0]


def test_a_job_with_nothing_to_record_says_so(workspace):
    workspace.write("job.py", "print(1)")
    assert "recorded nothing" in workspace.measure("--device-trace", "job.py")["warnings"][0]
    refused = workspace.unstall("run", "--device-trace", "--stand-in", "job.py")
    assert (refused.returncode, "needs a real device" in refused.stderr) == (2, True)

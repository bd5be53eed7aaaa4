"""Stalls that only a run can see, on the real frameworks, and healthy programs left alone."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
FRAMEWORKS = "frameworks_python"


def places(report):
    return [(it["rule"], it["path"], it["line"]) for it in report["findings"]]


@pytest.mark.parametrize(
    ("interpreter", "framework", "job", "rule", "words", "calls"),
    [
        (FRAMEWORKS, "torch", "hidden_load", "model-load-in-loop", "again 19 times", 20),
        (FRAMEWORKS, "torch", "hidden_save", "save-every-step", "torch.save", 20),
        (FRAMEWORKS, "torch", "elementwise", "elementwise-read", "4,096 times per step", 40960),
        (FRAMEWORKS, "torch", "recompiling", "retrace", "value of `secret` changed", 7),
        (FRAMEWORKS, "torch", "starved", "loader-config", "awaited", 24),
        (FRAMEWORKS, "tensorflow", "retracing", "retrace", "float value of `rate` changed", 20),
        (FRAMEWORKS, "tensorflow", "predicting", "predict-in-loop", "single batch", 12),
        ("tf1_python", "tensorflow", "wrapping_again", "compile-in-loop", "`double`", 20),
        ("tf1_python", "tensorflow", "growing", "graph-growth-in-loop", "between 60", 120),
        ("tf1_python", "tensorflow", "embedding", "embedded-data", "19.1 MiB", 1),
        (FRAMEWORKS, "jax", "fresh_closure", "compile-in-loop", "closure over `rate`", 12),
        (FRAMEWORKS, "jax", "static_argument", "retrace", "int value of `rate` changed", 12),
        (FRAMEWORKS, "jax", "ragged", "retrace", "shape of `tokens` changed", 12),
    ],
)
def test_found_from_the_trace(request, workspace, interpreter, framework, job, rule, words, calls):
    script = f"{framework}_stalls.py"
    workspace.copy(script)
    report = workspace.measure(script, job, python=request.getfixturevalue(interpreter))
    assert places(report) == [(rule, script, workspace.line_of(script, f"# stall of {job}"))]
    (finding,) = report["findings"]
    assert words in finding["message"]
    assert finding["measured"]["calls"] == calls
    assert report["warnings"] == []
    recorded = "".join(it.read_text() for it in workspace.folder.glob(".unstall/runs/*/*.*"))
    assert "password" not in recorded
    assert "1.123456" not in recorded


def test_a_hidden_read_has_its_count_per_step_and_its_observed_chain(workspace, frameworks_python):
    script = "torch_stalls.py"
    workspace.copy(script)
    report = workspace.measure(
        "--min-impact", "low", script, "hidden_read", python=frameworks_python
    )
    stall, loop, call = (
        workspace.line_of(script, f"# {role} of hidden_read") for role in ("stall", "loop", "call")
    )
    (finding,) = (it for it in report["findings"] if it["measured"] and it["measured"]["calls"])
    assert (finding["rule"], finding["line"], finding["impact"]) == ("sync-in-loop", stall, "low")
    assert [(it["role"], it["line"]) for it in finding["chain"]] == [("loop", loop), ("call", call)]
    assert finding["measured"]["calls"] == 80
    assert "would wait on an accelerator" in finding["message"]


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_healthy_program_gets_no_finding(workspace, frameworks_python, framework):
    script = f"{framework}_stalls.py"
    workspace.copy(script)
    report = workspace.measure(script, "healthy", python=frameworks_python)
    assert report["findings"] == []
    assert report["unexplained"], "the user still learns where the time went"
    (rank,) = report["ranks"]
    assert 2 <= rank["warmup_steps"] < rank["steps"]


def test_steps_cuts_the_program_short_and_lets_it_clean_up(workspace, frameworks_python):
    workspace.copy("torch_stalls.py")
    report = workspace.measure("--steps", 3, "torch_stalls.py", "endless", python=frameworks_python)
    assert report["stdout"] == "0\n1\n2\ncleaned up\n"
    assert report["stats"]["steps"] == 3


@pytest.mark.parametrize(
    ("interpreter", "example", "command", "expected"),
    [
        (
            "tf1_python",
            "session_per_batch",
            "train.py --batches 25",
            [("session-in-loop", "speech/metrics.py", "tf.Session(")],
        ),
        (
            FRAMEWORKS,
            "trainer_setup",
            "train.py --steps 40 --nodes 8000",
            [
                ("save-every-step", "trainer.py", "self.saver.save("),
                ("dense-before-sparse", "trainer.py", "csr_matrix("),
            ],
        ),
        (
            FRAMEWORKS,
            "model_per_request",
            "serve.py --requests 30",
            [("model-load-in-loop", "classifier.py", "jit.load(")],
        ),
        (
            FRAMEWORKS,
            "embedded_vocabulary",
            "encode_corpus.py --documents 15",
            [("embedded-data", "encode_corpus.py", "apply_async(")],
        ),
        (
            "tf1_python",
            "embedded_vocabulary",
            "export_graph.py",
            [("embedded-data", "export_graph.py", "tf.constant(")],
        ),
        (
            "mxnet_python",
            "blocking_metric",
            "evaluate_mxnet.py",
            [("sync-in-loop", "evaluate_mxnet.py", ".asscalar()")],
        ),
        (
            FRAMEWORKS,
            "blocking_metric",
            "evaluate_torch.py",
            [("sync-in-loop", "evaluate_torch.py", ".item()")],
        ),
    ],
)
def test_each_example_is_measured_on_its_line(
    request, workspace, interpreter, example, command, expected
):
    shutil.copytree(EXAMPLES / example / "slow", workspace.folder, dirs_exist_ok=True)
    report = workspace.measure(*command.split(), python=request.getfixturevalue(interpreter))
    wanted = {(rule, path, workspace.line_of(path, text)) for rule, path, text in expected}
    assert wanted <= set(places(report))
    assert len(places(report)) == len(set(places(report)))
    seconds = [finding["measured"]["seconds"] for finding in report["findings"]]
    assert seconds == sorted(seconds, reverse=True)
    assert min(seconds) > 0


@pytest.mark.parametrize(("job", "is_stream"), [("starved", False), ("streaming", True)])
def test_more_workers_on_a_stream_come_with_a_caution(workspace, frameworks_python, job, is_stream):
    workspace.copy("torch_stalls.py")
    (finding,) = workspace.measure("torch_stalls.py", job, python=frameworks_python)["findings"]
    assert "`num_workers`" in finding["help"]
    assert ("each worker gives every sample" in finding["help"]) == is_stream

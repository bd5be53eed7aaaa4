"""Each example and its fixed twin print the same result, and only the slow one is reported."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unstall

EXAMPLES = Path(__file__).parents[2] / "examples"

# Shorter than the defaults, which are sized for measuring.
SPEECH = ("session_per_batch", "train.py", "--epochs", "2", "--batches", "30")
TRAFFIC = ("trainer_setup", "train.py", "--nodes", "300", "--steps", "25")
GRAPH = ("embedded_vocabulary", "export_graph.py")

PROGRAMS = [
    ("frameworks_python", SPEECH, "epoch 1: loss"),
    ("tf1_python", SPEECH, "epoch 1: loss"),
    ("frameworks_python", TRAFFIC, "step 25: loss"),
    ("tf1_python", TRAFFIC, "step 25: loss"),
    ("frameworks_python", ("model_per_request", "serve.py", "--requests", "12"), "confidence"),
    ("frameworks_python", GRAPH, "unknown words"),
    ("tf1_python", GRAPH, "unknown words"),
    ("frameworks_python", ("embedded_vocabulary", "encode_corpus.py", "--documents", "6"), "sum"),
    ("mxnet_python", ("blocking_metric", "evaluate_mxnet.py"), "accuracy: 0."),
    ("frameworks_python", ("blocking_metric", "evaluate_paddle.py"), "accuracy: 0."),
    ("frameworks_python", ("blocking_metric", "evaluate_torch.py"), "accuracy: 0."),
    ("frameworks_python", ("blocking_metric", "evaluate_jax.py"), "accuracy: 0."),
]

# The rule, the file, and some text of the line that the finding stands on.
STALLS = {
    "session_per_batch": [("session-in-loop", "speech/metrics.py", "tf.Session(")],
    "trainer_setup": [
        ("dense-before-sparse", "trainer.py", "scaled"),
        ("save-every-step", "trainer.py", "self.saver.save("),
    ],
    "model_per_request": [
        ("model-load-in-loop", "classifier.py", "torch.jit.load("),
        ("quadratic-growth", "serve.py", "torch.cat("),
    ],
    "embedded_vocabulary": [
        ("embedded-data", "encode_corpus.py", "apply_async("),
        ("embedded-data", "export_graph.py", "tf.constant("),
    ],
    "blocking_metric": [
        ("sync-in-loop", "evaluate_jax.py", "int("),
        ("sync-in-loop", "evaluate_mxnet.py", ".asscalar()"),
        ("sync-in-loop", "evaluate_paddle.py", ".item()"),
        ("sync-in-loop", "evaluate_torch.py", ".item()"),
    ],
}


def output_of(python, script, arguments, folder):
    finished = subprocess.run(
        [python, script, *arguments], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def shown_findings(folder):
    return [finding for finding in unstall.check([folder]) if finding.at_least("medium")]


@pytest.mark.parametrize(
    ("interpreter", "program", "expected_text"),
    PROGRAMS,
    ids=[f"{program[0]}/{program[1]}-{interpreter}" for interpreter, program, _ in PROGRAMS],
)
def test_twins_print_the_same_result(request, tmp_path, interpreter, program, expected_text):
    python = request.getfixturevalue(interpreter)
    example, script, *arguments = program

    slow = output_of(python, EXAMPLES / example / "slow" / script, arguments, tmp_path)
    fixed = output_of(python, EXAMPLES / example / "fixed" / script, arguments, tmp_path)

    assert expected_text in slow
    assert "nan" not in slow
    assert fixed == slow
    assert os.listdir(tmp_path) == []


def test_every_example_is_covered():
    folders = {path.parent.name for path in EXAMPLES.glob("*/slow")}
    assert folders == set(STALLS) == {program[0] for _, program, _ in PROGRAMS}


@pytest.mark.parametrize("example", STALLS)
def test_slow_twin_is_reported(example, monkeypatch):
    monkeypatch.chdir(EXAMPLES / example / "slow")

    findings = sorted(shown_findings("."), key=lambda finding: (finding.rule, finding.path))

    assert [(f.rule, f.path) for f in findings] == [stall[:2] for stall in STALLS[example]]
    for finding, (_, path, text) in zip(findings, STALLS[example], strict=True):
        assert text in Path(path).read_text().splitlines()[finding.line - 1]


@pytest.mark.parametrize("example", STALLS)
def test_fixed_twin_is_clean(example):
    assert shown_findings(EXAMPLES / example / "fixed") == []


def test_the_demo_finds_its_line_and_its_patch_keeps_the_result(tmp_path):
    folder = shutil.copytree(EXAMPLES / "first_steps", tmp_path / "demo")
    command = [sys.executable, "train_numpy.py"]
    run = [sys.executable, "-m", "unstall", "run", "--output-format", "concise", "--", *command]
    slow = subprocess.run(run, cwd=folder, capture_output=True, text=True, check=True)
    assert "data.py:19:36: repeated-work [high] `self.waves.std()`" in slow.stderr
    subprocess.run(["patch", "-p1", "-i", "fix.diff"], cwd=folder, check=True)
    assert subprocess.check_output(command, cwd=folder, text=True) == slow.stdout

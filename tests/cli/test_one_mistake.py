"""The places of one mistake are shown as one finding, and still fixed and excused singly."""

from pathlib import Path

import pytest

import unstall
from unstall.finding import Finding, Hop, Measured
from unstall.mistakes import merged
from unstall.report import Report

EVALUATE = """\
import numpy as np


def gather(model, loader):
    scores = np.zeros(0)
    labels = np.zeros(0)
    for batch in loader:
        scores = np.concatenate([scores, model.predict_on_batch(batch.x)])
        labels = np.concatenate([labels, batch.y])
    return scores, labels
"""


@pytest.fixture
def script(project):
    for name in ("train.py", "metrics.py"):
        Path(name).unlink()
    Path("evaluate.py").write_text(EVALUATE)
    return Path("evaluate.py")


def test_two_accumulators_of_one_loop_are_one_finding(script, check):
    (finding,) = check().document["findings"]
    assert finding["line"] == 8
    assert finding["message"].endswith("(first of 2 places)")
    assert [(hop["line"], hop["note"]) for hop in finding["also"]] == [(9, "the same mistake")]
    assert [(it.line, len(it.also)) for it in unstall.check(".")] == [(8, 1)]


def test_another_loop_is_another_finding(script, check):
    script.write_text(EVALUATE + EVALUATE.replace("gather", "gather_again"))
    assert [line for _, _, line in check().places] == [8, 18]


def test_hidden_findings_are_counted_as_they_would_be_shown(script, check):
    script.write_text(EVALUATE.replace("batch in loader", "epoch in range(epochs)"))
    assert check().document["hidden"] == len(check("--min-impact=low").places) == 1


def test_every_place_is_fixed(script, check):
    assert check("--fix", "--unsafe-fixes").document["stats"]["fixed"] == 1
    assert check().places == []


def test_a_suppression_covers_its_own_place(script, check):
    script.write_text(EVALUATE.replace("x)])", "x)])  # unstall: ignore[quadratic-growth]"))
    (finding,) = check().document["findings"]
    assert (finding["line"], finding["also"]) == (9, [])


def test_mending_the_first_place_does_not_make_the_second_new(script, check):
    check("--baseline=known.json", "--write-baseline")
    script.write_text(EVALUATE.replace("np.concatenate([scores, ", "(["))
    assert check("--baseline=known.json").code == 0
    assert check().code == 1


@pytest.mark.parametrize(
    ("figures", "total"),
    [
        ([Measured(10, 1.0, 0.25), Measured(10, 2.0, 0.5)], Measured(20, 3.0, 0.75)),
        ([Measured(10, per_step=1), Measured(10, per_step=1)], Measured(20, per_step=2)),
        ([Measured(None, 3.0, 0.75), Measured(None, 3.0, 0.75)], Measured(None, 3.0, 0.75)),
    ],
    ids=["timed", "counted", "one timing of the whole loop"],
)
def test_measurements_add_up(figures, total):
    chain = (Hop("loop", "train.py", 1, 1),)
    findings = tuple(
        Finding("sync-in-loop", "medium", "train.py", n, 1, n, "", "", chain=chain, measured=it)
        for n, it in enumerate(figures, start=2)
    )
    assert [it.measured for it in merged(Report("run", findings)).findings] == [total]

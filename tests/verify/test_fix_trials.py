"""Trials of fixes that are made here, so that some can be wrong. The program really runs."""

import sys
from pathlib import Path

import pytest

from unstall.errors import UsageError
from unstall.finding import Finding, Fix
from unstall.fixing.api import PlannedFix
from unstall.rewrite.document import Document
from unstall.rewrite.edits import Edit
from unstall.verify.changes.fixes import candidates_for
from unstall.verify.copies.inventory import take_inventory
from unstall.verify.copies.scratch import scratch_space
from unstall.verify.fix_trial import FixTrial
from unstall.verify.results.terms import Terms
from unstall.verify.runner import Experiment, Runner

JOB = """\
import time

time.sleep(1.0)
total = 40 + 2
spare = 1 + 1
needed = 3 * 3
if total < 0:
    unused = 5 + 5
open("table.txt", "w").write(str(7 * 7))
print("total", total)
"""
GOOD = ("sleep(1.0)", "sleep(0)")
USELESS = ("1 + 1", "2")
WRONG = ("40 + 2", "40 + 3")
BROKEN = ("3 * 3", "3 / 0")
UNREACHED = ("5 + 5", "10")


@pytest.fixture
def trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def conclude(*changes, source=JOB, files=(), budget=600):
        path = tmp_path.resolve() / "job.py"
        path.write_text(source)
        document, fixes = Document(path, source.encode()), []
        for old, new in changes:
            start = source.index(old)
            line = source.count("\n", 0, start) + 1
            place = ("job.py", line, 1, line)
            finding = Finding("quadratic-growth", "high", *place, "slow", "", fix=Fix("unsafe"))
            fixes.append(PlannedFix(finding, (Edit(start, start + len(old), new),), document))
        experiment = Experiment([sys.executable, "job.py"], None, Terms(required=files), 30, budget)
        with scratch_space(take_inventory(path.parent, (), 10**6)) as scratch:
            runner = Runner(experiment, scratch, lambda purpose: None)
            return FixTrial(candidates_for(fixes), runner).conclude()

    return conclude


def verdicts(conclusion):
    return [it.verdict for it in conclusion.candidates]


def test_bisection_finds_the_bad_fixes_and_keeps_the_good_one(trial):
    conclusion = trial(WRONG, GOOD, UNREACHED, BROKEN)
    assert verdicts(conclusion) == ["changed-results", "faster", "not-exercised", "failed"]
    wrong, good, _, broken = conclusion.candidates
    assert wrong.reason == "`total 42` became `total 43`"
    assert "ZeroDivisionError" in broken.reason
    assert conclusion.kept == [good]
    gain = good.measurement.time
    assert 1 < gain.low < gain.ratio < gain.high


def test_a_useless_fix_does_not_pass_on_the_merit_of_a_good_one(trial):
    conclusion = trial(GOOD, USELESS)
    assert verdicts(conclusion) == ["faster", "no-gain"]
    assert conclusion.measurement.time.ratio > 1.2


def test_a_fix_that_adds_time_is_slower(trial):
    source = JOB.replace("sleep(1.0)", "sleep(0.1)")
    assert verdicts(trial(("sleep(0.1)", "sleep(1.2)"), source=source)) == ["slower"]


def test_a_written_file_is_compared(trial):
    source = JOB.replace(*GOOD)
    (candidate,) = trial(("7 * 7", "50"), source=source).candidates
    assert candidate.verdict == "changed-results"
    assert candidate.reason == "in `table.txt`, `49` became `50`"


def test_a_file_left_from_before_is_not_mistaken_for_output(trial):
    Path("stale.txt").write_text("1")
    with pytest.raises(UsageError, match="did not write it"):
        trial(USELESS, source=JOB.replace(*GOOD), files=[Path("stale.txt")])


def test_overlapping_fixes_are_not_both_tried(trial):
    conclusion = trial(WRONG, ("total = 40", "total = 4"), source=JOB.replace(*GOOD))
    assert verdicts(conclusion) == ["changed-results", "inconclusive"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("import random\nprint('loss', random.random(), random.random())", "seed"), ("", "no result")],
)
def test_results_that_prove_nothing_end_the_trial_early(trial, ending, reason):
    conclusion = trial(USELESS, source=f"spare = 1 + 1\n{ending}\n")
    assert (verdicts(conclusion), conclusion.runs) == (["inconclusive"], 4)
    assert reason in conclusion.candidates[0].reason


def test_the_budget_ends_a_fix_that_hangs(trial):
    conclusion = trial(("1 + 1", "time.sleep(600)"), source=JOB.replace(*GOOD), budget=8)
    assert verdicts(conclusion) == ["inconclusive"]
    assert "budget" in conclusion.candidates[0].reason


def test_a_program_too_long_for_the_budget_is_pointed_to_steps(trial):
    with pytest.raises(UsageError, match="--steps"):
        trial(USELESS, budget=0.5)


def test_a_failing_baseline_shows_its_error(trial):
    with pytest.raises(UsageError, match="No module named 'absent'"):
        trial(USELESS, source="import absent\n" + JOB)

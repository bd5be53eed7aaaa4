"""`unstall.budget`, in an interpreter with the real frameworks and none of our dependencies."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import unstall


@pytest.fixture(scope="module", params=["alone", "under unstall run"])
def tried(request, new_workspace, frameworks_python):
    workspace = new_workspace()
    workspace.copy("budgets.py")
    (workspace.folder / "site-packages").mkdir()
    (workspace.folder / "site-packages/unstall").symlink_to(Path(unstall.__file__).parent)
    environment = {"PYTHONPATH": "site-packages"}
    if request.param == "alone":
        command = [frameworks_python, "-W", "error:unstall", "budgets.py"]
        stdout = subprocess.check_output(
            command, cwd=workspace.folder, env=os.environ | environment
        )
    else:
        stdout = workspace.measure("budgets.py", python=frameworks_python, env=environment)[
            "stdout"
        ]
    return workspace, json.loads(stdout)


@pytest.mark.parametrize(
    ("work", "marker", "summary", "entry"),
    [
        ("reading", "# reads", "syncs: 3, where the budget is 0", "3 x item: x.sum().item()"),
        ("loading", "# loads", "loads: 1, where the budget is 0", "1 x torch.load"),
        ("using_safetensors", "# saves safely", "saves: 1,", "1 x safetensors.save_file"),
        ("using_safetensors", "# opens safely", "loads: 2,", "1 x safetensors.safe_open"),
        ("fetching", "# fetches", "syncs: 3, where the budget is 2", "1 x cpu"),
        ("nesting", "# reads", "syncs: 6, where the budget is 5", ""),
        (
            "importing_and_recompiling",
            "# compiles",
            "compiles: 2, where the budget is 1",
            "1 x <lambda>: the shape of `t` changed",
        ),
    ],
)
def test_an_exceeded_budget_names_the_lines(tried, work, marker, summary, entry):
    workspace, outcomes = tried
    assert summary in outcomes[work]
    assert f"budgets.py:{workspace.line_of('budgets.py', marker)}: {entry}" in outcomes[work]


def test_a_kept_budget_passes(tried):
    _, outcomes = tried
    assert (outcomes["training"], outcomes["compiling_once"]) == (None, None)


def test_the_blocks_own_error_is_not_masked(tried):
    assert tried[1]["failing"] == "the test's own"


def test_nothing_is_left_patched(tried):
    assert tried[1]["restored"]


@pytest.mark.parametrize("limits", [{}, {"syncs": -1}, {"loads": 1.5}, {"compiles": True}])
def test_a_bad_limit_is_refused(limits):
    with pytest.raises((TypeError, ValueError), match="budget"):
        unstall.budget(**limits)

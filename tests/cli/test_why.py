import json
from pathlib import Path

import pytest

from unstall.cli.main import main

HELPER = """\
import numpy as np
import torch

TABLE = np.load("table.npy")


def score(x, step):
    model = torch.jit.load("a.pt")
    loss = x.cuda().mean()
    if step % 50 == 0:
        print(loss.item())
    return model(x) + TABLE  # unstall: ignore[retrace]
"""
TRAIN = """\
import torch
from helper import score

# Trains.
for step, x in enumerate(torch.utils.data.DataLoader(data)):
    score(x, step)
"""


@pytest.fixture
def why(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(".git").mkdir()
    Path("helper.py").write_text(HELPER)
    Path("train.py").write_text(TRAIN)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(["why", *arguments])
        out, err = capsys.readouterr()
        return exit.value.code, " ".join((out + err).split())

    return run


def test_a_finding_has_its_route_and_its_reason(why):
    code, text = why("helper.py:8")
    assert code == 0
    assert "Runs for every batch: it runs over a data loader" in text
    assert "loop train.py:5 call train.py:6" in text
    assert "model-load-in-loop high: `load` loads the same file for every batch" in text


def test_a_rule_that_came_near_says_why_it_kept_quiet(why):
    _, text = why("helper.py:11")
    assert "branch at helper.py:10 interval" in text
    assert "loss torch.Tensor on the device" in text
    assert (
        "sync-in-loop quiet: `loss.item()`: no step reaches it, except behind an interval" in text
    )


def test_a_size_has_its_origin(why):
    assert "as big as a file" in (text := why("helper.py:12")[1])
    assert "its size comes from helper.py:4" in text


def test_a_line_that_runs_once(why):
    assert "Nothing is seen to repeat it" in why("helper.py:4")[1]


def test_a_notebook_s_line_is_named_by_its_cell(why):
    cells = [{"cell_type": "code", "source": it} for it in TRAIN.split("# Trains.\n")]
    Path("train.ipynb").write_text(json.dumps({"nbformat": 4, "cells": cells}))
    code, text = why("train.ipynb:cell 2:2")
    assert code == 0
    assert "score(x, step)" in text
    assert "Runs for every batch" in text


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("helper.py", "PATH:LINE"),
        ("gone.py:1", "gone.py does not exist"),
        ("helper.py:99", "has no line 99"),
        ("train.py:4", "no operation starts at train.py:4"),
    ],
)
def test_a_bad_place_is_named(why, place, message):
    code, text = why(place)
    assert code == 2
    assert message in text

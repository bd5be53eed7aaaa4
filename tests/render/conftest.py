"""Reports that use everything a renderer can be given."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from unstall.finding import Finding, Fix, Hop, Measured
from unstall.report import Chart, Diff, Note, Report, Series, Skipped, Table, Tree, TreeNode

TRAIN = """\
from metrics import distance

for batch in loader:
    errors += distance(batch)
    log(distance(batch))
"""
METRICS = """\
def distance(batch):
    graph = build(batch)
    with tf.Session(graph=graph) as session:
        return session.run(graph.result)
"""
NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": "# Title"},
        {"cell_type": "code", "source": "for x in xs:\n\t名前 = x.item()"},
    ]
}
SESSION = Finding(
    "session-in-loop",
    "high",
    "metrics.py",
    line=3,
    column=10,
    end_line=3,
    end_column=33,
    message="a Session is opened for every batch",
    help="build the graph and the `Session` once",
    chain=(Hop("loop", "train.py", 3, 3, note="every batch"), Hop("call", "train.py", 4, 4)),
    also=(Hop("call", "train.py", 5, 5),),
    fix=Fix("unsafe"),
    measured=Measured(calls=400, seconds=3.1, share=0.62, per_step=2),
    _facts={"private": "never shown"},
)
SYNC = Finding(
    "sync-in-loop",
    "medium",
    "my notes.ipynb",
    cell=2,
    line=2,
    column=7,
    end_line=2,
    end_column=15,
    message="`item` waits for the device",
    help="sum on the device",
    fix=Fix("safe"),
    verdict="no-gain",
)
SIZES = (5000, 10_000, 20_000, 40_000)
SECTIONS = (
    Note("The run made 200 steps."),
    Table("Time", ("Place", "Seconds"), (("a.py:1", "3.1 s"), ("b.py:20", "12 ms")), (0.75, 0.25)),
    Tree(
        "Bytes",
        TreeNode(
            "model.pt",
            "80 MiB",
            1.0,
            (TreeNode("vocab", "60 MiB", 0.75, (TreeNode("keys"),)), TreeNode("w", "20 MiB", 0.25)),
        ),
    ),
    Chart(
        "Growth",
        "n",
        "seconds",
        (
            Series("load.py:3", tuple((n, n * n / 1e8) for n in SIZES)),
            Series("load.py:9", tuple((n, n / 1e5) for n in SIZES)),
        ),
        log_log=True,
    ),
    Diff("Patch", "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-slow()\n+fast()\n"),
)
MARKUP = "<img src=x onerror=alert(1)> ``` [a](b) **b** | @user #1 %0A,: \x1b[2J\u202e\n::error::"


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    Path("train.py").write_text(TRAIN)
    Path("metrics.py").write_text(METRICS)
    Path("my notes.ipynb").write_text(json.dumps(NOTEBOOK))
    return Report(
        "run",
        findings=(SESSION, SYNC),
        skipped=(Skipped("broken.py", "syntax error at line 3"),),
        stats={"files": 3, "lines": 11},
        hidden=2,
        warnings=("train.py:9: unused suppression",),
        sections=SECTIONS,
        data={"steps": 200, "exponent": float("nan")},
    )


@pytest.fixture
def report_of_markup(report):
    """Every text that can come from a user's file or program holds markup of every kind."""
    name = f"{MARKUP}.py"
    Path(name).write_text(f"x = f()  # {MARKUP.splitlines()[0]}\n", encoding="utf-8")
    hops = (Hop("loop", name, 1, 1, note=MARKUP),)
    finding = replace(
        SESSION,
        path=name,
        line=1,
        end_line=1,
        message=MARKUP,
        help=f"`{MARKUP.replace('`', '')}`",
        chain=hops,
        also=hops,
        fix=Fix("safe", MARKUP),
    )
    return replace(
        report,
        findings=(finding,),
        skipped=(Skipped(f"\udcff{MARKUP}", MARKUP),),
        warnings=(MARKUP,),
        sections=(
            Note(MARKUP),
            Table(MARKUP, (MARKUP, "b"), ((MARKUP, "`a|b`"),)),
            Tree(MARKUP, TreeNode(MARKUP, MARKUP)),
            Chart(MARKUP, MARKUP, MARKUP, (Series(MARKUP, ((1, 2),)),)),
            Diff(MARKUP, f"```\n{MARKUP}"),
        ),
    )

"""`run` convicts or acquits what `check` can only suspect."""

SUSPECTS = """
import sys

import numpy as np


def varied(rounds, size):
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        weights, matrix = rng.random(size), np.empty((size, size))
        matrix.fill(1.0)
        scale = np.diag(weights)
        print((scale @ matrix)[0, 0] > 0)


def light(values):
    return np.argsort(values)[0]


light(np.ones(int(sys.argv[1])))
varied(int(sys.argv[1]), int(sys.argv[2]))
"""
UNTYPED = """
import sys

import numpy as np


def total(values):
    return sum(values)


handlers = {"total": total}
for scale in range(12):
    handlers[sys.argv[1]](getattr(np, sys.argv[2])(1_000_000) * scale)
"""


def by_line(report):
    return {it["line"]: it for it in report["findings"]}


def test_a_heavy_suspect_is_shown_and_a_light_one_is_not(workspace, frameworks_python):
    workspace.write("job.py", SUSPECTS)
    arguments = ("--min-impact", "low", "job.py", 25, 1200)
    found = by_line(workspace.measure(*arguments, python=frameworks_python))

    heavy = [found.get(workspace.line_of("job.py", it)) for it in ("np.diag", "scale @")]
    assert any(it and it["impact"] != "low" and it["measured"]["share"] > 0.15 for it in heavy)
    light = found[workspace.line_of("job.py", "argsort")]
    assert (light["rule"], light["impact"]) == ("slow-call", "low")


def test_a_run_supplies_the_type_that_a_twin_needs(workspace, frameworks_python):
    workspace.write("job.py", UNTYPED)
    assert "No findings" in workspace.unstall("check", "--min-impact", "low").stdout

    (finding,) = workspace.measure("job.py", "total", "ones", python=frameworks_python)["findings"]
    assert finding["line"] == workspace.line_of("job.py", "sum(values)")
    assert (finding["cause"], finding["help"]) == ("slow-path", "use `values.sum(axis=0)`")

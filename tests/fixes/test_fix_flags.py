"""`check --fix`, `--unsafe-fixes` and `--diff`, and the interface that `verify` uses."""

import io
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unstall
from unstall import checking
from unstall.cli.main import main
from unstall.fixing import planning
from unstall.fixing.api import apply_fixes, plan_fixes, write_fixed
from unstall.fixing.catalog import FIXABLE_RULES
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Rewrite
from unstall.rules.quadratic_growth import fix as quadratic_growth
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection

EXAMPLES = Path(__file__).parents[2] / "examples"
GROWTH = """\
import numpy as np

rows = np.empty((0, 3))
for batch in np.random.rand(900, 2, 3):
    rows = np.concatenate([rows, batch * 2])
"""
GROWTH_FIXED = """\
import numpy as np

rows = np.empty((0, 3))
rows_parts = [rows]
for batch in np.random.rand(900, 2, 3):
    rows_parts.append(batch * 2)
rows = np.concatenate(rows_parts)
"""
LOADS = '''\
#!/usr/bin/env python
"""Serves."""
# Licence.
import torch


def first(path, request):
\tmodel = torch.jit.load(path)
\treturn model(request)


def second(path, request):
\tmodel = torch.jit.load(path)
\treturn model(request)


for request in torch.randn(900, 4):
\tprint(first('a.pt', request), second('b.pt', request))
'''
EVALUATION = """\
import torch


def evaluate(model: torch.nn.Module, batches):
    model.eval()
    correct = 0
    for batch, labels in batches:
        correct += (model(batch.cuda()).argmax(1) == labels).sum().item()
    return correct
"""
TRAINING = """\
def train(model: torch.nn.Module, loader, optimizer):
    total = error = 0.0
    curve = []
    for inputs in loader:
        loss = model(inputs.cuda()).square().mean()
        loss.backward()
        optimizer.step()
        total += loss.item()
        error += loss.sqrt().item()
    return total, error, curve
"""
EVERY_READ = ("--select=sync-in-loop", "--min-impact=low")


def planned(path):
    settings = SettingsResolver(config=None, isolated=True, selection=Selection(), min_impact=None)
    with checking.Checker(checking.plan([path], settings), cache=False, jobs=1) as checker:
        return plan_fixes(checker.report().findings, checker.known)


@pytest.fixture
def check(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").touch()
    Path("growth.py").write_text(GROWTH)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main(["check", *arguments])
        out, err = capsysbinary.readouterr()
        return stopped.value.code, out.decode(), err.decode()

    return run


def test_a_plain_check_offers_only_fixes_that_hold(check):
    Path("one_line.py").write_text(GROWTH.replace(":\n    ", ": "))
    _, out, _ = check("--output-format=json")
    offers = {it["path"]: it["fix"] and it["fix"]["safety"] for it in json.loads(out)["findings"]}
    assert offers == {"growth.py": "safe", "one_line.py": None}
    assert Path("growth.py").read_text() == GROWTH


def test_fix_exits_0_when_nothing_is_left(check):
    code, _, err = check("--fix")
    assert (code, err) == (0, "Fixed 1 finding in 1 file.\n")
    assert Path("growth.py").read_text() == GROWTH_FIXED
    assert check("--fix", "--exit-non-zero-on-fix")[::2] == (0, "Nothing to fix.\n")


def test_a_hook_can_fail_on_a_change(check):
    assert check("--fix", "--exit-non-zero-on-fix")[0] == 1


def test_unsafe_fixes_need_their_flag(check):
    Path("serve.py").write_text(LOADS)
    code, _, err = check("--fix")
    assert (code, Path("serve.py").read_text()) == (1, LOADS)
    assert "--unsafe-fixes would fix 2 more" in err
    assert check("--fix", "--unsafe-fixes")[0] == 0
    fixed = Path("serve.py").read_text()
    assert fixed.startswith(LOADS[: LOADS.index("import")] + "import functools\n\nimport torch\n")
    assert "def _load_model_2(path):\n\treturn torch.jit.load(path)\n" in fixed


def test_the_places_of_one_mistake_count_once(check):
    Path("train.py").write_text(f"import torch\n{TRAINING}")
    assert check("--fix", *EVERY_READ)[2] == "Nothing to fix. --unsafe-fixes would fix 1 more.\n"
    assert check("--diff", "--unsafe-fixes", *EVERY_READ)[2] == "Would fix 1 finding in 1 file.\n"
    _, out, err = check("--fix", "--unsafe-fixes", "--output-format=json", *EVERY_READ)
    assert (err, json.loads(out)["stats"]["fixed"]) == ("Fixed 1 finding in 1 file.\n", 1)
    assert Path("train.py").read_text().count(".detach().float()") == 2


def test_a_finding_with_a_place_left_is_not_counted(check):
    code = TRAINING.replace("error += loss.sqrt().item()", "curve.append(loss.sqrt().item())")
    Path("train.py").write_text(f"import torch\n{code}")
    assert check("--fix", *EVERY_READ)[2] == "Nothing to fix.\n"
    code, _, err = check("--fix", "--unsafe-fixes", "--exit-non-zero-on-fix", *EVERY_READ)
    assert (code, err) == (1, "Fixed 0 findings in 1 file, only some of their places.\n")


def test_a_file_is_parsed_once_for_all_its_fixes(check, monkeypatch):
    Path("train.py").write_text(
        "import torch\n" + "".join(TRAINING.replace("train", f"train{it}") for it in range(20))
    )
    parsed = []
    monkeypatch.setattr(planning, "parse_natively", parsed.append)
    findings = unstall.check("train.py", select="sync-in-loop", min_impact="low")
    assert (sum(bool(it.fix) for it in findings), len(parsed)) == (20, 1)


def test_a_fix_that_would_not_parse_spares_the_others(check, monkeypatch):
    Path("growth.py").write_text(LOADS + GROWTH)
    broken = Rewrite("safe", "", [Edit(0, 0, "(")])
    monkeypatch.setattr(quadratic_growth, "rewrite", lambda script, finding: broken)
    fixes = planned("growth.py")
    assert [it.finding.rule for it in fixes] == ["model-load-in-loop"] * 2


def test_diff_prints_a_patch_and_writes_nothing(check):
    code, patch, err = check("--diff")
    assert (code, err) == (1, "Would fix 1 finding in 1 file.\n")
    assert Path("growth.py").read_text() == GROWTH
    subprocess.run(["git", "apply", "-"], input=patch, text=True, check=True)
    assert Path("growth.py").read_text() == GROWTH_FIXED
    assert check("--diff")[:2] == (0, "")


def test_standard_input_is_fixed_onto_standard_output(check):
    source = GROWTH.replace("\n", "\r\n").encode()
    code, out, _ = check("--fix", "--stdin-filename=growth.py", stdin=source)
    assert (code, out) == (0, GROWTH_FIXED.replace("\n", "\r\n"))
    assert Path("growth.py").read_text() == GROWTH


def test_only_named_files_change(check):
    helpers, loop = LOADS.split("for request")
    Path("helpers.py").write_text(helpers)
    Path("main.py").write_text(f"import torch\nfrom helpers import *\nfor request{loop}")
    code, _, err = check("--fix", "--unsafe-fixes", "main.py")
    assert (code, Path("helpers.py").read_text()) == (1, helpers)
    assert "2 findings can be fixed in files that were not named" in err


def test_silenced_and_hidden_findings_are_not_fixed(check):
    silenced = GROWTH.replace("2])", "2])  # unstall: ignore[quadratic-growth]")
    minor = silenced + "flat = sum([[it] for it in range(3)], [])\n"
    Path("growth.py").write_text(minor)
    check("--fix")
    assert Path("growth.py").read_text() == minor


def test_a_file_that_cannot_be_written_is_an_error(check):
    Path("growth.py").chmod(0o444)
    code, out, err = check("--fix")
    assert code == 2
    assert "growth.py was left alone: it is read-only" in err
    assert "quadratic-growth" in out


def test_fixes_to_the_same_code_take_two_passes(check):
    Path("evaluate.py").write_text(EVALUATION)
    assert len(apply_fixes(planned("evaluate.py")).conflicting) == 1
    assert check("--fix", "--unsafe-fixes", "--min-impact=low", "evaluate.py")[0] == 0
    fixed = Path("evaluate.py").read_text()
    assert "with torch.no_grad():" in fixed
    assert "correct = int(correct)" in fixed


def test_a_notebook_is_fixed_cell_by_cell(check):
    def notebook(code):
        start, loop = code.split("3))\n")
        sources = [f"%matplotlib inline\n{start}3))", f"%%time\n{loop}".rstrip()]
        cells = [{"cell_type": "markdown", "source": ["# Größe"]}]
        cells += [{"cell_type": "code", "source": it.splitlines(keepends=True)} for it in sources]
        return json.dumps({"cells": cells, "nbformat": 4}, indent=1, ensure_ascii=False).encode()

    Path("growth.ipynb").write_bytes(notebook(GROWTH))
    assert check("--fix")[0] == 0
    assert Path("growth.ipynb").read_bytes() == notebook(GROWTH_FIXED)


def test_python_2_is_fixed_and_a_broken_file_is_not(check):
    Path("growth.py").write_text(GROWTH + 'print "é", rows')
    Path("broken.py").write_text(GROWTH + "    rows = = 1\n")
    check("--fix")
    assert Path("growth.py").read_text() == GROWTH_FIXED + 'print "é", rows'
    assert Path("broken.py").read_text() == GROWTH + "    rows = = 1\n"


def test_a_fault_in_a_fix_costs_only_a_warning(check, monkeypatch):
    monkeypatch.setattr(quadratic_growth, "rewrite", lambda script, finding: 1 / 0)
    code, out, err = check("--fix")
    assert code == 1
    assert "internal error in the fix for quadratic-growth" in out + err


def test_any_subset_of_fixes_can_be_applied(check):
    Path("serve.py").write_text(LOADS + GROWTH)
    fixes = planned("serve.py")
    assert len(fixes) == 3
    for size in (1, 2, 3):
        for subset in itertools.combinations(fixes, size):
            applied = apply_fixes(subset)
            Path("serve.py").write_bytes(*applied.contents.values())
            assert len(unstall.check("serve.py")) == 3 - size
            assert Path("serve.py").read_text().count("import functools") <= 1


def test_a_file_saved_after_planning_is_left_alone(check):
    applied = apply_fixes(planned("growth.py"))
    Path("growth.py").write_text("saved = True\n")
    assert [it.reason for it in write_fixed(applied)] == ["it changed since it was read"]
    assert Path("growth.py").read_text() == "saved = True\n"


def test_a_check_with_no_findings_loads_no_fixing_code(check):
    Path("growth.py").write_text(GROWTH_FIXED)
    command = [sys.executable, "-X", "importtime", "-m", "unstall", "check"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "unstall.checking" in imported
    assert "unstall.fixing" not in imported


def test_the_examples_are_fixed_but_for_what_takes_a_decision(check):
    for folder in EXAMPLES.glob("*/slow"):
        shutil.copytree(folder, folder.parent.name)
    _, out, _ = check("--fix", "--unsafe-fixes", "--output-format=json")
    left = {(it["rule"], Path(it["path"]).name) for it in json.loads(out)["findings"]}
    assert left == {
        ("embedded-data", "export_graph.py"),
        ("save-every-step", "trainer.py"),
        ("dense-before-sparse", "trainer.py"),
    }


def test_the_manual_covers_every_fix():
    manual = (EXAMPLES.parent / "docs" / "fixes.md").read_text(encoding="utf-8")
    assert [rule for rule in FIXABLE_RULES if f"| `{rule}` |" not in manual] == []

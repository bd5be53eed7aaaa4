import json
import random

import pytest
from markdown_cases import check_files

from unstall.analysis.link import index
from unstall.declarations import Declarations
from unstall.engine import loading, scheduling
from unstall.engine.project import Engine
from unstall.rules.cache_flush_in_loop import check as cache_flush_in_loop

HELPER = "import gc\ndef tidy():\n    gc.collect()\n"
JOIN = "import numpy\nfor batch in batches:\n    rows = numpy.append(rows, batch)\n"
TRAINER = "from helper import tidy\nfor batch in batches:\n    tidy()\n    tidy()\n"


def places(hops):
    return [(hop.role, hop.path, hop.line) for hop in hops]


def test_one_finding_has_the_shortest_chain_and_the_other_callers(tmp_path):
    far = "from helper import tidy\ndef step():\n    tidy()\nfor batch in batches:\n    step()\n"
    files = {"helper.py": HELPER, "a_far.py": far, "train.py": TRAINER}
    (finding,) = check_files(tmp_path, files).findings
    assert (finding.path, finding.line, finding.column, finding.scope) == (
        "helper.py",
        3,
        5,
        "tidy",
    )
    assert places(finding.chain) == [("loop", "train.py", 2), ("call", "train.py", 3)]
    assert places(finding.also) == [("call", "train.py", 4), ("call", "a_far.py", 3)]


@pytest.mark.parametrize(("focus", "count"), [("helper.py", 1), ("train.py", 1), ("other.py", 0)])
def test_a_file_shows_the_findings_that_touch_it(tmp_path, focus, count):
    files = {"helper.py": HELPER, "train.py": TRAINER, "other.py": "x = 1\n"}
    assert len(check_files(tmp_path, files, focus=[tmp_path / focus]).findings) == count


def test_ignore_on_the_costly_call_silences_it(tmp_path):
    helper = HELPER.replace("collect()", "collect()  # unstall: ignore[cache-flush-in-loop]")
    report = check_files(tmp_path, {"helper.py": helper, "train.py": TRAINER})
    assert (report.findings, report.warnings) == ((), ())


def test_ignore_in_the_chain_silences_only_that_path(tmp_path):
    trainer = TRAINER.replace("tidy()\n", "tidy()  # unstall: ignore[cache-flush-in-loop]\n", 1)
    (finding,) = check_files(tmp_path, {"helper.py": HELPER, "train.py": trainer}).findings
    assert places(finding.chain + finding.also) == [
        ("loop", "train.py", 2),
        ("call", "train.py", 4),
    ]


def test_a_string_is_no_comment(tmp_path):
    helper = HELPER.replace("collect()", 'collect(), "# unstall: ignore"')
    assert check_files(tmp_path, {"helper.py": helper, "train.py": TRAINER}).findings


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("x = 1  # unstall: ignore[retrace]", "unused suppression of retrace"),
        ("x = 1  # unstall: ignore", "unused suppression"),
        (
            "x = 1  # unstall: ignore[retrase]",
            "there is no rule `retrase`; did you mean `retrace`?",
        ),
        ("x = 1  # unstall: warm", "`# unstall: warm` is not one of ignore, hot and cold"),
        ("x = = 1", "syntax error; this statement was left out"),
    ],
)
def test_warnings(tmp_path, line, warning):
    report = check_files(tmp_path, {"a.py": f"import gc\n{line}\ny = 2\n"})
    assert report.warnings == (f"a.py:2: {warning}",)


def test_a_suppression_of_an_unselected_rule_is_not_unused(tmp_path):
    files = {"a.py": "x = 1  # unstall: ignore[retrace]\n"}
    assert check_files(tmp_path, files, ["sync-in-loop"]).warnings == ()


def test_declared_calls_and_hooks(tmp_path):
    code = (
        "import vendor\n"
        "class Job(vendor.Task):\n"
        "    def tick(self):\n"
        "        vendor.fetch_model('a')\n"
    )
    assert not check_files(tmp_path, {"a.py": code}).findings
    declared = Declarations({"vendor.fetch_model": "model-load-in-loop"}, ("vendor.Task.tick",))
    (finding,) = check_files(tmp_path, {"a.py": code}, declarations=declared).findings
    assert (finding.rule, places(finding.chain)) == ("model-load-in-loop", [("hook", "a.py", 3)])


def test_a_notebook_has_cells_and_columns_count_characters(tmp_path):
    sources = ["import gc", "for batch in batches:\n    größe = gc.collect()"]
    cells = [{"cell_type": "markdown", "source": "text"}]
    cells += [{"cell_type": "code", "source": source} for source in sources]
    notebook = json.dumps({"nbformat": 4, "cells": cells})
    (finding,) = check_files(tmp_path, {"a.ipynb": notebook}).findings
    assert (finding.cell, finding.line, finding.column, finding.end_column) == (3, 2, 13, 25)
    assert (finding.chain[0].cell, finding.chain[0].line) == (3, 1)


def test_long_sums_and_elif_chains_are_analysed(tmp_path):
    branches = "".join(f"elif x == {n}:\n    y = {n}\n" for n in range(400))
    code = f"x = {' + '.join(['a'] * 900)}\nif x:\n    pass\n{branches}"
    code += "import gc\nfor batch in batches:\n    gc.collect()\n"
    assert len(check_files(tmp_path, {"a.py": code}).findings) == 1


def test_a_fault_on_one_file_spares_the_others(tmp_path, monkeypatch):
    judge = cache_flush_in_loop.judge

    def faulty(code, op):
        if op.function.module.name == "bad":
            raise KeyError("planted")
        return judge(code, op)

    monkeypatch.setattr(cache_flush_in_loop, "judge", faulty)
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / "bad.py", tmp_path / "good.py"]
    for path in paths:
        path.write_text("import gc\nfor batch in batches:\n    gc.collect()\n")
    report = Engine(tmp_path, paths, rules=["cache-flush-in-loop"]).report(paths)
    assert [finding.path for finding in report.findings] == ["good.py"]
    assert [(s.path, s.internal_error) for s in report.skipped] == [("bad.py", True)]


class TestCache:
    FILES = (("helper.py", HELPER), ("train.py", TRAINER))

    def check(self, root, **changes):
        return check_files(root, dict(self.FILES) | changes, cache_dir=root / "cache")

    def entries(self, root):
        return [path for path in (root / "cache").iterdir() if path.name != ".gitignore"]

    def test_a_second_run_lowers_nothing(self, tmp_path, monkeypatch):
        cold = self.check(tmp_path)
        monkeypatch.setattr(loading, "_lower_one", None)
        assert self.check(tmp_path) == cold
        assert cold.findings

    def test_editing_a_caller_changes_the_finding_in_its_callee(self, tmp_path):
        assert self.check(tmp_path).findings
        assert not self.check(
            tmp_path, **{"train.py": "from helper import tidy\ntidy()\n"}
        ).findings
        assert len(self.entries(tmp_path)) == 2

    @pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"!"])
    def test_damage_is_no_error(self, tmp_path, damage):
        cold = self.check(tmp_path)
        for entry in self.entries(tmp_path):
            entry.write_bytes(damage(entry.read_bytes()))
        assert self.check(tmp_path) == cold

    def test_a_cache_that_cannot_be_written_is_no_error(self, tmp_path):
        (tmp_path / "cache").write_text("a file, where the folder should be")
        assert self.check(tmp_path).findings


class TestSlices:
    """A big project is analysed, and its results are cached, one group of folders at a time."""

    @pytest.fixture(autouse=True)
    def small_slices(self, monkeypatch):
        monkeypatch.setattr(index, "_FILES_PER_SLICE", 2)
        monkeypatch.setattr(scheduling, "_SLICES_PER_RUN", 3)

    def files(self, **changes):
        others = {f"folder{n}/other.py": "x = 1\n" for n in range(14)}
        return {"helper.py": HELPER, "jobs/train.py": TRAINER, **others, **changes}

    def test_an_unchanged_project_is_not_analysed_again(self, tmp_path, monkeypatch):
        files = self.files(**{"join.py": JOIN})
        cold = check_files(tmp_path, files, cache_dir=tmp_path / "cache")
        monkeypatch.setattr(scheduling, "run", None)
        warm = check_files(tmp_path, files, cache_dir=tmp_path / "cache")
        assert warm == cold == check_files(tmp_path, files, cache_dir=tmp_path / "cache", jobs=2)
        assert [f._facts for f in warm.findings] == [{}, {"join": "numpy.append"}]

    def test_forked_slices_give_the_same_report(self, tmp_path):
        assert check_files(tmp_path, self.files(), jobs=3) == check_files(tmp_path, self.files())

    def test_random_edits_never_meet_a_stale_result(self, tmp_path):
        versions = [
            "x = 1\n",
            TRAINER,
            "from helper import tidy as clean\n",
            "from folder0.other import clean\nfor batch in batches:\n    clean()\n",
            TRAINER.replace("tidy()\n", "tidy()  # unstall: ignore\n"),
            JOIN,
        ]
        rng, files, seen = random.Random(0), self.files(), set()
        for _ in range(60):
            files[rng.choice(["jobs/train.py", *(f"folder{n}/other.py" for n in range(3))])] = (
                rng.choice(versions)
            )
            cached = check_files(tmp_path, files, cache_dir=tmp_path / "cache")
            assert cached == check_files(tmp_path, files)
            seen.add(cached.findings)
        assert len(seen) > 10


def test_several_jobs_give_the_same_report(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_BYTES_WORTH_A_WORKER", 1)
    files = {"helper.py": HELPER} | {f"train{n}.py": TRAINER for n in range(6)}
    alone = check_files(tmp_path, files)
    assert alone.findings
    assert check_files(tmp_path, files, jobs=3) == alone


def test_a_method_with_a_common_name_still_learns_from_the_callers_near_it(tmp_path):
    files = {f"other{n}.py": "table.update(more)\n" for n in range(60)}
    files["meter.py"] = (
        "class Meter:\n"
        "    def update(self, parts):\n"
        "        for part in parts:\n"
        "            self.total += part.item()\n"
    )
    files["main.py"] = (
        "import torch\n"
        "from meter import Meter\n"
        "meter = Meter()\n"
        "for x in torch.utils.data.DataLoader(data):\n"
        "    meter.update([torch.sum(it.cuda()) for it in x])\n"
    )
    (finding,) = check_files(tmp_path, files).findings
    assert (finding.path, finding.impact) == ("meter.py", "medium")

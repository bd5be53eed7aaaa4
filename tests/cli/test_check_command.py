import json
from dataclasses import replace
from pathlib import Path

import pytest

import unstall
from unstall.engine.project import Engine
from unstall.errors import UsageError
from unstall.render import FORMATS
from unstall.report import Skipped

SESSION = ("session-in-loop", "metrics.py", 5)
ONE_SESSION_PER_FOLD = """\
import tensorflow as tf

for fold in range(n_folds):
    with tf.Session() as session:
        for batch in batches:
            session.run(train_op, feed_dict={"x:0": batch})
"""


def test_findings_give_exit_1_with_the_chain_from_the_loop(project, cli):
    outcome = cli("check")
    assert (outcome.code, outcome.err) == (1, "")
    assert "--> metrics.py:5:10" in outcome.out
    assert "train.py:7  for batch in batches:" in outcome.out
    assert outcome.out.endswith("1 finding (1 high) in 2 files.\n")


def test_a_clean_project_gives_exit_0(project, cli):
    Path("metrics.py").write_text("def distance(batch):\n    return 0\n")
    assert cli("check") == (0, "No findings in 2 files.\n", "")
    assert cli("check", "--quiet") == (0, "", "")


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_can_go_to_a_file(project, cli, output_format):
    assert cli("check", "--output-format", output_format, "-o", "out/report") == (1, "", "")
    assert "session-in-loop" in Path("out/report").read_text(encoding="utf-8")


def test_one_file_is_checked_with_its_project(check):
    Path("unrelated.py").write_text("x = 1\n")
    assert check("metrics.py").places == check("train.py").places == [SESSION]
    assert check("unrelated.py").places == []


def test_paths_start_at_the_working_directory(check, project, monkeypatch):
    monkeypatch.chdir(project.parent)
    assert check("my project").places == [("session-in-loop", "my project/metrics.py", 5)]


def test_rules_are_chosen_by_flag_and_by_settings(check):
    assert check("--select", "sess,retrace").places == [SESSION]
    assert check("--select", "retrace").places == check("--ignore", "session").places == []
    Path("pyproject.toml").write_text('[tool.unstall]\nselect = ["retrace"]')
    assert check().places == []
    assert check("--extend-select", "session").places == check("--isolated").places == [SESSION]


def test_per_file_ignores_go_by_the_costly_call(check):
    Path("unstall.toml").write_text('per-file-ignores = { "train.py" = ["ALL"] }')
    assert check().places == [SESSION]
    Path("unstall.toml").write_text('per-file-ignores = { "metrics.py" = ["session"] }')
    assert check().places == []


def test_low_findings_are_counted_until_asked_for(check, cli):
    Path("folds").mkdir()
    Path("folds/run.py").write_text(ONE_SESSION_PER_FOLD)
    low = ("session-in-loop", "folds/run.py", 4)
    assert cli("check", "folds").code == 0
    assert "1 low-impact finding hidden" in cli("check").out.splitlines()[-1]
    assert check("--min-impact", "low").places == [SESSION, low]
    Path("folds/unstall.toml").write_text('min-impact = "low"')
    assert check().places == [SESSION, low]


def test_declared_costly_calls_and_hooks_reach_the_analysis(check):
    Path("agent.py").write_text(
        "import zoo\n\nclass Agent:\n    def act(self, x):\n        return zoo.fetch('big')(x)\n"
    )
    assert check("agent.py").places == []
    Path("unstall.toml").write_text(
        'step-hooks = ["agent.Agent.act"]\ncostly-calls = { "zoo.fetch" = "model-load-in-loop" }'
    )
    assert check("agent.py").places == [("model-load-in-loop", "agent.py", 5)]


def test_a_declared_twin_is_reported_and_put_in(check, cli):
    Path("shapes.py").write_text("def all_gaps(a, b): ...\ndef nearest(a, b): ...\n")
    Path("match.py").write_text(
        "from shapes import all_gaps\n\n"
        "first = all_gaps(points, shops).min(1)\n"
        "for points in open('points.txt'):\n"
        "    print(all_gaps(points, shops).min(1), all_gaps(points, shops).min(0))\n"
    )
    assert check("match.py").places == []
    Path("unstall.toml").write_text(
        '[fast-twins]\n"shapes.all_gaps(A, B).min(1)" = "shapes.nearest(A, B)"'
    )
    assert check("match.py").places == [("slow-call", "match.py", 5)]
    cli("check", "match.py", "--fix", "--unsafe-fixes")
    assert "import shapes\n" in Path("match.py").read_text()
    assert "print(shapes.nearest(points, shops), all_gaps(" in Path("match.py").read_text()


def test_standard_input_stands_in_for_a_file(check, cli):
    unsaved = b"# a new line\n" + Path("metrics.py").read_bytes().replace(b"GRAPH", b"UNSAVED")
    arguments = ("-", "--stdin-filename", "metrics.py")
    assert check(*arguments, stdin=unsaved).places == [("session-in-loop", "metrics.py", 6)]
    assert "UNSAVED" in cli("check", *arguments, stdin=unsaved).out
    assert check().places == [SESSION]


def test_standard_input_needs_no_file(check):
    code = ONE_SESSION_PER_FOLD.encode()
    assert check("-", "--min-impact=low", stdin=code).places == [("session-in-loop", "-", 4)]
    outcome = check("--stdin-filename", "new/x.py", "--min-impact=low", stdin=code)
    assert outcome.places == [("session-in-loop", "new/x.py", 4)]


def test_statistics(check, cli):
    assert cli("check", "--statistics").out.startswith("1  session-in-loop  1 high")
    (row,) = check("--statistics").document["statistics"]
    assert row.items() >= {"rule": "session-in-loop", "count": 1, "high": 1, "low": 0}.items()


def test_show_files_and_show_settings(project, cli):
    Path("unstall.toml").write_text('extend-exclude = ["train.py"]')
    assert cli("check", "--show-files") == (0, "metrics.py\n", "")
    shown = cli("check", "--show-settings", "--select", "retrace").out
    assert 'select = ["retrace"]' in shown
    assert str(project / "unstall.toml") in shown


def test_no_cache_writes_nothing(check):
    before = sorted(Path().iterdir())
    uncached = check("--no-cache", "--jobs", "2")
    assert sorted(Path().iterdir()) == before
    assert check() == check() == uncached
    assert Path(".unstall_cache").is_dir()


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(check):
    Path("broken.ipynb").write_text("{")
    outcome = check()
    assert (outcome.code, outcome.places) == (1, [SESSION])
    assert outcome.document["skipped"] == [
        {"path": "broken.ipynb", "reason": "not a valid notebook: bad JSON at line 1"}
    ]


def test_exit_zero_hides_findings_but_not_internal_errors(check, monkeypatch):
    assert check("--exit-zero").code == 0
    report, crash = Engine.report, Skipped("odd.py", "internal error", internal_error=True)
    monkeypatch.setattr(Engine, "report", lambda *given: replace(report(*given), skipped=(crash,)))
    outcome = check("--exit-zero")
    assert (outcome.code, outcome.places) == (2, [SESSION])
    assert "odd.py: internal error" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py", "--exit-zero"], "gone.py does not exist"),
        (["--select", "sesion-in-loop"], "did you mean `session-in-loop`?"),
        (["--extend-select", "E501"], "unknown rule `E501`"),
        (["--config", "gone.toml"], "cannot read gone.toml"),
        (["--config", "pyproject.toml"], "has no [tool.unstall] table"),
        (["--config", "pyproject.toml", "--isolated"], "contradict"),
        (["--output-file", "."], "is a directory"),
        (["--output-file", "train.py/report"], "train.py is not a directory"),
        (["--output-format", "xml"], "xml"),
        (["--output-format", "sarif", "--statistics"], "--statistics has no sarif form"),
        (["--jobs", "0"], "--jobs"),
        (["-", "train.py"], "standard input cannot be checked together"),
        (["--write-baseline"], "needs --baseline FILE"),
    ],
)
def test_bad_usage_gives_exit_2_and_the_cause(project, cli, arguments, message):
    outcome = cli("check", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert "Traceback" not in outcome.err


def as_notebook(text):
    cells = [{"cell_type": "code", "source": "!pip install x\n%matplotlib inline"}]
    return json.dumps({"cells": [*cells, {"cell_type": "code", "source": text}]}).encode()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("train.py", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("train.py", lambda text: text.replace("\n", "  # café\n").encode("latin-1")),
        ("train.py", lambda text: text.replace("    ", "\t").replace("def", "\fdef").encode()),
        ("train.py", lambda text: text.replace("print(", "print '%s' % (").encode()),
        (
            "train.py",
            lambda text: text.replace("train(session, t", "train[T](session, t", 1).encode(),
        ),
        ("train.py", lambda text: text.replace("train_op", "操作").encode("utf-16")),
        ("train.py", lambda text: (text + "result = train(\n").encode()),
        ("my training.ipynb", as_notebook),
    ],
)
def test_a_file_saved_another_way_gives_the_same_finding(check, name, save):
    text = Path("train.py").read_text()
    Path("train.py").unlink()
    Path(name).write_bytes(save(text))
    outcome = check()
    assert outcome.places == [SESSION]
    chain = outcome.document["findings"][0]["chain"]
    assert [(hop["path"], hop["line"]) for hop in chain] == [(name, 7), (name, 9)]


def test_the_python_api(project):
    (finding,) = unstall.check(".")
    assert isinstance(finding, unstall.Finding)
    assert (finding.rule, finding.path, finding.line) == SESSION
    assert unstall.check([Path("train.py")], select="session") == [finding]
    assert unstall.check(ignore=["session"]) == []
    with pytest.raises(UsageError, match="does not exist"):
        unstall.check(["gone.py"])
    Path("binary.py").write_bytes(b"abcd\0e")
    with pytest.warns(UserWarning, match=r"skipped binary\.py"):
        assert unstall.check() == [finding]

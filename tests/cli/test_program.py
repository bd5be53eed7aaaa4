"""The program as a whole: its commands, and how it behaves as a process."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unstall
from unstall import checking
from unstall.causes import CAUSE_OF_RULE, CAUSES
from unstall.cli.main import COMMANDS
from unstall.cli.progress import ProgressLine
from unstall.rules import catalog
from unstall.settings.selection import rules_matching

PROGRAM = [sys.executable, "-m", "unstall"]
REPOSITORY = Path(__file__).parents[2]


def process(*arguments, **environment):
    return subprocess.run(
        [*PROGRAM, *arguments], capture_output=True, env={**os.environ, **environment}
    )


def test_version():
    assert process("--version").stdout.decode().strip() == f"unstall {unstall.__version__}"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(cli, command):
    assert f"\n  {command} " in cli("--help").out
    outcome = cli(command, "--help")
    assert outcome.code == 0
    assert outcome.out.startswith(f"Usage: unstall {command} ")


def test_an_internal_error_gives_exit_2(check, monkeypatch):
    monkeypatch.setattr(checking, "plan", lambda *arguments, **options: 1 / 0)
    outcome = check("--exit-zero")
    assert outcome.code == 2
    assert "ZeroDivisionError" in outcome.err
    assert "internal error" in outcome.err


def test_explain_lists_the_rules_and_shows_a_page(project, cli):
    listing = cli("explain").out.splitlines()
    assert tuple(line.split()[0] for line in listing) == catalog.RULE_NAMES
    assert cli("explain", "sync-in-loop") == (0, catalog.page("sync-in-loop"), "")
    assert cli("explain", "sync") == cli("explain", "sync-in-loop")


@pytest.mark.parametrize("cause", CAUSES)
def test_explain_shows_each_cause_with_its_remedies_and_rules(cli, cause):
    page = cli("explain", cause).out
    assert f"# {cause}\n" in page
    assert "## Usual remedies" in page
    rules = page.partition("## Rules")[2].replace("`", "").replace(",", "").split()
    assert rules
    assert {CAUSE_OF_RULE[rule] for rule in rules} == {cause}
    assert cause in [line.split()[0] for line in cli("explain", "--causes").out.splitlines()]


def test_every_prefix_of_a_released_rule_means_what_it_did(cli):
    released = set(catalog.PATTERN_RULE_NAMES) - set(catalog.SUSPECT_RULE_NAMES)
    assert len(released) == 25
    for prefix in {rule[:length] for rule in released for length in range(1, len(rule) + 1)}:
        assert rules_matching(prefix) == {rule for rule in released if rule.startswith(prefix)}
    assert cli("explain", "linear") == cli("explain", "linear-lookup")
    assert rules_matching("rep") == {"repeated-work"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("sync_in_loop", "did you mean `sync-in-loop`?"), ("graph", "could be any of graph-growth")],
)
def test_explain_helps_with_a_wrong_name(cli, name, message):
    outcome = cli("explain", name)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize("arguments", [["check"], ["explain", "retrace"]])
def test_colour_follows_the_environment(project, cli, monkeypatch, arguments):
    assert "\x1b[" not in cli(*arguments).out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in cli(*arguments).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in cli(*arguments).out


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("unstall ch", ["check"]),
        ("unstall check --stat", ["--statistics"]),
        ("unstall check --select retrace,sy", ["retrace,sync-in-loop"]),
        ("unstall explain graph-", ["graph-growth-in-loop", "graph-retained"]),
    ],
)
def test_shell_completion(line, expected):
    last = str(len(line.split()) - 1)
    completed = process(_UNSTALL_COMPLETE="complete_bash", COMP_WORDS=line, COMP_CWORD=last)
    assert completed.stdout.decode().split() == expected


def test_a_closed_pipe_is_quiet(project):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*PROGRAM, "check"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_c_locale_with_names_that_it_cannot_spell(project):
    Path("train.py").rename("entraîner.py")
    Path("metrics.py").write_bytes(Path("metrics.py").read_bytes().replace(b"GRAPH", "图".encode()))
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    result = process("check", **ascii_only)
    assert (result.returncode, result.stderr) == (1, b"")
    assert b"tf.Session(graph=\\u56fe)" in result.stdout
    report = json.loads(process("check", "--output-format=json", LC_ALL="C").stdout)
    assert report["findings"][0]["chain"][0]["path"] == "entraîner.py"


@pytest.mark.parametrize("output_format", ["full", "concise", "json"])
def test_a_plain_check_imports_no_heavy_library(project, output_format):
    log = process("check", "--output-format", output_format, PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.decode().splitlines()}
    assert "typer" in imported
    assert not imported & {"rich", "jinja2", "pathspec", "tree_sitter", "tomllib", "yaml"}


def test_checking_never_runs_the_code(check):
    for name in ("setup.py", "conftest.py", "__init__.py"):
        Path(name).write_text("open('ran', 'w')\n")
    assert check().code == 1
    assert not Path("ran").exists()


def test_progress_shows_only_in_a_long_run_and_is_wiped():
    now, stream = 0.0, io.StringIO()
    line = ProgressLine(stream, clock=lambda: now)
    line.update(1, 2000)
    line.clear()
    assert stream.getvalue() == ""
    now = 2.0
    line.update(1000, 2000)
    line.update(1001, 2000)
    assert stream.getvalue().endswith("[##########          ] 1,000 of 2,000 files")
    line.clear()
    assert stream.getvalue().endswith("\r\x1b[K")


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_pre_commit_hook(project, tmp_path):
    """The hook's own definition, but run from this environment, so that nothing is downloaded."""

    def git(directory, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=directory, check=True)

    def run_hook():
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "PRE_COMMIT_HOME": str(tmp_path / "home")}
        command = [sys.executable, "-m", "pre_commit", "try-repo", hooks, "unstall"]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    hooks = tmp_path / "hooks"
    hooks.mkdir()
    definition = (REPOSITORY / ".pre-commit-hooks.yaml").read_text()
    assert "language: python" in definition
    (hooks / ".pre-commit-hooks.yaml").write_text(
        definition.replace("language: python", "language: system")
    )
    for directory in (hooks, project):
        git(directory, "init", "-q")
    git(hooks, "add", ".")
    git(hooks, "commit", "-qm", "Add the hook")
    git(project, "add", "train.py")

    failed = run_hook()
    assert failed.returncode == 1
    assert "metrics.py:5:10" in failed.stdout
    Path("unstall.toml").write_text('extend-exclude = ["train.py"]')
    assert run_hook().returncode == 0

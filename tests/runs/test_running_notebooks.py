"""`run NOTEBOOK`, and `%%unstall` in a real kernel and in a terminal."""

import html
import json
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

DEFINITION = """

def common(wanted, known):
    found = []
    for it in wanted:
        if it in known:
            found.append(it)
    return found
"""
USE = "known = list(range(9000))\nfound = common(list(range(9000)), known)\nlen(found)"


def save(workspace, *cells, name="job.ipynb"):
    listed = [new_markdown_cell("# A job"), *map(new_code_cell, cells)]
    nbformat.write(new_notebook(cells=listed), workspace.folder / name)
    return workspace.folder / name


def test_a_notebook_is_executed_and_its_findings_stand_on_cells(workspace):
    path = save(workspace, "%pwd\nprint('hello')", DEFINITION, USE)
    before = path.read_bytes()
    report = workspace.measure("job.ipynb")
    assert report["stdout"] == "hello\n9000\n"
    first = report["findings"][0]
    assert (first["path"], first["cell"], first["line"]) == ("job.ipynb", 3, 6)
    assert first["rule"] == "linear-lookup"
    assert path.read_bytes() == before
    assert "ipykernel_" not in json.dumps(report)

    path.unlink()
    assert "if it in known:" in workspace.unstall("report").stdout


def test_a_failing_cell_ends_the_run_with_its_error(workspace):
    save(workspace, "1 / 0", "open('later', 'w')")
    result = workspace.unstall("run", "job.ipynb")
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr
    assert not (workspace.folder / "later").exists()


def test_a_python_without_a_kernel_gets_the_command_that_installs_one(workspace, mxnet_python):
    save(workspace, "1")
    result = workspace.unstall("run", "job.ipynb", python=mxnet_python)
    assert result.returncode == 2
    assert "-m pip install ipykernel" in result.stderr
    assert "No findings" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "error"),
    [(["missing.ipynb"], "cannot run missing.ipynb"), (["job.ipynb", "x"], "takes no arguments")],
)
def test_a_notebook_that_cannot_be_run_is_refused(workspace, arguments, error):
    save(workspace, "1")
    result = workspace.unstall("run", *arguments)
    assert (result.returncode, error in result.stderr) == (2, True)


def test_a_notebook_of_an_unknown_version_is_refused(workspace):
    path = save(workspace, "1")
    path.write_text(json.dumps({**json.loads(path.read_text()), "nbformat": 99}))
    result = workspace.unstall("run", "job.ipynb")
    assert (result.returncode, "version 99" in result.stderr) == (2, True)


def test_a_notebook_without_code_is_refused(workspace):
    save(workspace, name="prose.ipynb")
    (workspace.folder / "empty.ipynb").touch()
    for name in ("prose.ipynb", "empty.ipynb"):
        result = workspace.unstall("run", name)
        assert (result.returncode, "no cell of Python code" in result.stderr) == (2, True)


@pytest.fixture(scope="module")
def in_kernel(new_workspace):
    state = "(os.fork, os._exit, dict(os.environ), threading.active_count(), sys.meta_path[:])"
    cells = {
        "load": "%load_ext unstall\nimport os, sys, threading",
        "define": DEFINITION,
        "before": f"before = {state}",
        "measure": f"%%unstall\n{USE}",
        "after": f"len(found), before == {state}",
        "again": "%%unstall\nimport time\ntime.sleep(0.3)\nkept = 1\n1 / 0",
        "kept": "kept",
        "refused": "%%unstall --select no-such-rule\nkept = 2",
        "still": "kept",
    }
    notebook = new_notebook(cells=list(map(new_code_cell, cells.values())))
    folder = {"metadata": {"path": str(new_workspace().folder)}}
    NotebookClient(notebook, resources=folder, allow_errors=True, timeout=120).execute()
    return {name: cell.outputs for name, cell in zip(cells, notebook.cells, strict=True)}


def test_the_magic_shows_findings_by_cell_and_line(in_kernel):
    report, value = (it["data"] for it in in_kernel["measure"])
    assert "linear-lookup" in report["text/plain"]
    assert "cell 2:4" in report["text/plain"]
    assert "<article" in html.unescape(report["text/html"])
    assert "ipykernel_" not in report["text/html"]
    assert value["text/plain"] == "9000"


def test_the_magic_keeps_the_variables_and_leaves_nothing_behind(in_kernel):
    assert in_kernel["after"][0]["data"]["text/plain"] == "(9000, True)"


def test_a_failing_cell_has_its_own_report_and_its_error(in_kernel):
    report, error = in_kernel["again"]
    assert "time.sleep(0.3)" in report["data"]["text/plain"]
    assert "cell 6:3" in report["data"]["text/plain"]
    assert "linear-lookup" not in report["data"]["text/plain"]
    assert error["ename"] == "ZeroDivisionError"
    assert in_kernel["kept"][0]["data"]["text/plain"] == "1"


def test_a_wrong_option_runs_nothing(in_kernel):
    assert "no-such-rule" in str(in_kernel["refused"])
    assert in_kernel["still"][0]["data"]["text/plain"] == "1"


def test_a_terminal_gets_text(workspace):
    cells = ("%load_ext unstall", DEFINITION, f"%%unstall\n{USE}")
    script = f"for it in {cells!r}: get_ipython().run_cell(it, store_history=True)"
    command = [sys.executable, "-m", "IPython", "--HistoryManager.enabled=False", "-c", script]
    shown = subprocess.check_output(command, cwd=workspace.folder, text=True, timeout=120)
    assert "linear-lookup" in shown
    assert "if it in known:" in shown
    assert "<iframe" not in shown

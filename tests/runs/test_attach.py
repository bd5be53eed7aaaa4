"""Looking at a job that is still going."""

import json
import os
import subprocess
import sys
import time

import pytest

JOB = """
    import multiprocessing, os, time

    def search(wanted, known):
        found = 0
        for it in wanted:
            found += it in known  # searches
        return found

    def nap():
        while not os.path.exists("stop"):
            time.sleep(0.05)  # naps

    child = multiprocessing.get_context("fork").Process(target=nap)
    child.start()
    known = list(range(3000))
    print("ready", flush=True)
    while not os.path.exists("stop"):
        found = search(range(3000), known)
    child.join()
    print(found)
"""
# Where Yama is on, a process that is not root's can only be read if it allows that.
ALLOWING = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)"


def test_a_job_and_its_child_are_watched_and_go_on(workspace):
    workspace.write("job.py", JOB.replace("import multi", f"{ALLOWING}; import multi"))
    command = [sys.executable, "job.py", "--api-key", "hunter2"]
    with subprocess.Popen(command, cwd=workspace.folder, stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline() == "ready\n"
            result = workspace.unstall("attach", job.pid, "--timeout", 3, "--output-format", "json")
            assert job.poll() is None
        finally:
            workspace.write("stop", "")
        assert (job.stdout.read(), job.wait()) == ("3000\n", 0)
    assert result.returncode == 1, result.stderr
    report = json.loads(result.stdout)
    first = report["findings"][0]
    assert (first["rule"], first["line"]) == (
        "linear-lookup",
        workspace.line_of("job.py", "searches"),
    )
    assert report["stats"]["processes"] == 2
    assert workspace.report()["findings"] == report["findings"]
    page = workspace.unstall("report", "--output-format", "html").stdout
    assert "job.py --api-key" in page
    assert "hunter2" not in page


def test_a_process_that_is_not_python_is_refused(workspace):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        result = workspace.unstall("attach", other.pid, "--timeout", 0.5)
    assert result.returncode == 2
    assert "no Python was seen" in result.stderr or "not permitted" in result.stderr
    assert not list(workspace.folder.glob(".unstall/runs/*"))
    gone = workspace.unstall("attach", other.pid)
    assert (gone.returncode, f"no process {other.pid}" in gone.stderr) == (2, True)


def test_a_lack_of_permission_gets_the_remedy(workspace):
    undumpable = "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(flush=True); input()"
    without_ptrace = ["setpriv", "--bounding-set=-sys_ptrace"] if os.getuid() == 0 else []
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", undumpable], **streams) as job:
        job.stdout.readline()
        command = [*without_ptrace, sys.executable, "-m", "unstall", "attach", str(job.pid)]
        result = subprocess.run(command, cwd=workspace.folder, capture_output=True, text=True)
        job.communicate(b"\n")
    assert result.returncode == 2
    assert "SYS_PTRACE" in result.stderr


def test_a_report_on_a_job_that_is_going_shows_where_it_is(workspace):
    workspace.write("job.py", JOB)
    run = workspace.start("run", "job.py")
    try:
        assert run.stdout.readline() == "ready\n"
        for _ in range(60):
            shown = workspace.unstall("report").stdout
            if "is now at job.py" in shown:
                break
            time.sleep(0.5)
        else:
            pytest.fail(shown)
        assert "still going" in shown
    finally:
        workspace.write("stop", "")
        run.communicate(timeout=120)
    assert "still going" not in workspace.unstall("report").stdout

"""The program runs as it would have without unstall."""

import json
import os
import subprocess
import sys

import pytest

SELF_PORTRAIT = """
    import json, os, signal, sys, threading
    handlers = [str(signal.getsignal(number)) for number in range(1, 32)]
    blocked = sorted(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    descriptor = os.open(os.devnull, os.O_RDONLY)
    print(json.dumps([sys.argv, sys.path, __name__, sys.stdin.read(), handlers, blocked]))
    print(descriptor, threading.active_count(), sys.gettrace(), sys.getprofile())
    sys.exit(7)
"""


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["show.py"], ["show.py"]),
        (["-m", "show"], ["-m", "show"]),
        (["--", "python", "show.py"], ["show.py"]),
    ],
    ids=["script", "module", "command"],
)
def test_arguments_input_signals_and_status_are_the_programs_own(workspace, ours, theirs):
    workspace.write("show.py", SELF_PORTRAIT)
    arguments = ["--steps", "3", "--", "-m", "two words", "--help"]
    plain = subprocess.run(
        [sys.executable, *theirs, *arguments],
        cwd=workspace.folder,
        input="fed",
        text=True,
        capture_output=True,
    )
    probed = workspace.unstall("run", *ours, *arguments, given="fed")
    assert (probed.stdout, probed.returncode) == (plain.stdout, 7)
    assert "exited with status 7" in probed.stderr


def test_a_script_runs_with_the_python_on_path_which_lacks_unstall(workspace, tf1_python):
    workspace.write(
        "old.py",
        """
        import importlib.util, sys, time
        print(sys.version_info[:2], importlib.util.find_spec("unstall"))
        time.sleep(0.3)
        """,
    )
    report = workspace.measure("old.py", python=tf1_python)
    assert report["stdout"] == "(3, 7) None\n"
    assert (report["unexplained"][0]["path"], report["unexplained"][0]["line"]) == ("old.py", 3)


def test_an_output_file_leaves_both_streams_to_the_program(workspace):
    workspace.write("fail.py", "import sys\nprint('out')\nprint('err', file=sys.stderr)\n1 / 0\n")
    plain = subprocess.run(
        [sys.executable, "fail.py"], cwd=workspace.folder, text=True, capture_output=True
    )
    probed = workspace.unstall("run", "--output-file", "report.txt", "fail.py")
    assert (probed.stdout, probed.stderr, probed.returncode) == (plain.stdout, plain.stderr, 1)
    assert "ZeroDivisionError at fail.py:4" in (workspace.folder / "report.txt").read_text()


def test_the_users_own_sitecustomize_still_runs(workspace):
    workspace.write("site/sitecustomize.py", "GREETING = 'mine'\n")
    workspace.write("main.py", "import sitecustomize\nprint(sitecustomize.GREETING)\n")
    report = workspace.measure("main.py", env={"PYTHONPATH": str(workspace.folder / "site")})
    assert report["stdout"] == "mine\n"
    assert report["stats"]["processes"] == 1


def test_an_executable_after_the_separator_keeps_its_own_interpreter(workspace):
    workspace.write("job.py", "#!/bin/sh\necho from the shell\n").chmod(0o755)
    result = workspace.unstall("run", "--", "./job.py")
    assert (result.stdout, result.returncode) == ("from the shell\n", 0)
    assert "nothing was measured" in result.stderr


def test_a_file_left_open_at_exit_is_still_flushed(workspace):
    workspace.write(
        "main.py",
        """
        import multiprocessing
        log = open("log.txt", "w")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            log.write(str(pool.apply(abs, (-1,))))
        """,
    )
    workspace.measure("main.py")
    assert (workspace.folder / "log.txt").read_text() == "1"


@pytest.mark.parametrize(
    "mischief",
    ["os.closerange(3, 4096)", "shutil.rmtree('trace')", "sys.meta_path[:] = sys.meta_path[1:]"],
)
def test_a_program_that_breaks_the_probe_is_not_harmed(workspace, mischief):
    workspace.write(
        "main.py",
        f"""
        import os, shutil, sys, time
        {mischief}
        with open("mine.txt", "w") as file:
            time.sleep(0.5)
            file.write("intact")
        sys.exit(3)
        """,
    )
    result = workspace.unstall("run", "--trace", "trace", "-o", "report.txt", "main.py")
    assert result.returncode == 3
    assert "Traceback" not in result.stderr
    assert (workspace.folder / "mine.txt").read_text() == "intact"


def test_a_hook_that_no_longer_fits_is_named_and_the_program_goes_on(workspace):
    workspace.write("mxnet/__init__.py", "")
    workspace.write("mxnet/model.py", "def save_checkpoint():\n    return 'saved'\n")
    workspace.write("main.py", "import mxnet.model\nprint(mxnet.model.save_checkpoint())\n")
    report = workspace.measure("main.py")
    assert report["stdout"] == "saved\n"
    assert any("mxnet.model.load_checkpoint" in warning for warning in report["warnings"])


def test_an_installed_package_counts_as_yours_when_included(workspace):
    workspace.write("site-packages/job.py", "import time\ntime.sleep(0.3)\n")
    environment = {"PYTHONPATH": "site-packages"}
    assert workspace.measure("-m", "job", env=environment)["unexplained"] == []
    report = workspace.measure("--include", "site-packages", "-m", "job", env=environment)
    assert report["unexplained"][0]["path"] == "site-packages/job.py"


def test_the_trace_holds_no_environment_variable_and_arguments_only_as_its_command(workspace):
    workspace.write(
        "main.py", "import os, sys\nraise ValueError(os.environ['TOKEN'] + sys.argv[1])\n"
    )
    workspace.measure(
        "--trace", "trace", "main.py", "swordfish", env={"TOKEN": "hunter2"}, status=1
    )
    launch, process = (
        json.loads(it.read_text())
        for it in sorted(workspace.folder.glob("trace/*/*.*"), key=lambda it: it.suffix)
    )
    assert (launch["version"], process["version"]) == (2, 2)
    assert launch.pop("command") == ["python", "main.py", "swordfish"]
    text = json.dumps([launch, process])
    assert [it for it in ("hunter2", "TOKEN", "swordfish", os.environ["PATH"]) if it in text] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "the script missing.py does not exist"),
        (["--", "no-such-command"], "no such command"),
        (["--timeout", "0", "main.py"], "--timeout must be more than 0"),
        (["--steps", "0", "main.py"], "--steps"),
        (["--trace", "main.py/trace", "main.py"], "cannot record a trace in main.py/trace"),
        (["--select", "sink-in-loop", "main.py"], "sync-in-loop"),
        ([], "Missing argument"),
    ],
)
def test_bad_usage_is_refused_before_the_program_starts(workspace, arguments, cause):
    workspace.write("main.py", "print('ran')\n")
    result = workspace.unstall("run", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(("version", "count"), [("1.13.1+cu117", 1), ("2.10.0", 0)])
def test_a_framework_older_than_those_tested_is_named(workspace, version, count):
    workspace.write("job.py", "import time; time.sleep(0.1)")
    workspace.measure("--trace", "trace", "job.py")
    (file,) = workspace.folder.glob("trace/*/*.trace")
    file.write_text(file.read_text().replace('"Python":', f'"torch": "{version}", "Python":'))
    assert sum("is older than" in it for it in workspace.report("trace")["warnings"]) == count

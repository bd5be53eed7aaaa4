"""However the program ends, the report says where it was."""

import json
import os
import pty
import signal
import sys
import time

import pytest

STUCK = """
    import ctypes, os, re, time

    def prepare():
        time.sleep(0.5)  # before

    def get_stuck():
        print(os.getpid(), flush=True)
        {statement}  # stuck

    prepare()
    get_stuck()
"""
SLEEPING = "time.sleep(600)"
# Neither of these gives up the GIL, and the first checks for no signal.
COMPUTING = "sum(range(10**13))"
BLOCKED = "ctypes.PyDLL(None).sleep(600)"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="stalls are found through /proc")


def start_stuck(workspace, statement, name="stuck.py", **options):
    workspace.write(name, STUCK.format(statement=statement))
    arguments = ("--trace", "trace", "--output-format", "json", "-o", "report.json", name)
    launcher = workspace.start("run", *arguments, start_new_session=True, **options)
    return launcher, int(launcher.stdout.readline())


def wait_until_seen(workspace, name="stuck.py"):
    """Until a report of the running job names the line, as it must within a second or so."""
    line = workspace.line_of(name, "# stuck")
    for _ in range(60):
        if [it["line"] for it in workspace.report("trace")["stopped_at"]] == [line]:
            return
        time.sleep(0.3)
    pytest.fail("the trace never named the line")


def assert_names_the_line(workspace, report, name="stuck.py"):
    (position,) = report["stopped_at"]
    assert (position["path"], position["line"]) == (name, workspace.line_of(name, "# stuck"))
    assert workspace.line_of(name, "# before") in [it["line"] for it in report["unexplained"]]
    return position


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_program(workspace, number):
    launcher, pid = start_stuck(workspace, SLEEPING)
    wait_until_seen(workspace)
    os.kill(pid, number)
    launcher.communicate(timeout=60)
    assert launcher.returncode == -number
    assert_names_the_line(workspace, json.loads((workspace.folder / "report.json").read_text()))


@needs_linux
@pytest.mark.parametrize("statement", [COMPUTING, BLOCKED])
def test_sigkill_of_everything_during_a_native_call_that_holds_the_gil(workspace, statement):
    launcher, _ = start_stuck(workspace, statement, name="arrêt 训练.py")
    wait_until_seen(workspace, "arrêt 训练.py")
    assert launcher.poll() is None, "looking at the stack must not interrupt the call"
    os.killpg(launcher.pid, signal.SIGKILL)
    launcher.communicate(timeout=60)
    position = assert_names_the_line(workspace, workspace.report("trace"), "arrêt 训练.py")
    assert position["native_seconds"] > 0


@needs_linux
def test_a_timeout_in_a_native_call_on_python_3_7(workspace, tf1_python):
    workspace.write("stuck.py", STUCK.format(statement=COMPUTING))
    report = workspace.measure(
        "--timeout", 4, "stuck.py", python=tf1_python, status=-signal.SIGTERM
    )
    assert report["launches"][0]["timed_out"]
    assert assert_names_the_line(workspace, report)["native_seconds"] > 0


def test_a_timeout_ends_children_and_a_program_that_ignores_sigterm(workspace):
    ignoring = f"import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); {SLEEPING}"
    workspace.write("stuck.py", STUCK.format(statement=ignoring))
    command = ("--", "sh", "-c", "python stuck.py; echo unreachable")
    report = workspace.measure("--timeout", 3, *command, status=-signal.SIGTERM)
    assert "unreachable" not in report["stdout"]
    assert_names_the_line(workspace, report)


@needs_linux
def test_a_long_operator_is_charged_to_its_own_line(workspace):
    workspace.write(
        "slow.py",
        """
        import ctypes, functools

        class Table:
            __getitem__ = functools.partial(ctypes.PyDLL(None).sleep)

        left = Table()[2]  # slow
        print(left)
        """,
    )
    report = workspace.measure("slow.py")
    assert report["stdout"] == "0\n"
    assert report["unexplained"][0]["line"] == workspace.line_of("slow.py", "# slow")


COUNTS_SIGNALS = """
    import signal, time
    received = []
    for number in (signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, lambda number, frame: received.append(number))
    print("ready", flush=True)
    while not received:
        time.sleep(0.01)
    time.sleep(1)
    print("received", received)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_to_unstall_or_its_group_arrives_once(workspace, send, number):
    workspace.write("count.py", COUNTS_SIGNALS)
    launcher = workspace.start("run", "count.py", start_new_session=True)
    launcher.stdout.readline()
    send(launcher.pid, number)
    stdout, _ = launcher.communicate(timeout=60)
    assert (stdout, launcher.returncode) == (f"received [{int(number)}]\n", 0)


def test_the_program_has_the_terminal_and_its_ctrl_c(workspace):
    import fcntl
    import termios

    workspace.write("ask.py", "import time\nprint(input(), flush=True)\ntime.sleep(600)\n")
    keyboard, terminal = pty.openpty()
    launcher = workspace.start(
        "run",
        "ask.py",
        stdin=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.write(keyboard, b"typed\n")
    assert launcher.stdout.readline() == "typed\n"
    time.sleep(0.2)
    os.write(keyboard, b"\x03")
    _, stderr = launcher.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert launcher.returncode == -signal.SIGINT
    assert "raised KeyboardInterrupt at ask.py:3" in stderr

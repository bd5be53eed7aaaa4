"""Limits on time and memory in CI: `report --against`, `budget` and its pytest marker."""

import json
import subprocess
import sys
import time

import pytest

import unstall

JOB = """
    import sys, time
    kept = b"x" * (int(sys.argv[2]) << 20)
    time.sleep(float(sys.argv[1]))
"""


@pytest.fixture(scope="module")
def two_runs(new_workspace):
    workspace = new_workspace()
    workspace.write("job.py", JOB)
    workspace.measure("--trace", "old", "job.py", 0.05, 1)
    workspace.measure("--trace", "new", "job.py", 2, 100)
    return workspace


def test_a_slowdown_is_shown_and_fails_nothing_by_itself(two_runs):
    result = two_runs.unstall("report", "new", "--against", "old")
    assert result.returncode == 0
    assert "times slower" in result.stdout
    assert "higher" in result.stdout
    assert "times faster" in two_runs.unstall("report", "old", "--against", "new").stdout


@pytest.mark.parametrize(
    ("arguments", "over"),
    [
        ("new --against old --max-slowdown 50%", ["seconds"]),
        ("new --against old --max-memory-growth 50", ["peak_memory"]),
        ("new --against old --max-slowdown 100000", []),
        ("old --against new --max-slowdown 0 --max-memory-growth 0", []),
    ],
)
def test_only_a_stated_limit_fails(two_runs, arguments, over):
    result = two_runs.unstall("report", "--output-format", "json", *arguments.split())
    assert json.loads(result.stdout)["against"]["over_limit"] == over
    assert result.returncode == len(over)


@pytest.mark.parametrize("arguments", ["--max-slowdown 5", "--against old --max-slowdown nan"])
def test_a_limit_that_could_not_fail_is_refused(two_runs, arguments):
    assert two_runs.unstall("report", "new", *arguments.split()).returncode == 2


def test_a_budget_of_seconds():
    with unstall.budget(seconds=600):
        pass
    with pytest.raises(AssertionError, match="seconds: "), unstall.budget(seconds=0.01):
        time.sleep(0.02)


def test_a_budget_of_memory_sees_a_peak_that_has_passed():
    len(b"x" * (120 << 20))
    with unstall.budget(memory="50 MiB"):
        len(b"x" * (1 << 20))

    def nested():
        len(b"x" * (80 << 20))
        with unstall.budget(memory="1 GB"):
            pass

    with pytest.raises(AssertionError, match=r"50\.0 MiB"), unstall.budget(memory=50 << 20):
        nested()


@pytest.mark.parametrize("limit", [{"seconds": 0}, {"seconds": "1"}, {"memory": "a lot"}])
def test_a_limit_that_means_nothing_is_refused(limit):
    with pytest.raises(ValueError, match=next(iter(limit))):
        unstall.budget(**limit)


def test_the_marker_puts_a_test_in_a_budget_without_its_fixtures(workspace):
    source = """
        import pytest

        @pytest.fixture
        def big():
            return b"x" * (80 << 20)

        @pytest.mark.unstall_budget(memory="50 MiB")
        def test_within(big):
            pass

        @pytest.mark.unstall_budget(memory="50 MiB")
        def test_over():
            len(b"x" * (80 << 20))
    """
    workspace.write("test_it.py", source)
    command = [sys.executable, "-m", "pytest", "--strict-markers", "-rA"]
    shown = subprocess.run(command, cwd=workspace.folder, capture_output=True, text=True).stdout
    assert "PASSED test_it.py::test_within" in shown
    assert "FAILED test_it.py::test_over - AssertionError: over budget" in shown

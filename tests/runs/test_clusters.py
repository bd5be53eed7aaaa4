"""Jobs whose processes are started by Ray, Slurm or MPI."""

import json
import os
import subprocess
import sys

import pytest

from unstall.runs.traces.reader import read_trace

HELPERS = """
    import time

    def spin(seconds):
        time.sleep(seconds)  # in the task
"""


@pytest.fixture(scope="module")
def on_ray(new_workspace, ray_python):
    home, workspace = new_workspace(), new_workspace()
    # Without this file, Ray asks the clouds' metadata services which of them it is on.
    home.write("ray_bootstrap_config.yaml", "provider: {type: local}\n")
    home.copy("ray_cluster.py")
    local = {
        "HOME": str(home.folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    workspace.copy("ray_driver.py")
    workspace.write("helpers.py", HELPERS)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [ray_python, "ray_cluster.py"]
    with subprocess.Popen(command, cwd=home.folder, env=os.environ | local, **streams) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        arguments = ("--trace", home.folder / "trace", "ray_driver.py", address)
        report = workspace.measure(*arguments, python=ray_python, env=local)
    return workspace, report, read_trace(home.folder / "trace")


def test_tasks_and_actors_are_followed_on_a_cluster_that_is_already_up(on_ray):
    workspace, report, trace = on_ray
    seen = {
        site.stack[0][:2]
        for process in trace.processes
        for site in process.sites
        if process.worker and site.stack and site.seconds > 0.3
    }
    assert ("helpers.py", workspace.line_of("helpers.py", "in the task")) in seen
    assert ("ray_driver.py", workspace.line_of("ray_driver.py", "in the actor")) in seen
    assert len(trace.leaders) == 1
    assert report["warnings"] == []


def test_the_jobs_own_runtime_environment_is_kept(on_ray):
    task, actor = json.loads(on_ray[1]["stdout"])
    assert task[0] != actor[0]
    assert (task[1:], actor[1:]) == (["done", "job's"], ["done", "actor's"])


@pytest.mark.parametrize("variable", ["SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK"])
def test_ranks_that_each_run_unstall_make_one_report(workspace, variable):
    workspace.write("job.py", "import time\ntime.sleep(0.2)\n")
    # The launcher that is nearest to the process has the last word.
    ranks = [
        workspace.start(
            *("run", "--trace", "shared", "--", sys.executable, "job.py"),
            env={"SLURM_PROCID": "7", variable: str(rank)},
        )
        for rank in range(2)
    ]
    for it in ranks:
        it.communicate(timeout=120)
    assert sorted(it.rank for it in read_trace(workspace.folder / "shared").leaders) == [0, 1]

"""Jobs of many processes, and of several machines."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from unstall.runs.launch.folding import FOLD_EVERY

QUIET_BROWSER = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_loaders_workers_are_followed(workspace, frameworks_python, start_method):
    script = "torch_stalls.py"
    workspace.copy(script)
    report = workspace.measure(script, "starved", 2, start_method, python=frameworks_python)
    slow_row = workspace.line_of(script, "# slow row")
    (finding,) = report["findings"]
    assert slow_row in [hop["line"] for hop in finding["chain"]]
    assert report["stats"]["steps"] == 24
    assert "sync-in-loop" not in [finding["rule"] for finding in report["findings"]]
    pickled = [event for event in report["events"] if event["kind"] == "pickled"]
    assert [event["calls"] for event in pickled] == ([2] if start_method == "spawn" else [])


def test_restarted_workers_are_reported_and_do_not_grow_the_trace(workspace, frameworks_python):
    script = "torch_stalls.py"
    workspace.copy(script)
    report = workspace.measure("--trace", "trace", script, "restarting", python=frameworks_python)
    assert {finding["rule"] for finding in report["findings"]} == {"loader-config"}
    assert report["stats"]["processes"] == 51
    assert len(list(workspace.folder.glob("trace/*/*.trace"))) <= FOLD_EVERY


def test_subprocesses_and_forks_are_followed(workspace):
    workspace.write("child.py", "import time\ntime.sleep(0.4)\n")
    workspace.write(
        "main.py",
        """
        import os, subprocess, sys, time
        subprocess.run([sys.executable, "child.py"])
        if os.fork() == 0:
            time.sleep(0.4)
            os._exit(0)
        os.wait()
        """,
    )
    report = workspace.measure("main.py")
    assert report["stats"]["processes"] == 3
    assert {("child.py", 2), ("main.py", 4)} <= {
        (it["path"], it["line"]) for it in report["unexplained"]
    }


@pytest.mark.parametrize(
    ("shared", "rules"), [("[str(n) for n in range(100_000)]", ["embedded-data"]), ("None", [])]
)
def test_tasks_are_reported_only_when_they_repeat_their_data(workspace, shared, rules):
    workspace.write(
        "main.py",
        f"""
        import os
        from concurrent.futures import ProcessPoolExecutor

        if __name__ == "__main__":
            shared = {shared}
            with ProcessPoolExecutor(1) as pool:
                for _ in range(30):
                    pool.submit(len, shared or os.urandom(900_000)).result()
        """,
    )
    report = workspace.measure("--select", "embedded-data", "main.py")
    assert [finding["rule"] for finding in report["findings"]] == rules
    assert report["warnings"] == []
    (event,) = report["events"]
    assert (event["kind"], event["line"], event["calls"]) == ("pickled", 8, 30)
    assert event["bytes"] > 30 * 500_000


def torchrun(*options):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    return (
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        *options,
    )


def test_even_ranks_have_no_straggler_and_all_stop_at_the_limit(workspace, frameworks_python):
    workspace.copy("ddp.py")
    command = torchrun("--nproc-per-node=2", "ddp.py", "none")
    report = workspace.measure(
        "--steps", 30, "--ignore", "blocking-io", *command, python=frameworks_python
    )
    assert [(rank["rank"], rank["steps"]) for rank in report["ranks"]] == [(0, 30), (1, 30)]
    assert (report["straggler"], report["findings"]) == (None, [])


@pytest.fixture(scope="module")
def two_nodes(new_workspace, frameworks_python):
    """Each node has the project in a folder of its own, and they share one trace folder."""
    nodes = [new_workspace(), new_workspace()]
    command = torchrun("--nnodes=2")
    agents = []
    for rank, node in enumerate(nodes):
        node.copy("ddp.py")
        arguments = ("--trace", nodes[0].folder / "trace", *command, f"--node-rank={rank}")
        agents.append(node.start("run", *arguments, "ddp.py", 1, python=frameworks_python))
    for agent in agents:
        _, stderr = agent.communicate(timeout=300)
        assert agent.returncode == 0, stderr
    return nodes[0]


def test_two_nodes_merge_into_one_report_that_names_the_straggler(two_nodes):
    report = two_nodes.report("trace")
    assert [(rank["rank"], rank["steps"]) for rank in report["ranks"]] == [(0, 40), (1, 40)]
    straggler = report["straggler"]
    line = two_nodes.line_of("ddp.py", "# straggles")
    assert (straggler["rank"], straggler["path"], straggler["line"]) == (1, "ddp.py", line)
    assert "Rank 1 is a straggler" in two_nodes.unstall("report", "trace").stdout


def test_traces_copied_from_each_node_merge_too(two_nodes, workspace):
    for number, launch in enumerate((two_nodes.folder / "trace").iterdir()):
        shutil.copytree(launch, workspace.folder / "gathered" / f"node{number}" / launch.name)
    assert workspace.report("gathered")["straggler"]["rank"] == 1


def test_the_html_report_draws_ranks_and_charts_offline(two_nodes, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    page = tmp_path / "run.html"
    two_nodes.unstall("report", "trace", "--output-format", "html", "-o", page)
    assert not re.search(r"""(?:src|href)=["']?(?:https?:)?//""", page.read_text())
    command = [browser, *QUIET_BROWSER, f"--user-data-dir={tmp_path / 'profile'}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")
    command += [f"--screenshot={tmp_path / 'run.png'}", "--window-size=1200,2000", "--dump-dom"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=120)
    for text in ("Rank 1 is a straggler", "Ranks", "step time, rank 1", "resident memory"):
        assert text in shown.stdout
    assert shown.stdout.count("<svg") == 1
    assert (tmp_path / "run.png").stat().st_size > 20_000

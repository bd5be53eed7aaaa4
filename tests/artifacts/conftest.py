"""Files written by the real frameworks, and a short way to inspect one."""

import fcntl
import os
import subprocess
from pathlib import Path

import pytest

from unstall.artifacts.formats import read_artifact

WRITERS = Path(__file__).with_name("writers")


@pytest.fixture(scope="session")
def written_by(tmp_path_factory):
    """Runs a script of writers/ once for all of pytest-xdist's workers, and gives its folder."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def run(python, writer, label, **variables):
        folder = shared / f"written-{label}"
        folder.mkdir(exist_ok=True)
        with open(folder / "log", "a+") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            if not (folder / "done").exists():
                command = [python, WRITERS / writer]
                environment = {**os.environ, **variables}
                finished = subprocess.run(command, cwd=folder, env=environment, stderr=log)
                assert finished.returncode == 0, (folder / "log").read_text()
                (folder / "done").touch()
        return folder

    return run


@pytest.fixture(scope="session")
def torch_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_torch.py", "torch")


@pytest.fixture(scope="session", params=["frameworks_python", "tf1_python"])
def graph_files(request, written_by):
    return written_by(request.getfixturevalue(request.param), "write_graphs.py", request.param)


@pytest.fixture(scope="session")
def keras_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_keras.py", "keras")


@pytest.fixture(scope="session")
def joblib_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_joblib.py", "joblib")


@pytest.fixture(scope="session")
def onnx_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_onnx.py", "onnx")


@pytest.fixture(scope="session")
def paddle_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_paddle.py", "paddle", FLAGS_enable_pir_api="0")


@pytest.fixture(scope="session")
def paddle_json_files(written_by, frameworks_python):
    return written_by(frameworks_python, "write_paddle.py", "paddle-json")


@pytest.fixture
def problems_in():
    """Maps each reported part of a file to its problem."""
    return lambda path: {problem.part: problem for problem in read_artifact(path).problems}


@pytest.fixture
def part_at():
    def find(path, *names):
        part = read_artifact(path).root
        for name in names:
            part = {child.name: child for child in part.children}[name]
        return part

    return find

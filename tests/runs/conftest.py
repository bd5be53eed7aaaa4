"""Runs the real command on real programs, each in a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


class Workspace:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    def copy(self, program):
        shutil.copy(PROGRAMS / program, self.folder)

    def line_of(self, name, text):
        lines = (self.folder / name).read_text(encoding="utf-8").splitlines()
        (number,) = (number for number, line in enumerate(lines, start=1) if text in line)
        return number

    def start(self, *arguments, python=sys.executable, env=None, **options):
        """`python` is the interpreter that comes first on PATH."""
        path = os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [sys.executable, "-m", "unstall", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "PATH": path, **(env or {})},
            encoding="utf-8",
            **{**streams, **options},
        )

    def unstall(self, *arguments, given="", **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(given, timeout=300)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def measure(self, *arguments, status=0, **options):
        """The JSON report of `unstall run`, with the program's output under `stdout`."""
        as_json = ("--output-format", "json", "--output-file", "report.json")
        result = self.unstall("run", *as_json, *arguments, **options)
        assert result.returncode == status, result.stderr
        return {**json.loads((self.folder / "report.json").read_text()), "stdout": result.stdout}

    def report(self, *arguments):
        result = self.unstall("report", "--output-format", "json", *arguments)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def new_workspace(tmp_path_factory):
    """For fixtures that share one expensive run between tests."""
    return lambda: Workspace(tmp_path_factory.mktemp("run"))

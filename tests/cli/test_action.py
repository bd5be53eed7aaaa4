"""The GitHub Action's own script, as a runner would start it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
SLOW = "known = list(range(9000))\nfor it in range(9000):\n    print(it in known)\n"


@pytest.mark.parametrize(
    ("args", "status", "shown"),
    [
        (ACTION["inputs"]["args"]["default"], 1, "file=a job.py,line=3"),
        ("check 'a job.py' --output-format concise --exit-zero", 0, "a job.py:3:"),
        ("check $(touch ran)", 2, ""),
    ],
)
def test_the_action_annotates_and_fails_as_its_command_does(tmp_path, args, status, shown):
    (tmp_path / "temp").mkdir()
    (tmp_path / "temp/unstall").symlink_to(sys.prefix)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/a job.py").write_text(SLOW)
    runner = {"RUNNER_TEMP": str(tmp_path / "temp"), "GITHUB_WORKSPACE": str(tmp_path / "code")}
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", "".join(it["run"] for it in ACTION["runs"]["steps"])],
        cwd=tmp_path / "code",
        env={**os.environ, **runner, "ARGS": args},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, shown in result.stdout) == (status, True), result
    assert not (tmp_path / "code/ran").exists()

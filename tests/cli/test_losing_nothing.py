"""No write harms a file, and a baseline keeps what a check did not look at."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

WRITE = ("check", "--baseline", "known.json", "--write-baseline")
LOADS = "import torch\nfor x in torch.utils.data.DataLoader(data):\n    torch.jit.load('a.pt')(x)\n"


def recorded():
    return [it["path"] for it in json.loads(Path("known.json").read_text())["findings"]]


@pytest.fixture
def two_findings(project, cli):
    Path("other.py").write_text(LOADS)
    cli(*WRITE)
    assert recorded() == ["metrics.py", "other.py"]


@pytest.mark.parametrize(
    "arguments",
    [
        WRITE,
        ("check", "-o", "known.json"),
        ("check", "--diff", "--unsafe-fixes", "-o", "known.json"),
    ],
)
def test_a_full_disk_leaves_the_old_file_and_no_draft(two_findings, arguments):
    before = {it: it.read_bytes() for it in Path().glob("*") if it.is_file()}
    result = subprocess.run(
        [sys.executable, "-B", "-m", "unstall", *arguments, "--no-cache"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "cannot write known.json: file too" in result.stderr) == (2, True)
    assert {it: it.read_bytes() for it in Path().glob("*") if it.is_file()} == before


@pytest.mark.parametrize(
    "arguments",
    [
        "check -o train.py",
        "check --diff -o link.txt",
        "check --baseline train.py --write-baseline",
        "run -o launch -- true",
        "inspect config.json --output-file=./config.json",
        "check config.json -oconfig.json",
    ],
)
def test_no_output_replaces_a_source_or_an_input(project, cli, arguments):
    Path("link.txt").symlink_to("train.py")
    Path("launch").write_text("#!/bin/sh\n")
    Path("config.json").write_text("{}")
    before = {it: it.read_bytes() for it in Path().iterdir()}
    outcome = cli(*arguments.split())
    assert (outcome.code, "cannot write" in outcome.err) == (2, True)
    assert {it: it.read_bytes() for it in Path().iterdir()} == before


def test_a_report_replaces_an_older_one_and_can_go_to_a_device(project, cli):
    Path("report.txt").write_text("old")
    Path("report.txt").chmod(0o600)
    assert [cli("check", "-o", it).code for it in ("report.txt", os.devnull)] == [1, 1]
    assert "session-in-loop" in Path("report.txt").read_text()
    assert Path("report.txt").stat().st_mode & 0o777 == 0o600
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize("narrowed", ["other.py", "train.py", "--select=model-load"])
def test_writing_part_of_a_baseline_keeps_the_rest_once(two_findings, cli, narrowed):
    assert "kept 1 that this check did not cover" in cli(*WRITE, narrowed).out
    assert recorded() == ["metrics.py", "other.py"]


def test_stale_entries_are_named_and_then_dropped(two_findings, cli, check):
    Path("other.py").unlink()
    outcome = check("--baseline", "known.json")
    (warning,) = outcome.document["warnings"]
    assert (outcome.code, "model-load-in-loop in other.py" in warning) == (0, True)
    assert check("--baseline", "known.json", "metrics.py").document["warnings"] == []
    cli(*WRITE)
    assert recorded() == ["metrics.py"]


def test_a_file_that_cannot_be_read_keeps_its_entries(two_findings, cli):
    Path("other.py").write_bytes(b"\x7fELF" + b"\0\1" * 40)
    cli(*WRITE)
    assert recorded() == ["metrics.py", "other.py"]


def test_a_baseline_can_be_named_in_the_settings(project, cli, monkeypatch):
    Path("pyproject.toml").write_text('[tool.unstall]\nbaseline = "known.json"\n')
    assert cli("check", "--write-baseline").code == 0
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert (cli("check", "..").code, cli("check", "..", "--isolated").code) == (0, 1)


@pytest.mark.parametrize(("folder", "path"), [("a b", "."), (".", "a b"), ("..", "my project/a b")])
def test_sarif_paths_lead_from_the_repositorys_root(project, cli, monkeypatch, folder, path):
    for it in (".git", "a b"):
        Path(it).mkdir()
    Path("a b/é.py").write_text(LOADS)
    monkeypatch.chdir(folder)
    (result,) = cli("check", path, "--output-format", "sarif").document["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b/%C3%A9.py"

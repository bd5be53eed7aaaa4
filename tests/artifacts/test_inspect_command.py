import gzip
import json
import os
import pickle
import subprocess
import sys
import zipfile

import pytest

from unstall.artifacts import configs, parts
from unstall.artifacts.formats import read_artifact
from unstall.artifacts.parts import UnreadableError


@pytest.fixture
def inspect(tmp_path):
    vocabulary = {f"word{number}": number for number in range(30_000)}
    table = {"epoch": 3, "hyper_parameters": {"vocab": vocabulary}}
    (tmp_path / "table.pkl").write_bytes(pickle.dumps(table))
    (tmp_path / "clean.json").write_text('{"model": {"rate": 0.1, "\\u001b[31m": 2}}')

    def run(*arguments):
        command = [sys.executable, "-m", "unstall", "inspect", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_finding_and_tree(inspect):
    finished = inspect("table.pkl")

    assert finished.returncode == 1
    assert "oversized-artifact [medium] `hyper_parameters.vocab`" in finished.stdout
    assert "dict of 30,000" in finished.stdout


def test_clean_file_shows_its_tree_as_plain_text(inspect):
    finished = inspect("clean.json")

    assert finished.returncode == 0
    assert "rate" in finished.stdout
    assert "\x1b" not in finished.stdout


def test_depth_and_top_cut_the_tree(inspect):
    assert "rate" not in inspect("clean.json", "--depth", "1").stdout
    assert "epoch" not in inspect("table.pkl", "--top", "1").stdout


def test_findings_can_be_ignored(inspect):
    assert inspect("table.pkl", "--ignore", "oversized-artifact").returncode == 0
    assert inspect("table.pkl", "--min-impact", "high").returncode == 0


@pytest.mark.parametrize("layout", ["concise", "sarif", "github", "markdown", "html"])
def test_other_formats_name_the_part(inspect, layout):
    finished = inspect("table.pkl", "--output-format", layout)
    assert (finished.returncode, "hyper_parameters.vocab" in finished.stdout) == (1, True)


def test_unreadable_file_spares_the_others(inspect, tmp_path):
    finished = inspect("missing.pt", str(tmp_path / "table.pkl"), "--output-format", "json")
    report = json.loads(finished.stdout)

    assert finished.returncode == 2
    assert "missing.pt: no such file" in finished.stderr
    assert [file["path"] for file in report["skipped"]] == ["missing.pt"]
    [finding] = report["findings"]
    assert (finding["path"], finding["scope"]) == ("table.pkl", "hyper_parameters.vocab")
    assert finding["measured"]["share"] > 0.99
    [artifact] = report["artifacts"]
    assert artifact["tree"]["bytes"] == (tmp_path / "table.pkl").stat().st_size


def test_lfs_pointer(inspect, tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    (tmp_path / "model.pt").write_text(pointer)

    finished = inspect("model.pt")

    assert (finished.returncode, finished.stdout) == (2, "")
    assert "model.pt: a Git LFS pointer" in finished.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(64), "unknown format"),
        (b"\x89PNG\r\n\x1a\n" + bytes(64), "unknown format"),
        (b"Just some notes.\n", "unknown format"),
        (b"import torch\nif x:\n    y = {1: 2}\n  z: 3\n", "neither JSON nor valid YAML"),
        (gzip.compress(b"{}", mtime=0)[:-5], "gzip data is cut short"),
        (b'{"rate": 0.', "JSON is cut short"),
        (pickle.dumps(["a", "b"])[:-3], "pickle is cut short"),
        (b"\x80\x04\xff", "opcode 0xff at byte 2"),
        (b"PK\x03\x04" + bytes(64), "zip archive is cut short"),
        (b"[" * 300 + b"]" * 300, "nested more than 200"),
        (b"[" * 100_000, "nested more than 200"),
        (b"a: " + b"[" * 300 + b"]" * 300, "nested more than 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UnreadableError, match=cause):
        read_artifact(tmp_path / "file")


def test_folders_and_pipes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UnreadableError, match="not a regular file"):
        read_artifact(tmp_path / "pipe")
    with pytest.raises(UnreadableError, match="a folder with no saved_model"):
        read_artifact(tmp_path)


def test_archive_of_something_else(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "meow")
    with pytest.raises(UnreadableError, match="not one that PyTorch"):
        read_artifact(tmp_path / "photos.zip")


def test_archive_that_expands_past_the_limit(tmp_path):
    with (
        zipfile.ZipFile(
            tmp_path / "model.pt", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as zipped,
        zipped.open("model/data.pkl", "w") as member,
    ):
        for _ in range(parts.LARGEST_EXPANSION // 2**20 + 1):
            member.write(bytes(2**20))
    with pytest.raises(UnreadableError, match=r"expands to 257.0 MiB, past the limit of 256.0 MiB"):
        read_artifact(tmp_path / "model.pt")


def test_config_past_the_limit(tmp_path):
    with (tmp_path / "config.json").open("wb") as file:
        file.write(b"[" + b" " * 5000)
        file.truncate(configs.LARGEST_CONFIG + 1)
    with pytest.raises(UnreadableError, match="past the limit"):
        read_artifact(tmp_path / "config.json")

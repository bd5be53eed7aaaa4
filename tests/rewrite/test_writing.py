"""Files are replaced whole or not at all, and patches apply."""

import os
import subprocess

import pytest

from unstall.rewrite.diffs import file_diff
from unstall.writing import NotWritten, write_whole


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "my train.py"
    path.write_bytes(b"old")
    return path


def test_the_mode_is_kept(script):
    script.chmod(0o751)
    write_whole(script, b"new", expected=b"old")
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"new", 0o751)
    assert list(script.parent.iterdir()) == [script]


def test_a_link_stays_a_link(script):
    link = script.with_name("link.py")
    link.symlink_to(script)
    write_whole(link, b"new", expected=b"old")
    assert link.is_symlink()
    assert script.read_bytes() == b"new"


def test_a_file_that_changed_is_left_alone(script):
    with pytest.raises(NotWritten, match="changed since it was read"):
        write_whole(script, b"new", expected=b"older")
    assert script.read_bytes() == b"old"
    assert list(script.parent.iterdir()) == [script]


def test_a_read_only_or_missing_file_is_left_alone(script):
    script.chmod(0o444)
    with pytest.raises(NotWritten, match="read-only"):
        write_whole(script, b"new", expected=b"old")
    with pytest.raises(NotWritten, match="no such file"):
        write_whole(script.with_name("gone.py"), b"new", expected=b"old")


def test_an_interrupted_write_leaves_nothing_behind(script, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_whole(script, b"new", expected=b"old")
    assert script.read_bytes() == b"old"
    assert list(script.parent.iterdir()) == [script]


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"a\nb", b"a\nb\nc"), (b"a\r\nb\r\n", b"a\r\nc\r\n"), (b"\xe9\x0c\nb\n", b"\xe9\x0c\nc\n")],
)
def test_git_applies_the_patch(script, before, after):
    script.write_bytes(before)
    patch = file_diff(script.name, before, after).encode("utf-8", "surrogateescape")
    subprocess.run(["git", "apply", "-"], input=patch, cwd=script.parent, check=True)
    assert script.read_bytes() == after

import subprocess
import sys

import pytest

WITHOUT = (
    "import sys; sys.modules[sys.argv.pop(1)] = None; from unstall.cli.main import main; main()"
)


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("pygls", "server", "server"),
        ("nbclient", "run a.ipynb", "notebook"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, module, command, extra):
    (tmp_path / "a.ipynb").write_text('{"cells": [{"cell_type": "code", "source": "1"}]}')
    words = [sys.executable, "-c", WITHOUT, module, *command.split()]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert f"-m pip install 'unstall[{extra}]'" in result.stderr


def test_a_missing_py_spy_is_named_with_its_extra(project, cli, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(project))
    outcome = cli("attach", 1)
    assert (outcome.code, "-m pip install 'unstall[attach]'" in outcome.err) == (2, True)


@pytest.mark.parametrize("command", ["run", "attach", "verify", "scale"])
def test_what_needs_the_probe_is_refused_on_windows(project, cli, monkeypatch, command):
    monkeypatch.setattr(sys, "platform", "win32")
    outcome = cli(command, "train.py")
    assert (outcome.code, "needs Linux or macOS" in outcome.err) == (2, True)

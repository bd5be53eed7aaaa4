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
        ("psutil", "attach 1", "attach"),
        ("nbclient", "run a.ipynb", "notebook"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(tmp_path, module, command, extra):
    (tmp_path / "a.ipynb").write_text('{"cells": []}')
    words = [sys.executable, "-c", WITHOUT, module, *command.split()]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert f"-m pip install 'unstall[{extra}]'" in result.stderr

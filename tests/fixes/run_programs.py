"""Runs each program of programs.json as `__main__`, and writes what it printed to outputs.json.

Runs in the frameworks' interpreters, so it keeps to Python 3.7 and the standard library.
"""

import contextlib
import io
import json
import os
import sys
import traceback
import types
from pathlib import Path


def run(folder, code):
    folder.mkdir()
    os.chdir(folder)
    # TorchScript and AutoGraph read the source of what they compile.
    path = folder / "program.py"
    path.write_text(code)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = str(path)
    if getattr(sys.modules.get("tensorflow"), "__version__", "").startswith("1."):
        sys.modules["tensorflow"].reset_default_graph()
    printed, error = io.StringIO(), None
    try:
        with contextlib.redirect_stdout(printed):
            exec(compile(code, str(path), "exec"), vars(module))
    except Exception:
        error = traceback.format_exc()
    return {"printed": printed.getvalue(), "error": error}


def main():
    root = Path.cwd()
    programs = json.loads((root / "programs.json").read_text())
    outputs = [run(root / f"program{number}", code) for number, code in enumerate(programs)]
    (root / "outputs.json").write_text(json.dumps(outputs))


if __name__ == "__main__":
    main()

"""Execute a notebook's cells in a kernel, print their output, and leave the file as it is.

Run as `python -m unstall.notebooks.execute NOTEBOOK PYTHON`.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from unstall.source.encoding import decode_bytes

_DEFAULT_KERNELS = ("", "python", "python3")
"""They mean whichever Python is at hand, which for `unstall run` is the one on PATH."""


class _Printing(NotebookClient):  # type: ignore[misc]
    def output(self, outs: Any, msg: Any, display_id: Any, cell_index: int) -> None:
        content = msg["content"]
        if msg["msg_type"] == "stream":
            stream = sys.stderr if content["name"] == "stderr" else sys.stdout
            print(content["text"], end="", file=stream, flush=True)
        elif text := content.get("data", {}).get("text/plain"):
            print(text, flush=True)


class _Kernels(KernelSpecManager):  # type: ignore[misc]
    python = ""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        if kernel_name not in _DEFAULT_KERNELS:
            try:
                return super().get_kernel_spec(kernel_name)
            except NoSuchKernel:
                _warn(f"the kernel {kernel_name} is not installed, so {self.python} runs the cells")
        if os.spawnl(os.P_WAIT, self.python, self.python, "-E", "-c", _HAS_KERNEL):
            sys.exit(
                _failed(f"{self.python} has no kernel: {self.python} -m pip install ipykernel")
            )
        command = [self.python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*command, "--colors=nocolor"], language="python")


_HAS_KERNEL = "import importlib.util as it, sys; sys.exit(not it.find_spec('ipykernel'))"


def _warn(text: str) -> None:
    print(f"unstall: warning: {text}", file=sys.stderr)


def _failed(text: str) -> int:
    print(f"unstall: error: {text}", file=sys.stderr)
    return 2


def execute(path: Path, python: str) -> int:
    document = json.loads(decode_bytes(path.read_bytes())[0], strict=False)
    try:
        notebook = nbformat.convert(nbformat.reader.reads(json.dumps(document)), 4)
    except (ValueError, nbformat.ValidationError) as error:
        return _failed(f"cannot run {path}: not a valid notebook: {error}")
    kernels = _Kernels()
    kernels.python = python
    with tempfile.TemporaryDirectory() as sockets:
        manager = AsyncKernelManager(
            kernel_name=notebook.metadata.get("kernelspec", {}).get("name") or "python3",
            kernel_spec_manager=kernels,
            transport="ipc",
            ip=os.path.join(sockets, "kernel"),
        )
        folder = {"metadata": {"path": str(path.absolute().parent)}}
        try:
            _Printing(notebook, manager, resources=folder, timeout=None).execute(cleanup_kc=True)
        except CellExecutionError as error:
            if error.ename == "SystemExit" and error.evalue in ("", "0"):
                return 0
            print(error, file=sys.stderr)
            return 1
        except DeadKernelError:
            print("The kernel died.", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(execute(Path(sys.argv[1]), sys.argv[2]))

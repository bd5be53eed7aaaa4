"""One module of hooks per framework, put to work when the program first imports it.

A module has `watch_steps()`, which is all that a run with only a step limit needs, and
`watch_events()`.
"""

from __future__ import annotations

from .. import patching
from . import (
    ipython,
    jax,
    keras,
    mxnet,
    paddle,
    ray,
    safetensors,
    tensorflow,
    torch,
    trainers,
    workers,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MODULE_FOR_PACKAGE: dict[str, Any] = {
    "concurrent.futures": workers,
    "IPython": ipython,
    "jax": jax,
    "keras": keras,
    "lightning": trainers,
    "multiprocessing": workers,
    "mxnet": mxnet,
    "paddle": paddle,
    "pytorch_lightning": trainers,
    "ray": ray,
    "safetensors": safetensors,
    "tensorflow": tensorflow,
    "tf_keras": keras,
    "torch": torch,
    "transformers": trainers,
}


def install(*, steps: bool, events: bool) -> None:
    prepared: set[object] = set()

    def watch(package: str, module: Any) -> None:
        def prepare() -> None:
            if module in prepared:
                return
            prepared.add(module)
            if steps:
                module.watch_steps()
            if events:
                module.watch_events()

        patching.before_import(package, prepare)

    for package, module in _MODULE_FOR_PACKAGE.items():
        watch(package, module)

"""One module of hooks per framework, each loaded when the program first imports that framework.

A module has `watch_steps()`, which is all that a run with only a step limit needs, and
`watch_events()`.
"""

from __future__ import annotations

from .. import patching

_MODULE_FOR_PACKAGE = {
    "concurrent.futures": "workers",
    "jax": "jax",
    "keras": "keras",
    "multiprocessing": "workers",
    "mxnet": "mxnet",
    "paddle": "paddle",
    "tensorflow": "tensorflow",
    "torch": "torch",
}


def install(*, steps: bool, events: bool) -> None:
    prepared: set[str] = set()

    def watch(package: str, module_name: str) -> None:
        def prepare() -> None:
            if module_name in prepared:
                return
            prepared.add(module_name)
            module = __import__(f"{__name__}.{module_name}", fromlist=["*"])
            if steps:
                module.watch_steps()
            if events:
                module.watch_events()

        patching.before_import(package, prepare)

    for package, module_name in _MODULE_FOR_PACKAGE.items():
        watch(package, module_name)

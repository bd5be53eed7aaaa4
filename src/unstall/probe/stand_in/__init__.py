"""Run PyTorch's CUDA path on a CPU, and count where the host would wait for the device.

This module imports no PyTorch. The others do, and are loaded once the program has imported it.
"""

from __future__ import annotations

from _thread import allocate_lock

from .. import patching

users = 0
"""A run, or the open budgets, that asked for it."""
_lock = allocate_lock()


def start_with_torch() -> None:
    """For the rest of the process."""
    patching.after_import("torch", lambda torch: start(), "the stand-in")


def start() -> bool:
    """Say whether this thread was new to it."""
    global users
    from . import cuda_api, internals, mode, refusals, sides

    with _lock:
        users += 1
        if users == 1:
            sides.is_active = True
            for part in (refusals, cuda_api, internals):
                part.install()
    return mode.enter()


def stop(*, leave: bool) -> None:
    global users
    from . import changes, mode, sides

    if leave:
        mode.leave()
    with _lock:
        users -= 1
        if not users:
            sides.is_active = False
            changes.undo()

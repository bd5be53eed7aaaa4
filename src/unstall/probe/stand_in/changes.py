"""The stand-in's changes to PyTorch, which end before the probe's other hooks may."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Any, Callable

from .. import calls, ledger, patching

_undo: list[Callable[[], object]] = []


def put(owner: Any, name: str, replacement: object) -> None:
    """Also in the modules below a package, which hold their own references."""
    original = getattr(owner, name, None)
    if original is None:
        return  # Not in this version.
    if isinstance(replacement, FunctionType):
        # Dynamo tells PyTorch's functions apart by identity, so each needs one of its own.
        replacement = calls.disguise(_calling(replacement), original)
    holders = [owner]
    if isinstance(owner, type(sys)):
        below = f"{owner.__name__}."
        modules = (it for key, it in list(sys.modules.items()) if key.startswith(below))
        holders += (it for it in modules if getattr(it, "__dict__", {}).get(name) is original)
    for holder in holders:
        put_only(holder, name, replacement)


def _calling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def put_only(owner: Any, name: str, replacement: object) -> None:
    _undo.append(patching.Patch(owner, name, replacement).revert)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper gets the original first."""
    original = getattr(owner, name, None)

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    if original is not None:
        put_only(owner, name, calls.disguise(wrapped, original))


def after_import(module_name: str, action: Callable[[Any], object]) -> None:
    still_wanted = [True]
    on_undo(still_wanted.clear)
    label = f"the stand-in's {module_name}"
    patching.after_import(module_name, lambda module: still_wanted and action(module), label)


def on_undo(action: Callable[[], object]) -> None:
    _undo.append(action)


def undo() -> None:
    while _undo:
        try:
            _undo.pop()()
        except Exception as error:
            ledger.fault("removing the stand-in", error)

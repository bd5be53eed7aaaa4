"""Hooks for the saves and loads of safetensors, in each framework's flavour."""

from __future__ import annotations

from .. import calls
from ..patching import hook

_FLAVOURS = ("torch", "numpy", "flax", "tensorflow", "paddle")


def watch_steps() -> None:
    """It takes none."""


def watch_events() -> None:
    for flavour in _FLAVOURS:
        module = f"safetensors.{flavour}"
        for name in ("save", "save_file"):
            hook(module, name, calls.saving(f"safetensors.{name}"))
        for name in ("load", "load_file"):
            hook(module, name, calls.loading(f"safetensors.{name}"))
    # It is a native class, which a wrapper would change.
    hook("safetensors", "safe_open.__enter__", calls.loading("safetensors.safe_open"))

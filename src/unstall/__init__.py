"""unstall finds the code that keeps a machine-learning program waiting.

`check`, `Finding` and `budget` are the whole public API. Each is imported when first used, so that
a command pays only for what it needs.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unstall._version import __version__

if TYPE_CHECKING:
    from unstall.api import check
    from unstall.finding import Finding
    from unstall.runs.budget import budget

__all__ = ["Finding", "__version__", "budget", "check"]

_HOMES = {"Finding": "unstall.finding", "budget": "unstall.runs.budget", "check": "unstall.api"}


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext unstall`."""
    shell.register_magics(import_module("unstall.notebooks.magic").UnstallMagics)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'unstall' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

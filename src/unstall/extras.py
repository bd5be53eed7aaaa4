"""The optional parts of unstall, and what to say when one is not installed."""

from __future__ import annotations

import shlex
import sys
from importlib.util import find_spec

from unstall.errors import UsageError


def missing(extra: str, purpose: str) -> UsageError:
    command = shlex.join([sys.executable, "-m", "pip", "install", f"unstall[{extra}]"])
    return UsageError(f"{purpose} needs the `{extra}` extra; install it with: {command}")


def require(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing(extra, purpose)

"""Note the text of each cell, which IPython compiles under a name that no file has."""

from __future__ import annotations

import json
import os

from .. import calls, kinds, ledger
from ..patching import hook


def watch_steps() -> None:
    """A cell is no step."""


def watch_events() -> None:
    if "measure" in ledger.settings:
        hook("IPython.core.compilerop", "CachingCompiler.cache", calls.observing(after=_note))


def _note(call: calls.Call) -> None:
    text = call.argument(3, "raw_code") or call.argument(1, "transformed_code")
    path = os.path.join(ledger.settings["folder"], f"{os.getpid()}{kinds.CELLS_SUFFIX}")
    with open(path, "a") as file:
        file.write(json.dumps([call.result, call.argument(2, "number") or 0, text]) + "\n")

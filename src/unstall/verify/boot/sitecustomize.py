"""Prepare an interpreter of the job, then run the `sitecustomize` that this one hides.

Every interpreter that the job starts reads this file, so even Python 2 must be able to parse it.
The modules beside it need nothing but the standard library, and leave no import of theirs behind.
"""

import os
import sys

_boot = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _boot]


def _module(name):
    # type: (str) -> object
    package = sys.modules.setdefault("_unstall_verify", type(sys)("_unstall_verify"))
    package.__path__ = [_boot]
    return getattr(__import__("_unstall_verify." + name), name)


if sys.hexversion >= 0x03060000 and "UNSTALL_COPY" in os.environ:
    _root, _copy = os.environ["UNSTALL_COPY"].split("\n")[:2]
    _shared = os.environ["UNSTALL_COPY"].split("\n")[2:]
    _module("imports").lead_into_copy(_root, _copy, _shared)  # type: ignore[attr-defined]
    if "UNSTALL_START_UP" in os.environ:
        _module("importlib_bootstrap_meter").start(_copy)  # type: ignore[attr-defined]
    if os.environ.pop("UNSTALL_BALLAST", ""):
        _module("ballast")
    if "UNSTALL_DISTURB" in os.environ:  # Last, so that the meter keeps the real clocks.
        _module("disturbance").start()  # type: ignore[attr-defined]

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)

"""Start the probe, then run the `sitecustomize` that this one hides.

Every interpreter that the job starts reads this file, so even Python 2 must be able to parse it.
"""

import os
import sys

_boot = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _boot]

if sys.hexversion >= 0x03070000 and "UNSTALL_PROBE" in os.environ:
    try:
        _package = type(sys)("_unstall_probe")
        _package.__path__ = [os.path.dirname(_boot)]
        if sys.modules.setdefault("_unstall_probe", _package) is _package:
            __import__("_unstall_probe.process").process.start(os.environ["UNSTALL_PROBE"])
    except Exception:
        # The program runs unmeasured, and the launcher reports that no trace was written.
        sys.modules.pop("_unstall_probe", None)

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)

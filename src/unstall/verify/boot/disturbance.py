"""Make the clocks go faster, to see which output depends on them.

A rounded duration can read the same in every ordinary run, and would pass for a result.
"""

import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Their timeouts must not run out early.
_KEEP_REAL_TIME = (
    *("asyncio", "concurrent", "multiprocessing", "queue", "sched", "selectors", "socket", "ssl"),
    *("subprocess", "threading", "_unstall_probe"),
)
_kept_alive: "list[object]" = []


def start() -> None:
    factor, origin = map(float, os.environ["UNSTALL_DISTURB"].split())
    for name in ("time", "monotonic", "perf_counter", "process_time", "thread_time"):
        start_of_scale = origin if name == "time" else 0.0
        for suffix, unit in (("", 1), ("_ns", 10**9)):
            if hasattr(time, name + suffix):
                real = getattr(time, name + suffix)
                setattr(time, name + suffix, _Clock(real, factor, start_of_scale * unit))
    _follow_the_clock()


class _Clock:
    """Not a function, which would turn into a method as a class's attribute."""

    def __init__(self, real: "Any", factor: float, origin: float) -> None:
        self._real, self._factor, self._origin = real, factor, origin
        self.__name__, self.__qualname__, self.__module__ = real.__name__, real.__name__, "time"

    def __call__(self) -> "Any":
        now = self._real()
        caller = sys._getframe().f_back
        package = str(caller and caller.f_globals.get("__name__")).partition(".")[0]
        if package in _KEEP_REAL_TIME:
            return now
        return type(now)(self._origin + (now - self._origin) * self._factor)

    def __reduce__(self) -> str:
        return str(self.__name__)


class _Calendar:
    """A function of `time` whose last argument is the present by default."""

    def __init__(self, real: "Any", position: int, present: "Any") -> None:
        self._real, self._position, self._present = real, position, present

    def __call__(self, *given: "Any") -> "Any":
        is_left_out = len(given) == self._position
        return self._real(*given, self._present()) if is_left_out else self._real(*given)


def _follow_the_clock() -> None:
    """These read the system's time in C."""
    for name in ("localtime", "gmtime", "ctime"):
        setattr(time, name, _Calendar(getattr(time, name), 0, time.time))
    for name, position in (("asctime", 0), ("strftime", 1)):
        setattr(time, name, _Calendar(getattr(time, name), position, time.localtime))
    try:
        datetime = __import__("_datetime").datetime
    except ImportError:
        return
    # A subclass would break pickles and extension modules, so the type itself is changed.
    (methods,) = gc.get_referents(vars(datetime))
    _kept_alive.extend([methods["now"], methods["utcnow"]])  # The type's cache may hold them.
    methods["now"] = classmethod(lambda kind, tz=None: kind.fromtimestamp(time.time(), tz))
    methods["utcnow"] = classmethod(lambda kind: kind.utcfromtimestamp(time.time()))

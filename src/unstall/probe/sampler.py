"""A thread that gives each of the user's lines its share of time."""

from __future__ import annotations

import _thread
import os
import sys
from contextlib import suppress
from time import perf_counter, sleep

from . import kinds, ledger, places, stack_dump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

INTERVAL = 0.01
LONGEST_INTERVAL = 0.05
SAMPLES_AT_FULL_RATE = 200
"""A long run has samples to spare, and each one takes the GIL from the program."""
LONG_STALL = 0.5
_GOLDEN_RATIO = 0.618034
_COLLECTIVE_PATHS = ("/torch/distributed/", "/nn/parallel/distributed.py", "/paddle/distributed/")
# Taken now, because gevent and eventlet replace them with versions that start no real thread.
_start_thread, _allocate_lock, _get_ident = (
    _thread.start_new_thread,
    _thread.allocate_lock,
    _thread.get_ident,
)


class Sampler:
    def __init__(self, dump: stack_dump.StackDump, on_tick: Callable[[], None]) -> None:
        self.main_thread = _get_ident()
        self.native_id = 0
        self.position: places.Stack = ()
        """Where the main thread was last seen."""
        self._dump = dump
        self._on_tick = on_tick
        self._sampled_at = perf_counter()
        self._stop = _allocate_lock()
        self._running = _allocate_lock()
        self._ident = 0
        self._samples = 0

    def start(self) -> None:
        if not self._running.acquire(False):
            return
        self._stop.acquire(False)
        started = _allocate_lock()
        started.acquire()
        try:
            # A bare thread stays out of `threading.enumerate()` and is never joined.
            _start_thread(self._run, (started,))
        except RuntimeError:
            self._running.release()
            raise
        started.acquire(True, 2)

    def stop(self) -> None:
        if not self._running.locked() or _get_ident() == self._ident:
            return
        with suppress(RuntimeError):
            self._stop.release()
        if self._running.acquire(True, 2):
            self._running.release()
        # Python warns of a fork while the system still lists another thread.
        deadline = perf_counter() + 0.05
        while os.path.exists(f"/proc/self/task/{self.native_id}") and perf_counter() < deadline:
            sleep(0)
        self.native_id = 0

    def _run(self, started: _thread.LockType) -> None:
        try:
            self._ident = _get_ident()
            _leave_signals_to_the_program()
            with suppress(OSError):
                self.native_id = int(os.path.basename(os.readlink("/proc/thread-self")))
            self._tick()
            started.release()
            phase = 0.0
            while not self._stop.acquire(True, self._interval() * (0.5 + phase)):
                # An even beat could keep time with the program's loop, and see only one line.
                phase = (phase + _GOLDEN_RATIO) % 1
                self._tick()
        finally:
            self._running.release()

    def _interval(self) -> float:
        return min(INTERVAL * max(self._samples / SAMPLES_AT_FULL_RATE, 1), LONGEST_INTERVAL)

    def _tick(self) -> None:
        try:
            self.sample()
            self._on_tick()
        except Exception as error:
            ledger.fault("the sampler", error)

    def sample(self) -> None:
        """Call this after anything that gives the GIL away, before the program moves on.

        A sample weighs the time since the last, since a native call may have held the GIL.
        """
        now = perf_counter()
        elapsed, self._sampled_at = now - self._sampled_at, now
        seen = [
            (thread == self.main_thread, places.user_stack(frame), _activity(frame))
            for thread, frame in sys._current_frames().items()
            if thread == self.main_thread or not (thread == self._ident or _is_idle(frame))
        ]
        # Python hands the GIL over only at some instructions, perhaps lines after a long one.
        stalled_at = self._dump.take(self.main_thread) if elapsed > LONG_STALL else ()
        for is_main, stack, activity in seen:
            if is_main and stalled_at and stalled_at[1:] == stack[1:]:
                stack = stalled_at
            if is_main:
                self.position = stack or self.position
                self._samples += activity != kinds.IMPORTING
            if stack or is_main:
                kind = kinds.TIME if is_main else kinds.THREAD_TIME
                ledger.counter(kind, stack, activity).add(elapsed)


def _leave_signals_to_the_program() -> None:
    signals = stack_dump.signals
    if hasattr(signals, "pthread_sigmask"):
        standard = set(range(1, 32)) - {stack_dump.SIGNAL, signals.SIGSEGV, signals.SIGBUS}
        signals.pthread_sigmask(signals.SIG_BLOCK, standard)


def _is_idle(frame: FrameType) -> bool:
    return frame.f_code.co_filename.endswith(stack_dump.IDLE_FILES)


def _activity(innermost: FrameType) -> str:
    """What the user's line is doing: an import, a collective, or a call into some library."""
    package = ""
    frame: FrameType | None = innermost
    below_user = True
    while frame is not None:
        code = frame.f_code
        if code.co_name == "_find_and_load":
            return kinds.IMPORTING
        if below_user:
            if places.owners[code.co_filename] == places.USER:
                below_user = False
            elif package in (kinds.BACKWARD, kinds.COLLECTIVE):
                pass
            elif any(path in code.co_filename for path in _COLLECTIVE_PATHS):
                package = kinds.COLLECTIVE
            elif code.co_name == "backward":
                package = kinds.BACKWARD
            elif not frame.f_globals.get("__name__", "").startswith(__package__):
                package = frame.f_globals.get("__name__", "").partition(".")[0]
        frame = frame.f_back
    return package

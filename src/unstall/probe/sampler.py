"""A thread that gives each of the user's lines its share of time and memory."""

from __future__ import annotations

import _thread
import os
from contextlib import suppress
from time import perf_counter, process_time, sleep, thread_time

from . import frames, freezing, handover, kinds, ledger, places, stack_dump, steps
from .looks.schedule import Looks
from .usage import MainClocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

    from .memory import Memory

LONGEST_INTERVAL = 0.1
LONGEST_WHILE_GROWING = 0.04
"""After a new peak or a leap, since memory goes to the line that the next sample finds."""
GROWING_SECONDS = 3.0
SECONDS_AT_FULL_RATE = 1.2
"""A long run has samples to spare, and each one takes the GIL from the program."""
LONGEST_IN_IMPORTS = 0.04
"""Their stacks are deep, and only their total time is wanted."""
LONG_STALL = 0.5
_GOLDEN_RATIO = 0.618034
# Taken now, because gevent and eventlet replace them with versions that start no real thread.
_start_thread, _allocate_lock, _get_ident = (
    _thread.start_new_thread,
    _thread.allocate_lock,
    _thread.get_ident,
)


class Sampler:
    def __init__(
        self,
        dump: stack_dump.StackDump,
        memory: Memory,
        on_tick: Callable[[], None],
        looks_closer: bool,
    ) -> None:
        self.main_thread = _get_ident()
        self.native_id = 0
        self.position: places.Stack = ()
        """Where the main thread was last seen."""
        self.clocks = MainClocks()
        self.looks = Looks(self.clocks, memory) if looks_closer else None
        self._dump = dump
        self._memory = memory
        self._on_tick = on_tick
        self._sampled_at = self._grew_at = perf_counter()
        self._peak = 0
        self._used = (self.clocks.awake(), process_time() - self.clocks.running())
        self._last_stack: places.Stack = ()
        self._last_codes: list[frames.Code] = []
        self._stop = _allocate_lock()
        self._running = _allocate_lock()
        self._ident = 0
        self._worked_for = self._importing_for = 0.0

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

    def skip_time(self) -> None:
        """What passed while it was stopped belongs to no line."""
        self._sampled_at = perf_counter()
        self._used = (self.clocks.awake(), process_time() - self.clocks.running())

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
            handover.be_prompt(False)
            self._running.release()

    def _interval(self) -> float:
        usual = kinds.SAMPLE_SECONDS * max(self._worked_for / SECONDS_AT_FULL_RATE, 1)
        in_imports = min(self._importing_for / 10, LONGEST_IN_IMPORTS)
        is_growing = self._sampled_at - self._grew_at < GROWING_SECONDS
        return min(
            max(usual, in_imports), LONGEST_WHILE_GROWING if is_growing else LONGEST_INTERVAL
        )

    def _tick(self) -> None:
        try:
            self.sample()
            self._on_tick()
        except Exception as error:
            ledger.fault("the sampler", error)

    def sample_if_held_up(self) -> None:
        """Call this after anything that gives the GIL away, before the program moves on."""
        if perf_counter() - self._sampled_at > kinds.SAMPLE_SECONDS / 2:
            self.sample()

    def sample(self) -> None:
        """It weighs the time since the last, since a native call may have held the GIL."""
        now = perf_counter()
        elapsed, self._sampled_at = now - self._sampled_at, now
        others = {
            thread: frames.Reading(stack)
            for thread, stack in freezing.stacks(frames.plain, frames.entries).items()
            if thread == self.main_thread or not (thread == self._ident or _is_idle(stack[0]))
        }
        main = others.pop(self.main_thread, None)
        if main is not None:
            self._charge_main(main, elapsed)
        for reading in others.values():
            if reading.stack:
                _charge(kinds.THREAD_TIME, reading, elapsed)
        handover.be_prompt(not others)
        steps.note_quiet_steps()

    def _charge_main(self, reading: frames.Reading, elapsed: float) -> None:
        # Python hands the GIL over only at some instructions, perhaps lines after a long one.
        stalled_at = self._dump.take(self.main_thread) if elapsed > LONG_STALL else ()
        if stalled_at and stalled_at != reading.stack and stalled_at[1:] == reading.stack[1:]:
            reading.stack, reading.span = stalled_at, ()
        line = _charge(kinds.TIME, reading, elapsed)
        if reading.stack != self._last_stack[-len(reading.stack) :]:
            line.repeats += 1
        elif reading.is_new_call and reading.codes == self._last_codes:
            line.entries += 1
        self._last_codes = reading.codes
        self._last_stack = reading.stack
        self.position = reading.stack or self.position

        clocks = self.clocks
        used = (clocks.awake(), process_time() - clocks.running() - thread_time())
        asleep = max(elapsed - (used[0] - self._used[0]), 0.0)
        line.asleep += asleep
        line.elsewhere += max(used[1] - self._used[1], 0.0)
        self._used = used
        allocated = self._memory.allocated
        self._memory.charge(line)
        if self._memory.peak > 1.02 * self._peak or self._memory.allocated > 1.2 * allocated:
            self._peak, self._grew_at = self._memory.peak, self._sampled_at
        if reading.activity == kinds.IMPORTING:
            self._importing_for += elapsed
        else:
            self._importing_for = 0.0
            self._worked_for += min(elapsed, LONGEST_INTERVAL)
            if self.looks is not None:
                self.looks.consider(reading, elapsed, asleep)


def _charge(kind: str, reading: frames.Reading, seconds: float) -> ledger.Samples:
    line = ledger.samples(kind, reading.stack, reading.activity)
    line.add_sample(seconds, reading.path, reading.span)
    return line


def _leave_signals_to_the_program() -> None:
    signals = stack_dump.signals
    if hasattr(signals, "pthread_sigmask"):
        standard = set(range(1, 32)) - {stack_dump.SIGNAL, signals.SIGSEGV, signals.SIGBUS}
        signals.pthread_sigmask(signals.SIG_BLOCK, standard)


def _is_idle(frame: FrameType | frames.Code) -> bool:
    code = frame.code if isinstance(frame, frames.Code) else frame.f_code
    return code.co_filename.endswith(stack_dump.IDLE_FILES)

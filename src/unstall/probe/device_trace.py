"""Record a few steps with `torch.profiler`, once they are warm."""

from __future__ import annotations

import sys
from _thread import get_ident
from time import perf_counter

from . import calls, kinds, ledger, patching, steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

STEPS = 5
LONGEST = 3.0
"""Seconds after which it ends with the step, since traces grow fast."""
_PROFILERS = (
    ("torch.profiler.profiler", "_KinetoProfile.__init__"),
    ("torch.autograd.profiler", "profile.__init__"),
    ("torch.autograd.profiler", "emit_nvtx.__init__"),
    ("cProfile", "Profile.enable"),
)


class DeviceTrace:
    """The sampler rests meanwhile: these steps are slowed, and are not the program's usual ones."""

    def __init__(self, path: str, pause: Callable[[], None], resume: Callable[[], None]) -> None:
        self.state = kinds.TOO_FEW_STEPS
        self.seconds = 0.0
        """From the start of each recording until its file was written."""
        self._path, self._pause, self._resume = path, pause, resume
        self._profiler: Any = None
        self._clock: steps.Clock | None = None
        self._thread = self._first_tick = 0
        self._began = self._steps_began = 0.0
        self._is_busy = False

    def install(self) -> None:
        steps.on_warm_step = self._on_warm_step
        for module, name in _PROFILERS:
            patching.hook(module, name, calls.observing(self._step_aside), optional=True)

    def _step_aside(self, call: calls.Call) -> None:
        """A process has room for one profiler."""
        if not self._is_busy:
            steps.on_warm_step = None
            self.stop()
            if self.state == kinds.TOO_FEW_STEPS:
                self.state = kinds.PROFILES_ITSELF

    def _on_warm_step(self, clock: steps.Clock) -> None:
        """An optimiser's steps replace a loader's or a model's, as they do in a report."""
        is_better = self._clock is None or clock.strength > self._clock.strength
        if clock.source == kinds.BY_EVENT or "torch" not in sys.modules:
            return
        if self._profiler is None:
            if is_better and sys.getprofile() is None:
                self._attempt(lambda: self._start(clock))
            elif is_better:
                self.state = kinds.PROFILES_ITSELF
        elif get_ident() == self._thread and (is_better or clock is self._clock):
            if is_better:
                self._clock, self._first_tick = clock, clock.ticks
            is_long = not is_better and perf_counter() - self._steps_began > LONGEST
            if is_long or clock.ticks - self._first_tick >= STEPS:
                self.stop()
                clock.restart_warm()
        clock.due = clock.ticks + 1 if self._profiler else clock.due

    def _start(self, clock: steps.Clock) -> None:
        torch: Any = sys.modules["torch"]
        self._clock, self._first_tick, self._thread = clock, clock.ticks, get_ident()
        self._began = perf_counter()
        self._pause()
        activities = [torch.profiler.ProfilerActivity.CPU]
        # Asking whether there is a device would start it, if the program has not.
        if torch.cuda.is_initialized():
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        profiler = torch.profiler.profile(activities=activities, with_stack=True)
        profiler.start()
        self._profiler, self._steps_began = profiler, perf_counter()

    def stop(self) -> None:
        """Only the thread that began a recording can end it."""
        if self._profiler is not None and get_ident() == self._thread:
            self._attempt(self._write)

    def _write(self) -> None:
        profiler, self._profiler = self._profiler, None
        profiler.stop()
        if self._clock is not None and self._clock.ticks > self._first_tick:
            profiler.export_chrome_trace(self._path)
            self.state = kinds.RECORDED
        else:
            self._clock = None

    def _attempt(self, action: Callable[[], None]) -> None:
        self._is_busy = True
        try:
            with sys.modules["warnings"].catch_warnings():
                sys.modules["warnings"].simplefilter("ignore")
                action()
        except Exception as error:
            ledger.fault("torch.profiler", error)
            steps.on_warm_step = None
        finally:
            self._is_busy = False
            if self._profiler is None:
                self.seconds += perf_counter() - self._began
                self._resume()

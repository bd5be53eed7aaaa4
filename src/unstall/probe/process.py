"""The probe's life in one process: start, fork, the step limit, and the ways to end."""

from __future__ import annotations

import atexit
import json
import os
import sys
import time
from _thread import get_ident
from contextlib import suppress
from time import perf_counter

from . import (
    calls,
    handover,
    hooks,
    kinds,
    ledger,
    patching,
    places,
    relay,
    snapshot,
    stack_dump,
    stand_in,
    steps,
    trace_file,
)
from .device_trace import DeviceTrace
from .looks import arrays, schedule
from .memory import Memory
from .sampler import Sampler
from .usage import Threads
from .watch import LineWatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

QUICKEST_WRITE = 0.05
SLOWEST_WRITE = 0.3
"""A young process writes often, since a worker may be killed at any time; an old one less."""
MEMORY_LEAP = 1.15
_RANK_VARIABLES = (
    *("RANK", "PADDLE_TRAINER_ID", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK"),
    *("PMI_RANK", "SLURM_PROCID"),
)
"""The innermost launcher's first: `srun` may start `mpirun` or `torchrun`."""
_VERSIONED = (
    "torch tensorflow keras jax mxnet paddle transformers lightning numpy pandas sklearn ray"
)

_RAY_WORKER = "default_worker.py"

is_measuring = is_standing_in = False
_is_in_a_session = _follows_forks = False
_recording: Recording
_exit, _fork = os._exit, os.fork


class Recording:
    """One process's trace. Without `sampling` it is written only at the start and the end."""

    def __init__(self, folder: str, sampling: bool, reached: list[tuple[str, int]]) -> None:
        self.folder = folder
        self.reached = reached
        self.pid = os.getpid()
        self.main_thread = get_ident()
        self.origin = perf_counter()
        self.finished = self.is_forking = False
        path = os.path.join(folder, f"{self.pid}-{os.urandom(4).hex()}")
        self.file = trace_file.TraceFile(path + trace_file.SUFFIX)
        self.encoder = snapshot.Encoder(self.origin)
        self.memory = Memory(from_now=_is_in_a_session)
        self.dump = stack_dump.StackDump(path + stack_dump.SUFFIX) if sampling else None
        self.sampler = (
            Sampler(self.dump, self.memory, self._write_when_due, not is_standing_in)
            if self.dump
            else None
        )
        self.device_trace: DeviceTrace | None = None
        self._stem = path
        self._host = os.uname().nodename
        self.threads = Threads()
        self._fixed = {"pid": self.pid, "parent": os.getppid(), "started": time.time()}
        self._due = self._scan_due = 0.0
        self._peak_written = 0

    def begin(self) -> None:
        if self.sampler is None:
            self._write()
        self.resume()

    def trace_the_device(self) -> None:
        def resume() -> None:
            if self.sampler is not None:
                self.sampler.skip_time()
            self.resume()

        self.device_trace = DeviceTrace(self._stem + kinds.DEVICE_TRACE_SUFFIX, self.pause, resume)
        self.device_trace.install()

    def before_fork(self) -> None:
        if self.device_trace is not None:
            self.device_trace.stop()  # The child would go on recording for ever.
        self.pause()

    def pause(self) -> None:
        if self.sampler is not None:
            self.sampler.stop()
            schedule.stop()

    def resume(self) -> None:
        if self.sampler is not None and not (self.finished or self.is_forking):
            self._due = 0.0  # The launcher must learn the new thread's id before any stall.
            self.sampler.start()

    def release(self) -> None:
        self.file.close()
        self.memory.close()
        arrays.forget()
        if self.sampler is not None:
            self.sampler.clocks.close()
        if self.dump is not None:
            self.dump.close()

    def finish(self) -> None:
        if self.finished or self.pid != os.getpid():
            return
        self.finished = True
        if self.device_trace is not None:
            self.device_trace.stop()
        self.pause()
        self.memory.refresh()
        self.memory.mark(perf_counter() - self.origin)
        self.threads.scan(0)
        error, position = _uncaught_error()
        ending = "steps" if steps.stopped_by else "error" if error else "exit"
        self.file.finish(self._snapshot(ending, error, position))
        self.release()
        if self.dump is not None:
            os.unlink(self.dump.path)

    def _write_when_due(self) -> None:
        now = perf_counter() - self.origin
        # A process that grows fast may be killed for it before the next write is due.
        has_leapt = self.memory.peak > MEMORY_LEAP * self._peak_written and now > SLOWEST_WRITE
        if (now < self._due and not has_leapt) or self.sampler is None:
            return
        self._due = now + min(SLOWEST_WRITE, max(QUICKEST_WRITE, now / 4))
        self._peak_written = self.memory.peak
        self.memory.mark(now)
        if now >= self._scan_due:
            self._scan_due = 1.1 * now + QUICKEST_WRITE
            self.threads.scan(self.sampler.native_id)
            self.sampler.sample_if_held_up()
        self._write()
        self.sampler.sample_if_held_up()

    def _write(self) -> None:
        self.file.update(self._snapshot("running"))

    def _snapshot(self, ending: str, error: str = "", position: places.Stack = ()) -> bytes:
        sampler, owners = self.sampler, places.owners
        is_armed = self.dump is not None and self.dump.is_armed()
        return self.encoder.encode(
            {
                **self._fixed,
                "program": os.path.basename(next(iter(getattr(sys, "argv", ())), "")),
                "rank": _rank(),
                "worker": _is_worker(),
                "seconds": round(perf_counter() - self.origin, 6),
                "ending": ending,
                "error": error,
                "position": snapshot.absolute(position or (sampler.position if sampler else ())),
                "main_thread": self.main_thread,
                "sampler_thread": sampler.native_id if sampler and is_armed else 0,
                "folder": owners.folder,
                "libraries": owners.libraries,
                "included": owners.included,
                "reached": self.reached,
                "peak_memory": self.memory.peak,
                "memory": self.memory.points,
                "versions": _versions(),
                "host": self._host,
                "usage": self.threads.totals(),
                "device_trace": self.device_trace.state if self.device_trace else "",
                "profiled_seconds": self.device_trace.seconds if self.device_trace else 0.0,
            }
        )


def start(encoded_settings: str, file: Any = None) -> None:
    """`file` takes the snapshots in place of the trace's own."""
    global is_measuring, is_standing_in, _recording
    settings = json.loads(encoded_settings)
    is_measuring, is_standing_in = settings["measure"], settings["stand_in"]
    places.owners.included += settings["include"]
    if os.getppid() == settings["inline_parent"]:
        places.owners.included.append("<string>")
    places.owners.clear()
    steps.limit = settings["steps"]
    steps.limit_by_events = settings["steps_by_events"]
    steps.on_limit = _stop_at_limit

    reached: list[tuple[str, int]] = []
    if settings["watch"]:
        watch = LineWatch(settings["watch"])
        watch.start()
        reached = watch.reached
    _begin(settings["folder"], reached, file)
    atexit.register(_safely(_finish))
    ledger.settings = settings
    if is_standing_in:
        stand_in.start_with_torch()
    if settings["device_trace"]:
        _recording.trace_the_device()
    # The stand-in knows which reads would wait, and its times mean nothing.
    hooks.install(steps=True, events=is_measuring and not is_standing_in)


def begin_session(folder: str) -> None:
    """Measure a part of a process that goes on afterwards, such as a notebook's cell."""
    global is_measuring, _is_in_a_session
    is_measuring = _is_in_a_session = True
    places.owners.folder = os.getcwd()
    ledger.settings = {"folder": folder}
    ledger.faults.clear()
    hooks.install(steps=True, events=True)
    _begin(folder, [])


def end_session() -> None:
    global is_measuring, _is_in_a_session
    is_measuring = _is_in_a_session = False
    _safely(_finish)()
    patching.undo_all()
    ledger.settings = {}
    _forget()


def _begin(folder: str, reached: list[tuple[str, int]], file: Any = None) -> None:
    global _recording, _follows_forks
    if is_measuring:
        handover.install()
        schedule.install()
    _recording = Recording(folder, is_measuring, reached)
    _recording.file = file or _recording.file
    _recording.begin()
    # Forked workers leave through `os._exit`, which runs no exit handler.
    replaced = {"_exit": calls.observing(lambda call: _finish())(_exit)}
    if is_measuring and sys.version_info >= (3, 12):
        replaced["fork"] = calls.disguise(_quiet_fork, _fork)
    for name, function in replaced.items():
        for module in (os, sys.modules[_exit.__module__]):  # The second is for pickle.
            patching.Patch(module, name, function)
    if not _follows_forks:
        _follows_forks = True
        os.register_at_fork(
            before=_safely(lambda: _recording.before_fork()),
            after_in_parent=_safely(lambda: _recording.resume()),
            after_in_child=_safely(_start_in_child),
        )


def _forget() -> None:
    schedule.forget()
    ledger.reset()
    steps.reset()
    places.forget()


def _quiet_fork() -> Any:
    """Python counts the threads to warn of after its fork handlers, so the sampler starts later."""
    parent = _recording
    parent.is_forking = True
    try:
        return relay.from_line_of(sys._getframe(1))(_fork, (), {})
    except BaseException as error:
        relay.hide_frames(error)
        raise
    finally:
        parent.is_forking = False
        _safely(parent.resume)()


def _safely(action: Callable[[], None]) -> Callable[[], None]:
    def attempt() -> None:
        try:
            action()
        except Exception as error:
            ledger.fault("recording", error)

    return attempt


def _finish() -> None:
    _recording.finish()
    # The program's globals, and code that it generated, are freed as early as they would have been.
    _recording.sampler = None
    schedule.forget()
    places.forget()
    for cache in ledger.caches:
        cache.clear()


def _start_in_child() -> None:
    global _recording
    parent = _recording
    if parent.finished and not ledger.settings:
        return
    parent.finished = True
    parent.release()
    parent.sampler = None
    _forget()
    _recording = Recording(parent.folder, is_measuring, parent.reached)
    _recording.begin()
    if parent.device_trace is not None and steps.on_warm_step is not None:
        _recording.trace_the_device()


def _versions() -> dict[str, str]:
    found = {"Python": sys.version.partition(" ")[0]}
    for name in _VERSIONED.split():
        module = sys.modules.get(name)
        # Ordinary attribute access would make a lazy module load itself.
        names = object.__getattribute__(module, "__dict__") if module is not None else {}
        if issubclass(type(names.get("__version__")), str):
            found[name] = "".join(names["__version__"])
    return found


def _is_worker() -> bool:
    """Whether `multiprocessing` or Ray started this process, other than to be a rank."""
    if ledger.rank is None and "ray" in sys.modules and sys.argv[0].endswith(_RAY_WORKER):
        return True
    module: Any = sys.modules.get("multiprocessing.process")
    current = getattr(module, "_current_process", None)
    return getattr(current, "_parent_pid", None) is not None and ledger.rank is None


def _rank() -> int | None:
    if ledger.rank is not None:
        return ledger.rank
    values = (os.environ.get(name, "") for name in _RANK_VARIABLES)
    return next((int(value) for value in values if value.isdecimal()), None)


def _uncaught_error() -> tuple[str, places.Stack]:
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or traceback.tb_frame.f_back is not None:
        return "", ()  # A test runner leaves here the errors that it caught.
    frames = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        frames.append((code.co_filename, traceback.tb_lineno or 0, code.co_name))
        traceback = traceback.tb_next
    error = type(getattr(sys, "last_value", None)).__name__
    return error, places.reduce_stack(reversed(frames), places.owners)


def _stop_at_limit(clock: steps.Clock) -> None:
    if _is_worker() and clock.source != kinds.BY_OPTIMIZER:
        return  # Its parent counts the steps, and would wait for ever for a worker that left.
    already_asked = steps.stopped_by is clock
    if steps.stopped_by is None:
        steps.stopped_by = clock
    elif not already_asked:
        return  # The program is cleaning up.
    if not already_asked and get_ident() == _recording.main_thread:
        raise SystemExit(0)
    # The program swallowed the request, or steps on a thread where it would end only the thread.
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    _safely(_finish)()
    _exit(0)

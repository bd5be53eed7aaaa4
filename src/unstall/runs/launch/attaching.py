"""Watch a job that is already running, through py-spy, and store what was seen as a trace."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sysconfig
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from unstall import extras
from unstall.errors import UsageError
from unstall.probe import trace_file
from unstall.runs.launch.job import trace_files
from unstall.runs.launch.record import Record
from unstall.runs.traces.spied import Watched, processes_in
from unstall.writing import write_whole

RATE = 50
"""Samples a second."""
_POLL_SECONDS = 0.2
_REMEDY = (
    'Run it as root: `sudo env PATH="$PATH" unstall attach {pid}`. In a container, add the '
    "capability SYS_PTRACE. To allow it for all your own jobs on Linux: "
    "`sudo sysctl kernel.yama.ptrace_scope=0`."
)


def attach(pid: int, seconds: float, traces: Path, include: list[str]) -> Path:
    """Until the time is up, the job ends, or Ctrl-C. Gives the trace's folder."""
    py_spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if py_spy is None:
        raise extras.missing("attach", "`unstall attach`")
    try:
        job = psutil.Process(pid)
        record = Record(traces, Path(job.cwd()), job.cmdline())
        began = job.create_time() + 1  # It rests on the time of boot, in whole seconds.
    except psutil.NoSuchProcess:
        raise UsageError(f"there is no process {pid}") from None
    except psutil.AccessDenied:
        raise _not_allowed(pid) from None
    samples = record.folder / "samples.txt"
    # Without --nonblocking it would stop the job for each sample.
    options = "--format raw --subprocesses --idle --threads --full-filenames --nonblocking"
    command = [py_spy, "record", "--pid", str(pid), "--rate", str(RATE), "--output", str(samples)]
    try:
        watched, errors = _watch([*command, *options.split()], job, seconds)
        text = samples.read_text(errors="replace") if samples.exists() else ""
        processes = list(processes_in(text, watched, include, 1 / RATE))
        if not processes:
            raise _failure(pid, errors, py_spy)
    except BaseException:
        shutil.rmtree(record.folder)
        raise
    samples.unlink()
    for process in processes:
        encoded = msgspec.json.encode(msgspec.structs.replace(process, started=began))
        write_whole(record.folder / f"{process.pid}{trace_file.SUFFIX}", encoded + b"\n")
    record.update(pid=pid, attached=True, ended=time.time())
    record.keep_sources(trace_files(record.folder))
    record.note_commit()
    return record.folder


def _watch(
    command: list[str], job: psutil.Process, seconds: float
) -> tuple[dict[int, Watched], str]:
    """Meanwhile, note the memory of the job's processes."""
    watched: defaultdict[int, Watched] = defaultdict(Watched)
    streams: Any = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
    }
    started = time.monotonic()
    with subprocess.Popen(command, text=True, start_new_session=True, **streams) as spy:
        try:
            while spy.poll() is None and (now := time.monotonic() - started) < seconds:
                with suppress(psutil.Error):
                    for process in (job, *job.children(recursive=True)):
                        with suppress(psutil.Error):
                            own = watched[process.pid]
                            own.memory.append((now, process.memory_info().rss))
                            own.folder = own.folder or process.cwd()
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            pass
        finally:
            spy.send_signal(signal.SIGINT)
        return watched, spy.communicate()[1]


def _not_allowed(pid: int) -> UsageError:
    return UsageError(f"reading process {pid} is not permitted. {_REMEDY.format(pid=pid)}")


def _failure(pid: int, errors: str, py_spy: str) -> UsageError:
    """With children to follow, py-spy keeps quiet about a process that it cannot read."""
    asked = subprocess.run(
        [py_spy, "dump", "--nonblocking", "--pid", str(pid)],
        capture_output=True,
        text=True,
        env=os.environ | {"RUST_BACKTRACE": "0"},
    )
    said = (asked.stderr or errors).strip()
    if any(it in said.lower() for it in ("permission", "not permitted", "requires root")):
        return _not_allowed(pid)
    reason = said.partition("\n")[0].removeprefix("Error: ") or "it gave no sample"
    return UsageError(f"no Python was seen running in process {pid} or its children: {reason}")

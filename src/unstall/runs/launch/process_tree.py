"""Find and signal the processes that a job started."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

import psutil


def family_of(pid: int) -> set[int]:
    """The process and all its descendants."""
    with suppress(psutil.Error):
        return {pid, *(it.pid for it in psutil.Process(pid).children(recursive=True))}
    return {pid}


def signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def is_alive(pid: int) -> bool:
    return status_of(pid) not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


def status_of(pid: int) -> str:
    """On Linux, a thread's id will do too."""
    try:
        return str(psutil.Process(pid).status())
    except psutil.NoSuchProcess:
        return str(psutil.STATUS_DEAD)
    except psutil.AccessDenied:
        return ""

"""What the commands that run a program many times share: progress, and ending cleanly."""

from __future__ import annotations

import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from unstall.errors import UsageError
from unstall.render.plain_text import printable

_CLEAR_LINE = "\r\x1b[K"


def require_seconds(option: str, seconds: float) -> None:
    if not (seconds > 0 and math.isfinite(seconds)):
        raise UsageError(f"{option} must be more than 0 seconds, not {seconds:g}")


@contextmanager
def run_announcer(budget: float) -> Iterator[Callable[[str], None]]:
    """Names each run on standard error: on one line of a terminal, or a line each in a log."""
    redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    started, count = time.monotonic(), 0

    def announce(purpose: str) -> None:
        nonlocal count
        count += 1
        spent = time.monotonic() - started
        text = printable(f"[{spent:3.0f} of {budget:.0f} s] run {count}: {purpose}")
        width = shutil.get_terminal_size().columns - 1
        sys.stderr.write(_CLEAR_LINE + text[:width] if redraws else f"{text}\n")
        sys.stderr.flush()

    try:
        yield announce
    finally:
        if redraws:
            sys.stderr.write(_CLEAR_LINE)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """The program runs in a session of its own, and would outlive us if we simply died."""

    def unwind(number: int, frame: FrameType | None) -> None:
        raise SystemExit(128 + number)

    previous = {
        number: signal.signal(number, unwind)
        for number in (signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) == signal.SIG_DFL
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)

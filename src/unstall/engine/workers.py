"""Spreads tasks over processes, where there are any to be had."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def worker_count(jobs: int | None) -> int:
    """What `--jobs` allows: by default, one for each core that this process may use."""
    if jobs:
        return jobs
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spread(
    function: Callable[[_Task], _Result],
    tasks: Sequence[_Task],
    workers: int,
    *,
    batch: int = 1,
    prepare: Callable[[], None] | None = None,
    start_method: str | None = None,
) -> Iterator[_Result]:
    """The results, in the order of their tasks."""
    done = 0
    if min(workers, len(tasks)) > 1:
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
        from multiprocessing import get_context

        try:
            context = get_context(start_method)
            with ProcessPoolExecutor(min(workers, len(tasks)), context, prepare) as pool:
                for result in pool.map(function, tasks, chunksize=batch):
                    done += 1
                    yield result
        except (BrokenExecutor, OSError, NotImplementedError, AssertionError):
            pass  # no processes to be had here, or one was killed: this one does the rest
    yield from map(function, tasks[done:])

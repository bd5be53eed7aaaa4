"""Lowers a project's files: from the cache where it can, in parallel where that pays."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from unstall.analysis.cache import Cache
from unstall.analysis.ir import LoweredFile
from unstall.source.read import Unreadable, decode, read_bytes

RECURSION_LIMIT = 6000
_BYTES_WORTH_A_WORKER = 300_000
_BYTES_PER_BATCH = 100_000

_decode = msgspec.msgpack.Decoder(LoweredFile).decode


class Failure(NamedTuple):
    reason: str
    is_internal: bool = False


class _Task(NamedTuple):
    path: Path
    content: bytes
    cache: Cache | None


def load(
    files: Sequence[Path],
    contents: Mapping[Path, bytes],
    cache: Cache | None,
    jobs: int | None,
    progress: Callable[[int, int], None] | None,
) -> dict[Path, LoweredFile | Failure]:
    results: dict[Path, LoweredFile | Failure] = {}
    tasks = []
    for path in files:
        try:
            content = contents[path] if path in contents else read_bytes(path)
        except Unreadable as error:
            results[path] = Failure(str(error))
            continue
        if cache and (cached := _from_cache(cache, path, content)):
            results[path] = cached
        else:
            tasks.append(_Task(path, content, cache))
    if cache and tasks:
        cache.prepare()
    for task, result in zip(tasks, _lower_all(tasks, jobs), strict=True):
        results[task.path] = _decode(result) if isinstance(result, bytes) else result
        if progress:
            progress(len(results), len(files))
    return {path: results[path] for path in files}


def _from_cache(cache: Cache, path: Path, content: bytes) -> LoweredFile | None:
    payload = cache.load(str(path), cache.key(content))
    try:
        return _decode(payload) if payload else None
    except msgspec.DecodeError:
        return None


def _lower_all(tasks: list[_Task], jobs: int | None) -> Iterator[bytes | Failure]:
    size = sum(len(task.content) for task in tasks)
    workers = min(jobs or available_cores(), len(tasks), size // _BYTES_WORTH_A_WORKER)
    done = 0
    if workers > 1:
        from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

        batch = max(1, _BYTES_PER_BATCH * len(tasks) // size)
        try:
            with ProcessPoolExecutor(workers, initializer=_prepare_worker) as pool:
                for result in pool.map(_lower_one, tasks, chunksize=batch):
                    done += 1
                    yield result
        except (BrokenExecutor, OSError, NotImplementedError, AssertionError):
            pass  # no processes to be had here, or one was killed: this one does the rest
    yield from map(_lower_one, tasks[done:])


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _prepare_worker() -> None:
    gc.disable()  # syntax trees hold no cycles, and scanning them costs as much as parsing
    sys.setrecursionlimit(RECURSION_LIMIT)


def _lower_one(task: _Task) -> bytes | Failure:
    from unstall.analysis.lowering.statements import lower

    try:
        source = decode(task.path.name, task.content)
        lowered = lower(source)
        lowered.digest = task.cache.key(task.content) if task.cache else b""
        payload = msgspec.msgpack.encode(lowered)
    except Unreadable as error:
        return Failure(str(error))
    except RecursionError:
        return Failure("nested too deeply")
    except Exception as error:
        return Failure(f"internal error: {error!r}", is_internal=True)
    if task.cache:
        task.cache.store(str(task.path), lowered.digest, payload)
    return payload

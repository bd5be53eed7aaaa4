"""Lowers a project's files: from the cache where it can, in parallel where that pays."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from unstall.analysis.lower.ir import LoweredFile
from unstall.engine.cache import Cache
from unstall.engine.workers import spread, worker_count
from unstall.source.read import Unreadable, decode, read_bytes

RECURSION_LIMIT = 6000
_BYTES_WORTH_A_WORKER = 300_000
_BYTES_PER_BATCH = 60_000

_decode = msgspec.msgpack.Decoder(LoweredFile).decode


class Failure(NamedTuple):
    reason: str
    is_internal: bool = False


class Loaded(NamedTuple):
    files: dict[Path, LoweredFile | Failure]
    earlier: dict[Path, LoweredFile]
    """What the cache held for the files that have changed."""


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
) -> Loaded:
    results: dict[Path, LoweredFile | Failure] = {}
    earlier: dict[Path, LoweredFile] = {}
    tasks = []
    for path in files:
        try:
            content = contents[path] if path in contents else read_bytes(path)
        except Unreadable as error:
            results[path] = Failure(str(error))
            continue
        cached = cache and _from_cache(cache, path)
        if cache and cached and cached.digest == cache.key(content):
            results[path] = cached
            continue
        tasks.append(_Task(path, content, cache))
        if cached:
            earlier[path] = cached
    if cache and tasks:
        cache.prepare()
    for task, result in zip(tasks, _lower_all(tasks, jobs), strict=True):
        results[task.path] = _decode(result) if isinstance(result, bytes) else result
        if progress:
            progress(len(results), len(files))
    return Loaded({path: results[path] for path in files}, earlier)


def _from_cache(cache: Cache, path: Path) -> LoweredFile | None:
    """The file as it was last lowered, whatever its content is now."""
    payload = cache.load(str(path), cache.version)
    try:
        return _decode(payload) if payload else None
    except msgspec.DecodeError:
        return None


def _lower_all(tasks: list[_Task], jobs: int | None) -> Iterator[bytes | Failure]:
    size = sum(len(task.content) for task in tasks)
    workers = min(worker_count(jobs), size // _BYTES_WORTH_A_WORKER)
    batch = max(1, _BYTES_PER_BATCH * len(tasks) // max(size, 1))
    return spread(_lower_one, tasks, workers, batch=batch, prepare=_prepare_worker)


def _prepare_worker() -> None:
    gc.disable()  # syntax trees hold no cycles, and scanning them costs as much as parsing
    sys.setrecursionlimit(RECURSION_LIMIT)


def _lower_one(task: _Task) -> bytes | Failure:
    from unstall.analysis.lower.statements import lower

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
        task.cache.store(str(task.path), task.cache.version, payload)
    return payload

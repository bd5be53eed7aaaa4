"""Hooks for `multiprocessing` and `concurrent.futures`: the bytes pickled to workers.

A pool pickles its tasks on another thread, so the user's line is noted when a task is submitted.
"""

from __future__ import annotations

import weakref

from .. import calls, kinds, ledger, places
from ..patching import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SMALLEST_COMPARED = 64 * 1024
_COMPARISONS = 8
_WINDOWS = 9
_WINDOW_BYTES = 48

_submitted: weakref.WeakValueDictionary[tuple[str, int], Any] = weakref.WeakValueDictionary()
"""The pool's record of each pending task, by a key that the pickled task also yields."""


def watch_steps() -> None:
    """Handing out tasks marks no step: they run later, and elsewhere."""


def watch_events() -> None:
    for result in ("ApplyResult", "IMapIterator"):
        hook("multiprocessing.pool", f"{result}.__init__", calls.observing(after=_after_pool_job))
    work_items = calls.observing(after=_after_work_item)
    hook("concurrent.futures.process", "_WorkItem.__init__", work_items)
    hook("multiprocessing.reduction", "ForkingPickler.dumps", calls.observing(after=_after_dumps))
    hook("multiprocessing.reduction", "dump", calls.observing(after=_after_process_dump))


def _after_pool_job(call: calls.Call) -> None:
    _submit(("pool", call.args[0]._job), call)


def _after_work_item(call: calls.Call) -> None:
    _submit(("executor", id(call.args[0].kwargs)), call)


def _submit(key: tuple[str, int], call: calls.Call) -> None:
    call.args[0]._unstall_stack = places.user_stack(call.frame)
    _submitted[key] = call.args[0]


def _key_of(task: Any) -> tuple[str, int] | None:
    if type(task) is tuple and len(task) == 5 and type(task[0]) is int and callable(task[2]):
        return ("pool", task[0])
    return ("executor", id(task.kwargs)) if type(task).__name__ == "_CallItem" else None


def _after_dumps(call: calls.Call) -> None:
    key = _key_of(call.argument(1, "obj"))
    stack = getattr(_submitted.get(key), "_unstall_stack", ()) if key else ()
    if stack:
        counter = ledger.counter(kinds.PICKLED, stack, "a task")
        counter.add(call.seconds, len(call.result))
        counter.repeats += _repeats_the_last_task(counter, call.result)


def _repeats_the_last_task(counter: ledger.Counter, payload: Any) -> bool:
    """Whether most of a few scattered pieces of the previous task are in this one too."""
    if len(payload) < _SMALLEST_COMPARED:
        return False
    compared, windows, verdict = counter.memo or (0, (), False)
    if compared < _COMPARISONS:
        data = bytes(payload)
        verdict = 2 * sum(window in data for window in windows) > _WINDOWS
        starts = (len(data) * (index + 1) // (_WINDOWS + 1) for index in range(_WINDOWS))
        pieces = (data[start : start + _WINDOW_BYTES] for start in starts)
        # Runs of zeros are alike in arrays that differ.
        counter.memo = (compared + 1, [p for p in pieces if len(set(p)) >= 6], verdict)
    return bool(verdict)


def _after_process_dump(call: calls.Call) -> None:
    stack = places.user_stack(call.frame)
    process, file = call.argument(0, "obj"), call.argument(1, "file")
    if stack and hasattr(process, "_bootstrap") and hasattr(file, "getbuffer"):
        ledger.counter(kinds.PICKLED, stack, "a new process").add(call.seconds, file.tell())

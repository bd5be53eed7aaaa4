"""`unstall.budget`: fail a test when the code under it stalls more often than it may."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from linecache import getline
from threading import Lock
from types import ModuleType
from typing import Any

from unstall.probe import details, kinds
from unstall.runs.allowance import Allowance

_READS = (kinds.READ, kinds.LIBRARY_READ)
_KINDS = {
    "syncs": (*_READS, kinds.WAIT, kinds.DEVICE_WAIT),
    "compiles": (kinds.COMPILE,),
    "loads": (kinds.LOAD,),
    "sessions": (kinds.SESSION,),
    "saves": (kinds.SAVE,),
}
_Site = tuple[str, tuple[tuple[str, int, str], ...], tuple[tuple[str, Any], ...]]

_lock = Lock()
_open_budgets = 0


def budget(
    *,
    syncs: int | None = None,
    compiles: int | None = None,
    loads: int | None = None,
    sessions: int | None = None,
    saves: int | None = None,
    seconds: float | None = None,
    memory: int | str | None = None,
    stand_in: bool = False,
) -> AbstractContextManager[None]:
    """Raise AssertionError, naming the lines, if the block exceeds one of these counts.

        with unstall.budget(syncs=0, compiles=1, loads=0):
            train(model, batches)

    A sync is a call that would make the host wait for an accelerator; it is counted on a CPU too.
    Every thread of this process counts, and no other process.

    `seconds` limits the block's wall time. `memory`, in bytes or as `"2 GiB"`, limits how far the
    process's resident memory rises within it.

    With `stand_in`, PyTorch sees a GPU within the block, and only what would wait for that GPU is a
    sync. Its tensors are still there in a later block, so one with no limit can do the set-up.
    """
    given = {
        "syncs": syncs,
        "compiles": compiles,
        "loads": loads,
        "sessions": sessions,
        "saves": saves,
    }
    limits = {name: limit for name, limit in given.items() if limit is not None}
    allowance = Allowance.of(seconds, memory)
    if not (limits or stand_in or allowance != Allowance()):
        raise TypeError(
            f"budget() needs at least one limit of: {', '.join(_KINDS)}, seconds, memory"
        )
    for name, limit in limits.items():
        if not isinstance(limit, int) or isinstance(limit, bool) or limit < 0:
            raise ValueError(f"budget(): {name} must be a whole number, 0 or more, not {limit!r}")
    return _enforce(limits, allowance, stand_in)


@contextmanager
def _enforce(limits: Mapping[str, int], allowance: Allowance, stand_in: bool) -> Iterator[None]:
    __tracebackhide__ = True
    with _hooks() as ledger, _device(ledger, stand_in) as has_device:
        before = _counts(ledger)
        with allowance.watching() as complaints:
            yield
        spent = _only_waits(_counts(ledger) - before, has_device)
        faults = dict(ledger.faults)
    complaints += [line for name, limit in limits.items() for line in _excess(name, limit, spent)]
    if complaints:
        raise AssertionError("\n".join(["over budget", *complaints]))
    if faults:
        import warnings

        failed = ", ".join(sorted(faults))
        warnings.warn(f"unstall.budget may have missed events: no hook for {failed}", stacklevel=3)


@contextmanager
def _hooks() -> Iterator[ModuleType]:
    """Under `run` or `%%unstall` the probe is there. Otherwise it leaves with the last budget."""
    global _open_budgets
    for probe in ("_unstall_probe", "unstall.probe"):
        if getattr(sys.modules.get(f"{probe}.process"), "is_measuring", False):
            yield sys.modules[f"{probe}.ledger"]
            return
    hooks, ledger, patching, steps = (
        import_module(f"unstall.probe.{name}") for name in ("hooks", "ledger", "patching", "steps")
    )
    with _lock:
        if not _open_budgets:
            # The hooks on loaders tell a dataset's reads, which are on the host, from the step's.
            hooks.install(steps=True, events=True)
        _open_budgets += 1
    try:
        yield ledger
    finally:
        with _lock:
            _open_budgets -= 1
            if not _open_budgets:
                patching.undo_all()
                ledger.reset()
                steps.reset()


@contextmanager
def _device(ledger: ModuleType, is_wanted: bool) -> Iterator[bool]:
    """Whether the stand-in is at work, as it also is under `unstall run --stand-in`."""
    stand_in = import_module(f"{ledger.__package__}.stand_in")
    if not is_wanted:
        yield bool(stand_in.users)
        return
    import_module("torch")
    is_new_here = stand_in.start()
    try:
        yield True
    finally:
        stand_in.stop(leave=is_new_here)


def _only_waits(spent: Counter[_Site], has_device: bool) -> Counter[_Site]:
    """Without the stand-in all reads count, but for those of what `.cpu()` has just brought."""
    if has_device:
        return Counter({it: calls for it, calls in spent.items() if it[0] not in _READS})
    brought: Counter[object] = Counter()
    for (_, stack, fields), calls in spent.items():
        if dict(fields)["name"] == "cpu":
            brought.update({stack[0]: calls, stack[0][::2]: calls})
    for site, calls in list(spent.items()):
        kind, (place, *_), fields = site
        name = dict(fields)["name"]
        # `numpy` refuses a tensor on a device, so its `.cpu()` may also be on an earlier line.
        near = place[::2] if name in ("numpy", "__array__") else place
        free = min(calls, brought[near]) if kind in _READS and name != "cpu" else 0
        spent[site] -= free
        brought[near] -= free
    return +spent


def _counts(ledger: ModuleType) -> Counter[_Site]:
    return Counter({site: counter.calls for site, counter in list(ledger.counters.items())})


def _excess(name: str, limit: int, spent: Counter[_Site]) -> Iterator[str]:
    sites = [(site, calls) for site, calls in spent.most_common() if site[0] in _KINDS[name]]
    count = sum(calls for _, calls in sites)
    if count <= limit:
        return
    yield f"{name}: {count}, where the budget is {limit}"
    for (_, stack, fields), calls in sites:
        (path, line, _), *callers = stack
        detail = dict(fields)
        what = details.phrase(detail)
        if name == "syncs":
            what = " in ".join(filter(None, (detail["name"], detail.get("what"))))
        yield f"  {_shown(path)}:{line}: {calls} x {what}: {getline(path, line).strip()}"
        yield from (f"      from {_shown(path)}:{line}" for path, line, _ in callers[:3])


def _shown(path: str) -> str:
    return path if path.startswith("<") else os.path.relpath(path)

"""Follow a job into Ray's workers, on machines that have neither unstall nor the job's disk.

The probe travels in the set-up hook of the job's runtime environment, and not in `py_modules`,
which a task's own would replace. Traces come back through the cluster's key-value store.
"""

from __future__ import annotations

import _thread
import json
import os
import re
import sys
from time import sleep

from .. import calls, kinds, ledger, relay, trace_file
from ..patching import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FETCH_EVERY = 2.0
LAST_WRITE = 0.5
"""Seconds in which a worker writes its trace again."""
_HOOK = "worker_process_setup_hook"
_NAMESPACE = b"unstall"
_UNPACKED = re.compile(rb'(?<=")[^"]*/(?:working_dir|py_modules)_files/_ray_pkg_\w+')
# Ray pickles a function by value only if it has no module that could be imported.
_IN_THE_WORKER = """
def set_up():
    import importlib, os, shutil, sys, tempfile, types

    if "_unstall_probe" not in sys.modules:
        folder = tempfile.mkdtemp()
        try:
            for name, code in sources.items():
                os.makedirs(os.path.dirname(os.path.join(folder, name)), exist_ok=True)
                with open(os.path.join(folder, name), "wb") as file:
                    file.write(code)
            sys.modules["_unstall_probe"] = types.ModuleType("_unstall_probe")
            sys.modules["_unstall_probe"].__path__ = [folder]
            process = importlib.import_module("_unstall_probe.process")
            process.start(*sys.modules["_unstall_probe.hooks.ray"].for_a_worker(settings, folder))
        except Exception:
            pass  # The worker goes on unmeasured.
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    if isinstance(own_hook, str):
        module, _, name = own_hook.rpartition(".")
        getattr(importlib.import_module(module), name)()
    elif own_hook is not None:
        own_hook()
"""


def watch_steps() -> None:
    """Its workers take the steps."""


def watch_events() -> None:
    if "key" not in ledger.settings and ledger.settings.get("measure"):
        fetcher = _Fetcher()
        hook("ray._private.worker", "init", fetcher.starting)
        hook("ray._private.worker", "disconnect", calls.observing(fetcher.finish))


def _store() -> Any:
    return sys.modules["ray.experimental.internal_kv"]


def for_a_worker(settings: dict[str, Any], folder: str) -> tuple[str, Any]:
    return json.dumps({**settings, "folder": folder}), _Sender(settings["key"])


class _Sender:
    """Takes the place of a worker's trace file."""

    def __init__(self, prefix: str) -> None:
        self._key = f"{prefix}{os.getpid()}-{os.urandom(4).hex()}".encode()

    def update(self, snapshot: bytes) -> None:
        if any(it.stack for it in list(ledger.counters.values())):
            _store()._internal_kv_put(self._key, snapshot, namespace=_NAMESPACE)

    finish = update

    def close(self) -> None:
        """It holds nothing open."""


class _Fetcher:
    def __init__(self) -> None:
        self._prefix = f"{os.urandom(8).hex()}/"
        self._folder = os.getcwd()
        self._lock = _thread.allocate_lock()
        self._is_connected = False

    def starting(self, original: Any) -> Any:
        def init(*args: Any, **kwargs: Any) -> Any:
            is_followed = False
            try:
                address = (*args, kwargs.get("address"))[0] or os.environ.get("RAY_ADDRESS", "")
                if "://" in address:
                    raise NotImplementedError  # The driver is then a process on the cluster.
                kwargs["runtime_env"] = self._with_probe(dict(kwargs.get("runtime_env") or {}))
                is_followed = True
            except Exception as error:
                ledger.fault("ray.init", error)
            result = relay.from_line_of(sys._getframe(1))(original, args, kwargs)
            if is_followed and not self._is_connected:
                self._is_connected = True
                _thread.start_new_thread(self._keep_fetching, ())
            return result

        return calls.disguise(init, original)

    def _with_probe(self, environment: dict[str, Any]) -> dict[str, Any]:
        if os.path.isdir(environment.get("working_dir", "")):
            self._folder = os.path.abspath(environment["working_dir"])
        own = {"steps": 0, "watch": [], "stand_in": False, "device_trace": False}
        names = {
            "__name__": "unstall's set-up",
            "sources": _probes_sources(),
            "settings": {**ledger.settings, **own, "key": self._prefix},
            "own_hook": environment.get(_HOOK),
        }
        exec(_IN_THE_WORKER, names)
        return {**environment, _HOOK: names["set_up"]}

    def _keep_fetching(self) -> None:
        """So that a job that is killed, or is still going, has them too."""
        while self._is_connected:
            sleep(FETCH_EVERY)
            with self._lock:
                try:
                    self._fetch()
                except Exception as error:
                    ledger.fault("Ray's workers", error)

    def finish(self, call: calls.Call) -> None:
        if self._is_connected:
            sleep(LAST_WRITE)
            with self._lock:
                try:
                    self._fetch()
                    _store()._internal_kv_del(
                        self._prefix, del_by_prefix=True, namespace=_NAMESPACE
                    )
                finally:
                    self._is_connected = False

    def _fetch(self) -> None:
        store = _store()
        keys = (
            store._internal_kv_list(self._prefix, namespace=_NAMESPACE)
            if self._is_connected
            else ()
        )
        here = json.dumps(self._folder)[1:-1].encode()
        for key in keys:
            snapshot = store._internal_kv_get(key, namespace=_NAMESPACE)
            name = kinds.REMOTE_PREFIX + key.decode().rpartition("/")[2] + trace_file.SUFFIX
            file = trace_file.TraceFile(os.path.join(ledger.settings["folder"], name))
            file.finish(_UNPACKED.sub(lambda _: here, snapshot))


def _probes_sources() -> dict[str, bytes]:
    home, sources = os.path.dirname(os.path.dirname(__file__)), {}
    for folder, _, names in os.walk(home):
        for path in (os.path.join(folder, it) for it in names if it.endswith(".py")):
            with open(path, "rb") as file:
                sources[os.path.relpath(path, home)] = file.read()
    return sources

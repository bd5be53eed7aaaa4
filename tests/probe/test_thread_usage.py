"""Threads that wait for a core must not look like threads that wait for the GIL."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TWO_THREADS_ON_ONE_CORE = """
import hashlib, json, os, threading, time
from unstall.probe.usage import Threads
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
begun = threading.Event()
def work():
    while time.thread_time() < 0.8:
        hashlib.pbkdf2_hmac("sha256", b"key", b"salt", 20_000)
        if time.thread_time() > 0.2:
            begun.set()
usage, workers = Threads(), [threading.Thread(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
begun.wait()
usage.scan(0)
for worker in workers:
    worker.join()
time.sleep(0.05)
usage.scan(0)
print(json.dumps(usage.totals()))
"""


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's schedstat")
def test_threads_that_end_between_scans_still_count_as_having_waited():
    totals = json.loads(subprocess.check_output([sys.executable, "-c", TWO_THREADS_ON_ONE_CORE]))
    assert totals["queued_seconds"] > totals["cpu_seconds"] / 2

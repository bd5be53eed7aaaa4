"""Each job wastes its time on the line that names a cause. One that names none is honest work."""

import hashlib
import json
import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def work(amount=20_000):
    return hashlib.pbkdf2_hmac("sha256", b"key", b"salt", amount)


def one_request_at_a_time():
    reply = threading.Event()
    for _ in range(30):
        reply.wait(0.03)  # blocking-io input-wait
        work(5000)


def polled():
    results = queue.Queue()
    for _ in range(15):
        threading.Thread(target=results.put, args=(1,)).start()
        deadline = time.monotonic() + 0.001
        while results.empty() or time.monotonic() < deadline:
            time.sleep(0.06)  # contention
        results.get()


def process_per_item():
    for _ in range(130):
        subprocess.run([sys.executable, "-SI", "-c", "pass"], check=True)  # contention


def pool_per_round():
    for _ in range(40):
        with multiprocessing.Pool(2) as pool:  # contention
            pool.map(abs, range(4))


def tiny_tasks():
    with multiprocessing.Pool(2) as pool:
        return sum(pool.imap(abs, range(20_000)))  # contention


def log_rewritten_whole():
    history = []
    for step in range(900):
        history.append({"step": step, "losses": [it / (step + 1) for it in range(8)]})
        with open("history.json", "w") as file:
            file.write(json.dumps(history))  # quadratic-growth


def honest_pool():
    with multiprocessing.Pool(2) as pool:
        pool.map(work, range(300_000, 300_010))


def honest_threads():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(300_000, 300_010)))


def honest_single_wait():
    time.sleep(0.6)
    work(500_000)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

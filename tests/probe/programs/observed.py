"""Does all that a closer look could disturb, and prints what it saw. It needs only Python 3.7."""

import gc
import os
import signal
import sys
import threading
import time
import traceback
import weakref

events = []
late = [0]


class Touchy(list):
    """Records any of its code that runs, and the program runs none."""

    def __len__(self):
        events.append("len")
        return 0

    def __getattribute__(self, name):
        events.append(name)
        return super().__getattribute__(name)

    def __repr__(self):
        events.append("repr")
        return "touchy"

    def __hash__(self):
        events.append("hash")
        return 0


class Payload:
    def __init__(self):
        self.numbers = list(range(300))


def add_up(payload, touchy):
    return sum(it * it for it in payload.numbers) + (touchy is None)


def lifetimes():
    touchy = Touchy()
    for _ in range(15_000):
        payload = Payload()
        reference = weakref.ref(payload)
        add_up(payload, touchy)
        del payload
        late[0] += reference() is not None
        late[0] += sys.gettrace() is not None
    return late[0], events


def fail(depth):
    for number in range(2000):
        total = number * depth
    return fail(depth - 1) if depth else total / depth


def tracebacks():
    texts = set()
    for _ in range(600):
        try:
            fail(3)
        except ZeroDivisionError:
            texts.add(traceback.format_exc())
    return sorted(texts)


def own_tracer():
    lines = []

    def tracer(frame, event, argument):
        if frame.f_globals is globals():
            lines.append(event)
        return tracer

    for _ in range(400):
        for _ in range(20):
            add_up(Payload(), None)
        sys.settrace(tracer)
        add_up(Payload(), None)
        sys.settrace(None)
    return len(lines)


def signals():
    def interrupt(number, frame):
        raise TimeoutError

    def spin():
        # Python 3.13.0 leaves the jump of a loop that ends a `try` block out of that block.
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline:
            add_up(Payload(), None)

    signal.signal(signal.SIGALRM, interrupt)
    caught = 0
    for _ in range(40):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            spin()
        except TimeoutError:
            caught += 1
    return caught


def forks():
    statuses = set()
    for _ in range(12):
        for _ in range(600):
            add_up(Payload(), None)
        child = os.fork()
        if not child:
            os._exit(add_up(Payload(), None) % 100)
        statuses.add(os.waitpid(child, 0)[1])
    return statuses


def collections_in_threads():
    def churn():
        for _ in range(6000):
            cycle = [Payload()]
            cycle.append(cycle)
            add_up(cycle[0], None)

    gc.set_threshold(5)
    threads = [threading.Thread(target=churn) for _ in range(2)]
    for thread in threads:
        thread.start()
    churn()
    for thread in threads:
        thread.join()
    return gc.isenabled(), gc.get_threshold()[0]


for part in (lifetimes, tracebacks, own_tracer, signals, forks, collections_in_threads):
    print(part.__name__, part())

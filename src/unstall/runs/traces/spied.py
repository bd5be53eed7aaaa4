"""Turn py-spy's folded stacks into the processes of a trace."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from unstall.probe import kinds, places
from unstall.probe.stack_dump import IDLE_FILES
from unstall.runs.traces.model import Detail, Process, Site, Stretch
from unstall.runs.traces.places import Place, Stack

MOST_POINTS = 128
_SAMPLE = re.compile(r'(?s)(?:.*;|^)process (\d+):".*?";thread \((\w+)\)(?:: ([^;]*))?(.*) (\d+)')
_FRAME = re.compile(r";([^;]*?) \(([^;]*?)(?::(\d+))?\)(?=;|$)")
_INTERPRETER = re.compile(r".*/lib(?:64)?/python\d[\d.t]*/")
_INSTALLED = re.compile(r".*(?:(?:site|dist)-packages|/lib(?:64)?/python\d[\d.t]*)/|^<frozen |>$")
_WORKER_ENTRY = ("_bootstrap", os.path.join("multiprocessing", "process.py"))


@dataclass(slots=True)
class Watched:
    folder: str = ""
    memory: list[tuple[float, int]] = field(default_factory=list)


def processes_in(
    text: str, watched: Mapping[int, Watched], include: Sequence[str], interval: float
) -> Iterator[Process]:
    samples = defaultdict(list)
    for match in filter(None, map(_SAMPLE.fullmatch, text.splitlines())):
        pid, thread, name, stack, count = match.groups()
        frames = [Place(path, int(line or 0), it) for it, path, line in _FRAME.findall(stack)]
        samples[int(pid)].append(
            ("MainThread" if pid == thread else name or thread, frames, int(count))
        )
    roots = {it[0] for path in set(_paths(text)) if (it := _INTERPRETER.match(path))}
    libraries = sorted({*roots, *(it.rpartition("/lib")[0] + "/bin/" for it in roots)})
    for pid, own in samples.items():
        outside = watched.get(pid) or Watched()
        owners = places.Owners(outside.folder or os.sep, libraries, include)
        yield _process(pid, own, outside, owners, interval)


def _paths(text: str) -> Iterator[str]:
    return (path for _, path, _ in _FRAME.findall(text))


def _process(
    pid: int,
    samples: Sequence[tuple[str, list[Place], int]],
    outside: Watched,
    owners: places.Owners,
    interval: float,
) -> Process:
    threads = [thread for thread, _, _ in samples]
    main = "MainThread" if "MainThread" in threads else threads[0]
    functions: dict[str, int] = {}
    ways = defaultdict[tuple[str, str, Stack], Counter[tuple[int, ...]]](Counter)
    is_worker = False
    for thread, frames, count in samples:
        entries = [n for n, it in enumerate(frames) if _is_worker_entry(it)]
        is_worker |= bool(entries)
        own = frames[entries[-1] + 1 :] if entries else frames
        activity, stack, path = _read(own[::-1], owners, functions)
        if thread == main or (stack and not own[-1].path.endswith(IDLE_FILES)):
            ways[kinds.TIME if thread == main else kinds.THREAD_TIME, activity, stack][path] += (
                count
            )
    seconds = sum(count for thread, _, count in samples if thread == main) * interval
    points = outside.memory[:: len(outside.memory) // MOST_POINTS + 1]
    return Process(
        *(kinds.FORMAT_VERSION, 1, 1, pid, 0, "", None, is_worker, 0.0, seconds, "exit", "", ()),
        *(0, 0, owners.folder, tuple(owners.libraries), tuple(owners.included), ()),
        peak_memory=max((it for _, it in outside.memory), default=0),
        memory=tuple(points),
        faults={},
        steps=None,
        sites=tuple(_site(*key, paths, interval, seconds) for key, paths in ways.items()),
        functions=tuple(functions),
    )


def _is_worker_entry(frame: Place) -> bool:
    return frame.function.endswith(_WORKER_ENTRY[0]) and frame.path.endswith(_WORKER_ENTRY[1])


def _read(
    frames: Sequence[Place], owners: places.Owners, functions: dict[str, int]
) -> tuple[str, Stack, tuple[int, ...]]:
    """As the probe reads a stack, the innermost frame first."""
    stack: dict[tuple[str, int], Place] = {}
    path: list[int] = []
    activity = ""
    for frame in frames:
        name = frame.function.rpartition(".")[2]
        if owners[frame.path] != places.USER:
            module = _INSTALLED.sub("", frame.path).removesuffix(".py").replace("/", ".")
            module = module.removesuffix(".__init__")
            path.append(functions.setdefault(f"{module}:{name}", len(functions)))
            if not stack and activity != kinds.BACKWARD:
                activity = kinds.BACKWARD if name == "backward" else module.partition(".")[0]
        elif frame[:2] not in stack and len(stack) < places.MAX_DEPTH:
            stack[frame[:2]] = Place(owners.absolute(frame.path), max(frame.line, 1), name)
            path.append(-1)
    if any(it.function == "_find_and_load" for it in frames):
        return kinds.IMPORTING, tuple(stack.values()), ()
    return activity, tuple(stack.values()), tuple(path)


def _site(
    kind: str,
    activity: str,
    stack: Stack,
    paths: Counter[tuple[int, ...]],
    interval: float,
    end: float,
) -> Site:
    stretches = tuple(Stretch(path, (), count * interval) for path, count in paths.items())
    count = paths.total()
    figures = (count, 0, count * interval, 0, 0.0, end, 0, 0.0, 0)
    return Site(kind, Detail(activity), stack, *figures, stretches=stretches)

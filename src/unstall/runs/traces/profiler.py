"""Read a `torch.profiler` trace as a stream, and keep about twenty bytes of each event."""

from __future__ import annotations

import codecs
import gzip
import json
import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from itertools import count
from pathlib import Path
from typing import Any

import ijson
import numpy as np
from numpy.typing import NDArray

from unstall.frameworks import profiler_events as facts
from unstall.frameworks.profiler_events import Role
from unstall.runs.traces.reader import DamagedFile

Times = NDArray[np.float64]
"""In microseconds."""

_CHUNK = 1 << 17
_MOST_NAMES_REMEMBERED = 100_000
_LONGEST = 1e19
_CALL, _COPY = Role.CALL, Role.COPY
"""An enumeration's members are slow to look up."""
_GZIP = b"\x1f\x8b"
_EVENTS = "traceEvents"
_RANK_IN_NAME = re.compile(r"rank[-_]?(\d+)")
_INSTANCE = re.compile(r" at 0x[0-9a-fA-F]+|_?\d+$")
_NO_NUMBER = re.compile(r": ?-?(?:inf|nan|Infinity|NaN)(?=\s*[,}])")
"""JSON has none of these, but a rate over no time is written so."""
_NUMBERED = ("<built-in", facts.STEP, facts.MODULE_CALL)


@dataclass(frozen=True, slots=True)
class Events:
    """A column for each field, in the file's order."""

    start: Times
    length: NDArray[np.float32]
    name: NDArray[np.uint32]
    role: NDArray[np.uint8]
    thread: NDArray[np.uint32]
    """Empty for the device's events."""
    link: NDArray[np.uint32]
    """Shared by a call and the device's events that it launched. Empty for other events."""

    def __len__(self) -> int:
        return len(self.start)

    @property
    def end(self) -> Times:
        return self.start + self.length


@dataclass(frozen=True, slots=True)
class Recording:
    path: Path
    rank: int | None
    names: list[str]
    host: Events
    calls: Events
    device: Events
    copied_bytes: Counter[int]
    """By the copy's name."""
    groups: dict[int, str]
    """For each kernel that is a collective, by its position: what it does, and among whom."""
    damage: str
    """Why the file could be read only in part."""

    def are_named(self, events: Events, pattern: Callable[[str], object]) -> NDArray[np.bool_]:
        return np.array([bool(pattern(it)) for it in self.names], dtype=bool)[events.name]


def read_recording(path: Path, on_bytes: Callable[[int], object] = int) -> Recording:
    """`on_bytes` hears how much of the file has been read."""
    collector, head, damage = _Collector(), _Head(), ""
    events = ijson.sendable_list()
    parser = None
    try:
        with path.open("rb") as file:
            for chunk in _chunks(file):
                if parser is None:
                    prefix = "item" if chunk.lstrip().startswith(b"[") else f"{_EVENTS}.item"
                    parser = ijson.items_coro(events, prefix, use_float=True)
                try:
                    parser.send(chunk)
                finally:
                    head.take(chunk)
                    collector.take(events)
                    events.clear()
                on_bytes(file.tell())
        if parser is None:
            raise DamagedFile("it is empty")
        parser.close()
    except (EOFError, zlib.error, gzip.BadGzipFile, ijson.JSONError):
        damage = "is cut short or damaged"
    except OSError as error:
        raise DamagedFile(f"it cannot be read: {error.strerror}") from None
    if not collector.names:
        is_cut = damage and head.has_events
        raise DamagedFile(
            f"it {damage} before its first event"
            if is_cut
            else "it holds no event of torch.profiler's"
        )
    in_name = _RANK_IN_NAME.search(path.name)
    rank = int(in_name[1]) if in_name and head.rank is None else head.rank
    return collector.recording(path, rank, damage)


def _chunks(file: BufferedReader) -> Iterator[bytes]:
    """In UTF-8. The profiler copies names into the file as they are, valid or not."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
    encoding = json.detect_encoding(stream.peek(4)[:4])
    pieces = iter(partial(stream.read1, _CHUNK), b"")
    rest = ""
    for piece in codecs.iterdecode(pieces, encoding, "replace"):
        whole, comma, end = piece.rpartition(",")
        text, rest = (rest + whole + comma, end) if comma else (rest + piece, "")
        yield _NO_NUMBER.sub(":null", text).encode()
    if rest:
        yield _NO_NUMBER.sub(":null", rest).encode()


class _Head:
    """The fields before the events. Parsing twice is cheap this far."""

    def __init__(self) -> None:
        self.rank: int | None = None
        self.has_events = False
        self._is_done = False
        self._tokens = ijson.sendable_list()
        self._parser = ijson.parse_coro(self._tokens, use_float=True)

    def take(self, chunk: bytes) -> None:
        if self._is_done:
            return
        try:
            self._parser.send(chunk)
        except ijson.JSONError:
            self._is_done = True
        for prefix, _, value in self._tokens:
            if prefix == "distributedInfo.rank" and isinstance(value, int):
                self.rank = value
            elif prefix in (_EVENTS, "item"):
                self.has_events = self._is_done = True
        self._tokens.clear()


class _Columns:
    def __init__(self) -> None:
        self.start, self.length, self.role = array("d"), array("f"), array("B")
        self.name, self.thread, self.link = array("I"), array("I"), array("I")

    def events(self) -> Events:
        columns = (self.start, self.length, self.name, self.role, self.thread, self.link)
        return Events(*map(np.asarray, columns))


class _Collector:
    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._numbers: dict[str, int] = {}
        self._collectives: set[int] = set()
        self._threads = defaultdict[object, int](count().__next__)
        self._host, self._calls, self._device = _Columns(), _Columns(), _Columns()
        self._copied_bytes: Counter[int] = Counter()
        self._groups: dict[int, str] = {}

    def take(self, events: list[Any]) -> None:
        role_of = facts.ROLE_OF_CATEGORY.get
        for event in events:
            try:
                role = role_of(event["cat"])
                if role is not None and event["ph"] == "X":
                    self._add(event, role)
            except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
                continue  # Metadata has no category, and an event that never ended no length.

    def _add(self, event: dict[str, Any], role: int) -> None:
        """All that can fail comes first, so that the columns stay equally long."""
        start, length, name = float(event["ts"]), float(event["dur"]), event["name"]
        if not (-_LONGEST < start < _LONGEST and 0 <= length < _LONGEST):
            return
        number = self._numbers.get(name) or self._number_for(name)
        if role < _CALL:
            columns = self._host
            columns.thread.append(self._threads[event.get("tid")])
        else:
            details = event.get("args") or {}
            link = int(details.get("correlation", 0)) & 0xFFFFFFFF
            columns = self._calls if role == _CALL else self._device
            if role == _CALL:
                columns.thread.append(self._threads[event.get("tid")])
            elif role == _COPY:
                self._copied_bytes[number] += int(details.get("bytes", 0))
            elif number in self._collectives:
                group = (str(details[it]) for it in facts.GROUP_FIELDS if it in details)
                self._groups[len(columns.start)] = " ".join(group) or name
            columns.link.append(link)
        columns.start.append(start)
        columns.length.append(length)
        columns.name.append(number)
        columns.role.append(role)

    def _number_for(self, name: str) -> int:
        """Layers of one class share a name, as do the methods of different objects."""
        plain = _INSTANCE.sub("", name) if name.startswith(_NUMBERED) else name
        number = self.names.setdefault(plain, len(self.names))
        if facts.COLLECTIVE_KERNEL.match(name):
            self._collectives.add(number)
        if len(self._numbers) > _MOST_NAMES_REMEMBERED:
            self._numbers.clear()
        self._numbers[name] = number
        return number

    def recording(self, path: Path, rank: int | None, damage: str) -> Recording:
        host, calls, device = (it.events() for it in (self._host, self._calls, self._device))
        names = list(self.names)
        return Recording(
            path, rank, names, host, calls, device, self._copied_bytes, self._groups, damage
        )

"""A launch's own record, and its copies of the user's files as they ran."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from unstall.errors import UsageError
from unstall.probe import kinds
from unstall.runs.launch.cells import CellRun, in_notebook, in_session, recorded_cells
from unstall.runs.traces.model import LAUNCH_FILE, SESSION, SOURCES_FOLDER, Launch
from unstall.runs.traces.reader import DamagedFile, code_in, read_process
from unstall.source.read import Unreadable
from unstall.writing import write_whole

_FIRST_LOOK = 1.0
_LONGEST_BETWEEN_LOOKS = 20.0
_CHANGED = -1
"""A checksum that no file has."""
_SECRET_NAME = r"[-\w.]*(?:token|secret|password|passwd|credentials?|api[-_]?key|access[-_]?key)"
_SECRET = re.compile(rf"^({_SECRET_NAME}=).+|(://)[^/@\s]+(?=@)", re.IGNORECASE | re.DOTALL)


class Record:
    """Files are copied when first seen, as a long job's are often edited meanwhile."""

    def __init__(
        self, traces: Path, root: Path, command: Sequence[str], notebook: Path | None = None
    ) -> None:
        self.folder = _new_folder(traces)
        self.root = root
        self.launch = Launch(
            kinds.FORMAT_VERSION,
            socket.gethostname(),
            str(root),
            time.time(),
            command=_without_secrets(command),
        )
        self._notebook = notebook and os.path.relpath(notebook, root)
        self._checksums: dict[str, int] = {}
        self._due = _FIRST_LOOK
        if self._notebook:
            self._keep(self._notebook, self.launch.started)

    def update(self, **fields: Any) -> None:
        self.launch = replace(self.launch, checksums=dict(self._checksums), **fields)
        # The program may have filled the disk or removed the folder; reading the trace will say so.
        with suppress(OSError):
            self._write(LAUNCH_FILE, msgspec.json.encode(self.launch) + b"\n")

    def _write(self, name: str, content: bytes) -> None:
        if self.folder.is_dir():
            write_whole(self.folder / name, content, durable=False)

    def note_commit(self) -> None:
        command = ["git", "--no-optional-locks", "status", "--porcelain=2", "--branch", "-uno"]
        with suppress(OSError, subprocess.TimeoutExpired):
            status = subprocess.run(
                command, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
            ).stdout
            if commit := re.search(rb"branch\.oid ([0-9a-f]{12})", status):
                is_changed = re.search(rb"(?m)^[12u] ", status)
                self.update(commit=commit[1].decode() + (", with changes" if is_changed else ""))

    def poll(self, files: list[Path]) -> None:
        age = time.time() - self.launch.started
        if age >= self._due:
            self._due = age + min(age, _LONGEST_BETWEEN_LOOKS)
            self.keep_sources(files)

    def keep_sources(self, files: Iterable[Path], cells: Sequence[CellRun] = ()) -> None:
        places = self._place_cells([*recorded_cells(self.folder), *cells])
        for path in files:
            with suppress(DamagedFile):
                process = read_process(path)
                for source in {it.path for site in process.sites for it in site.stack}:
                    if source not in places and not source.startswith("<"):
                        self._keep(os.path.relpath(source, self.root), process.started)
        self.update(cells=places)

    def _place_cells(self, cells: Sequence[CellRun]) -> dict[str, tuple[str, int]]:
        places: dict[str, tuple[str, int]] = {}
        if self._notebook:
            with suppress(OSError, Unreadable):
                kept = self.folder / SOURCES_FOLDER / str(self._checksums[self._notebook])
                places = in_notebook(cells, self._notebook, kept.read_bytes())
        if others := [it for it in cells if it.filename not in places]:
            content, in_order = in_session(others)
            self._store(SESSION, content)
            places |= in_order
        return places

    def _keep(self, path: str, running_since: float) -> None:
        if path not in self._checksums:
            self._checksums[path] = 0
            with suppress(OSError, Unreadable):
                if running_since < (self.root / path).stat().st_mtime <= time.time():
                    self._checksums[path] = _CHANGED
                else:
                    self._store(path, code_in(self.root / path))

    def _store(self, path: str, content: bytes) -> None:
        self._checksums[path] = zlib.crc32(content)
        with suppress(OSError):
            self._write(f"{SOURCES_FOLDER}/{self._checksums[path]}", content)


def _new_folder(traces: Path) -> Path:
    folder = traces.absolute() / f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S-%f}-{os.getpid()}"
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise UsageError(f"cannot record a trace in {traces}: {error.strerror}") from None
    return folder


def _without_secrets(command: Sequence[str]) -> tuple[str, ...]:
    """A report is sent on. Bytes that are no text are spelled out, so that JSON can hold them."""
    words = [it.encode(errors="backslashreplace").decode() for it in command]
    return tuple(
        "***"
        if before.startswith("-") and re.fullmatch(_SECRET_NAME, before, re.IGNORECASE)
        else _SECRET.sub(r"\1\2***", word)
        for before, word in zip(["", *words], words, strict=False)
    )

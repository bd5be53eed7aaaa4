"""Where runs are kept when the user names no folder."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from unstall.errors import UsageError
from unstall.writing import write_whole

RUNS_FOLDER = Path(".unstall", "runs")


def prepared_runs_folder() -> Path:
    with suppress(OSError):  # Launching reports a folder that cannot be written.
        RUNS_FOLDER.mkdir(parents=True, exist_ok=True)
        if not (ignore := RUNS_FOLDER.parent / ".gitignore").exists():
            write_whole(ignore, b"*\n")
    return RUNS_FOLDER


def newest_run() -> Path:
    """A run's folder is named for the time at which it began."""
    runs = sorted(path for path in RUNS_FOLDER.glob("*") if path.is_dir())
    if not runs:
        raise UsageError(f"no run is recorded in {RUNS_FOLDER}; `unstall run SCRIPT` records one")
    return runs[-1]

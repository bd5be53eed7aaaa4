"""`unstall attach`: watch a job that is already running."""

import sys
from typing import Annotated

import typer

from unstall.cli.output import (
    IgnoreOption,
    MinImpactOption,
    OutputFileOption,
    RunFormat,
    RunFormatOption,
    SelectOption,
)
from unstall.cli.report import settings_for, show
from unstall.cli.run import IncludeOption, TraceOption, included
from unstall.errors import UsageError
from unstall.runs.diagnose.reporting import diagnose
from unstall.runs.launch.attaching import attach
from unstall.runs.launch.history import prepared_runs_folder
from unstall.runs.launch.job import as_owned
from unstall.runs.traces.reader import read_trace


def command(
    pid: Annotated[int, typer.Argument(metavar="PID", min=1, show_default=False)],
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Watch for this long. The job goes on.")
    ] = 10,
    trace: TraceOption = None,
    include: IncludeOption = None,
    output_format: RunFormatOption = RunFormat.FULL,
    output_file: OutputFileOption = None,
    select: SelectOption = None,
    ignore: IgnoreOption = None,
    min_impact: MinImpactOption = None,
) -> int:
    """Say where the time of a running job and its children goes. Ctrl-C ends the watch early."""
    if not timeout > 0:
        raise UsageError(f"--timeout must be more than 0 seconds, not {timeout:g}")
    settings = settings_for(select, ignore, min_impact)
    owned = as_owned(map(included, include or ()))
    if sys.stderr.isatty():
        print(f"Watching process {pid} for {timeout:g} s...", file=sys.stderr)
    folder = attach(pid, timeout, trace or prepared_runs_folder(), owned)
    return show(
        diagnose(read_trace(folder), settings, "attach"), settings, output_format, output_file
    )

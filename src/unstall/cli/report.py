"""`unstall report`: render a recorded run, or compare it with an older one."""

from pathlib import Path
from typing import Annotated

import typer

from unstall.cli.output import (
    IgnoreOption,
    MinImpact,
    MinImpactOption,
    OutputFileOption,
    OutputFormat,
    OutputFormatOption,
    SelectOption,
    present,
)
from unstall.cli.progress import TRACE_BYTES, progress_on_terminal
from unstall.errors import UsageError
from unstall.report import Report
from unstall.runs.launch.history import newest_run
from unstall.runs.traces.reader import profiler_files, read_trace
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection, selectors


def command(
    trace: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TRACE]",
            help="A run's folder, or a trace of torch.profiler's, or a folder with one of those "
            "for each rank.  [default: the newest run]",
        ),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD", help="Exit 1 only if a count per step has grown since this run."
        ),
    ] = None,
    output_format: OutputFormatOption = OutputFormat.FULL,
    output_file: OutputFileOption = None,
    select: SelectOption = None,
    ignore: IgnoreOption = None,
    min_impact: MinImpactOption = None,
) -> int:
    """Render a recorded run, or say from torch.profiler's trace why a GPU was idle.

    The traces of several machines or ranks, in one folder, make one report.
    """
    from unstall.runs.diagnose.comparison import compare, with_comparison
    from unstall.runs.diagnose.reporting import diagnose
    from unstall.runs.diagnose.source_lines import SourceLines

    settings = settings_for(select, ignore, min_impact)
    if against is not None and any(map(profiler_files, filter(None, (trace, against)))):
        raise UsageError("--against compares runs of `unstall run`, not torch.profiler's traces")
    if trace is not None and (files := profiler_files(trace)):
        from unstall.runs.diagnose.device.reporting import diagnose_device

        with progress_on_terminal(unit=TRACE_BYTES) as progress:
            report = diagnose_device(files, settings, progress)
        return show(report, settings, output_format, output_file)
    recorded = read_trace(trace or newest_run())
    comparison = None if against is None else compare(read_trace(against), recorded)
    report = diagnose(recorded, settings, "report")
    if comparison is None:
        return show(report, settings, output_format, output_file)
    report = with_comparison(report, comparison, SourceLines(recorded))
    show(report, settings, output_format, output_file)
    return int(comparison.has_grown)


def settings_for(
    select: list[str] | None, ignore: list[str] | None, min_impact: MinImpact | None
) -> SettingsResolver:
    selection = Selection(selectors(select) if select else None, ignore=selectors(ignore or ()))
    least = min_impact.impact if min_impact else None
    settings = SettingsResolver(selection=selection, min_impact=least)
    settings.in_directory(Path.cwd())  # A mistake in them should show before a long run, not after.
    return settings


def show(
    report: Report,
    settings: SettingsResolver,
    output_format: OutputFormat,
    output_file: Path | None,
    *,
    stderr: bool = False,
) -> int:
    from unstall.checking import hide_minor
    from unstall.mistakes import merged

    least = settings.in_directory(Path.cwd()).min_impact
    shown = merged(hide_minor(report, settings))
    return present(shown, output_format.value, output_file, least, stderr=stderr)

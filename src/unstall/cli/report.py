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
    RunFormat,
    RunFormatOption,
    SelectOption,
    present,
)
from unstall.cli.progress import TRACE_BYTES, progress_on_terminal
from unstall.errors import UsageError
from unstall.report import Flame, Report
from unstall.runs.launch.history import newest_run
from unstall.runs.traces.reader import profiler_files, read_trace
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection, selectors


def _share(percentage: str) -> float:
    share = float(percentage.removesuffix("%")) / 100
    if not share >= 0:
        raise ValueError
    return share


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
            metavar="OLD", help="Compare with this run. Exit 1 only if a count per step has grown."
        ),
    ] = None,
    max_slowdown: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            parser=_share,
            help="With --against, exit 1 if it is this much slower.",
        ),
    ] = None,
    max_memory_growth: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            parser=_share,
            help="With --against, exit 1 if its peak is this much higher.",
        ),
    ] = None,
    output_format: RunFormatOption = RunFormat.FULL,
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
    from unstall.runs.diagnose.slowdown import Limits, slowdown, with_slowdown
    from unstall.runs.diagnose.source_lines import SourceLines

    settings = settings_for(select, ignore, min_impact)
    limits = Limits(max_slowdown, max_memory_growth)
    if against is None and limits != Limits():
        raise UsageError("a limit on the slowdown or on the memory's growth needs --against OLD")
    if against is not None and any(map(profiler_files, filter(None, (trace, against)))):
        raise UsageError("--against compares runs of `unstall run`, not torch.profiler's traces")
    if trace is not None and (files := profiler_files(trace)):
        from unstall.runs.diagnose.device.reporting import diagnose_device

        with progress_on_terminal(unit=TRACE_BYTES) as progress:
            report = diagnose_device(files, settings, progress)
        return show(report, settings, output_format, output_file)
    recorded = read_trace(trace or newest_run())
    old = None if against is None else read_trace(against)
    comparison = None if old is None else compare(old, recorded)
    report = diagnose(recorded, settings, "report")
    if old is None or comparison is None:
        return show(report, settings, output_format, output_file)
    change = slowdown(old, recorded, limits)
    if limits != Limits() and not change.times:
        raise UsageError("runs under --stand-in, and those of `attach`, have no times to limit")
    report = with_comparison(report, comparison, SourceLines(recorded))
    is_drawn = output_format is RunFormat.HTML
    report = with_slowdown(report, change, diagnose(old, settings) if is_drawn else Report("run"))
    show(report, settings, output_format, output_file)
    return int(comparison.has_grown or bool(change.excesses))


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
    output_format: RunFormat | OutputFormat,
    output_file: Path | None,
    *,
    stderr: bool = False,
) -> int:
    from unstall.checking import hide_minor
    from unstall.mistakes import merged

    is_export = output_format in (RunFormat.SPEEDSCOPE, RunFormat.PERFETTO)
    if is_export and not any(isinstance(it, Flame) for it in report.sections):
        raise UsageError(f"there are no sampled calls to export for {output_format.value}")
    least = settings.in_directory(Path.cwd()).min_impact
    shown = merged(hide_minor(report, settings))
    return present(shown, output_format.value, output_file, least, stderr=stderr)

"""`unstall check`."""

import gc
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from unstall import checking
from unstall.cli import output
from unstall.cli.destinations import require_writable
from unstall.cli.output import (
    IgnoreOption,
    MinImpactOption,
    OutputFileOption,
    OutputFormat,
    OutputFormatOption,
    SelectOption,
)
from unstall.cli.progress import progress_on_terminal
from unstall.errors import UsageError
from unstall.mistakes import merged
from unstall.render.plain_text import printable
from unstall.render.wording import plural
from unstall.report import Report
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection, selectors
from unstall.source.paths import relative

_STDIN = "-"
_FORMATS_WITH_STATISTICS = (OutputFormat.FULL, OutputFormat.CONCISE, OutputFormat.JSON)


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Files or directories, or - for standard input.  [default: .]",
            show_default=False,
        ),
    ] = None,
    select: SelectOption = None,
    extend_select: Annotated[
        list[str] | None,
        typer.Option(
            "--extend-select",
            metavar="RULES",
            autocompletion=output.complete_rule,
            help="Report these rules as well as those in the settings.",
        ),
    ] = None,
    ignore: IgnoreOption = None,
    min_impact: MinImpactOption = None,
    output_format: OutputFormatOption = OutputFormat.FULL,
    output_file: OutputFileOption = None,
    fix: Annotated[bool, typer.Option("--fix", help="Apply the safe fixes.")] = False,
    unsafe_fixes: Annotated[
        bool, typer.Option("--unsafe-fixes", help="Include fixes that may change the results.")
    ] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print the fixes as a patch, and change no file.")
    ] = False,
    exit_non_zero_on_fix: Annotated[
        bool, typer.Option("--exit-non-zero-on-fix", help="Exit 1 if --fix changed a file.")
    ] = False,
    statistics: Annotated[
        bool, typer.Option("--statistics", help="Count the findings of each rule.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print the findings and nothing else.")
    ] = False,
    exit_zero: Annotated[
        bool, typer.Option("--exit-zero", help="Exit 0 even if there are findings.")
    ] = False,
    baseline: Annotated[
        Path | None,
        typer.Option("--baseline", metavar="FILE", help="Leave out the findings recorded here."),
    ] = None,
    write_baseline: Annotated[
        bool, typer.Option("--write-baseline", help="Record the findings in the --baseline file.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help="Use only this settings file.")
    ] = None,
    isolated: Annotated[bool, typer.Option("--isolated", help="Use no settings file.")] = False,
    force_exclude: Annotated[
        bool, typer.Option("--force-exclude", help="Apply exclusions to named paths too.")
    ] = False,
    stdin_filename: Annotated[
        Path | None,
        typer.Option(
            "--stdin-filename", metavar="FILE", help="Read standard input in place of this file."
        ),
    ] = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", "-n", help="Neither read nor write the cache.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, metavar="N", help="Processes to use.  [default: one per core]"
        ),
    ] = None,
    show_files: Annotated[
        bool, typer.Option("--show-files", help="List the files to be checked, and stop.")
    ] = False,
    show_settings: Annotated[
        bool, typer.Option("--show-settings", help="Show the first path's settings, and stop.")
    ] = False,
) -> int:
    """Read code and report what will keep it waiting. Nothing is imported or run.

    Exits 0 with no findings to show, 1 with some, and 2 on an error.
    """
    if write_baseline and (fix or diff):
        raise UsageError("--write-baseline cannot be combined with --fix or --diff")
    if statistics and output_format not in _FORMATS_WITH_STATISTICS:
        raise UsageError(f"--statistics has no {output_format.value} form; use full or json")
    settings = SettingsResolver(
        config=config,
        isolated=isolated,
        selection=Selection(
            selectors(select) if select else None,
            selectors(extend_select or ()),
            selectors(ignore or ()),
        ),
        min_impact=min_impact.impact if min_impact else None,
    )
    names, contents = _inputs(paths or [], stdin_filename)
    plan = checking.plan(names, settings, force_exclude=force_exclude, contents=contents)
    first = checking.absolute(names[0])
    first_settings = settings.in_directory(first if os.path.isdir(first) else first.parent)
    if show_settings:
        from unstall.settings.describe import describe

        output.write(describe(first_settings), output_file)
        return 0
    if show_files:
        listing = "".join(f"{printable(relative(path))}\n" for path in plan.focus)
        output.write(listing, output_file)
        return 0

    if baseline is None and first_settings.baseline:
        baseline = Path(relative(first_settings.baseline))
    known = None
    if write_baseline:
        if baseline is None:
            raise UsageError("--write-baseline needs --baseline FILE or the setting `baseline`")
        require_writable(baseline)
    elif baseline is not None:
        from unstall.baseline import Baseline, Coverage

        known = Baseline(baseline, Coverage(names, plan))
    gc.disable()  # what the analysis builds stays until the process ends
    with progress_on_terminal(quiet=quiet) as progress:
        checker = checking.Checker(plan, cache=not no_cache, jobs=jobs, progress=progress)

    def analyse(contents: Mapping[Path, bytes]) -> Report:
        checker.use(contents)
        return checker.report()

    def shown(contents: Mapping[Path, bytes]) -> Report:
        report = analyse(contents)
        if known is not None:
            report = known.subtract(report, contents)
        return checking.hide_minor(report, settings)

    if baseline is not None and write_baseline:
        return _write_baseline(analyse(contents), baseline, names, plan, quiet=quiet)
    least_code = 0
    if fix or diff:
        from unstall.cli import fixing

        check = fixing.Check(shown, checker.known)
        if diff:
            code = fixing.show_diff(plan, check, output_file, unsafe=unsafe_fixes, quiet=quiet)
            return 0 if exit_zero and code == 1 else code
        fixed = fixing.fix(plan, check, unsafe=unsafe_fixes, quiet=quiet)
        report, contents = fixed.report, dict(fixed.contents)
        least_code = int(exit_non_zero_on_fix and fixed.count > 0) if fixed.is_complete else 2
    else:
        report = checker.with_fixes(shown(contents))

    report = merged(report)
    layout: str = output_format.value
    if statistics:
        report, layout = _with_statistics(report, output_format)
    code = output.present(
        report,
        layout,
        output_file,
        first_settings.min_impact,
        stderr=fix and bool(plan.contents),
        quiet=quiet,
        contents=contents,
    )
    code = max(code, least_code)
    return 0 if exit_zero and code == 1 else code


def _inputs(paths: list[str], stdin_filename: Path | None) -> tuple[list[str], dict[Path, bytes]]:
    """The names to check, and the content of the one that standard input stands for."""
    if _STDIN not in paths and stdin_filename is None:
        return paths or [os.curdir], {}
    if any(path != _STDIN for path in paths):
        raise UsageError("standard input cannot be checked together with other paths")
    if stdin_filename is not None and os.path.isdir(stdin_filename):
        raise UsageError(
            f"--stdin-filename needs a file's name, but {stdin_filename} is a directory"
        )
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    name = str(stdin_filename or _STDIN)
    return [name], {checking.absolute(name): sys.stdin.buffer.read()}


def _write_baseline(
    report: Report, file: Path, names: list[str], plan: checking.Plan, *, quiet: bool
) -> int:
    from unstall.baseline import Coverage, rewritten

    if output.exit_code(report) == 2:
        output.warn_of_internal_errors(report)
        raise UsageError(f"{file} was not written, because some files could not be analysed")
    new = rewritten(file, report, plan.contents, Coverage(names, plan))
    output.write(new.text, file)
    if new.warning:
        print(printable(f"warning: {new.warning}"), file=sys.stderr)
    if not quiet:
        lines = [f"warning: skipped {it.path}: {it.reason}" for it in report.skipped]
        kept = f", and kept {new.kept} that this check did not cover" if new.kept else ""
        lines.append(f"Recorded {plural(len(report.findings), 'finding')} in {file}{kept}.")
        output.write("".join(f"{printable(line)}\n" for line in lines))
    return 0


def _with_statistics(report: Report, output_format: OutputFormat) -> tuple[Report, str]:
    from unstall.render.statistics import counts

    if output_format is OutputFormat.JSON:
        return replace(report, data={"statistics": counts(report)}), "json"
    return report, "statistics"

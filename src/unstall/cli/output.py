"""The options that every command with findings shares, and the one way a report goes out.

    def command(
        output_format: OutputFormatOption = OutputFormat.FULL,
        output_file: OutputFileOption = None,
        select: SelectOption = None,
        ignore: IgnoreOption = None,
        min_impact: MinImpactOption = None,
    ) -> int:
        return emit(report, output_format, output_file, select, ignore, min_impact)

Rule names and the output file are checked as the options are parsed, before any long work.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from unstall.cli.destinations import checked_destination
from unstall.errors import UsageError
from unstall.finding import Impact
from unstall.render import TERMINAL_LAYOUTS, render
from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable
from unstall.report import Report
from unstall.rules.catalog import RULE_NAMES
from unstall.settings.selection import Selection, narrow, selectors
from unstall.writing import NotWritten, write_whole

DEFAULT_MIN_IMPACT: Impact = "medium"


class OutputFormat(str, Enum):
    FULL = "full"
    CONCISE = "concise"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    MARKDOWN = "markdown"
    HTML = "html"


class RunFormat(str, Enum):
    """A run can also be exported for other viewers."""

    FULL = "full"
    CONCISE = "concise"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    MARKDOWN = "markdown"
    HTML = "html"
    SPEEDSCOPE = "speedscope"
    PERFETTO = "perfetto"


class MinImpact(str, Enum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def impact(self) -> Impact:
        return self.value


def complete_rule(incomplete: str) -> list[str]:
    listed, comma, last = incomplete.rpartition(",")
    return [listed + comma + name for name in RULE_NAMES if name.startswith(last)]


def known_rules(values: list[str] | None) -> list[str]:
    selectors(values or ())
    # Older typer releases fail on None from a list option's callback. An empty list becomes None.
    return values or []


OutputFormatOption = Annotated[
    OutputFormat, typer.Option("--output-format", help="How to present the findings.")
]
RunFormatOption = Annotated[
    RunFormat, typer.Option("--output-format", help="How to present the run.")
]
OutputFileOption = Annotated[
    Path | None,
    typer.Option(
        "--output-file",
        "-o",
        metavar="FILE",
        callback=checked_destination,
        help="Write the report here.",
    ),
]
SelectOption = Annotated[
    list[str] | None,
    typer.Option(
        "--select",
        metavar="RULES",
        callback=known_rules,
        autocompletion=complete_rule,
        help="Report only these rules: names or prefixes, separated by commas.",
    ),
]
IgnoreOption = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore",
        metavar="RULES",
        callback=known_rules,
        autocompletion=complete_rule,
        help="Do not report these rules.",
    ),
]
MinImpactOption = Annotated[
    MinImpact | None,
    typer.Option("--min-impact", help="Hide findings below this impact.  [default: medium]"),
]


def filtered(
    report: Report,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    min_impact: MinImpact | None = None,
) -> Report:
    """The report as `emit` would show it."""
    selection = Selection(selectors(select) if select else None, ignore=selectors(ignore or ()))
    least = min_impact.impact if min_impact else DEFAULT_MIN_IMPACT
    return narrow(report, selection.apply(RULE_NAMES), least)


def emit(
    report: Report,
    output_format: OutputFormat = OutputFormat.FULL,
    output_file: Path | None = None,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    min_impact: MinImpact | None = None,
    *,
    stderr: bool = False,
    quiet: bool = False,
    contents: Mapping[Path, bytes] | None = None,
) -> int:
    """Filters, renders and writes a report, and returns the exit code that it calls for.

    Without an output file it goes to standard output, or to standard error with `stderr`.
    `contents` gives, by absolute path, the bytes of files that differ from those on disk.
    """
    return present(
        filtered(report, select, ignore, min_impact),
        output_format.value,
        output_file,
        min_impact.impact if min_impact else DEFAULT_MIN_IMPACT,
        stderr=stderr,
        quiet=quiet,
        contents=contents,
    )


def present(
    report: Report,
    layout: str,
    output_file: Path | None,
    min_impact: Impact,
    *,
    stderr: bool = False,
    quiet: bool = False,
    contents: Mapping[Path, bytes] | None = None,
) -> int:
    """`emit` for a report that is filtered already. `layout` names a module of `unstall.render`."""
    stream = sys.stderr if stderr else sys.stdout
    color = output_file is None and wants_color(stream)
    text = render(report, layout, RenderOptions(color, quiet, min_impact, contents or {}))
    write(text, output_file, stream, utf8=layout not in TERMINAL_LAYOUTS)
    if output_file is not None or layout not in TERMINAL_LAYOUTS:
        warn_of_internal_errors(report)
    return exit_code(report)


def exit_code(report: Report) -> int:
    if any(skipped.internal_error for skipped in report.skipped):
        return 2
    return 1 if report.findings else 0


def warn_of_internal_errors(report: Report) -> None:
    """Exit 2 needs its reason in view, also when the report goes to a file or a program."""
    for skipped in report.skipped:
        if skipped.internal_error:
            print(printable(f"unstall: error: {skipped.path}: {skipped.reason}"), file=sys.stderr)


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def save(file: Path, content: bytes) -> None:
    try:
        write_whole(file, content)
    except NotWritten as reason:
        raise UsageError(f"cannot write {file}: {reason}") from None


def write(
    text: str, output_file: Path | None = None, stream: TextIO | None = None, *, utf8: bool = False
) -> None:
    """Writes to the file, or else the stream. `utf8` overrides the stream's own encoding."""
    if output_file is not None:
        return save(output_file, text.encode(errors="backslashreplace"))
    stream = stream or sys.stdout
    encoding = "utf-8" if utf8 else stream.encoding or "utf-8"
    data = text.encode(encoding, errors="backslashreplace")
    try:
        stream.flush()
        if hasattr(stream, "buffer"):
            stream.buffer.write(data)
        else:
            stream.write(data.decode(encoding))
        stream.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python flushes again at exit, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    except OSError as error:
        raise UsageError(f"cannot write the report: {error.strerror}") from None

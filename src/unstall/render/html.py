"""One self-contained page: no script, and nothing fetched."""

from __future__ import annotations

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from unstall._version import __version__
from unstall.render import plot, timeline, wording
from unstall.render.excerpts import Excerpts
from unstall.render.flame import pruned
from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable, printable_code, printable_lines, split_code_spans
from unstall.render.text_sections import diff_line_kind
from unstall.report import Report

MAX_FINDINGS = 500
"""Keeps the page quick to open. It says how many more there are."""


def render(report: Report, options: RenderOptions) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_shown,
    )
    environment.globals.update(
        diff_line_kind=diff_line_kind,
        kind_of=lambda section: type(section).__name__,
        plot=plot,
        printable_code=printable_code,
        pruned=pruned,
        printable_lines=printable_lines,
        split_code_spans=split_code_spans,
        timeline=timeline,
        wording=wording,
    )
    return environment.get_template("report.html").render(
        report=report,
        findings=report.findings[:MAX_FINDINGS],
        sections=[(type(section).__name__, section) for section in report.sections],
        summary=wording.summary(report, options.min_impact),
        excerpts=Excerpts(options.contents),
        version=__version__,
    )


def _shown(value: object) -> object:
    # A macro's output is a subclass of str, and is markup already.
    return printable(value) if type(value) is str else value

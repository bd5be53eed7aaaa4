"""What the two terminal formats share: colours, and the lines that close a report."""

from __future__ import annotations

from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable
from unstall.render.wording import summary
from unstall.report import Report

_ANSI_CODES = {
    "high": "1;31",
    "medium": "1;33",
    "low": "1;36",
    "error": "1;31",
    "warning": "1;33",
    "bold": "1",
    "faint": "2",
    "gutter": "1;34",
    "bar": "34",
    "added": "32",
    "removed": "31",
}


class Painter:
    """Writes colour codes directly: importing a terminal library would double the start-up."""

    def __init__(self, color: bool) -> None:
        self._color = color

    def __call__(self, text: str, style: str) -> str:
        """`text` must be printable already."""
        return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m" if self._color and text else text


def closing_lines(report: Report, options: RenderOptions) -> list[str]:
    paint = Painter(options.color)
    lines = []
    for skipped in report.skipped:
        label = "error" if skipped.internal_error else "warning"
        if skipped.internal_error or not options.quiet:
            text = printable(f"skipped {skipped.path}: {skipped.reason}")
            lines.append(f"{paint(label + ':', label)} {text}")
    if options.quiet:
        return lines
    lines += [f"{paint('warning:', 'warning')} {printable(text)}" for text in report.warnings]
    return [*lines, summary(report, options.min_impact)]

"""One line for each finding, in the form that editors and `grep` understand."""

from __future__ import annotations

from unstall.finding import Finding
from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable, printable_lines
from unstall.render.terminal import Painter, closing_lines
from unstall.render.wording import measurements, place
from unstall.report import Note, Report


def render(report: Report, options: RenderOptions) -> str:
    paint = Painter(options.color)
    lines = [_finding_line(finding, paint) for finding in report.findings]
    for section in report.sections:
        if isinstance(section, Note) and not options.quiet:
            lines += printable_lines(section.text)
    return "".join(f"{line}\n" for line in (*lines, *closing_lines(report, options)))


def _finding_line(finding: Finding, paint: Painter) -> str:
    words = [
        paint(printable(place(finding)), "bold") + ":",
        paint(f"{finding.rule} [{finding.impact}]", finding.impact),
    ]
    if finding.fix:
        words.append("[*]")
    words.append(printable(finding.message))
    remarks = measurements(finding.measured)
    if finding.verdict:
        remarks.append(f"verdict: {finding.verdict}")
    if remarks:
        words.append(f"({', '.join(remarks)})")
    return " ".join(words)

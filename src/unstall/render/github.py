"""Workflow commands that GitHub Actions shows as annotations on the changed lines."""

from __future__ import annotations

import os
from pathlib import Path

from unstall.finding import Finding
from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable
from unstall.render.wording import measurements, place, summary
from unstall.report import Report

_LEVELS = {"high": "error", "medium": "warning", "low": "notice"}


def render(report: Report, options: RenderOptions) -> str:
    lines = [_annotation(finding) for finding in report.findings]
    for skipped in report.skipped:
        level = "error" if skipped.internal_error else "warning"
        properties = {"title": "unstall", "file": _in_workspace(skipped.path)}
        lines.append(_command(level, properties, [f"skipped {skipped.path}: {skipped.reason}"]))
    if not options.quiet:
        lines += [_command("warning", {"title": "unstall"}, [text]) for text in report.warnings]
        lines.append(summary(report, options.min_impact))
    return "".join(f"{line}\n" for line in lines)


def _annotation(finding: Finding) -> str:
    properties = {"title": f"unstall ({finding.rule})", "file": _in_workspace(finding.path)}
    # A line within a cell is not a line of the notebook's file.
    if finding.cell is None:
        properties |= {"line": str(finding.line), "endLine": str(finding.end_line)}
        # GitHub takes columns only for an annotation on a single line.
        if finding.line == finding.end_line:
            properties["col"] = str(finding.column)
            properties["endColumn"] = str(finding.end_column or finding.column)
    message = [f"{place(finding)}: {finding.rule} {finding.message}"]
    message += [f"{hop.role}: {place(hop)} {hop.note}".rstrip() for hop in finding.chain]
    if figures := measurements(finding.measured):
        message.append(f"measured: {', '.join(figures)}")
    if finding.verdict:
        message.append(f"verdict: {finding.verdict}")
    message.append(f"help: {finding.help}")
    return _command(_LEVELS[finding.impact], properties, message)


def _in_workspace(path: str) -> str:
    """GitHub reads paths from the top of the checkout, whichever directory the step ran in."""
    workspace = os.environ.get("GITHUB_WORKSPACE")
    absolute = Path(os.path.abspath(path))
    if workspace and absolute.is_relative_to(workspace):
        return absolute.relative_to(workspace).as_posix()
    return path


def _command(level: str, properties: dict[str, str], message: list[str]) -> str:
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{'%0A'.join(map(_escaped, message))}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")

"""SARIF 2.1.0, for code-scanning services. A finding's chain becomes a code flow."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from unstall._version import __version__
from unstall.finding import Finding, Hop
from unstall.render.json import dumps
from unstall.render.options import RenderOptions
from unstall.render.wording import measurements, place
from unstall.report import Report
from unstall.rules import catalog
from unstall.source.projects import nearest_with

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"high": "error", "medium": "warning", "low": "note"}
_Object = dict[str, object]


def render(report: Report, options: RenderOptions) -> str:
    rules = sorted({finding.rule for finding in report.findings})
    driver = {"name": "unstall", "version": __version__, "rules": [_rule(rule) for rule in rules]}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [_invocation(report)],
        "results": [_result(finding, rules.index(finding.rule)) for finding in report.findings],
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: str) -> _Object:
    page = catalog.page(rule)
    return {
        "id": rule,
        "shortDescription": {"text": catalog.summary(rule)},
        "help": {"text": page, "markdown": page},
        "properties": {"tags": ["performance"]},
    }


def _invocation(report: Report) -> _Object:
    notifications: list[_Object] = [
        {
            "level": "error" if skipped.internal_error else "warning",
            "message": _message(f"skipped {skipped.path}: {skipped.reason}"),
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(skipped.path)}}}],
        }
        for skipped in report.skipped
    ]
    notifications += [{"level": "warning", "message": _message(it)} for it in report.warnings]
    return {
        "executionSuccessful": not any(skipped.internal_error for skipped in report.skipped),
        "toolExecutionNotifications": notifications,
    }


def _result(finding: Finding, rule_index: int) -> _Object:
    text = finding.message if finding.cell is None else f"{place(finding)}: {finding.message}"
    if figures := measurements(finding.measured):
        text += f" ({', '.join(figures)})"
    properties = {name: getattr(finding, name) for name in ("cause", "fix", "measured", "verdict")}
    result: _Object = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.impact],
        "message": _message(f"{text}. Help: {finding.help}"),
        "locations": [_location(finding)],
        "properties": {"impact": finding.impact, **{k: v for k, v in properties.items() if v}},
    }
    if finding.chain:
        steps = [{"location": _step(hop)} for hop in finding.chain]
        steps.append({"location": {**_location(finding), "message": _message(finding.message)}})
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if finding.also:
        result["relatedLocations"] = [
            {"id": number, **_step(hop)} for number, hop in enumerate(finding.also, start=1)
        ]
    return result


def _step(hop: Hop) -> _Object:
    text = f"{hop.role}: {hop.note}" if hop.note else hop.role
    if hop.cell is not None:
        text += f" (cell {hop.cell}, line {hop.line})"
    return {**_location(hop), "message": _message(text)}


def _location(where: Finding | Hop) -> _Object:
    artifact = {"uri": _uri(where.path)}
    if where.cell is not None:
        # A region counts lines of the file, which in a notebook are lines of JSON.
        return {
            "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1}},
            "properties": {"cell": where.cell, "line": where.line},
        }
    region = {"startLine": max(where.line, 1), "endLine": max(where.end_line, where.line, 1)}
    if isinstance(where, Finding):
        region["startColumn"] = max(where.column, 1)
        if where.end_column:
            region["endColumn"] = where.end_column
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _uri(path: str) -> str:
    """From the root of the repository, where code scanning looks for it."""
    file = Path(os.path.abspath(path))
    roots = (nearest_with(start, (".git",)) for start in (Path.cwd(), file.parent))
    if root := next((it for it in roots if it and file.is_relative_to(it)), None):
        path = os.path.relpath(file, root)
    if os.path.isabs(path):
        return Path(path).as_uri()
    return quote(os.fsencode(path.replace(os.sep, "/")))


def _message(text: str) -> _Object:
    """In SARIF's plain text, `[a](b)` is a link unless its brackets are escaped."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text}

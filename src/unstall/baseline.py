"""A record of a project's known findings, so that a check fails only on new ones.

A finding is known by its rule, file, enclosing function and the text of its call. No line number
takes part, so the record survives edits around it.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from unstall.checking import absolute
from unstall.errors import UsageError
from unstall.finding import IMPACT_RANK, Finding, Impact
from unstall.report import Report
from unstall.source.paths import relative
from unstall.source.read import Source, Unreadable, decode, read_bytes

FORMAT_VERSION = 1
_MAX_CODE_LENGTH = 200
_LAYOUT = re.compile(r"\s+|\\$|(?<!\S)#[^'\"\n]*$", re.MULTILINE)


class _Entry(msgspec.Struct, frozen=True, order=True):
    path: str
    scope: str
    rule: str
    code: str
    impact: Impact

    @property
    def identity(self) -> tuple[str, ...]:
        return self.path, self.scope, self.rule, self.code


def dumps(findings: Sequence[Finding], file: Path, contents: Mapping[Path, bytes]) -> str:
    """The text of a baseline to be kept at `file`. It is sorted, so that it diffs well."""
    entries = msgspec.to_builtins(sorted(_entries(findings, file, contents)))
    return json.dumps({"version": FORMAT_VERSION, "findings": entries}, indent=2) + "\n"


class Baseline:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._entries = _read(file)

    def subtract(self, report: Report, contents: Mapping[Path, bytes]) -> Report:
        """Each entry excuses one finding, unless its impact has risen since."""
        allowances: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for entry in self._entries:
            allowances[entry.identity].append(IMPACT_RANK[entry.impact])
        new = []
        entries = _entries(report.findings, self._file, contents)
        for finding, entry in zip(report.findings, entries, strict=True):
            ranks = allowances[entry.identity]
            if enough := [rank for rank in ranks if rank >= IMPACT_RANK[finding.impact]]:
                ranks.remove(min(enough))
            else:
                new.append(finding)
        stats = {**report.stats, "baselined": len(report.findings) - len(new)}
        return replace(report, findings=tuple(new), stats=stats)


def _read(file: Path) -> list[_Entry]:
    try:
        document = json.loads(file.read_bytes())
    except FileNotFoundError:
        raise UsageError(f"the baseline {file} does not exist; --write-baseline makes it") from None
    except OSError as error:
        raise UsageError(f"cannot read the baseline {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the baseline {file} is not valid JSON: {error}") from None
    if not isinstance(document, dict) or "version" not in document:
        raise UsageError(f"{file} is not a baseline: it has no version")
    if document["version"] != FORMAT_VERSION:
        raise UsageError(
            f"the baseline {file} has version {document['version']}, and this unstall reads "
            f"version {FORMAT_VERSION}; upgrade unstall, or write the baseline again"
        )
    try:
        return msgspec.convert(document.get("findings"), list[_Entry])
    except msgspec.ValidationError as error:
        raise UsageError(f"{file} is not a baseline: {error}") from None


def _entries(
    findings: Sequence[Finding], file: Path, contents: Mapping[Path, bytes]
) -> list[_Entry]:
    """Paths start from the baseline's own directory, so the working directory does not matter."""
    sources = {name: _source(absolute(name), contents) for name in {it.path for it in findings}}
    return [
        _Entry(
            path=relative(absolute(finding.path), absolute(file).parent),
            scope=finding.scope,
            rule=finding.rule,
            code=_call_text(finding, sources[finding.path]),
            impact=finding.impact,
        )
        for finding in findings
    ]


def _source(path: Path, contents: Mapping[Path, bytes]) -> Source:
    try:
        return decode(path.name, contents[path] if path in contents else read_bytes(path))
    except Unreadable as reason:
        raise UsageError(f"{relative(path)} changed during the check: {reason}") from None


def _call_text(finding: Finding, source: Source) -> str:
    """Without what a formatter would change: spaces, comments, quotes and trailing commas."""
    lines = source.cell_lines(finding.cell)[finding.line - 1 : finding.end_line]
    if not lines:
        return ""
    if finding.end_column:
        lines[-1] = lines[-1][: finding.end_column - 1]
    lines[0] = lines[0][finding.column - 1 :]
    text = _LAYOUT.sub("", "\n".join(lines)).replace('"', "'")
    return re.sub(r",(?=[)\]}])", "", text)[:_MAX_CODE_LENGTH]

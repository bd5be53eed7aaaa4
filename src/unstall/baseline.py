"""A record of a project's known findings, so that a check fails only on new ones.

A finding is known by its rule, file, enclosing function and the text of its call. No line number
takes part, so the record survives edits around it.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from unstall.checking import Plan, absolute
from unstall.errors import UsageError
from unstall.finding import IMPACT_RANK, Finding, Impact
from unstall.render.wording import plural
from unstall.report import Report
from unstall.source.paths import relative
from unstall.source.read import Source, Unreadable, decode, read_bytes

FORMAT_VERSION = 1
_MAX_CODE_LENGTH = 200
_MOST_NAMED = 5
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


class Coverage:
    """What a check looked for. An entry outside that is neither stale nor dropped."""

    def __init__(self, names: Sequence[str], plan: Plan) -> None:
        self._named = list(map(absolute, names))
        self._settings = plan.settings

    def split(
        self, entries: Sequence[_Entry], file: Path, report: Report
    ) -> tuple[list[_Entry], list[_Entry]]:
        """Those within it, and the others."""
        skipped = {absolute(it.path) for it in report.skipped}
        sides: tuple[list[_Entry], list[_Entry]] = ([], [])
        for entry in entries:
            path = absolute(file.parent / entry.path)
            is_within = (
                any(map(path.is_relative_to, self._named))
                and path not in skipped
                and entry.rule in self._settings.for_path(path).rules
            )
            sides[not is_within].append(entry)
        return sides


class Rewritten(NamedTuple):
    text: str
    """It is sorted, so that it diffs well."""
    kept: int
    """Old entries that the check did not cover."""
    warning: str


def rewritten(
    file: Path, report: Report, contents: Mapping[Path, bytes], coverage: Coverage
) -> Rewritten:
    old, warning = [], ""
    try:
        old = _read(file) if file.is_file() and file.stat().st_size else []
    except UsageError as error:
        warning = f"the old entries were dropped: {error}"
    entries = _entries(report.findings, file, contents)
    # A finding in another file is reported too, if its chain touches a named one.
    renewed, kept = Counter(it.identity for it in entries), []
    for entry in coverage.split(old, file, report)[1]:
        renewed[entry.identity] -= 1
        if renewed[entry.identity] < 0:
            kept.append(entry)
    document = {"version": FORMAT_VERSION, "findings": msgspec.to_builtins(sorted(entries + kept))}
    return Rewritten(json.dumps(document, indent=2) + "\n", len(kept), warning)


class Baseline:
    def __init__(self, file: Path, coverage: Coverage) -> None:
        self._file = file
        self._coverage = coverage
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
        covered, _ = self._coverage.split(self._entries, self._file, report)
        stale = Counter(it.identity for it in covered) - Counter(it.identity for it in entries)
        warnings = (*report.warnings, *self._of_stale(stale))
        return replace(report, findings=tuple(new), stats=stats, warnings=warnings)

    def _of_stale(self, stale: Counter[tuple[str, ...]]) -> Iterator[str]:
        named = [
            f"{rule} in {relative(absolute(self._file.parent / path))}"
            for path, _, rule, _ in stale
        ]
        if listed := list(dict.fromkeys(named)):
            shown = ", ".join(listed[:_MOST_NAMED]) + ", ..." * bool(listed[_MOST_NAMED:])
            yield (
                f"the baseline lists {plural(stale.total(), 'finding')} that the code no longer "
                f"has, which --write-baseline drops: {shown}"
            )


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
            f"the baseline {file} has version {document['version']!r}, and this unstall reads "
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

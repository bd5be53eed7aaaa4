"""What `unstall check` does for `--fix` and `--diff`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from unstall.checking import Plan
from unstall.cli import output
from unstall.errors import UsageError
from unstall.fixing.api import Applied, file_to_edit, unified_diff, write_fixed
from unstall.fixing.settling import Settled, count_gone, settle, with_offers
from unstall.mistakes import grouped
from unstall.render.plain_text import printable
from unstall.render.wording import plural
from unstall.report import Report
from unstall.rewrite.known import KnownOf
from unstall.source.paths import relative


class Check(NamedTuple):
    report: Callable[[Mapping[Path, bytes]], Report]
    """On the files, with the given bytes in place of their own."""
    known: KnownOf


@dataclass(frozen=True, slots=True)
class Fixed:
    report: Report
    contents: Mapping[Path, bytes]
    """The bytes that the report is about, where they are not on disk."""
    count: int
    """How many files changed."""
    is_complete: bool
    """False if a file could not be written."""


def show_diff(plan: Plan, check: Check, file: Path | None, *, unsafe: bool, quiet: bool) -> int:
    before, settled = _settle(plan, check, unsafe=unsafe)
    _write_bytes(
        unified_diff(settled.contents, settled.originals).encode("utf-8", "surrogateescape"), file
    )
    output.warn_of_internal_errors(settled.report)
    if not quiet:
        for warning in settled.report.warnings:
            _tell(f"warning: {warning}")
        _tell(_summary("Would fix", before, settled) + _prospects(plan, check, settled))
    return 2 if output.exit_code(settled.report) == 2 else int(bool(settled.contents))


def fix(plan: Plan, check: Check, *, unsafe: bool, quiet: bool) -> Fixed:
    """Code that came from standard input goes to standard output, changed or not."""
    before, settled = _settle(plan, check, unsafe=unsafe)
    contents = {**plan.contents, **settled.contents}
    prospects = "" if quiet else _prospects(plan, check, settled)
    left_alone = []
    if plan.contents:
        _write_bytes(b"".join(contents[path] for path in plan.contents), None)
    elif left_alone := write_fixed(Applied(settled.contents, settled.originals, applied=())):
        for it in left_alone:
            _tell(f"unstall: error: {it.path} was left alone: {it.reason}")
        names = {it.path for it in left_alone}
        written = {path: it for path, it in settled.contents.items() if relative(path) not in names}
        contents = {}
        settled = replace(
            settled, report=with_offers(check.report({}), check.known, {})[0], contents=written
        )
    if not quiet:
        _tell(_summary("Fixed", before, settled) + prospects)
    stats = {**settled.report.stats, "fixed": count_gone(before, settled.report)}
    report = replace(settled.report, stats=stats)
    return Fixed(report, contents, len(settled.contents), is_complete=not left_alone)


def _settle(plan: Plan, check: Check, *, unsafe: bool) -> tuple[Report, Settled]:
    """The report before the fixes, and what they made."""
    stamps = {path: _stamp(path) for path in plan.focus}
    report = check.report(plan.contents)
    # The findings of a file that was saved during the check may stand on other code by now.
    editable = {path for path, stamp in stamps.items() if _stamp(path) == stamp}
    for path in sorted(stamps.keys() - editable):
        _tell(f"warning: {relative(path)} was left alone: it changed since it was read")
    return report, settle(
        report, check.report, check.known, plan.contents, editable=editable, unsafe=unsafe
    )


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _summary(verb: str, before: Report, settled: Settled) -> str:
    if not settled.contents:
        return "Nothing to fix."
    count, files = count_gone(before, settled.report), plural(len(settled.contents), "file")
    rest = "" if count else ", only some of their places"
    return f"{verb} {plural(count, 'finding')} in {files}{rest}."


def _prospects(plan: Plan, check: Check, settled: Settled) -> str:
    """What other options would fix. Only trying shows whether all places of a finding go."""
    line, named, left = "", set(plan.focus), settled.report
    if any(
        it.fix and it.fix.safety == "unsafe" and file_to_edit(it) in named for it in left.findings
    ):
        contents = {**plan.contents, **settled.contents}
        bolder = settle(left, check.report, check.known, contents, editable=named, unsafe=True)
        if more := count_gone(left, bolder.report):
            line = f" --unsafe-fixes would fix {more} more."
    if outside := sum(
        all(it.fix and file_to_edit(it) not in named for it in places)
        for places in grouped(left.findings)
    ):
        line += f" {plural(outside, 'finding')} can be fixed in files that were not named."
    return line


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _write_bytes(data: bytes, file: Path | None) -> None:
    """Source code keeps its own encoding and line ends, whatever the terminal's are."""
    if file is not None:
        return output.save(file, data)
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        raise UsageError(f"cannot write the output: {error.strerror}") from None

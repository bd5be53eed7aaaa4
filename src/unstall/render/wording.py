"""The phrases and figures that the formats for people share."""

from __future__ import annotations

import math
import re
from collections import Counter

from unstall.finding import Finding, Hop, Impact, Measured, Verdict
from unstall.report import Report, Table

VERDICT_MEANINGS: dict[Verdict, str] = {
    "faster": "the fix kept the results and saved time",
    "leaner": "the fix kept the results and cut the peak memory, and was no slower",
    "fewer-events": "the fix kept the results and cut the events, with no gain in time here",
    "no-gain": "the fix kept the results but saved no time",
    "slower": "the fix made the program slower",
    "changed-results": "the fix changed the program's results",
    "failed": "the program failed with the fix",
    "not-exercised": "the program never reached this code",
    "inconclusive": "the runs were too unsteady or too few to tell",
}
_FIGURE = re.compile(r"[-+<>~]? ?[\d.,]+ ?(?:[%x\u00d7]|[mn\u00b5u]?s|min|h|[kKMGT]?i?B)?|-|")


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def place(where: Finding | Hop) -> str:
    cell = "" if where.cell is None else f"cell {where.cell}:"
    column = f":{where.column}" if isinstance(where, Finding) else ""
    return f"{where.path}:{cell}{where.line}{column}"


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1000:.3g} ms" if seconds >= 0.0001 else "<0.1 ms"


def fine_duration(seconds: float) -> str:
    """A kernel, or a line's part of a fast step, takes well under a millisecond."""
    return f"{seconds * 1e6:.3g} \u00b5s" if 1e-7 < seconds < 0.0009995 else duration(seconds)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def bar_fraction(share: float) -> float:
    return min(max(share, 0.0), 1.0) if math.isfinite(share) else 0.0


def measurements(measured: Measured | None) -> list[str]:
    if measured is None:
        return []
    figures = []
    if measured.calls is not None:
        figures.append(plural(measured.calls, "call"))
    if measured.per_step is not None:
        digits = ",.0f" if measured.per_step >= 100 else ".3g"
        figures.append(f"{measured.per_step:{digits}} per step")
    if measured.seconds is not None:
        figures.append(duration(measured.seconds))
    if measured.share is not None:
        is_share_of_bytes = measured.seconds is None and measured.bytes is not None
        whole = "bytes" if is_share_of_bytes else "time"
        figures.append(f"{percent(measured.share)} of the {whole}")
    if measured.bytes is not None:
        figures.append(size(measured.bytes))
    if measured.exponent is not None:
        error = "" if measured.exponent_error is None else f" \u00b1 {measured.exponent_error:.2f}"
        figures.append(f"grows as n^{measured.exponent:.2f}{error}")
    return figures


def fix_offer(finding: Finding) -> str:
    if finding.fix is None:
        return ""
    flags = "--fix" if finding.fix.safety == "safe" else "--fix --unsafe-fixes"
    offer = f"{finding.fix.safety}, with `unstall check {flags}`"
    return f"{finding.fix.description} ({offer})" if finding.fix.description else offer


def summary(report: Report, min_impact: Impact) -> str:
    """One line: what was found, and what is not shown."""
    if "changes" in report.stats:
        return (
            f"{report.stats['proved']:.0f} of {plural(report.stats['changes'], 'change')} proved."
        )
    counts = Counter(finding.impact for finding in report.findings)
    impacts: tuple[Impact, ...] = ("high", "medium", "low")
    by_impact = ", ".join(f"{counts[impact]} {impact}" for impact in impacts if counts[impact])
    line = f"{plural(len(report.findings), 'finding')} ({by_impact})" if counts else "No findings"
    if "files" in report.stats:
        line += f" in {plural(report.stats['files'], 'file')}"
    line += "."
    if report.skipped:
        line += f" {plural(len(report.skipped), 'file')} skipped."
    if known := report.stats.get("baselined"):
        line += f" {plural(known, 'finding')} already in the baseline."
    if report.hidden:
        kind = "lower-impact finding" if min_impact == "high" else "low-impact finding"
        line += f" {plural(report.hidden, kind)} hidden (see --min-impact low)."
    return line


def table_rows(table: Table) -> list[tuple[tuple[str, ...], float | None]]:
    """Each row, cut or padded to the number of columns, with its share if it has one."""
    width = len(table.columns)
    return [
        ((*row, *[""] * width)[:width], table.shares[index] if index < len(table.shares) else None)
        for index, row in enumerate(table.rows)
    ]


def figure_columns(table: Table) -> list[bool]:
    """For each column, whether it holds only figures, which line up on the right."""
    rows = [row for row, _ in table_rows(table)]
    return [
        all(_FIGURE.fullmatch(row[index]) for row in rows) for index in range(len(table.columns))
    ]

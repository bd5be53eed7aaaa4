"""How many findings each rule has, in place of the findings themselves."""

from __future__ import annotations

from collections import Counter

from unstall.finding import IMPACT_RANK
from unstall.render.options import RenderOptions
from unstall.render.terminal import Painter, closing_lines
from unstall.report import Report


def counts(report: Report) -> list[dict[str, object]]:
    """The commonest rule comes first."""
    totals = Counter(finding.rule for finding in report.findings)
    by_impact = Counter((finding.rule, finding.impact) for finding in report.findings)
    fixable = Counter(finding.rule for finding in report.findings if finding.fix)
    return [
        {
            "rule": rule,
            "count": totals[rule],
            **{impact: by_impact[rule, impact] for impact in reversed(list(IMPACT_RANK))},
            "fixable": fixable[rule],
        }
        for rule in sorted(totals, key=lambda rule: (-totals[rule], rule))
    ]


def render(report: Report, options: RenderOptions) -> str:
    paint = Painter(options.color)
    rows = counts(report)
    count_width = max((len(str(row["count"])) for row in rows), default=0)
    rule_width = max((len(str(row["rule"])) for row in rows), default=0)
    lines = []
    for row in rows:
        parts = [f"{row[key]} {key}" for key in ("high", "medium", "low", "fixable") if row[key]]
        count = paint(f"{row['count']:>{count_width}}", "bold")
        lines.append(f"{count}  {row['rule']:<{rule_width}}  {paint(', '.join(parts), 'faint')}")
    return "".join(f"{line}\n" for line in (*lines, *closing_lines(report, options)))

"""A report fit to paste into an issue or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from unstall._version import __version__
from unstall.finding import Finding, Hop
from unstall.render.excerpts import Excerpts
from unstall.render.options import RenderOptions
from unstall.render.plain_text import printable, printable_lines, split_code_spans
from unstall.render.terminal import Painter
from unstall.render.text_sections import bar, tree_lines
from unstall.render.wording import (
    VERDICT_MEANINGS,
    figure_columns,
    fix_offer,
    measurements,
    place,
    summary,
    table_rows,
)
from unstall.report import Beside, Diff, Note, Report, Section, Table, Tree

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$!]|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )")
# GitHub makes links and notifications of these even when they are escaped, but not in code.
_ACTIVE_WORD = re.compile(r"(\S*(?:@\w|#\d|://|www\.)\S*)")


def render(report: Report, options: RenderOptions) -> str:
    excerpts = Excerpts(options.contents)
    blocks = [f"## unstall {report.command}", _prose(summary(report, options.min_impact))]
    if report.facts:
        blocks.append("\n".join(f"- {name}: {_code(it)}" for name, it in report.facts))
    for finding in report.findings:
        blocks += _finding_blocks(finding, excerpts)
    for section in report.sections:
        blocks += _section_blocks(section)
    notices = [f"- Skipped {_code(it.path)}: {_prose(it.reason)}" for it in report.skipped]
    notices += [f"- {_prose(warning)}" for warning in report.warnings]
    if notices:
        blocks += ["### Warnings", "\n".join(notices)]
    blocks.append(f"_A tool made this report: unstall {__version__}._")
    return "\n\n".join(blocks) + "\n"


def _finding_blocks(finding: Finding, excerpts: Excerpts) -> Iterator[str]:
    yield f"### {_code(place(finding))}: {_prose(finding.message)}"
    cause = f", cause {_code(finding.cause)}" if finding.cause else ""
    yield f"{_code(finding.rule)}, **{finding.impact}** impact{cause}"
    if frame := excerpts.frame(finding):
        yield _fenced([line.text for line in frame], "python")
    for label, hops in (("Chain", finding.chain), ("Also from", finding.also)):
        if hops:
            yield f"**{label}:**"
            yield "\n".join(_hop_item(hop, excerpts) for hop in hops)
    if figures := measurements(finding.measured):
        yield f"**Measured:** {_prose(', '.join(figures))}"
    if finding.help:
        yield f"**Help:** {_prose(finding.help)}"
    if finding.verdict:
        yield f"**Verdict:** {finding.verdict} ({VERDICT_MEANINGS[finding.verdict]})"
    elif finding.fix:
        yield f"**Fix:** {_prose(fix_offer(finding))}"


def _hop_item(hop: Hop, excerpts: Excerpts) -> str:
    item = f"- {hop.role} at {_code(place(hop))}"
    if line := excerpts.line_of(hop):
        item += f": {_code(line)}"
    return f"{item} ({_prose(hop.note)})" if hop.note else item


def _section_blocks(section: Section) -> list[str]:
    section = section.new if isinstance(section, Beside) else section
    if isinstance(section, Note):
        return ["  \n".join(_prose(line) for line in printable_lines(section.text))]
    if isinstance(section, Table):
        body = _table(section)
    elif isinstance(section, Tree):
        body = _fenced(tree_lines(section.root, Painter(color=False)), "text")
    elif isinstance(section, Diff):
        body = _fenced(_diff_lines(section.text), "diff")
    else:
        return []
    return [f"### {_prose(section.title)}", body] if section.title else [body]


def _diff_lines(text: str) -> list[str]:
    """Tabs stay, so that the diff still applies when it is copied out."""
    lines = text.removesuffix("\n").split("\n")
    return ["\t".join(map(printable, line.removesuffix("\r").split("\t"))) for line in lines]


def _table(table: Table) -> str:
    header = [_cell(column) for column in table.columns]
    rule = ["--:" if on_right else "---" for on_right in figure_columns(table)]
    rows = [header, rule]
    if table.shares:
        rows = [[*header, ""], [*rule, "---"]]
    for cells, share in table_rows(table):
        drawn = [bar(share or 0).replace("#", "\u2588")] if table.shares else []
        rows.append([*map(_cell, cells), *drawn])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(text: str) -> str:
    # A table ends a cell at any bare pipe, even one inside a code span.
    return re.sub(r"(?<!\\)\|", r"\\|", _prose(text))


def _prose(text: str) -> str:
    """Text that shows as written, except that what stands between backticks is set as code."""
    pieces = []
    for piece, is_code in split_code_spans(printable(text).strip()):
        parts = [piece] if is_code else _ACTIVE_WORD.split(piece)
        for index, part in enumerate(parts):
            if part:
                pieces.append(
                    _code(part) if is_code or index % 2 else _MARKUP.sub(r"\\\g<0>", part)
                )
    # Two code spans that touch would merge their delimiters into one that closes neither.
    return "".join(
        f" {piece}" if index and piece[0] == "`" == pieces[index - 1][-1] else piece
        for index, piece in enumerate(pieces)
    )


def _longest_backtick_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def _code(text: str) -> str:
    text = printable(text)
    ticks = "`" * (_longest_backtick_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _fenced(lines: Sequence[str], language: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max(_longest_backtick_run(text) + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"

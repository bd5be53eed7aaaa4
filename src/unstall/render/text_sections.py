"""Draws a report's tables, trees, notes and diffs in fixed-width text."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.render.plain_text import display_width, pad, printable, printable_lines
from unstall.render.terminal import Painter
from unstall.render.wording import bar_fraction, figure_columns, percent, table_rows
from unstall.report import Beside, Diff, Note, Section, Table, Tree, TreeNode

_BAR_WIDTH = 16
_MAX_ALIGNED_WIDTH = 64


def section_lines(section: Section, paint: Painter) -> list[str]:
    """Empty for a chart, which text cannot draw."""
    section = section.new if isinstance(section, Beside) else section
    if isinstance(section, Note):
        return printable_lines(section.text)
    if isinstance(section, Table):
        body = _table_lines(section, paint)
    elif isinstance(section, Tree):
        body = tree_lines(section.root, paint)
    elif isinstance(section, Diff):
        body = [_diff_line(line, paint) for line in printable_lines(section.text)]
    else:
        return []
    return [paint(printable(section.title), "bold"), *body] if section.title else body


def bar(share: float) -> str:
    return "#" * round(bar_fraction(share) * _BAR_WIDTH)


def tree_lines(root: TreeNode, paint: Painter) -> list[str]:
    rows = [(label, printable(node.detail), node.share) for label, node in _branches(root, "", "")]
    label_width = min(max(display_width(label) for label, _, _ in rows), _MAX_ALIGNED_WIDTH)
    has_shares = any(share is not None for _, _, share in rows)
    lines = []
    for label, detail, share in rows:
        cells = [pad(label, label_width)]
        if has_shares:
            cells.append(pad("" if share is None else percent(share), 4, right=True))
        lines.append("  ".join(["", *cells, paint(detail, "faint")]).rstrip())
    return lines


def _branches(node: TreeNode, lead: str, below: str) -> Iterator[tuple[str, TreeNode]]:
    yield lead + printable(node.label), node
    for index, child in enumerate(node.children, start=1):
        is_last = index == len(node.children)
        twig, trunk = ("`- ", "   ") if is_last else ("|- ", "|  ")
        yield from _branches(child, below + twig, below + trunk)


def _table_lines(table: Table, paint: Painter) -> list[str]:
    header = [printable(column) for column in table.columns]
    rows = [([printable(cell) for cell in row], share) for row, share in table_rows(table)]
    widths = [
        min(max(display_width(cell) for cell in column), _MAX_ALIGNED_WIDTH)
        for column in zip(header, *(cells for cells, _ in rows), strict=True)
    ]
    on_right = figure_columns(table)

    def aligned(cells: list[str]) -> str:
        columns = zip(cells, widths, on_right, strict=True)
        return "".join(f"  {pad(cell, width, right=right)}" for cell, width, right in columns)

    lines = [paint(aligned(header).rstrip(), "faint")] if any(header) else []
    for cells, share in rows:
        lines.append(f"{aligned(cells)}  {paint(bar(share or 0), 'bar')}".rstrip())
    return lines


def diff_line_kind(line: str) -> str:
    if line.startswith(("+++ ", "--- ", "@@")):
        return "faint"
    return {"+": "added", "-": "removed"}.get(line[:1], "")


def _diff_line(line: str, paint: Painter) -> str:
    kind = diff_line_kind(line)
    return paint(line, kind) if kind else line

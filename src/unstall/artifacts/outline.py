"""Cuts a tree of parts down to those worth showing, for people and for JSON."""

from __future__ import annotations

from dataclasses import replace
from heapq import nlargest

from unstall.artifacts.parts import Part
from unstall.render.wording import size as format_size
from unstall.report import TreeNode

SMALLEST_SHARE = 0.01
NOTICEABLE_OBJECTS = 10_000
"""A share of fewer objects than this is no reason to show a part."""
LONGEST_SAMPLED = 2000
"""A longer container is a table, whose entries are all alike."""
REST = "(the rest)"


def outline(root: Part, depth: int, top: int) -> Part:
    """Keep, `depth` levels down, the `top` children that take the most bytes or objects."""

    def share(part: Part) -> float:
        of_objects = part.objects / max(root.objects, NOTICEABLE_OBJECTS)
        return max(part.size / max(root.size, 1), of_objects)

    def worth_showing(part: Part) -> list[Part]:
        if share(part) < SMALLEST_SHARE:
            return []
        heaviest = nlargest(top, part.children, key=share)
        large = [child for child in heaviest if share(child) >= SMALLEST_SHARE]
        # Slivers tell only what the file holds, or what a part with no large child is made of.
        show_slivers = (part is root or not large) and part.entries <= LONGEST_SAMPLED
        return heaviest if show_slivers else large

    def prune(part: Part, levels: int) -> Part:
        shown = [prune(child, levels - 1) for child in worth_showing(part)] if levels else []
        shown.sort(key=lambda child: -child.size)
        rest = Part(
            REST,
            "",
            size=max(part.size - sum(child.size for child in shown), 0),
            objects=max(part.objects - sum(child.objects for child in shown), 0),
        )
        has_more = 0 < len(shown) < max(part.entries, len(part.children))
        if has_more and share(rest) >= SMALLEST_SHARE:
            shown.append(rest)
        return replace(part, children=shown)

    return prune(root, depth)


def as_tree(part: Part, whole_size: int) -> TreeNode:
    details = [format_size(part.size)]
    if part.kind:
        counted = f" of {part.entries:,}" if part.entries else ""
        details.append(part.kind + counted)
    if part.objects > 2:
        details.append(f"{part.objects:,} objects")
    return TreeNode(
        part.name,
        ", ".join(details),
        share=min(part.size / max(whole_size, 1), 1.0),
        children=tuple(as_tree(child, whole_size) for child in part.children),
    )


def as_json(part: Part) -> dict[str, object]:
    return {
        "name": part.name,
        "kind": part.kind,
        "bytes": part.size,
        "objects": part.objects,
        "entries": part.entries,
        "children": [as_json(child) for child in part.children],
    }

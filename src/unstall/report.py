"""What a command hands to a renderer: findings, and the tables and charts that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from unstall.finding import Finding


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that was left out, and why."""

    path: str
    reason: str
    internal_error: bool = False


@dataclass(frozen=True, slots=True)
class Note:
    """A paragraph of plain text."""

    text: str


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of text. `shares`, one per row between 0 and 1, are drawn as bars where possible."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    shares: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class TreeNode:
    label: str
    detail: str = ""
    share: float | None = None
    children: tuple[TreeNode, ...] = ()


@dataclass(frozen=True, slots=True)
class Tree:
    title: str
    root: TreeNode


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Chart:
    """A line chart. Only formats that can draw show it."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    log_log: bool = False


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    start: float
    seconds: float
    shares: tuple[tuple[float, ...], ...]
    """For each kind of the timeline, its share of each of some equal stretches of time."""


@dataclass(frozen=True, slots=True)
class Timeline:
    """What fills the time of one or more devices. Only formats that can draw show it."""

    title: str
    busy_kinds: tuple[str, ...]
    idle_kinds: tuple[str, ...]
    lanes: tuple[Lane, ...]


@dataclass(frozen=True, slots=True)
class Diff:
    title: str
    text: str


Section = Note | Table | Tree | Chart | Timeline | Diff


@dataclass(frozen=True, slots=True)
class Report:
    """Findings in the order to show them, and all that surrounds them."""

    command: str
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    stats: Mapping[str, int | float] = field(default_factory=dict)
    hidden: int = 0
    """How many findings `--min-impact` held back."""
    warnings: tuple[str, ...] = ()
    sections: tuple[Section, ...] = ()
    """Shown after the findings, in formats meant for people."""
    data: Mapping[str, object] = field(default_factory=dict)
    """The command's own top-level JSON fields: the sections' content, for programs."""

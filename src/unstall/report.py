"""What a command hands to a renderer: findings, and the tables and charts that go with them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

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
    second_label: str = ""
    second_series: tuple[Series, ...] = ()
    """Drawn against a scale of their own, on the right."""


@dataclass(frozen=True, slots=True)
class Call:
    """A function, as it was reached by one way."""

    name: str
    seconds: float
    path: str = ""
    """Set for the user's own."""
    line: int = 0
    below: tuple[Call, ...] = ()


@dataclass(frozen=True, slots=True)
class Flame:
    """A flame graph. Only formats that can draw show it."""

    title: str
    root: Call


@dataclass(frozen=True, slots=True)
class ListedLine:
    number: str
    """Empty where lines are left out."""
    text: str = ""
    share: float = 0.0
    figures: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Listing:
    """A file's lines, with their costs. Only HTML shows it."""

    title: str
    columns: tuple[str, ...]
    lines: tuple[ListedLine, ...]


@dataclass(frozen=True, slots=True)
class Beside:
    """The same part of two reports. Only HTML shows the old one."""

    title: str
    old: Table | Flame | Chart
    new: Table | Flame | Chart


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


Section = Note | Table | Tree | Chart | Timeline | Flame | Listing | Beside | Diff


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
    verdict: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    """The head of a run's page: the gist, and what was measured, by name."""
    contents: Mapping[Path, bytes] = field(default_factory=dict)
    """By absolute path, the bytes of the files that differ from those on disk."""

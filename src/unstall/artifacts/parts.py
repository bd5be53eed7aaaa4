"""What every reader produces: a tree of a file's parts, and the problems found among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from unstall.finding import Impact

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

BULK_BYTES = MIB
"""From this size, a constant, a setting or unused storage is worth a finding."""
HUGE_BYTES = 64 * MIB
"""From this size, that finding has high impact."""
LARGEST_EXPANSION = 256 * MIB
DEEPEST_SEARCH = 32
"""Problems below this depth are put down to the part that holds them."""
LONGEST_NAME = 120


class UnreadableError(Exception):
    """The file is damaged, or of no known format. The message says which."""


@dataclass(slots=True)
class Storage:
    """A block of memory that PyTorch saves whole, whatever share of it the tensors use."""

    dtype: str
    size: int
    used: int = 0


@dataclass(slots=True)
class Part:
    """A piece of a file. Its figures include its children's, and those of children not kept."""

    name: str
    kind: str
    size: int
    objects: int = 1
    entries: int = 0
    """How many items it holds directly."""
    array_size: int = 0
    """How much of `size` is tensors and arrays, which load as blocks."""
    children: Sequence[Part] = ()
    storage: Storage | None = None


@dataclass(frozen=True, slots=True)
class Problem:
    impact: Impact
    part: str
    size: int
    message: str
    help: str


@dataclass(frozen=True, slots=True)
class Artifact:
    format: str
    root: Part
    problems: Sequence[Problem] = ()
    notes: Sequence[str] = ()


def group(name: str, kind: str, children: Sequence[Part], size: int | None = None) -> Part:
    return Part(
        name,
        kind,
        sum(child.size for child in children) if size is None else size,
        objects=sum(child.objects for child in children),
        array_size=sum(child.array_size for child in children),
        children=children,
    )


def is_worth_keeping(siblings_kept: int, size: int, objects: int) -> bool:
    """Whether a container's item gets a Part. A table's million small entries do not."""
    return siblings_kept < 32 or size >= KIB or objects >= 256


def join_path(parent: str, name: str) -> str:
    return parent + name if not parent or name.startswith("[") else f"{parent}.{name}"


def bulky_parts(part: Part, path: str = "", depth: int = 0) -> Iterator[tuple[str, Part]]:
    """Every part of at least BULK_BYTES with its dotted name, parents first."""
    if part.size >= BULK_BYTES and depth <= DEEPEST_SEARCH:
        yield path, part
        for child in part.children:
            yield from bulky_parts(child, join_path(path, child.name), depth + 1)


def impact_of_size(size: int) -> Impact:
    return "high" if size >= HUGE_BYTES else "medium"


def shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[:LONGEST_NAME] + "..."


def describe_array(dtype: str, shape: Iterable[object]) -> str:
    return shortened(f"{dtype}[{', '.join(map(str, shape))}]")

"""What a renderer needs to know besides the report."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from unstall.finding import Impact


class RenderOptions(NamedTuple):
    color: bool = False
    quiet: bool = False
    """Terminal formats print the findings and nothing else."""
    min_impact: Impact = "medium"
    """The threshold that the report's hidden findings fell below."""
    contents: Mapping[Path, bytes] = MappingProxyType({})
    """By absolute path, the bytes of files that differ from those on disk."""

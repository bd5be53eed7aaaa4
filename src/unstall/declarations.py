"""What a project can tell the analysis about its own code, from its settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

DECLARABLE_RULES = (
    "cache-flush-in-loop",
    "compile-in-loop",
    "model-load-in-loop",
    "save-every-step",
    "session-in-loop",
    "sync-in-loop",
)


@dataclass(frozen=True, slots=True)
class Declarations:
    costly_calls: Mapping[str, str] = field(default_factory=dict)
    """A function's qualified name, to the rule that reports it: one of `DECLARABLE_RULES`."""
    step_hooks: tuple[str, ...] = ()
    """Qualified names of functions or methods that run once per step; overrides count too."""
    fast_twins: Mapping[str, str] = field(default_factory=dict)
    """The pattern of a slow call, to what replaces it."""

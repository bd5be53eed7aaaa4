"""The rules' names and pages. Importing this loads no rule and no analysis."""

from __future__ import annotations

from pathlib import Path

from unstall import causes

_FIRST_STATIC_RULE_NAMES = (
    "session-in-loop",
    "graph-growth-in-loop",
    "model-load-in-loop",
    "compile-in-loop",
    "retrace",
    "predict-in-loop",
    "split-fetch",
    "sync-in-loop",
    "elementwise-read",
    "cache-flush-in-loop",
    "save-every-step",
    "quadratic-growth",
    "linear-lookup",
    "graph-retained",
    "missing-no-grad",
    "embedded-data",
    "dense-before-sparse",
    "host-then-device",
    "tensor-from-list",
    "serial-map",
    "map-before-batch",
    "loader-config",
    "late-device-config",
)
SUSPECT_RULE_NAMES = (
    "slow-call",
    "table-loop",
    "element-loop",
    "large-temporary",
    "redundant-copy",
    "invariant-work",
    "unused-result",
    "uncached-generation",
    "gradient-sync",
    "max-length-padding",
    "tokenize-per-item",
    "trainer-interval",
    "debug-mode",
    "unjitted-update",
    "device-at-import",
)
"""`run` has evidence of its own for these kinds of waste, and asks that first."""
STATIC_RULE_NAMES = (*_FIRST_STATIC_RULE_NAMES, *SUSPECT_RULE_NAMES)
_OF_OTHER_COMMANDS = ("superlinear-cost", "oversized-artifact")
PATTERN_RULE_NAMES = (*STATIC_RULE_NAMES, *_OF_OTHER_COMMANDS)
MEASURED_RULE_NAMES = (
    "repeated-work",
    "per-item-work",
    "needless-copy",
    "oversized-temporary",
    "memory-growth",
    "unused-work",
    "input-wait",
    "slow-path",
    "contention",
    "blocking-io",
    "recompilation",
    "device-wait",
)
"""What `run` finds with no pattern is named for its cause, and has that cause's page."""
RULE_NAMES = (*PATTERN_RULE_NAMES, *MEASURED_RULE_NAMES)


def starting_with(prefix: str) -> list[str]:
    """A prefix keeps the meaning that it was released with: older names hide newer ones."""
    generations = ((*_FIRST_STATIC_RULE_NAMES, *_OF_OTHER_COMMANDS), RULE_NAMES)
    matches = ([name for name in names if name.startswith(prefix)] for names in generations)
    return next(filter(None, matches), [])


def module_name(rule: str) -> str:
    return rule.replace("-", "_")


def page(rule: str) -> str:
    """The rule's page, in Markdown."""
    if rule in MEASURED_RULE_NAMES:
        return causes.page(rule)
    return (
        Path(__file__).with_name(module_name(rule)).joinpath("page.md").read_text(encoding="utf-8")
    )


def summary(rule: str) -> str:
    return summary_of(page(rule))


def summary_of(text: str) -> str:
    """The sentence under a page's title."""
    return " ".join(text.split("\n\n")[1].split())

"""The rules' names and pages. Importing this loads no rule and no analysis."""

from __future__ import annotations

from pathlib import Path

STATIC_RULE_NAMES = (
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
RULE_NAMES = (*STATIC_RULE_NAMES, "superlinear-cost", "oversized-artifact")


def module_name(rule: str) -> str:
    return rule.replace("-", "_")


def page(rule: str) -> str:
    """The rule's page, in Markdown."""
    return Path(__file__).with_name(f"{module_name(rule)}.md").read_text(encoding="utf-8")


def summary(rule: str) -> str:
    """The sentence under the page's title."""
    return " ".join(page(rule).split("\n\n")[1].split())

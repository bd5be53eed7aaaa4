"""The kinds of waste. A rule is a pattern, and many rules share one cause."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

Cause = Literal[
    "repeated-work",
    "per-item-work",
    "linear-search",
    "quadratic-growth",
    "needless-copy",
    "oversized-temporary",
    "memory-growth",
    "unused-work",
    "input-wait",
    "recompilation",
    "slow-path",
    "contention",
    "blocking-io",
    "device-wait",
    "embedded-data",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)

CAUSE_OF_RULE: Mapping[str, Cause] = {
    **{cause: cause for cause in CAUSES},
    "session-in-loop": "repeated-work",
    "graph-growth-in-loop": "quadratic-growth",
    "model-load-in-loop": "repeated-work",
    "compile-in-loop": "recompilation",
    "retrace": "recompilation",
    "predict-in-loop": "per-item-work",
    "split-fetch": "repeated-work",
    "sync-in-loop": "device-wait",
    "elementwise-read": "per-item-work",
    "cache-flush-in-loop": "device-wait",
    "save-every-step": "blocking-io",
    "linear-lookup": "linear-search",
    "graph-retained": "memory-growth",
    "missing-no-grad": "unused-work",
    "dense-before-sparse": "oversized-temporary",
    "host-then-device": "needless-copy",
    "tensor-from-list": "needless-copy",
    "serial-map": "input-wait",
    "map-before-batch": "per-item-work",
    "loader-config": "input-wait",
    "late-device-config": "memory-growth",
    "slow-call": "slow-path",
    "table-loop": "per-item-work",
    "element-loop": "per-item-work",
    "large-temporary": "oversized-temporary",
    "redundant-copy": "needless-copy",
    "invariant-work": "repeated-work",
    "unused-result": "unused-work",
    "uncached-generation": "repeated-work",
    "gradient-sync": "device-wait",
    "max-length-padding": "unused-work",
    "tokenize-per-item": "per-item-work",
    "trainer-interval": "blocking-io",
    "debug-mode": "slow-path",
    "unjitted-update": "slow-path",
    "device-at-import": "unused-work",
    "superlinear-cost": "quadratic-growth",
    "oversized-artifact": "embedded-data",
}
"""The usual one. A finding whose evidence shows another names its own."""


def page(cause: str) -> str:
    """The cause's page, in Markdown."""
    return Path(__file__).with_name(f"{cause.replace('-', '_')}.md").read_text(encoding="utf-8")

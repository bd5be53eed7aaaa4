"""Which rules have a fix. Cheap to import, so that a check with nothing to fix stays quick."""

from unstall.finding import Finding

FIXABLE_RULES = frozenset(
    {
        "compile-in-loop",
        "dense-before-sparse",
        "elementwise-read",
        "embedded-data",
        "graph-growth-in-loop",
        "graph-retained",
        "host-then-device",
        "linear-lookup",
        "loader-config",
        "missing-no-grad",
        "model-load-in-loop",
        "predict-in-loop",
        "quadratic-growth",
        "retrace",
        "session-in-loop",
        "sync-in-loop",
        "tensor-from-list",
    }
)


def may_be_fixable(finding: Finding) -> bool:
    """What can be told without parsing. Most blocking reads, by far, have no fix."""
    if finding.rule == "sync-in-loop":
        return finding._facts.get("fate") == "summed"
    return finding.rule in FIXABLE_RULES and "is_doubted" not in finding._facts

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
        "invariant-work",
        "linear-lookup",
        "loader-config",
        "missing-no-grad",
        "model-load-in-loop",
        "predict-in-loop",
        "quadratic-growth",
        "redundant-copy",
        "retrace",
        "session-in-loop",
        "slow-call",
        "sync-in-loop",
        "table-loop",
        "tensor-from-list",
    }
)
_FIXED_IN_SOME_FORMS = ("invariant-work", "slow-call", "table-loop")
"""They give facts for the forms that they can fix."""


def may_be_fixable(finding: Finding) -> bool:
    """What can be told without parsing. Most blocking reads, by far, have no fix."""
    if finding.rule == "sync-in-loop":
        return finding._facts.get("fate") == "summed"
    if finding.rule in _FIXED_IN_SOME_FORMS and not finding._facts:
        return False
    return finding.rule in FIXABLE_RULES and "is_doubted" not in finding._facts

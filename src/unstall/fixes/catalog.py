"""Which rules have a fix. Cheap to import, so that a check with nothing to fix stays quick."""

FIXABLE_RULES = frozenset(
    {
        "dense-before-sparse",
        "embedded-data",
        "model-load-in-loop",
        "quadratic-growth",
        "session-in-loop",
        "sync-in-loop",
    }
)

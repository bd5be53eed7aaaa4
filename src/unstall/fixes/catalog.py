"""Which rules have a fix. Cheap to import, so that a check with nothing to fix stays quick."""

FIXABLE_RULES: frozenset[str] = frozenset()

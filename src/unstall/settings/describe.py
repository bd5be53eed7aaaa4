"""Writes the settings in force as TOML."""

from __future__ import annotations

import json

from unstall.rules.catalog import RULE_NAMES
from unstall.settings.model import DEFAULT_EXCLUDE, Settings


def describe(settings: Settings) -> str:
    exclude = sorted([*DEFAULT_EXCLUDE, "**/build/lib"])
    if settings.exclude is not None:
        exclude = [pattern.text for pattern in settings.exclude]
    lines = [
        f"# Settings from: {_toml(str(settings.file)) if settings.file else 'the defaults'}",
        f"select = {_toml([rule for rule in RULE_NAMES if rule in settings.rules])}",
        f"min-impact = {_toml(settings.min_impact)}",
        f"exclude = {_toml(exclude)}",
        f"extend-exclude = {_toml([pattern.text for pattern in settings.extend_exclude])}",
        f"step-hooks = {_toml(list(settings.declarations.step_hooks))}",
        *([f"baseline = {_toml(str(settings.baseline))}"] if settings.baseline else ()),
        "",
        "[per-file-ignores]",
        *(
            f"{_toml('!' * ignore.negated + ignore.pattern.text)} = {_toml(sorted(ignore.rules))}"
            for ignore in settings.per_file_ignores
        ),
        "",
        "[costly-calls]",
        *(
            f"{_toml(name)} = {_toml(rule)}"
            for name, rule in settings.declarations.costly_calls.items()
        ),
        "",
        "[fast-twins]",
        *(
            f"{_toml(slow)} = {_toml(fast)}"
            for slow, fast in settings.declarations.fast_twins.items()
        ),
    ]
    return "\n".join(lines) + "\n"


def _toml(value: str | list[str]) -> str:
    # JSON's strings, and its arrays of them, are valid TOML.
    return json.dumps(value, indent=4 if len(value) > 3 else None, ensure_ascii=False)

"""Checks a table of settings, and lays it over the settings that it extends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from unstall.declarations import DECLARABLE_RULES, Declarations
from unstall.errors import UsageError
from unstall.finding import IMPACT_RANK, Impact
from unstall.frameworks import patterns
from unstall.settings.model import FileIgnore, Settings
from unstall.settings.patterns import PathPattern
from unstall.settings.selection import Selection, selectors
from unstall.settings.suggest import unknown

KEYS = (
    "select",
    "extend-select",
    "ignore",
    "min-impact",
    "exclude",
    "extend-exclude",
    "per-file-ignores",
    "baseline",
    "costly-calls",
    "step-hooks",
    "fast-twins",
    "extend",
)


def apply_table(inherited: Settings, table: Mapping[str, object], base: Path) -> Settings:
    """`base` is the directory that the table's patterns start from."""
    for key in table:
        if key not in KEYS:
            raise UsageError(unknown("setting", key, KEYS))
    selection = Selection(
        selectors(_strings(table, "select")) if "select" in table else None,
        selectors(_strings(table, "extend-select")),
        selectors(_strings(table, "ignore")),
    )
    settings = replace(
        inherited,
        rules=selection.apply(inherited.rules),
        min_impact=impact_named(table.get("min-impact", inherited.min_impact)),
        extend_exclude=inherited.extend_exclude + _patterns(table, "extend-exclude", base),
        declarations=merged(inherited.declarations, _declarations(table)),
    )
    if "exclude" in table:
        settings = replace(settings, exclude=_patterns(table, "exclude", base))
    if "baseline" in table:
        if not (isinstance(name := table["baseline"], str) and name):
            raise UsageError("`baseline` must be the path of a file")
        settings = replace(settings, baseline=base / name)
    if "per-file-ignores" in table:
        settings = replace(settings, per_file_ignores=tuple(_file_ignores(table, base)))
    return settings


def impact_named(name: object) -> Impact:
    for impact in IMPACT_RANK:
        if name == impact:
            return impact
    raise UsageError(unknown("impact", str(name), IMPACT_RANK))


def merged(first: Declarations, second: Declarations) -> Declarations:
    return Declarations(
        costly_calls={**first.costly_calls, **second.costly_calls},
        step_hooks=tuple(dict.fromkeys((*first.step_hooks, *second.step_hooks))),
        fast_twins={**first.fast_twins, **second.fast_twins},
    )


def _strings(table: Mapping[str, object], key: str) -> list[str]:
    value = table.get(key, [])
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    example = f', such as ["{value}"]' if isinstance(value, str) else ""
    raise UsageError(f"`{key}` must be a list of strings{example}")


def _subtable(table: Mapping[str, object], key: str, example: str) -> dict[str, object]:
    value = table.get(key, {})
    if not isinstance(value, dict):
        raise UsageError(f"`{key}` must be a table, such as {{ {example} }}")
    return dict(_flattened(value))


def _flattened(table: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """TOML reads an unquoted `train.py` or `pkg.load` as nested tables. The user meant one key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{rest}", item) for rest, item in _flattened(value))
        else:
            yield key, value


def _patterns(table: Mapping[str, object], key: str, base: Path) -> tuple[PathPattern, ...]:
    return tuple(PathPattern(text, base) for text in _strings(table, key))


def _file_ignores(table: Mapping[str, object], base: Path) -> Iterator[FileIgnore]:
    ignores = _subtable(table, "per-file-ignores", '"tests/*" = ["sync-in-loop"]')
    for text in ignores:
        rules = Selection(selectors(_strings(ignores, text))).apply(())
        yield FileIgnore(PathPattern(text.removeprefix("!"), base), rules, text.startswith("!"))


def _declarations(table: Mapping[str, object]) -> Declarations:
    example = '"models.load" = "model-load-in-loop"'
    costly_calls = {}
    for name, rule in _subtable(table, "costly-calls", example).items():
        if not isinstance(rule, str):
            raise UsageError(f"`costly-calls` maps a function to one rule, as in {example}")
        if rule not in DECLARABLE_RULES:
            raise UsageError(unknown("rule for `costly-calls`", rule, DECLARABLE_RULES))
        costly_calls[_qualified(name, "costly-calls")] = rule
    hooks = tuple(_qualified(name, "step-hooks") for name in _strings(table, "step-hooks"))
    return Declarations(costly_calls, hooks, dict(_twins(table)))


def _twins(table: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    example = '"geometry.all_distances(A, B).min(1)" = "geometry.nearest(A, B)"'
    for slow, fast in _subtable(table, "fast-twins", example).items():
        if not isinstance(fast, str):
            raise UsageError(f"`fast-twins` maps a slow call to a fast one, as in {example}")
        try:
            patterns.check_pair(slow, fast)
        except ValueError as error:
            raise UsageError(f"`{slow}` in `fast-twins`: {error}") from None
        yield slow.strip(), fast.strip()


def _qualified(name: str, key: str) -> str:
    parts = name.split(".")
    if len(parts) < 2 or not all(part.isidentifier() for part in parts):
        raise UsageError(
            f"`{name}` in `{key}` is not a qualified name, such as `package.module.function`"
        )
    return name

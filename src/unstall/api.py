"""`unstall.check`: the checker as a function."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from unstall import checking
from unstall.finding import Finding, Impact
from unstall.mistakes import merged
from unstall.settings.files import SettingsResolver
from unstall.settings.selection import Selection, selectors
from unstall.settings.table import impact_named

_Path = str | os.PathLike[str]


def check(
    paths: _Path | Iterable[_Path] = ".",
    *,
    select: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    min_impact: Impact | None = None,
    config: _Path | None = None,
    isolated: bool = False,
    cache: bool = True,
    jobs: int | None = 1,
) -> list[Finding]:
    """The findings that `unstall check` shows for these files and directories, worst first.

    The keywords are the command's options. `jobs` is 1 because worker processes need a script with
    a main guard on some systems; None uses every core. A missing path or a bad setting raises an
    exception that names the cause. A file that cannot be read gives a warning.
    """
    settings = SettingsResolver(
        config=None if config is None else Path(config),
        isolated=isolated,
        selection=Selection(None if select is None else _rules(select), ignore=_rules(ignore)),
        min_impact=None if min_impact is None else impact_named(min_impact),
    )
    plan = checking.plan([paths] if isinstance(paths, str | os.PathLike) else paths, settings)
    with checking.Checker(plan, cache=cache, jobs=jobs) as checker:
        report = checker.with_fixes(checking.hide_minor(checker.report(), settings))
    for skipped in report.skipped:
        warnings.warn(f"unstall skipped {skipped.path}: {skipped.reason}", stacklevel=2)
    return list(merged(report).findings)


def _rules(names: str | Iterable[str]) -> tuple[str, ...]:
    return selectors([names] if isinstance(names, str) else names)

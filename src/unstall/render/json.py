"""The whole report as one JSON object, for programs."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

from unstall.render.options import RenderOptions
from unstall.report import Report

FORMAT_VERSION = 1


def render(report: Report, options: RenderOptions) -> str:
    document = {
        "version": FORMAT_VERSION,
        "command": report.command,
        "findings": report.findings,
        "hidden": report.hidden,
        "skipped": [{"path": skipped.path, "reason": skipped.reason} for skipped in report.skipped],
        "warnings": report.warnings,
        "stats": report.stats,
    }
    own_fields = {key: value for key, value in report.data.items() if key not in document}
    return dumps({**document, **own_fields})


def dumps(document: object) -> str:
    return json.dumps(_plain(document), indent=2, default=str) + "\n"


def _plain(value: object) -> object:
    """Leaves out private fields, and gives null for the numbers that JSON cannot spell."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        names = [field.name for field in fields(value) if not field.name.startswith("_")]
        return {name: _plain(getattr(value, name)) for name in names}
    return value

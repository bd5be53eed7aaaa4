"""A run's calls, in speedscope's file format."""

from __future__ import annotations

import json
from collections.abc import Iterator

from unstall._version import __version__
from unstall.render.options import RenderOptions
from unstall.report import Call, Flame, Report

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def render(report: Report, options: RenderOptions) -> str:
    frames: dict[tuple[str, str, int], int] = {}

    def samples(call: Call, above: list[int]) -> Iterator[tuple[list[int], float]]:
        stack = [*above, frames.setdefault((call.name, call.path, call.line), len(frames))]
        for it in call.below:
            yield from samples(it, stack)
        if (own := call.seconds - sum(it.seconds for it in call.below)) > 1e-9:
            yield stack, own

    profiles = []
    for flame in (it for it in report.sections if isinstance(it, Flame)):
        weighed = list(samples(flame.root, []))
        profiles.append(
            {
                "type": "sampled",
                "name": flame.title,
                "unit": "seconds",
                "startValue": 0,
                "endValue": flame.root.seconds,
                "samples": [stack for stack, _ in weighed],
                "weights": [seconds for _, seconds in weighed],
            }
        )
    named = [{"name": name, **({"file": path} if path else {})} for name, path, _ in frames]
    document = {
        "$schema": _SCHEMA,
        "name": dict(report.facts).get("Command", "unstall"),
        "exporter": f"unstall {__version__}",
        "shared": {"frames": named},
        "profiles": profiles,
    }
    return json.dumps(document) + "\n"

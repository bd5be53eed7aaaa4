"""Turns a report into text. Each format is one module, imported only when asked for."""

from __future__ import annotations

from importlib import import_module

from unstall.render.options import RenderOptions
from unstall.report import Report

FORMATS = ("full", "concise", "json", "sarif", "github", "markdown", "html")
TERMINAL_LAYOUTS = ("full", "concise", "statistics")


def render(report: Report, output_format: str, options: RenderOptions | None = None) -> str:
    module = import_module(f"unstall.render.{output_format}")
    options = options or RenderOptions()
    contents = {**report.contents, **options.contents}
    text: str = module.render(report, options._replace(contents=contents))
    return text

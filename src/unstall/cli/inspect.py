"""`unstall inspect`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from unstall.artifacts.inspection import inspect_files
from unstall.cli import output
from unstall.errors import UsageError
from unstall.render import TERMINAL_LAYOUTS


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Saved files, or the folder of a SavedModel."),
    ],
    depth: Annotated[int, typer.Option(min=1, max=32, help="Levels of the tree to show.")] = 4,
    top: Annotated[int, typer.Option(min=1, help="Parts to show under each part.")] = 8,
    output_format: output.OutputFormatOption = output.OutputFormat.FULL,
    output_file: output.OutputFileOption = None,
    select: output.SelectOption = None,
    ignore: output.IgnoreOption = None,
    min_impact: output.MinImpactOption = None,
) -> int:
    """Show what makes a saved model, graph or config big or slow to load.

    Reads PyTorch checkpoints, TorchScript archives, pickles, TensorFlow graphs and SavedModels,
    ONNX, Paddle programs, Keras archives, safetensors, JSON, YAML and any protobuf message.
    It needs no framework, and never runs or unpickles what it reads.
    """
    report = inspect_files(files, depth, top)
    unreadable = "\n".join(f"{file.path}: {file.reason}" for file in report.skipped)
    if not report.stats["files"]:
        raise UsageError(unreadable)
    if output_file is None and output_format.value in TERMINAL_LAYOUTS:
        # The error below names them on the same terminal.
        report = replace(report, skipped=())
    exit_code = output.emit(report, output_format, output_file, select, ignore, min_impact)
    if unreadable:
        raise UsageError(unreadable)
    return exit_code

"""Turns saved files into the report of `unstall inspect`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unstall.artifacts.formats import read_artifact
from unstall.artifacts.outline import as_json, as_tree, outline
from unstall.artifacts.parts import Problem, UnreadableError
from unstall.finding import Finding, Measured, reading_order
from unstall.report import Note, Report, Section, Skipped, Tree

RULE = "oversized-artifact"


def inspect_files(paths: Sequence[Path], depth: int, top: int) -> Report:
    """A file that cannot be read is skipped with the cause, and the rest go on."""
    findings: list[Finding] = []
    skipped = []
    sections: list[Section] = []
    described = []
    for name in dict.fromkeys(os.path.relpath(path) for path in paths):
        try:
            artifact = read_artifact(Path(name))
        except UnreadableError as error:
            skipped.append(Skipped(name, str(error)))
            continue
        size = artifact.root.size
        root = replace(outline(artifact.root, depth, top), name=name)
        findings += [_finding(name, size, problem) for problem in artifact.problems]
        sections += [Tree(artifact.format, as_tree(root, size))]
        sections += [Note(f"{name} {note}") for note in artifact.notes]
        described.append({"path": name, "format": artifact.format, "tree": as_json(root)})

    return Report(
        "inspect",
        tuple(sorted(findings, key=reading_order)),
        tuple(skipped),
        stats={"files": len(described)},
        sections=tuple(sections),
        data={"artifacts": described},
    )


def _finding(path: str, file_size: int, problem: Problem) -> Finding:
    return Finding(
        RULE,
        problem.impact,
        path,
        line=1,
        column=1,
        end_line=1,
        message=problem.message,
        help=problem.help,
        measured=Measured(bytes=problem.size, share=min(problem.size / max(file_size, 1), 1.0)),
        scope=problem.part,
    )

"""The state of one file, and of one function, while they are lowered."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence

from unstall.analysis.lower.ir import ClassHead, Decides, FunctionHead, In, Is, Operation, Region

Variables = dict[str, int]
Positioned = ast.expr | ast.stmt | ast.arg | ast.excepthandler


class FileState:
    def __init__(self) -> None:
        self.functions: dict[int, FunctionHead] = {}
        self.function_count = 0
        self.classes: list[ClassHead] = []
        self.mentions: defaultdict[str, list[int]] = defaultdict(list)
        self.aliases: list[tuple[str, str]] = []
        self.imported_roots: set[str] = set()


class Builder:
    def __init__(self, file: FileState) -> None:
        self.file = file
        self.number = file.function_count
        file.function_count += 1
        self.ops: list[Operation] = []
        self.positions: list[int] = []
        self.regions = [Region(In.BODY, -1, -1, 0, 0)]
        self.region = 0
        self.statement_line = 0
        self.variables: Variables = {}
        self.free_names: Variables = {}
        self.outer_names: set[str] = set()
        self.mentions: set[str] = set()
        self.spare: set[int] = set()
        """The calls, costly or on `self`, whose results have a name and no reader beside them."""
        self.costly_calls: set[tuple[object, ...]] = set()
        self.is_generator = False

    def emit(self, kind: int, args: tuple[int, ...], name: object, node: Positioned) -> int:
        index = len(self.ops)
        self.ops.append(Operation(kind, args, name, self.region, index))
        self.positions += (
            node.lineno,
            node.col_offset,
            node.end_lineno or node.lineno,
            node.end_col_offset or 0,
            self.statement_line,
        )
        return index

    def open(self, kind: int, subject: int, line: int) -> Region:
        region = Region(kind, self.region, subject, line, len(self.ops))
        self.region = len(self.regions)
        self.regions.append(region)
        return region

    def close(self, region: Region, exit: str = Decides.NOTHING) -> None:
        """End the region, and any that are still open inside it."""
        region.exit = exit
        self.close_until(region.parent)

    def close_until(self, outer: int) -> None:
        while self.region != outer:
            region = self.regions[self.region]
            region.end = len(self.ops)
            self.region = region.parent

    def merge(self, paths: Sequence[Variables], node: Positioned) -> None:
        """Continue with the variables of several paths that meet here."""
        merged = paths[0]
        alternatives: dict[str, list[int]] = {}
        for path in paths[1:]:
            # Sorted, so that the operations' order does not depend on string hashing.
            for name, op in sorted(path.items() - merged.items()):
                if name not in merged:
                    merged[name] = op
                elif op not in alternatives.setdefault(name, [merged[name]]):
                    alternatives[name].append(op)
        for name, options in alternatives.items():
            merged[name] = self.emit(Is.PHI, tuple(options), None, node)
            self.ops[-1].label = name
            self.spare.difference_update(options)
        self.variables = merged

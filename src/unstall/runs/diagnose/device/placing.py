"""Choose where in the code some stacks stand, and find that code if it is here."""

from __future__ import annotations

import ast
import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

from unstall.finding import Hop
from unstall.finding import Role as HopRole
from unstall.frameworks import profiler_events as facts
from unstall.frameworks.profiler_events import Role
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.device.stacks import Frame, Stack
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.places import Place

_MOST_CALLERS = 3
_NAMES_BELOW = 4
"""A decorator's frames come between a call and the function that it names."""
_ITERATING = ("__next__", "__iter__")
_CALLS_BEHIND = {"aten::item": ("float", "int", "bool"), "__format__": ("print", "format")}


@dataclass(frozen=True, slots=True)
class Spot:
    place: Place | None
    """None where the trace has no stacks."""
    activity: str
    """The function or operator below it in which the time goes, if one stands out."""
    node: syntax.Code | None = None
    chain: tuple[Hop, ...] = ()
    alternatives: tuple[Hop, ...] = ()
    """A trace names the function and what it called, which may fit several lines."""


def common_start(stacks: Sequence[Stack], least: float) -> Stack:
    """The longest way down that this share of the stacks take."""
    return next(_ways(stacks, least * len(stacks)), ())


def heavy_ways(stacks: Sequence[Stack], least: float) -> list[Stack]:
    return list(_ways(stacks, least * len(stacks)))


def _ways(stacks: Sequence[Stack], fewest: float) -> Iterator[Stack]:
    """The heaviest branch first."""
    pending = [(0, stacks)] if stacks else []
    while pending:
        depth, alike = pending.pop()
        branches = defaultdict(list)
        for stack in alike:
            if len(stack) > depth:
                branches[stack[depth]].append(stack)
        heavy = sorted((it for it in branches.values() if len(it) >= fewest), key=len)
        pending += ((depth + 1, it) for it in heavy)
        if not heavy:
            yield alike[0][:depth]


class Placer:
    def __init__(self, sources: SourceLines, known_paths: Sequence[str] = ()) -> None:
        self.sources = sources
        self._known_paths = known_paths
        self._path_here = cache(self._find)

    def spot(self, way: Stack) -> Spot:
        """The user's innermost function; failing that, a model's or a trainer's."""
        functions = [n for n, it in enumerate(way) if not it.is_foundation]
        own = [n for n in functions if self._is_own(way[n])]
        shown = own or functions or [n for n, it in enumerate(way) if it.path]
        if not shown:
            return Spot(None, _activity(way))
        place, nodes = self._call_at(way, shown[-1])
        callers = (self._call_at(way, it)[0] for it in shown[-1 - _MOST_CALLERS : -1])
        chain = [self.hop(it, "call") for it in callers]
        if functions and functions[-1] > shown[-1]:
            inner = way[functions[-1]]
            chain.append(self.hop(self._place(inner), "origin", f"the time is in `{inner.name}`"))
        others = (place._replace(line=it.lineno) for it in nodes if it.lineno != place.line)
        return Spot(
            place,
            _activity(way[shown[-1] + 1 :]),
            next(iter(nodes), None),
            tuple(chain),
            tuple(self.hop(it, "call", "or here") for it in dict.fromkeys(others)),
        )

    def shown(self, place: Place) -> str:
        """A file that is not here keeps the name that the trace gives it."""
        is_here = self.sources.is_readable(place.path)
        return self.sources.shown(place.path) if is_here else place.path

    def hop(self, place: Place, role: HopRole = "call", note: str = "") -> Hop:
        if not (note or self.sources.is_readable(place.path)):
            note = f"in `{place.function}`"
        return Hop(role, self.shown(place), place.line, place.line, note=note)

    def _is_own(self, frame: Frame) -> bool:
        """The profiler drops `site-packages` from paths, so a package elsewhere may be anyone's."""
        is_script = "/" not in frame.path or frame.path.startswith("/")
        return not frame.is_installed and (is_script or bool(self._path_here(frame)))

    def _place(self, frame: Frame) -> Place:
        return Place(self._path_here(frame) or frame.path, frame.line, frame.name)

    def _find(self, frame: Frame) -> str | None:
        """The job ran in another folder, or on another machine, so only a path's end tells."""
        parts = PurePosixPath(frame.path).parts
        if frame.is_installed or frame.is_foundation or ".." in parts:
            return None
        known = [it for it in self._known_paths if f"/{it}".endswith(f"/{frame.path}")]
        if frame.path.startswith("/"):
            guesses = ["/".join(parts[start:]) for start in range(1, len(parts))]
        else:
            patterns = (
                "*/" * depth + glob.escape(frame.path) for depth in range(2 + (len(parts) == 1))
            )
            guesses = [
                it for each in patterns for it in glob.glob(each, root_dir=self.sources.root)
            ]
        return next((it for it in (*known, *guesses) if self._scope(it, frame)), None)

    def _scope(self, path: str, frame: Frame) -> ast.AST | None:
        """The frame's function in that file, unless the file is another or has changed."""
        tree = self.sources.tree(path)
        if tree is None or frame.name == "<module>":
            return tree.module if tree and (frame.line == 1 or tree.around(frame.line)) else None
        if frame.name.startswith("<"):
            return tree.statement(frame.line)
        for node in ast.walk(tree.module):
            if isinstance(node, syntax.FUNCTIONS) and node.name == frame.name:
                first = min(it.lineno for it in (node, *node.decorator_list))
                last = syntax.last_line(node) if frame.was_running else node.lineno
                if first <= frame.line <= last:
                    return node
        return None

    def _call_at(self, way: Stack, depth: int) -> tuple[Place, list[syntax.Code]]:
        """The lines of that frame's function that may have called the next frame."""
        frame = way[depth]
        place, path = self._place(frame), self._path_here(frame)
        scope = self._scope(path, frame) if path else None
        if scope is None:
            return place, []
        # What was running when recording began is most likely still in the same loops.
        loops = [it.node for it in self.sources.loops([place] if frame.was_running else [])]
        for region in (*loops[-1:], scope):
            nodes = list(_own_nodes(region))
            for callee in way[depth + 1 : depth + 1 + _NAMES_BELOW]:
                if fitting := [it for it in nodes if _may_call(it, callee.name)]:
                    fitting = sorted(_as_expressions(fitting), key=lambda it: it.lineno)
                    return place._replace(line=fitting[0].lineno), fitting
        return place._replace(line=loops[0].lineno) if loops else place, []


def _own_nodes(scope: ast.AST) -> Iterator[syntax.Code]:
    pending = [scope]
    for node in pending:
        below = ast.iter_child_nodes(node)
        pending += (it for it in below if not isinstance(it, (*syntax.FUNCTIONS, ast.ClassDef)))
        if isinstance(node, ast.For | ast.Call):
            yield node


def _may_call(node: syntax.Code, name: str) -> bool:
    if isinstance(node, ast.For):
        is_counted = isinstance(node.iter, ast.Call) and syntax.callee_of(node.iter) == "range"
        return name in _ITERATING and not is_counted
    called = (name.removeprefix("aten::"), *_CALLS_BEHIND.get(name, ()))
    return isinstance(node, ast.Call) and syntax.callee_of(node) in called


def _as_expressions(nodes: list[syntax.Code]) -> list[syntax.Code]:
    """A loop is shown by what it runs over."""
    return [it.iter if isinstance(it, ast.For) else it for it in nodes]


def _activity(below: Stack) -> str:
    """The first call into a foundation, which is what the code spells, or else an operator."""
    functions = [n for n, it in enumerate(below) if not it.is_foundation]
    if functions:
        return below[functions[-1]].name
    for frame in below:
        if frame.name.startswith(facts.MODULE_CALL):
            return frame.name.removeprefix(facts.MODULE_CALL)
        is_plumbing = frame.role is Role.FRAME and frame.name.startswith(("_", "<", "wrap", "deco"))
        if not (is_plumbing or frame.name == facts.STEP or ".probe." in frame.module):
            return frame.name
    return ""

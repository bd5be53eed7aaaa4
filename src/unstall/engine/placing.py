"""Turns a rule's hits into findings: one per mistake, at its place in the user's file."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Module, Op
from unstall.finding import IMPACT_RANK, Finding, Hop, Role
from unstall.rules.context import Hit
from unstall.source.paths import relative
from unstall.source.read import Source, Unreadable, decode, is_notebook, read_bytes

_MOST_OTHERS = 12


def by_mistake(hits: Iterable[Hit]) -> Iterator[list[Hit]]:
    """Groups of hits, each with the one to report first."""
    groups: dict[Hashable, list[Hit]] = {}
    for hit in hits:
        groups.setdefault(hit.mistake or (hit.op.function.module, hit.op.statement), []).append(hit)
    for group in groups.values():
        yield sorted(group, key=_precedence)


def _precedence(hit: Hit) -> tuple[int, str, int, int, int]:
    op = hit.op
    return (
        -IMPACT_RANK[hit.rating.impact],
        op.function.module.location,
        op.line,
        op.column,
        -op.index,
    )


class Placer:
    def __init__(self, contents: Mapping[Path, bytes]) -> None:
        self._contents = contents
        self._sources: dict[Module, Source] = {}
        self._paths: dict[Module, str] = {}

    def forget(self, module: Module) -> None:
        self._sources.pop(module, None)

    def finding(self, rule: str, group: list[Hit]) -> Finding:
        hit = group[0]
        op, module = hit.op, hit.op.function.module
        last, source = hit.last or op, self.source(module)
        place = self._hop("call", module, op.line, last.end_line)
        origins = (
            it for it in hit.origins if (it.op.function, it.op.line) != (op.function, op.line)
        )
        chain = [self._at("origin", origin.op, origin.note) for origin in origins]
        chain = [*(self.chain(hit.routes[0]) if hit.routes else ()), *chain]
        return Finding(
            rule=rule,
            impact=hit.rating.impact,
            path=place.path,
            cell=place.cell,
            line=place.line,
            column=source.column(op.line, op.column),
            end_line=place.end_line,
            end_column=source.column(last.end_line, last.end_column),
            message=hit.message,
            help=hit.help,
            chain=tuple(chain),
            also=self._others(group, {place, *chain}),
            scope=op.function.scope,
            _facts={"is_doubted": "yes"} if hit.rating.is_doubted else hit.facts,
            cause=hit.cause,
        )

    def locate(self, module: Module, line: int) -> str:
        """`path:line`, with the cell in a notebook."""
        hop = self._hop("call", module, line, line)
        return f"{hop.path}:{f'cell {hop.cell}:' if hop.cell else ''}{hop.line}"

    def chain(self, route: Route) -> Iterator[Hop]:
        if route.loop:
            line = route.loop.region.line
            yield self._hop("loop", route.loop.function.module, line, line)
        elif route.entry and route.level != Level.UNKNOWN and not _is_handed_over(route):
            line = route.entry.head.line
            yield self._hop("hook", route.entry.module, line, line, f"runs for every {route.unit}")
        for count, site in enumerate(reversed(route.sites)):
            role: Role = "hook" if site.callback_unit else "call"
            if not count and site.mapped_over and not route.loop:
                role = "loop"
            yield self._at(role, site.op)

    def _others(self, group: list[Hit], shown: set[Hop]) -> tuple[Hop, ...]:
        """The other hot callers, and the other places of the same mistake."""
        first = group[0]
        others = [self._at("call", hit.op) for hit in group[1:]]
        for route in first.routes[1 : 4 * _MOST_OTHERS]:
            if route.level >= min(first.routes[0].level, Level.ITEM) > Level.UNKNOWN:
                hops = (self._at("call", site.op) for site in route.sites)
                others += islice((hop for hop in hops if hop not in shown), 1)
        lines = {(hop.path, hop.cell, hop.line) for hop in shown}
        unique = {(hop.path, hop.cell, hop.line): hop for hop in others}
        return tuple(hop for key, hop in unique.items() if key not in lines)[:_MOST_OTHERS]

    def _at(self, role: Role, op: Op, note: str = "") -> Hop:
        return self._hop(role, op.function.module, op.line, op.end_line, note)

    def _hop(self, role: Role, module: Module, line: int, end_line: int, note: str = "") -> Hop:
        if module not in self._paths:
            self._paths[module] = relative(module.path)
        cell, local = (
            self.source(module).locate(line) if is_notebook(module.path.name) else (None, line)
        )
        return Hop(role, self._paths[module], local, local + end_line - line, cell, note)

    def source(self, module: Module) -> Source:
        if module not in self._sources:
            path = module.path
            try:
                content = self._contents[path] if path in self._contents else read_bytes(path)
                self._sources[module] = decode(path.name, content)
            except Unreadable:  # removed since it was lowered
                self._sources[module] = decode("gone.py", b"")
        return self._sources[module]


def _is_handed_over(route: Route) -> bool:
    return bool(route.sites and (route.sites[-1].callback_unit or route.sites[-1].mapped_over))

"""The samples and looks of one run, arranged by place."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.conversions import with_conversions_requeued
from unstall.runs.diagnose.phases import Phases
from unstall.runs.diagnose.samples import Sample, samples_of, seconds_of
from unstall.runs.diagnose.source_lines import Loop, SourceLines
from unstall.runs.traces.looks import Holder, LineLook
from unstall.runs.traces.model import Trace
from unstall.runs.traces.places import Place

HEAVY_SHARE = 0.03
_ONCE_A_CALL = (kinds.READ, kinds.SAVE, kinds.LOAD, kinds.DATA, kinds.PREDICT)
Key = tuple[str, int]


class Evidence:
    def __init__(self, trace: Trace, sources: SourceLines) -> None:
        self.trace = trace
        self.sources = sources
        self.phases = Phases(trace, sources)
        self.samples = with_conversions_requeued(samples_of(trace), trace, sources)
        self.seconds = sum(process.working_seconds for process in trace.leaders) or 1e-9
        self.compiling: list[Sample] = []
        """Set aside from their lines: a compilation says nothing of what a line costs to run."""
        self.failures: list[str] = []
        self._own: defaultdict[Key, list[Sample]] = defaultdict(list)
        self._under: defaultdict[Key, list[Sample]] = defaultdict(list)
        self._looks: defaultdict[Key, list[LineLook]] = defaultdict(list)
        for sample in self.samples:
            if self.phases.of(sample) is Phase.COMPILING:
                self.compiling.append(sample)
                continue
            if sample.stack:
                self._own[sample.line].append(sample)
            for place in sample.stack:
                self._under[place[:2]].append(sample)
        for process in trace.processes:
            for look in process.looks.lines:
                self._looks[look.stack[0][:2]].append(look)

    def share(self, samples: Iterable[Sample]) -> float:
        return min(seconds_of(samples) / self.seconds, 1.0)

    @cached_property
    def heavy_loops(self) -> list[Loop]:
        """The inner ones first."""
        sampled = [(key, it) for key, it in self._under.items() if it]
        places = [next(at for at in it[0].stack if at[:2] == key) for key, it in sampled]
        loops = {loop.node: loop for loop in self.sources.loops(places)}.values()
        shares = {loop: self.share(self.in_loop(loop)) for loop in loops}
        return sorted((it for it in shares if shares[it] >= HEAVY_SHARE), key=shares.__getitem__)

    def in_loop(self, loop: Loop) -> list[Sample]:
        return self.between(loop.path, loop.node.lineno, syntax.last_line(loop.node))

    @cached_property
    def main_samples(self) -> list[Sample]:
        return [it for it in self.samples if not it.is_helper]

    def in_phase(self, phase: Phase) -> list[Sample]:
        return [it for it in self.main_samples if self.phases.of(it) is phase]

    def in_function(self, first: Place) -> list[Sample]:
        """The samples in the function that begins on this line, or at a decorator there."""
        tree = self.sources.tree(first.path)
        for node in ast.walk(tree.module) if tree else ():
            if isinstance(node, syntax.FUNCTIONS):
                starts = (it.lineno for it in (node, *node.decorator_list))
                if first.line in starts:
                    return self.between(first.path, node.lineno, syntax.last_line(node))
        return []

    def between(self, path: str, first: int, last: int) -> list[Sample]:
        """The samples on these lines, and in all that they call."""
        lines = (self._under.get((path, line), ()) for line in range(first, last + 1))
        return list(dict.fromkeys(sample for samples in lines for sample in samples))

    def events_at(self, place: Place) -> int:
        sites = (it for process in self.trace.processes for it in process.sites if it.stack)
        counts: Counter[object] = Counter()
        for site in (it for it in sites if it.stack[0][:2] == place[:2]):
            counts[site.kind, site.detail] += site.calls * (site.kind in _ONCE_A_CALL)
        return max(counts.values(), default=0)

    @cached_property
    def holders(self) -> list[Holder]:
        return [holder for process in self.trace.processes for holder in process.looks.holders]

    @cached_property
    def uses_accelerator(self) -> bool:
        devices = {site.detail.device for it in self.trace.processes for site in it.sites}
        devices |= {
            record.value.device for it in self.trace.processes for record in it.looks.inputs
        }
        return bool(devices - {"", "cpu", "unknown"})

"""All the evidence of one run, as the user's lines."""

from __future__ import annotations

from functools import cached_property

from unstall.runs.diagnose.evidence import HEAVY_SHARE, Evidence, Key
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.source_lines import SourceLines
from unstall.runs.traces.model import Trace
from unstall.runs.traces.places import Place


class Profile(Evidence):
    def __init__(self, trace: Trace, sources: SourceLines) -> None:
        super().__init__(trace, sources)
        self._lines: dict[Key, Line] = {}

    def line(self, place: Place) -> Line:
        key = place[:2]
        if key not in self._lines:
            looks = sorted(self._looks[key], key=lambda it: -it.traced_seconds)
            self._lines[key] = Line(self, self.line, place, self._own[key], self._under[key], looks)
        return self._lines[key]

    @cached_property
    def lines(self) -> list[Line]:
        """Those that were sampled, the heaviest first."""
        lines = [self.line(it[0].stack[0]) for it in list(self._own.values()) if it]
        return sorted(lines, key=lambda line: -line.seconds)

    @property
    def heavy_lines(self) -> list[Line]:
        """Those worth a diagnosis, whose source is at hand."""
        return [it for it in self.lines if it.share >= HEAVY_SHARE and it.statement is not None]

    @cached_property
    def calling_lines(self) -> list[Line]:
        """Those that are heavy together with the user's functions that they call."""
        heavy = [(key, it) for key, it in self._under.items() if self.share(it) >= HEAVY_SHARE]
        places = (next(at for at in it[0].stack if at[:2] == key) for key, it in heavy)
        lines = (it for it in map(self.line, places) if it.statement is not None)
        return sorted(lines, key=lambda line: -line.seconds_under)

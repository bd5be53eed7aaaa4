"""The parts of the analysis, which ask each other questions on demand."""

from __future__ import annotations

from unstall.analysis.bulk import Bulk
from unstall.analysis.calls import Calls
from unstall.analysis.classes import Classes
from unstall.analysis.containers import Containers
from unstall.analysis.directives import Directives
from unstall.analysis.fate import Fates
from unstall.analysis.flow import Flow
from unstall.analysis.gradients import Gradients
from unstall.analysis.guards import Guards
from unstall.analysis.heat import Heat
from unstall.analysis.imports import Imports
from unstall.analysis.index import Program
from unstall.analysis.loops import Loops
from unstall.analysis.members import Members
from unstall.analysis.reads import Reads
from unstall.analysis.references import References
from unstall.analysis.results import Results
from unstall.analysis.values import Values
from unstall.analysis.work import Works
from unstall.frameworks.facts import Facts


class Analysis:
    def __init__(self, program: Program, facts: Facts) -> None:
        self.program = program
        self.facts = facts
        self.directives = Directives()

        # Link
        self.imports = Imports(self)
        self.classes = Classes(self)
        self.members = Members(self)
        self.calls = Calls(self)
        self.references = References(self)

        # Values
        self.containers = Containers(self)
        self.results = Results(self)
        self.values = Values(self)
        self.flow = Flow(self)

        # Heat
        self.guards = Guards(self)
        self.loops = Loops(self)
        self.works = Works(self)
        self.heat = Heat(self)

        # Avoidability
        self.fates = Fates(self)
        self.bulk = Bulk(self)
        self.gradients = Gradients(self)
        self.reads = Reads(self)

    def release(self) -> None:
        """Free all that was worked out, without waiting for the garbage collector."""
        self.values.forget()
        for module in self.program.index.modules:
            # What one slice reads beyond its own files, the next is likely to read too.
            is_shared = module.reading is not None and not self.program.owns(module)
            module.start_over(keep_bodies=is_shared)
        for part in vars(self).values():
            if part is not self.facts:
                vars(part).clear()

"""The parts of linking, put together."""

from __future__ import annotations

from unstall.analysis.link.aliases import Aliases
from unstall.analysis.link.classes import Classes
from unstall.analysis.link.imports import Imports
from unstall.analysis.link.index import Index, Program
from unstall.analysis.solver import Ledger, Solver
from unstall.frameworks.facts import Facts


class Links:
    def __init__(self, index: Index, facts: Facts, ledger: Ledger) -> None:
        solver = Solver(ledger)
        self.facts = facts
        self.program = Program(index, facts.roots, ledger)
        self.spellings = solver.summary(self._with_renamings, frozenset())
        self.imports = Imports(solver, self.program, facts)
        self.classes = Classes(solver, self.program, facts, self.imports)
        self.aliases = Aliases(solver, self.imports, self.classes)

    def _with_renamings(self, names: frozenset[str]) -> frozenset[str]:
        return frozenset(self.program.spellings(names))

"""The layers of the analysis, put together. Each asks only those before it."""

from __future__ import annotations

from unstall.analysis.effects.changes import Changes
from unstall.analysis.effects.gradients import Gradients
from unstall.analysis.effects.purity import Purity
from unstall.analysis.effects.waits import Waits
from unstall.analysis.heat.fate import Fates
from unstall.analysis.heat.first_times import FirstTimes
from unstall.analysis.heat.guards import Guards
from unstall.analysis.heat.loops import Loops
from unstall.analysis.heat.ranges import Ranges
from unstall.analysis.heat.routes import Routes
from unstall.analysis.link.index import Index
from unstall.analysis.link.links import Links
from unstall.analysis.solver import Ledger, Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.forms import Forms
from unstall.analysis.values.sizes import Sizes
from unstall.frameworks.facts import Facts


class Analysis:
    def __init__(self, index: Index, facts: Facts, *, is_live: bool = False) -> None:
        ledger = self.ledger = Ledger(is_live=is_live)
        self.links = Links(index, facts, ledger)

        values = self.values = Values(self.links, ledger)
        self.sizes = Sizes(values, ledger)

        self.changes = Changes(Solver(ledger), values)
        self.forms = Forms(Solver(ledger), values)
        self.purity = Purity(Solver(ledger), values, self.changes)
        self.gradients = Gradients(Solver(ledger), values)
        self.waits = Waits(Solver(ledger), values)

        self.guards = Guards(Solver(ledger), values, FirstTimes(values, self.changes))
        self.ranges = Ranges(Solver(ledger), values, self.sizes)
        self.loops = Loops(Solver(ledger), values, self.sizes, self.ranges, self.guards)
        self.routes = Routes(Solver(ledger), values, self.guards, self.loops)
        self.fates = Fates(Solver(ledger), values, self.changes, self.loops)

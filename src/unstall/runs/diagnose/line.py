"""One line of the user's, with all the evidence about it."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from statistics import median

from unstall.finding import Hop
from unstall.frameworks.phases import Phase
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import roughly, times
from unstall.runs.diagnose.evidence import Evidence
from unstall.runs.diagnose.samples import Sample, heaviest_stack, matches, seconds_of
from unstall.runs.diagnose.source_lines import Loop
from unstall.runs.traces.looks import LineLook, Name, Operand
from unstall.runs.traces.model import Site
from unstall.runs.traces.places import Place, Stack

SHORTEST_CLOCKED = 0.004
SHORTEST_EXACT = 30e-6
CALM_PYTHON = 30_000
"""Calls of Python functions per second, below which tracing them costs little."""


class Line:
    """`samples` are its own, with its library calls. `under` adds the user's functions' too."""

    def __init__(
        self,
        profile: Evidence,
        line_at: Callable[[Place], Line],
        place: Place,
        samples: list[Sample],
        under: list[Sample],
        looks: list[LineLook],
    ) -> None:
        self.profile = profile
        self.line_at = line_at
        self.place = place
        self.samples = samples
        self.under = under
        self.looks = looks
        self.seconds = seconds_of(samples)
        self.seconds_under = seconds_of(under)
        self.share = profile.share(samples)
        self.tree = profile.sources.tree(place.path) or syntax.Tree(ast.Module([], []))
        self.statement = self.tree.statement(place.line)

    @cached_property
    def stack(self) -> Stack:
        """The chain that spent the most time here."""
        return self.stack_for(self.under)

    def stack_for(self, samples: Sequence[Sample]) -> Stack:
        """This line, and the callers of its function in most of these samples."""
        stack = heaviest_stack(samples)
        depth = next((n for n, it in enumerate(stack) if it[::2] == self.place[::2]), len(stack))
        return (self.place, *stack[depth + 1 :])

    @cached_property
    def phase(self) -> Phase:
        seconds: Counter[Phase] = Counter()
        for sample in self.samples:
            seconds[self.profile.phases.of(sample)] += round(sample.seconds * 1e6)
        return seconds.most_common(1)[0][0] if seconds else Phase.OTHER

    @cached_property
    def expressions(self) -> list[ast.expr]:
        """All of its statement's, outer ones first."""
        nodes = syntax.within(syntax.head(self.statement) if self.statement else [])
        return [it for it in nodes if isinstance(it, ast.expr)]

    @cached_property
    def look(self) -> LineLook:
        """Of a comprehension's line, it is the rounds that this counts."""
        whole = (it for it in self.looks if it.executions)
        return next(whole, self.looks[0] if self.looks else LineLook())

    @cached_property
    def mean_seconds(self) -> float | None:
        """Under a tracer, which slows Python code by up to several times."""
        look = self.look
        if not look.executions or look.seconds <= 0:
            return None
        mean = look.seconds / look.executions
        # A pause of the thread in one burst outweighs many short executions.
        is_short = len(look.costs) >= 3 and median(it for _, it in look.costs) < SHORTEST_EXACT
        return min(mean, median(it for _, it in look.costs)) or mean if is_short else mean

    @cached_property
    def _sites(self) -> list[Site]:
        own = (it.site for it in self.samples if it.site.stack[:1] == it.stack[:1])
        return list({id(it): it for it in own}.values())

    @property
    def visits(self) -> int:
        """How often the sampler saw the program come here from elsewhere."""
        return sum(site.repeats for site in self._sites)

    @cached_property
    def _fewest_runs(self) -> int:
        seen = max((it.seen for it in self.look.operands.values()), default=0)
        sampled = self.visits + sum(site.entries for site in self._sites)
        return max(sampled, 0 if self.is_comprehension else seen, 1)

    @cached_property
    def _estimated_runs(self) -> float:
        unweighted = sum(it.seconds / it.weight for it in self.samples if it.weight)
        return unweighted / self.mean_seconds if self.mean_seconds else 0.0

    @property
    def runs(self) -> float:
        """Its sampled time, over the mean that bursts saw; or else by the events counted here."""
        return max(self._estimated_runs or self.profile.events_at(self.place), self._fewest_runs)

    @property
    def passes(self) -> float:
        """The executions of its whole statement, and not the rounds of a comprehension."""
        if not self.is_comprehension:
            return self.runs
        loop = next(it for it in self.expressions if isinstance(it, syntax.COMPREHENSIONS))
        walked = self.largest_in(loop.generators[0].iter)
        is_flat = sum(len(getattr(it, "generators", ())) for it in self.expressions) == 1
        return max(self.visits, self.runs / (walked[1].rows or 1) if walked and is_flat else 0)

    @property
    def is_timed_well(self) -> bool:
        """Its time is in native code, or in waiting, which a tracer does not slow."""
        is_long = (self.mean_seconds or 0.0) >= SHORTEST_EXACT and not self.is_comprehension
        return is_long and self.library_calls_per_second < CALM_PYTHON

    @property
    def how_often(self) -> str:
        """No more exact than the evidence is."""
        if self.is_timed_well or (isinstance(self.statement, ast.With) and self.idle_share > 0.5):
            return times(self.runs)
        return "again and again" if isinstance(self.statement, ast.With) else roughly(self.runs)

    @property
    def library_calls_per_second(self) -> float:
        traced = sum(it.traced_seconds for it in self.looks)
        return sum(it.library_calls for it in self.looks) / traced if traced > 0 else 0.0

    @cached_property
    def idle_share(self) -> float:
        """Of its time, that in which the process had nothing to run.

        A sample's CPU time covers all since the last one, so short waits need the bursts' clock.
        """
        sites = {id(it.site): it.site for it in self.samples}.values()
        whole = sum(it.seconds for it in sites) or 1.0
        asleep, elsewhere = sum(it.asleep for it in sites), sum(it.elsewhere for it in sites)
        clocked = sum(it.clocked_seconds for it in self.looks)
        if clocked >= SHORTEST_CLOCKED:
            asleep = whole * sum(it.asleep for it in self.looks) / clocked
        return min(max(asleep - elsewhere, 0.0) / whole, 1.0)

    @cached_property
    def names(self) -> dict[str, Name]:
        """The operands of its whole statement, by their text."""
        looks = list(self.looks)
        if self.statement is not None and not hasattr(self.statement, "body"):
            for number in range(self.statement.lineno, syntax.last_line(self.statement) + 1):
                looks += self.line_at(self.place._replace(line=number)).looks
        found: dict[str, Name] = {}
        for text, name in (it for look in looks for it in look.operands.items()):
            if text not in found or name.seen > found[text].seen:
                found[text] = name
        return found

    def operand(self, node: ast.AST | None) -> Operand | None:
        if node is None:
            return None
        text = ast.unparse(node)
        if text in self.names:
            return self.names[text].value
        own = (it for it in self.profile.holders if it.stack[0][::2] == self.place[::2])
        return next((it.value for it in own if it.name == text), None)

    def argument(self, name: str, callers: Stack) -> Operand | None:
        """A parameter of a function too quick to be looked at, as its caller's line shows it."""
        function = self.tree.scope(self.statement) if self.statement else None
        if not callers or not isinstance(function, syntax.FUNCTIONS):
            return None
        caller = self.line_at(callers[0])
        parameters = [it.arg for it in function.args.args if it.arg not in ("self", "cls")]
        for call in caller.calls_named(function.name):
            given = dict(zip(parameters, call.args, strict=False))
            given.update((it.arg, it.value) for it in call.keywords if it.arg)
            return caller.operand(given.get(name))
        return None

    def operands_in(self, node: ast.AST) -> Iterator[tuple[str, Name]]:
        """Those that an expression reads."""
        text = (
            ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) else ""
        )
        if text in self.names:
            yield text, self.names[text]
        else:
            for child in ast.iter_child_nodes(node):
                yield from self.operands_in(child)

    def largest_in(self, node: ast.AST) -> tuple[str, Operand] | None:
        named = ((text, name.value) for text, name in self.operands_in(node))
        return max((it for it in named if it[1].count), key=lambda it: it[1].count, default=None)

    def is_call_of(self, node: ast.AST | None, patterns: Sequence[str]) -> bool:
        return isinstance(node, ast.Call) and any(
            matches(it, patterns) for it in self.callees(node)
        )

    def callees(self, call: ast.Call) -> list[str]:
        """The names that facts may know a call by."""
        if qualified := self.tree.qualified(call.func):
            return [qualified]
        if not isinstance(call.func, ast.Attribute):
            return []
        receiver = self.operand(call.func.value) or self.operand(
            ast.Name(syntax.root_of(call.func))
        )
        return [
            f"{owner}.{call.func.attr}" for owner in (*(receiver.types if receiver else ()), "")
        ]

    @cached_property
    def parts(self) -> dict[ast.expr | None, list[Sample]]:
        """Its samples by expression. Under None are those that no single one can claim."""
        found: defaultdict[ast.expr | None, list[Sample]] = defaultdict(list)
        for sample in self.samples:
            node = self.tree.at_span(sample.span) if sample.span else None
            found[None if isinstance(node, syntax.COMPREHENSIONS) else node].append(sample)
        return dict(found)

    def samples_at(self, node: ast.expr) -> list[Sample]:
        """Samples with no expression go to a call only if it has few rivals for them."""
        rivals = [
            it
            for it in self.expressions
            if isinstance(it, ast.Call) or isinstance(getattr(it, "op", None), ast.MatMult)
        ]
        has_spans = any(it.span for it in self.samples)
        is_alone = (
            not has_spans and len(rivals) <= 2 and all(isinstance(it, ast.Call) for it in rivals)
        )
        return self.parts.get(node, []) + (self.parts.get(None, []) if is_alone else [])

    def samples_within(self, node: ast.expr) -> list[Sample]:
        inner = set(ast.walk(node))
        return [
            it
            for part, samples in self.parts.items()
            if part is None or part in inner
            for it in samples
        ]

    @cached_property
    def heaviest(self) -> ast.expr | None:
        """The expression that takes most of its time, or else the whole of what it computes."""
        node = max(self.parts, key=lambda it: seconds_of(self.parts[it]), default=None)
        if node is not None and seconds_of(self.parts[node]) >= self.seconds / 2:
            return node
        return self.value

    @property
    def value(self) -> ast.expr | None:
        value = getattr(self.statement, "value", None)
        return value or next(
            iter(reversed(syntax.head(self.statement) if self.statement else [])), None
        )

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [it for it in self.expressions if isinstance(it, ast.Call)]

    def calls_named(self, name: str) -> list[ast.Call]:
        return [it for it in self.calls if syntax.callee_of(it) == name]

    def has_call_of(self, patterns: Sequence[str]) -> bool:
        return any(self.is_call_of(it, patterns) for it in self.calls)

    @cached_property
    def is_comprehension(self) -> bool:
        return any(isinstance(it, syntax.COMPREHENSIONS) for it in self.expressions)

    @property
    def is_called_by_a_library(self) -> bool:
        """As a dataset's `__getitem__` is, by a loop that the user's code does not show."""
        return any(any(it.frames[1:-1]) or it.is_helper for it in self.samples)

    def share_in(self, patterns: Sequence[str]) -> float:
        """Of its own time, that inside these library functions."""
        inside = (it for it in self.samples if any(matches(f, patterns) for f in it.frames[0]))
        return seconds_of(inside) / (self.seconds or 1.0)

    def takes_most(self, node: ast.expr) -> bool:
        return seconds_of(self.samples_within(node)) >= self.seconds / 2

    def expression_of(self, samples: Sequence[Sample]) -> ast.expr | None:
        own = set(samples)
        seconds = {it: seconds_of(own.intersection(self.parts[it])) for it in self.parts if it}
        node = max(seconds, key=seconds.__getitem__, default=None)
        return node if node is not None and seconds[node] else self.value

    def type_of(self, node: ast.AST | None) -> Operand | None:
        """An operand of the same type: the thing itself, or the array that it is a part of."""
        if isinstance(node, ast.Subscript | ast.Compare | ast.BinOp) and not self.operand(node):
            whole = self.type_of(node.value if isinstance(node, ast.Subscript) else node.left)
            return whole if whole and whole.shape else None
        return self.operand(node)

    @property
    def result(self) -> Operand | None:
        """What it assigns or returns."""
        if isinstance(self.statement, ast.Return):
            return self._result_of(self.place)
        target = getattr(self.statement, "targets", [None])[0]
        seen = (it.results.get(getattr(target, "id", "")) for it in self.looks)
        held = (it for it in self.profile.holders if it.stack[0].path == self.place.path)
        named = (it.value for it in held if target and it.name == ast.unparse(target))
        return self.operand(target) or next(filter(None, seen), None) or next(named, None)

    @property
    def result_of_callee(self) -> Operand | None:
        """What the user's function that it calls returns, or had collected when last seen."""
        inner = heaviest_stack(self.under)
        depth = [it[:2] for it in inner].index(self.place[:2]) if inner else 0
        return self._result_of(inner[depth - 1]) if depth else None

    def _result_of(self, place: Place) -> Operand | None:
        looks = (it for each in self.profile.trace.processes for it in each.looks.functions)
        own = (it.result for it in looks if it.stack[0][::2] == place[::2] and not it.library_name)
        line = self.line_at(place)
        scope = line.tree.scope(line.statement) if line.statement else line.tree.module
        returned = (line.operand(it.value) for it in ast.walk(scope) if isinstance(it, ast.Return))
        return next(filter(None, own), None) or next(filter(None, returned), None)

    @property
    def origin_of_its_time(self) -> tuple[Hop, ...]:
        inner = heaviest_stack(self.under)[:1]
        is_elsewhere = bool(inner) and inner[0][:2] != self.place[:2]
        origin = self.profile.sources.origin
        return origin(inner[0], "most of its time is here") if is_elsewhere else ()

    def feeds_itself(self, loop: Loop) -> bool:
        """Whether what the loop makes, or a longer part of one value, is its next input."""
        slices = (it for it in ast.walk(loop.node) if isinstance(it, ast.Slice))
        grown = (syntax.callee_of(it) for it in ast.walk(loop.node) if isinstance(it, ast.Call))
        is_prefix = any(it.lower is None and it.upper is not None for it in slices)
        return is_prefix or bool(syntax.carried_by(loop.node)) or "append" in grown

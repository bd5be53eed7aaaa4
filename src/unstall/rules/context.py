"""What a rule may ask of the analysis, and what it answers with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from unstall.analysis.heat.invariance import Invariance
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.directives import Suppression, suppression_of
from unstall.analysis.link.program import Function, Module, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.whole import Analysis
from unstall.analysis.words import Words, words
from unstall.causes import Cause
from unstall.finding import Impact
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait

_Answer = TypeVar("_Answer")


class Origin(NamedTuple):
    """Where the data, or the conflict, came from."""

    op: Op
    note: str


class Rating(NamedTuple):
    impact: Impact
    reason: str
    is_doubted: bool = False


def low(reason: str) -> Rating:
    return Rating("low", reason)


def doubt(reason: str) -> Rating:
    """It may be no mistake at all, so it gets no fix either."""
    return Rating("low", reason, is_doubted=True)


def medium(reason: str) -> Rating:
    return Rating("medium", reason)


def high(reason: str, *, is_proved: bool) -> Rating:
    """Only evidence rates high: what rests on a guess, or on a name, is medium."""
    return Rating("high", reason) if is_proved else medium(f"{reason}, though that is not proved")


class Hit(NamedTuple):
    """A finding, before it has a place in a file."""

    op: Op
    rating: Rating
    message: str
    help: str
    routes: Sequence[Route] = ()
    """The first gives the chain; the others, the other hot callers."""
    origins: Sequence[Origin] = ()
    mistake: Hashable = None
    """Hits that share this are one finding. By default, those of one statement."""
    facts: Mapping[str, str] = {}
    """For the rule's fix."""
    cause: Cause | None = None
    """Where it is not the rule's usual one."""
    last: Op | None = None
    """Where it ends, if the waste is a whole loop or several statements."""

    def tempered(self) -> Hit:
        """What lowers a finding of any rule."""
        if self.op.function.is_test:
            reason = "it is in a test"
        elif self.routes and self.routes[0].is_guess:
            reason = "only a function's name suggests that it runs often"
        else:
            return self
        return self._replace(rating=self.rating._replace(impact="low", reason=reason))


Verdict = Hit | str | None
"""A finding, the reason for keeping quiet, or None where the rule has nothing to do with it."""

NOT_REPEATED = "nothing repeats it often enough"


class Code:
    """The program, as one rule sees it. Searches start in its own files, and lead anywhere."""

    def __init__(self, analysis: Analysis, rule: str) -> None:
        self.rule = rule
        self.own: Sequence[Module] = ()
        self.suppressions: set[Suppression] = set()
        links = self.links = analysis.links
        self.facts, self.program, self.classes = links.facts, links.program, links.classes
        values = self.values = analysis.values
        self.value, self.is_a, self.callers = values.of, values.is_a, values.callers
        self.calls, self.has, self.flow = values.calls, values.calls.has, values.flow
        self.sizes, self.changes = analysis.sizes, analysis.changes
        self.forms, self.purity = analysis.forms, analysis.purity
        self.gradients, self.waits = analysis.gradients, analysis.waits
        self.guards, self.ranges, self.loops = analysis.guards, analysis.ranges, analysis.loops
        self.heat, self.fates = analysis.routes, analysis.fates
        self._once: Callable[[Any], Any] = Solver(analysis.ledger).summary(
            lambda key: key[0](self, *key[1]), None
        )

    def once(self, question: Callable[..., _Answer], *about: Hashable) -> _Answer:
        """`question(self, *about)`, for what many candidates in one place would each work out."""
        return self._once((question, about))  # type: ignore[no-any-return]

    def mentions(self, names: Iterable[str]) -> Iterator[tuple[str, Function]]:
        """Each of these names, or its aliases, with each function that uses it."""
        spellings = self.links.spellings(frozenset(names))
        for module in self.own:
            for name in sorted(module.lowered.mentions.keys() & spellings):
                for function in module.mentioning(name):
                    yield name, function

    def mentioning(self, *names: str, beside: Iterable[str] = ()) -> list[Function]:
        """The functions that use any of these names or marks, and one of `beside` if given."""
        found, others = dict.fromkeys(it for _, it in self.mentions(names)), tuple(beside)
        return [it for it in found if not others or it.mentions(*others)]

    def numeric(self, *names: str) -> list[Function]:
        """As `mentioning`, in the files that import a library of arrays or tables."""
        return [it for it in self.mentioning(*names) if is_numeric(it.module)]

    def functions_named(self, *names: str) -> list[Function]:
        return [
            module.function(number)
            for module in self.own
            for number, head in enumerate(module.lowered.functions)
            if head.name in names
        ]

    def spelled(self, *spellings: str) -> Iterator[Op]:
        """The calls whose callee's last name is one of these, or an alias of one."""
        for name, function in self.mentions(spellings):
            yield from function.calls_by_spelling.get(name, ())

    def having(self, *traits: Trait) -> Iterator[Op]:
        for call in self.spelled(*self.facts.spellings(*traits)):
            found = self.calls.traits(call)
            if not found.isdisjoint(traits) and Trait.CHEAP not in found:
                yield call

    def compilations(self) -> Iterator[Op]:
        """The calls that compile a function, and the definitions that a decorator compiles."""
        for call in self.having(Trait.COMPILES):
            if all(user.kind != Is.CLOSURE for user in call.users):
                yield call
        for function in self.mentioning(*self.facts.spellings(Trait.COMPILES)):
            definitions = (op for op in function.of_kind(Is.CLOSURE) if op.args)
            yield from (op for op in definitions if self.value(op).compiled_by)

    def routes(self, op: Op, at_least: Level = Level.UNKNOWN) -> list[Route]:
        """How the operation is repeated, surest first, less the routes that comments silence."""
        routes = (route for route in self.heat.to(op) if route.level >= at_least)
        return [route for route in routes if not any(map(self.is_silenced, route.commented))]

    def is_silenced(self, op: Op) -> bool:
        if suppression := suppression_of(op, self.rule):
            self.suppressions.add(suppression)
        return bool(suppression)

    def invariance(self, route: Route, op: Op, *, is_hopeful: bool = False) -> Invariance:
        return Invariance(self.values, route, op, is_hopeful)

    def round_does(self, route: Route, *traits: Trait) -> bool:
        """Whether one repetition of the route reaches a call with any of these traits."""
        return not self.heat.work_of(route).traits.isdisjoint(traits)


class Rule(Protocol):
    """A rule's `check` module."""

    def candidates(self, code: Code) -> Iterable[Op]: ...

    def judge(self, code: Code, op: Op) -> Verdict: ...


def every(route: Route) -> str:
    """`for every batch`, to end a message with."""
    if route.is_throttled:
        return "again on each interval"
    return f"on every {route.unit}" if route.level == Level.UNKNOWN else f"for every {route.unit}"


def serves(route: Route) -> bool:
    """Whether it starts at a function that users call for each input, to go by its name."""
    return bool(route.entry and words(route.entry.name) & Words.SERVING)


def named(op: Op, otherwise: str) -> str:
    return f"`{op.spelling}`" if op.spelling else otherwise


def is_numeric(module: Module) -> bool:
    return not arrays.LIBRARIES.isdisjoint(module.lowered.imported_roots)

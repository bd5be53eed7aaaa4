"""Where a value comes from and where it goes, while it stays the same object."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.calls import Calls
from unstall.analysis.values.containers import ITEMS, Containers
from unstall.analysis.values.lattice import Kind, ValueOf
from unstall.analysis.values.members import Members
from unstall.analysis.values.references import References


class Flow:
    def __init__(
        self,
        links: Links,
        of: ValueOf,
        members: Members,
        calls: Calls,
        containers: Containers,
        references: References,
    ) -> None:
        self._links, self._of, self._members = links, of, members
        self._calls, self._containers, self._givers = calls, containers, references.givers

    def sources(self, op: Op) -> list[Op]:
        """One step back: the operations that this one's value is simply a copy of."""
        calls, kind = self._calls, op.kind
        if kind in Is.MERGES:
            return op.operands
        if kind == Is.NAME:
            return self._links.imports.definitions(op.function, op.name)
        if kind == Is.IMPORT:
            return [*self._links.imports.imported(op).definitions]
        if kind == Is.PARAM:
            return [it for site in self._givers(op.function) if (it := calls.passed(site, op))]
        if kind == Is.ATTR:
            owner, members = self._of(op.arg(0)), self._members
            if getters := members.getters(members.of(owner, op.name)):
                return [result for getter in getters for result in getter.results]
            return members.definitions(owner, op.name) or members.stored_before(op)
        if kind == Is.CALL and calls.callee(op).kind != Kind.CLASS:
            targets = [f for f in calls.targets(op) if not f.head.is_generator]
            return [result for function in targets for result in function.results]
        if kind == Is.UNPACK:
            return self._parts(op.arg(0), op.name)
        if kind == Is.INDEX and op.arg(1).kind == Is.CONST:
            return self._parts(op.arg(0), op.arg(1).name)
        return []

    def _parts(self, container: Op, key: object) -> list[Op]:
        value, parts_at = self._of(container), self._containers.parts_at
        if value.kind == Kind.TENSOR and container.kind == Is.CALL:  # a model's several outputs
            return [it for each in self.sources(container) for it in parts_at(self._of(each), key)]
        return parts_at(value, key) if value.kind in Kind.CONTAINERS else []

    def picked_from(self, element: Op) -> list[Op]:
        """What was put into the container that a loop or a subscript takes this element from."""
        if element.kind == Is.UNPACK and element.name == 1 and element.arg(0).kind == Is.ITERATE:
            element = element.arg(0)
        if element.kind not in (Is.ITERATE, Is.INDEX):
            return []
        whole = element.arg(0)
        if whole.receiver and (whole.method == "values" or self._of(whole).name == ITEMS):
            whole = whole.receiver
        value = self._of(whole)
        sources = value.sources if value.kind in Kind.CONTAINERS else ()
        return [part for source in sources for part in self._containers.put_in(source)]

    def origins(self, op: Op) -> list[Op]:
        """The operations that made the value, as far back as it can be followed."""
        sources: dict[Op, list[Op]] = {}
        reached = list(closure([op], lambda it: sources.setdefault(it, self.sources(it))))
        return [
            it for it in reached if not (sources[it] or (it.kind == Is.CONST and it.name is None))
        ]

    def destinations(self, op: Op) -> Iterator[Op]:
        """One step forward: the operations that hold this same value next, in any function."""
        yield from self._links.aliases.next_names(op)
        for user in op.users:
            if user.kind == Is.RETURN:
                yield from (site.op for site in self._givers(op.function))
            elif user.kind == Is.CALL and user.args[0] != op.index:
                yield from self._calls.receiving(user, op)

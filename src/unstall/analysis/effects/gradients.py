"""Where gradients are recorded, and which values carry them."""

from __future__ import annotations

from collections.abc import Iterator
from operator import or_

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import arithmetic_results
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.members import UNKNOWN_OWNER
from unstall.frameworks import arrays
from unstall.frameworks.facts import TAPED
from unstall.frameworks.schema import Trait

_PLAIN_DECORATORS = ("builtins.staticmethod", "builtins.classmethod")
_COMPUTED = {
    *(Is.BINARY, Is.UNARY, Is.LIST, Is.TUPLE, Is.INDEX, Is.ATTR, Is.CALL),
    *(Is.ITERATE, Is.UNPACK, Is.COMPREHENSION, *Is.MERGES),
}
_TAPING_PACKAGES = tuple(name.partition(".")[0] + "." for name in TAPED)


class Gradients:
    def __init__(self, solver: Solver, values: Values) -> None:
        self._values, self._calls, self._flow = values, values.calls, values.flow
        self._is_off_in_caller = solver.summary(self._any_caller_is_off, False, or_)
        self._switches = solver.summary(self._find_switches, [])
        self._has_source = solver.summary(self._find_source, False, or_)
        self.reaches_backward = solver.summary(self._reaches_backward, False, or_)

    def may_be_off(self, op: Op) -> bool:
        """Whether a block, a decorator or any caller may have turned recording off here."""
        return self.is_off_in_function(op) or self._is_off_in_caller(op.function)

    def _any_caller_is_off(self, function: Function) -> bool:
        return any(self.may_be_off(site.op) for site in self._values.callers(function))

    def is_off_in_function(self, op: Op) -> bool:
        function = op.function
        blocks = (r for r in function.around(op) if r.kind == In.WITH)
        return (
            any(self._may_disable(function.ops[region.subject]) for region in blocks)
            or any(call.index < op.index for call in self._switches(function))
            or self.may_be_off_by_decorator(function)
        )

    def _find_switches(self, function: Function) -> list[Op]:
        blocks = {region.subject for region in function.regions if region.kind == In.WITH}
        spellings = self._values.links.facts.spellings(Trait.DISABLES_GRAD)
        calls = (it for name in spellings for it in function.calls_by_spelling.get(name, ()))
        return [it for it in calls if it.index not in blocks]

    def may_be_off_by_decorator(self, function: Function) -> bool:
        """Any decorator might: projects wrap `no_grad` in their own."""
        decorators = function.closure.operands if function.closure else []
        return any(self._calls.decorator_name(it) not in _PLAIN_DECORATORS for it in decorators)

    def _may_disable(self, manager: Op) -> bool:
        calls, switches = self._calls, self._values.links.facts.spellings(Trait.DISABLES_GRAD)
        return any(
            not calls.name(it)
            or it.arg(0).spelling in switches
            or calls.has(it, Trait.DISABLES_GRAD)
            or any(target.mentions(*switches) for target in calls.targets(it))
            for it in (manager, *self._flow.origins(manager))
            if it.kind == Is.CALL
        )

    def carries(self, op: Op) -> bool:
        """Whether the value is a loss, or is computed from one or from a model, undetached."""
        value = self._values.of(op)
        if self._holds_loss(op):
            return True
        is_taped = value.name in TAPED if value.kind == Kind.TENSOR else value.kind == Kind.UNKNOWN
        return is_taped and self._has_source(op)

    def _holds_loss(self, op: Op) -> bool:
        """A step's whole output, or a list of the terms of its loss."""
        parts = (
            it
            for it in op.users
            if it.kind == Is.INDEX
            or it.name == "loss"
            or (it.kind == Is.CALL and it.arg(0).spelling == "sum")
        )
        return any(map(self._is_backpropagated, parts))

    def _find_source(self, op: Op) -> bool:
        if (
            op.kind == Is.INDEX
            and not isinstance(op.arg(1).literal, str)
            and self._holds_loss(op.arg(0))
        ):
            return True
        if self._values.of(op).kind not in (Kind.TENSOR, Kind.UNKNOWN, Kind.LIST, Kind.TUPLE):
            return False
        calls = self._calls
        is_output = op.kind == Is.CALL and calls.runs_model(op) and not calls.targets(op)
        if (is_output or self._is_beside_a_prediction(op)) and not self.is_off_in_function(op):
            return True
        is_term = (
            self._values.of(op).kind == Kind.TENSOR and op.kind == Is.CALL and self._is_loss(op)
        )
        sums = closure([op], arithmetic_results) if is_term else [op]
        return any(map(self._is_backpropagated, sums)) or any(
            map(self._has_source, self._inputs(op))
        )

    def _is_beside_a_prediction(self, op: Op) -> bool:
        """One of several results of an unknown model, of which another goes into the loss."""
        if op.kind != Is.UNPACK or op.arg(0).kind != Is.CALL or self._calls.targets(op.arg(0)):
            return False
        is_object = not self._calls.name(op.arg(0))
        return is_object and any(map(self.reaches_backward, op.arg(0).users))

    def _is_loss(self, call: Op) -> bool:
        return self._calls.name(call).startswith("torch.nn.functional.") or bool(
            self._calls.targets(call)
        )

    def _is_backpropagated(self, op: Op) -> bool:
        uses = (it for user in op.users for it in ([user] if user.kind == Is.CALL else user.users))
        scaled = (it for user in op.users if user.method == "scale" for it in user.users)
        return any(it.name == "backward" for it in scaled) or any(
            self._calls.has(call, Trait.BACKPROPAGATES) and op in (call.receiver, *call.positional)
            for call in uses
        )

    def _inputs(self, op: Op) -> Iterator[Op]:
        if op.kind == Is.CALL:
            if self._calls.has(op, Trait.DETACHES) or self.is_off_in_function(op):
                return
            name = self._calls.name(op)
            is_arithmetic = name.startswith(UNKNOWN_OWNER) and op.method in arrays.REDUCTIONS
            if not (is_arithmetic or name.startswith(_TAPING_PACKAGES)):
                results = self._flow.sources(op)
                # A function that can return a plain number has most likely read its loss.
                if all(self._values.of(it).kind != Kind.SCALAR for it in results):
                    yield from results
            elif op.method != "backward":
                yield from op.positional[:1]
                yield from [op.receiver] if op.receiver else []
        elif op.kind == Is.PHI and any(part.method in ("detach", "item") for part in op.operands):
            return  # detached on the path where it matters, most likely
        elif op.kind in (Is.BINARY, Is.PHI, Is.UNARY, Is.LIST):
            yield from op.operands
        elif op.kind in (Is.UNPACK, Is.INDEX, Is.PARAM, Is.ITERATE):
            yield from self._flow.sources(op) or self._flow.picked_from(op)
            if op.kind == Is.INDEX and op.arg(0).method in ("max", "min") and not op.arg(1).literal:
                yield op.arg(0)
        elif op.kind == Is.ATTR and op.name in ("loss", "logits"):
            yield op.arg(0)

    def _reaches_backward(self, op: Op) -> bool:
        """Whether anything computed from the value is differentiated."""
        computed = (
            it
            for it in op.users
            if it.kind in _COMPUTED and not self._calls.has(it, Trait.DETACHES)
        )
        following = (*computed, *self._flow.destinations(op))
        return self._is_backpropagated(op) or any(map(self.reaches_backward, following))

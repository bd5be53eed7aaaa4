"""Where gradients are recorded, and which values carry them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unstall.analysis.flow import MERGES, closure
from unstall.analysis.ir import In, Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_TAPED = ("torch.Tensor", "paddle.Tensor")
_PLAIN_DECORATORS = ("builtins.staticmethod", "builtins.classmethod")
_COMPUTED = (*MERGES, Is.BINARY, Is.UNARY, Is.LIST, Is.TUPLE, Is.INDEX, Is.ATTR, Is.CALL)


class Gradients:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def may_be_off(self, op: Op, depth: int = 3) -> bool:
        """Whether a block, a decorator or any caller may have turned recording off here."""
        if self.is_off_in_function(op):
            return True
        sites = self._analysis.calls.callers(op.function)[:8] if depth else []
        return any(self.may_be_off(site.op, depth - 1) for site in sites)

    def is_off_in_function(self, op: Op) -> bool:
        function = op.function
        blocks = (r for r in function.around(op) if r.kind == In.WITH)
        if any(self._may_disable(function.ops[region.subject]) for region in blocks):
            return True
        earlier = (
            call for call in function.calls if call.index < op.index and not self._is_block(call)
        )
        if any(Trait.DISABLES_GRAD in self._analysis.calls.traits(call) for call in earlier):
            return True
        return self.may_be_off_by_decorator(function)

    def may_be_off_by_decorator(self, function: Function) -> bool:
        """Any decorator might: projects wrap `no_grad` in their own."""
        decorators = function.closure.operands if function.closure else []
        name_of = self._analysis.values.decorator_name
        return any(name_of(decorator) not in _PLAIN_DECORATORS for decorator in decorators)

    def _is_block(self, call: Op) -> bool:
        return any(r.kind == In.WITH and r.subject == call.index for r in call.function.regions)

    def _may_disable(self, manager: Op) -> bool:
        calls = self._analysis.calls
        for origin in [manager, *self._analysis.flow.origins(manager)]:
            if origin.kind != Is.CALL:
                continue
            if Trait.DISABLES_GRAD in calls.traits(origin) or not calls.name(origin):
                return True
            switches = self._analysis.facts.spellings([Trait.DISABLES_GRAD])
            if origin.arg(0).spelling in switches:  # of a module that could not be traced
                return True
            if any(target.mentions(*switches) for target in calls.targets(origin)):
                return True
        return False

    def carries(self, op: Op) -> bool:
        """Whether the value is a loss, or is computed from one or from a model, undetached."""
        value = self._analysis.values.of(op)
        if value.kind != Kind.TENSOR or value.name not in _TAPED:
            return False
        return any(map(self._is_source, closure([op], self._differentiable_inputs)))

    def _is_source(self, op: Op) -> bool:
        calls = self._analysis.calls
        if self._is_backpropagated(op):
            return True
        is_output = op.kind == Is.CALL and calls.runs_model(op) and not calls.targets(op)
        return is_output and not self.is_off_in_function(op)

    def _is_backpropagated(self, op: Op) -> bool:
        calls = self._analysis.calls
        uses = (
            call for user in op.users for call in ([user] if user.kind == Is.CALL else user.users)
        )
        return any(
            call.kind == Is.CALL
            and (call.receiver is op or op in call.positional)
            and Trait.BACKPROPAGATES in calls.traits(call)
            for call in uses
        )

    def _differentiable_inputs(self, op: Op) -> Iterator[Op]:
        analysis = self._analysis
        if analysis.values.of(op).kind not in (Kind.TENSOR, Kind.UNKNOWN, Kind.LIST, Kind.TUPLE):
            return
        if op.kind == Is.CALL:
            if Trait.DETACHES in analysis.calls.traits(op) or self.is_off_in_function(op):
                return
            if not analysis.calls.name(op).startswith(("torch.", "paddle.")):
                results = analysis.flow.sources(op)
                # A function that can return a plain number has most likely read its loss.
                if all(analysis.values.of(it).kind != Kind.SCALAR for it in results):
                    yield from results
            elif op.method != "backward":
                yield from op.positional[:1]
                yield from [op.receiver] if op.receiver else []
        elif op.kind == Is.PHI and any(part.method == "detach" for part in op.operands):
            return  # detached on the path where it matters, most likely
        elif op.kind in (Is.BINARY, Is.PHI, Is.UNARY, Is.LIST):
            yield from op.operands
        elif op.kind in (Is.UNPACK, Is.INDEX, Is.PARAM):
            yield from analysis.flow.sources(op)
        elif op.kind == Is.ATTR and op.name in ("loss", "logits"):
            yield op.arg(0)

    def reaches_backward(self, op: Op) -> bool:
        """Whether anything computed from the value is differentiated."""

        def step(current: Op) -> Iterator[Op]:
            yield from self._analysis.flow.destinations(current)
            for user in current.users:
                if (
                    user.kind in _COMPUTED
                    and Trait.DETACHES not in self._analysis.calls.traits(user)
                ) or user.kind in (Is.ITERATE, Is.UNPACK, Is.COMPREHENSION):
                    yield user

        return any(map(self._is_backpropagated, closure([op], step)))

"""What the uses of a value show it to be, where its origin says nothing."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from unstall.analysis.link.index import Program
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.lattice import Kind, Value, tensor
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.tensorflow import SESSION

_TENSOR_METHODS = {name for framework in FRAMEWORKS for name in framework.tensor_methods}
_TELLING = dict.fromkeys(_TENSOR_METHODS, 2) | {"run": 0, "shape": 0, "cpu": 1, "backward": 3}


class Usage:
    def __init__(self, solver: Solver, program: Program) -> None:
        self._program = program
        self._telling = solver.summary(_telling_uses, {})

    def refined(self, op: Op, value: Value) -> Value:
        function = op.function
        use = self._telling(function).get(op.index)
        method = use.name if use else ""
        name = self._tensor_type_with(method, function)
        if value.kind == Kind.TENSOR:
            is_moved = op.method in ("to", "cuda")
            is_shown = name or method == "shape" or (is_moved and _is_used_as_array(op))
            return replace(value, exact=True) if is_shown else value
        if use and method == "run" and "tensorflow" in function.module.lowered.imported_roots:
            is_fetch = any(it.kind == Is.CALL and it.positional for it in use.users)
            return Value(Kind.OBJECT, SESSION) if is_fetch else value
        # A loss is where the model is. Modules, too, have `cpu`.
        on_device = True if method == "backward" else None
        return tensor(name, on_device, exact=method != "cpu") if name else value

    def _tensor_type_with(self, method: str, function: Function) -> str:
        """The tensor type that this method gives away, among the frameworks in use there."""
        if method not in _TENSOR_METHODS:
            return ""
        for roots in (function.module.lowered.imported_roots, self._program.imported_roots):
            for framework in FRAMEWORKS:
                if method in framework.tensor_methods and framework.roots[0] in roots:
                    return framework.tensor
        return ""


def _telling_uses(function: Function) -> Mapping[int, Op]:
    """For each operation, the attribute that says most about what it is."""
    uses = [op for op in function.of_kind(Is.ATTR) if op.name in _TELLING]
    return {use.args[0]: use for use in sorted(uses, key=lambda use: _TELLING[use.name])}


def _is_used_as_array(moved: Op) -> bool:
    """Models and batches of named fields move too, but nobody counts through them."""
    return any(
        it.kind in (Is.BINARY, Is.ITERATE)
        or (it.kind == Is.INDEX and it.arg(1).kind in (Is.ITERATE, Is.UNPACK, Is.SLICE, Is.TUPLE))
        or (it.kind == Is.CALL and it.arg(0).spelling in ("zip", "enumerate"))
        for it in moved.users
    )

"""What a library's call gives back."""

from __future__ import annotations

from msgspec.structs import replace

from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.containers import ITEMS, VALUES, VIEWS, Containers
from unstall.analysis.values.devices import Devices
from unstall.analysis.values.lattice import SCALAR, UNKNOWN, Kind, Value, ValueOf, join_all, tensor
from unstall.analysis.values.members import SUPER, UNKNOWN_OWNER, Members
from unstall.analysis.values.types import Types
from unstall.frameworks.schema import RECEIVER, Trait

_REDUCERS = {f"builtins.{name}" for name in ("max", "min", "next", "sum")}
_DICT_METHODS = ("get", "items", "keys", "pop", "setdefault", "values")
_COLLECTORS = {
    "builtins.list": Kind.LIST,
    "builtins.sorted": Kind.LIST,
    "builtins.tuple": Kind.TUPLE,
}


class Results:
    def __init__(
        self,
        links: Links,
        of: ValueOf,
        types: Types,
        members: Members,
        containers: Containers,
        devices: Devices,
    ) -> None:
        self._links, self._facts, self._of, self._types = links, links.facts, of, types
        self._members, self._containers, self._devices = members, containers, devices

    def of_external(self, call: Op, name: str) -> Value:
        traits = self._facts.traits(name)
        first = call.argument(0, "fun", "func", "iterable")
        if special := self._of_builtin(call, name, first):
            return special
        if first and (Trait.COMPILES in traits or Trait.WRAPS in traits):
            return self._wrapped(call, name, self._of(first))
        if first and Trait.ITERATES_ARGUMENT in traits:
            return self._iterating(name, self._of(first))
        if Trait.RECORD in traits:
            return Value(Kind.OBJECT, "record", sources=(call,))
        declared = self._facts.returns(name)
        if declared is not None:
            return self.declared(call, declared, name)
        owner, _, last = name.rpartition(".")
        if last[:1].isupper() and owner != UNKNOWN_OWNER:
            return Value(Kind.OBJECT, name)
        if Trait.MODEL in self._facts.traits(owner) and owner != "keras.Model":
            return self.of_unknown(call)  # a layer that the model holds, or a method like one
        if owner != UNKNOWN_OWNER:
            return UNKNOWN
        if last == "cuda" or (last == "to" and self._devices.moves_to_device(call)):
            is_torch = "torch" in self._links.program.imported_roots
            return tensor("torch.Tensor", True, exact=False) if is_torch else UNKNOWN
        return self.of_unknown(call)

    def of_unknown(self, call: Op) -> Value:
        """What is computed from a tensor on the device is likely to be one too."""
        for argument in call.positional[:2]:
            value = self._of(argument)
            if value.kind == Kind.TENSOR and value.on_device:
                return replace(value, exact=False)
        return UNKNOWN

    def _of_builtin(self, call: Op, name: str, first: Op | None) -> Value | None:
        of, containers = self._of, self._containers
        if call.receiver and call.method in _DICT_METHODS:
            owner = of(call.receiver)
            if owner.kind == Kind.DICT or (owner.kind == Kind.TENSOR and not owner.exact):
                name = f"dict.{call.method}"
                if name in (ITEMS, VALUES) or not first:
                    return Value(Kind.ITERATOR, name, sources=(call,) if name in VIEWS else ())
                return containers.item(owner, first.name if first.kind == Is.CONST else None)
        if name in VIEWS:
            return Value(Kind.ITERATOR, name, sources=(call,))
        if name == "builtins.dict" or (name == "builtins.list" and not first):
            return Value(name.removeprefix("builtins."), sources=(call,))
        if name == "builtins.super":
            cls = self._links.classes.around(call.function)
            return Value(Kind.INSTANCE, SUPER, classes=(cls,)) if cls else UNKNOWN
        if name in ("list.copy", "dict.copy") and call.receiver:
            return of(call.receiver)
        if first is None:
            return None
        if name in _REDUCERS:
            several = len(call.positional) > 1 and name.endswith(("max", "min"))
            return join_all(map(of, call.positional)) if several else containers.iterated(of(first))
        if name in ("builtins.abs", "builtins.round"):
            return of(first)
        if name == "builtins.getattr" and (key := call.argument(1)) and key.kind == Is.CONST:
            return self._members.of(of(first), str(key.name))
        return None

    def _wrapped(self, call: Op, name: str, inner: Value) -> Value:
        declared = self._facts.returns(name)
        if Trait.COMPILES in self._facts.traits(name):
            if inner.kind in (Kind.INSTANCE, Kind.OBJECT):
                return inner
            if declared:
                return self._types.declared(declared, name)
            function = inner if inner.kind == Kind.FUNCTION else Value(Kind.FUNCTION)
            return replace(function, compiled_by=call)
        if name == "functools.partial":
            return replace(inner, partial=call)
        return self._types.declared(declared, name) if inner is UNKNOWN and declared else inner

    def _iterating(self, name: str, iterable: Value) -> Value:
        # A progress bar has methods of its own, which must not be taken for its iterable's.
        is_opaque = iterable.kind in (Kind.UNKNOWN, Kind.CONFLICT) or "chain" in name
        if is_opaque and name not in _COLLECTORS:
            return UNKNOWN
        element = self._containers.iterated(iterable)
        return Value(_COLLECTORS.get(name, Kind.ITERATOR), element=element)

    def declared(self, call: Op, declared: str, name: str) -> Value:
        if declared == RECEIVER:
            return self._of(call.receiver) if call.receiver else UNKNOWN
        value = self._types.declared(declared, name)
        if name == "torch.Tensor.size" and len(call.args) > 1:
            return SCALAR
        if value.kind == Kind.TENSOR and value.on_device is None:
            return replace(value, on_device=self._devices.of_result(call, name, value.name))
        return replace(value, sources=(call,)) if value.kind == Kind.DICT else value

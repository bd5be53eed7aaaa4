"""What a call gives back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from unstall.analysis.containers import ITEMS, VALUES, VIEWS
from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import (
    ARRAY,
    RANGE,
    SCALAR,
    SHAPE,
    TEXT,
    UNKNOWN,
    Kind,
    Value,
    join,
    join_all,
    tensor,
)
from unstall.analysis.members import SUPER, UNKNOWN_OWNER
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.schema import DEVICE_TENSOR, HOST_TENSOR, RECEIVER, Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_PLAIN = {value.name: value for value in (ARRAY, RANGE, SCALAR, SHAPE, TEXT)}
_TENSOR_OF_ROOT = {root: f.tensor for f in FRAMEWORKS for root in f.roots}
_DTYPES = ("float", "double", "half", "long", "int", "uint", "bool", "bfloat", "dtype", "complex")
_REDUCERS = {f"builtins.{name}" for name in ("max", "min", "next", "sum")}
_DICT_METHODS = ("get", "items", "keys", "pop", "setdefault", "values")


class Results:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._facts = analysis.facts

    def types(self, value: Value) -> tuple[str, ...]:
        """The framework types that an object has."""
        if value.kind == Kind.INSTANCE:
            return tuple(
                name for cls in value.classes for name in self._analysis.classes.types(cls)
            )
        return (value.name,) if value.kind == Kind.OBJECT else ()

    def is_a(self, value: Value, trait: Trait) -> bool:
        return any(trait in self._facts.traits(name) for name in self.types(value))

    def instance_of(self, cls: Value) -> Value:
        """A value of the class that a type hint names."""
        if cls.kind == Kind.CLASS:
            return Value(Kind.INSTANCE, classes=cls.classes, exact=False)
        if cls.kind != Kind.EXTERNAL or cls.name.startswith(("typing", "collections.abc.")):
            return UNKNOWN
        declared = self._facts.returns(cls.name)
        if declared is None and cls.name.startswith("builtins."):
            declared = cls.name.removeprefix("builtins.")
            return Value(declared) if declared in Kind.CONTAINERS else UNKNOWN
        return self._of_type(declared or cls.name, cls.name)

    def of_attribute(self, owner: Value, name: str) -> Value:
        declared = self._facts.returns(name)
        if declared == owner.name or declared is None:
            return owner
        return self._of_type(declared, name)

    def of_call(self, call: Op) -> Value:
        analysis = self._analysis
        callee = analysis.calls.callee(call)
        name = analysis.calls.name(call)
        if callee.compiled_by:
            compiler = analysis.values.decorator_name(callee.compiled_by)
            traced = _TENSOR_OF_ROOT.get(compiler.partition(".")[0])
            if traced and traced != "torch.Tensor":
                return tensor(traced, True, exact=False)
        if callee.kind == Kind.CLASS:
            return Value(Kind.INSTANCE, classes=callee.classes, exact=callee.exact)
        if callee.kind == Kind.FUNCTION:
            declared = self._facts.returns(name, in_project=True)
            if declared is not None and name.partition(".")[0] in self._facts.roots:
                return self._declared(call, declared, name)
            return self._of_functions(call, callee)
        if call.method == "split" and len(call.args) == 1:
            return Value(Kind.LIST, element=TEXT)  # a tensor's `split` needs a size
        if output := self._model_output(callee):
            return output
        if callee.kind == Kind.INSTANCE:
            return self._of_functions(call, analysis.members.of(callee, "__call__"))
        return self._of_external(call, name) if name else self._of_unknown(call)

    def _model_output(self, callee: Value) -> Value | None:
        if callee.kind == Kind.TENSOR:  # only a model both moves like a tensor and can be called
            return tensor(callee.name, True, exact=False)
        for name in self.types(callee):
            if Trait.MODEL in self._facts.traits(name):
                return tensor(_TENSOR_OF_ROOT[name.partition(".")[0]], True, exact=False)
        return None

    def _of_functions(self, call: Op, callee: Value) -> Value:
        analysis = self._analysis
        found = []
        for function in callee.functions:
            results = function.results
            if len(results) == 1 and results[0].kind == Is.PARAM and not function.head.is_generator:
                # It hands back what it was given: other callers' arguments are beside the point.
                found.append(analysis.calls.passed_value(analysis.calls.site(call), results[0]))
            else:
                found.append(analysis.values.returned_by(function))
        value = join_all(found)
        return self._of_unknown(call) if value.kind in Kind.NO_EVIDENCE else value

    def _of_external(self, call: Op, name: str) -> Value:
        analysis = self._analysis
        traits = self._facts.traits(name)
        first = call.argument(0, "fun", "func", "iterable")
        if special := self._of_builtin(call, name, first):
            return special
        if first and (Trait.COMPILES in traits or Trait.WRAPS in traits):
            return self._wrapped(call, name, analysis.values.of(first))
        if first and Trait.ITERATES_ARGUMENT in traits:
            return self._iterating(name, analysis.values.of(first))
        declared = self._facts.returns(name)
        if declared is not None:
            return self._declared(call, declared, name)
        owner, _, last = name.rpartition(".")
        if last[:1].isupper() and owner != UNKNOWN_OWNER:
            return Value(Kind.OBJECT, name)
        if Trait.MODEL in self._facts.traits(owner) and owner != "keras.Model":
            return self._of_unknown(call)  # a layer that the model holds, or a method like one
        if owner != UNKNOWN_OWNER:
            return UNKNOWN
        if last == "cuda" or (last == "to" and self._destination(call)):
            is_torch = "torch" in analysis.program.imported_roots
            return tensor("torch.Tensor", True, exact=False) if is_torch else UNKNOWN
        return self._of_unknown(call)

    def _of_unknown(self, call: Op) -> Value:
        """What is computed from a tensor on the device is likely to be one too."""
        for argument in call.positional[:2]:
            value = self._analysis.values.of(argument)
            if value.kind == Kind.TENSOR and value.on_device:
                return replace(value, exact=False)
        return UNKNOWN

    def _of_builtin(self, call: Op, name: str, first: Op | None) -> Value | None:
        analysis = self._analysis
        of, containers = analysis.values.of, analysis.containers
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
            method = analysis.classes.enclosing_method(call.function)
            owner_class = method.owner if method else None
            return Value(Kind.INSTANCE, SUPER, classes=(owner_class,)) if owner_class else UNKNOWN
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
            return analysis.members.of(of(first), str(key.name))
        return None

    def _wrapped(self, call: Op, name: str, inner: Value) -> Value:
        if Trait.COMPILES in self._facts.traits(name):
            if inner.kind in (Kind.INSTANCE, Kind.OBJECT):
                return inner
            if declared := self._facts.returns(name):
                return self._of_type(declared, name)
            function = inner if inner.kind == Kind.FUNCTION else Value(Kind.FUNCTION)
            return replace(function, compiled_by=call)
        if name == "functools.partial":
            return replace(inner, partial=call)
        if inner.kind == Kind.UNKNOWN and (declared := self._facts.returns(name)):
            return self._of_type(declared, name)
        return inner

    def _iterating(self, name: str, iterable: Value) -> Value:
        kind = {"builtins.list": Kind.LIST, "builtins.sorted": Kind.LIST}.get(name)
        if kind or name == "builtins.tuple":
            return Value(kind or Kind.TUPLE, element=self._analysis.containers.iterated(iterable))
        # A progress bar has methods of its own, which must not be taken for its iterable's.
        if iterable.kind in (Kind.UNKNOWN, Kind.CONFLICT) or "chain" in name:
            return UNKNOWN
        return Value(Kind.ITERATOR, element=self._analysis.containers.iterated(iterable))

    def _declared(self, call: Op, declared: str, name: str) -> Value:
        if declared == RECEIVER:
            return self._analysis.values.of(call.receiver) if call.receiver else UNKNOWN
        value = self._of_type(declared, name)
        if value.kind == Kind.TENSOR and value.on_device is None:
            return replace(value, on_device=self._placement(call, name, value.name))
        if value.kind == Kind.DICT:
            return replace(value, sources=(call,))
        if name == "torch.Tensor.size" and call.positional:
            return SCALAR
        return value

    def _of_type(self, declared: str, name: str) -> Value:
        if declared in _PLAIN:
            return _PLAIN[declared]
        if declared in self._facts.tensors:
            return tensor(declared, None)
        if declared in (HOST_TENSOR, DEVICE_TENSOR):
            return tensor(_TENSOR_OF_ROOT[name.partition(".")[0]], declared == DEVICE_TENSOR)
        container, _, element = declared.rstrip("]").partition("[")
        if container in Kind.CONTAINERS:
            return Value(container, element=self._of_type(element, name))
        return Value(Kind.OBJECT, declared) if declared else UNKNOWN

    def _placement(self, call: Op, name: str, tensor_type: str) -> bool | None:
        """Whether a new tensor is on the device."""
        if not self._facts.tensors[tensor_type].starts_on_host:
            return True
        if device := call.keywords.get("device"):
            return not self._is_host(device)
        if name == "torch.Tensor.to" and (destination := self._destination(call)):
            return not self._is_host(destination)
        is_method = name.startswith(f"{tensor_type}.")
        if is_method and call.receiver and not name.endswith((".type_as", ".to")):
            return self._analysis.values.of(call.receiver).on_device
        if not self._facts.traits(name).isdisjoint((Trait.FILLS, Trait.CONVERTS, Trait.RANDOM)):
            source = self._analysis.values.of(call.arg(1)) if call.positional else UNKNOWN
            return (
                source.on_device
                if source.kind == Kind.TENSOR
                else (None if "" in call.name else False)
            )
        inputs = [call.receiver] if is_method and call.receiver else []
        placed = UNKNOWN
        for op in [*inputs, *call.positional[:2]]:
            value = self._analysis.values.of(op)
            if value.kind in Kind.CONTAINERS:
                value = self._analysis.containers.content(value)
            if value.kind == Kind.TENSOR:
                if value.on_device:
                    return True
                placed = value if placed is UNKNOWN else join(placed, value)
        return placed.on_device

    def moves_to_device(self, call: Op) -> bool:
        """Whether `x.to(...)` or its like names a device other than the host."""
        if call.method != "to":
            return call.method != "type_as"
        destination = self._destination(call)
        return bool(destination and not self._is_host(destination))

    def moves_to_host(self, call: Op) -> bool:
        destination = self._destination(call) if call.method == "to" else None
        return bool(destination and self._is_host(destination))

    def _destination(self, call: Op) -> Op | None:
        """The device that a `to` call names, as opposed to a dtype."""
        target = call.argument(0, "device")
        if target is None or "dtype" in target.spelling:
            return None
        value = self._analysis.values.of(target)
        if value.name == "torch.dtype" or (
            value.kind == Kind.EXTERNAL and value.name.removeprefix("torch.").startswith(_DTYPES)
        ):
            return None
        return target

    def _is_host(self, device: Op) -> bool:
        if device.kind == Is.CALL and device.positional and device.method == "device":
            device = device.arg(1)
        if device.kind == Is.ATTR and device.name == "device":
            return self._analysis.values.of(device.arg(0)).on_device is False
        if device.kind in (Is.NAME, Is.ATTR):
            origins = self._analysis.flow.origins(device)
            return len(origins) == 1 and origins[0] is not device and self._is_host(origins[0])
        return device.kind == Is.CONST and device.name == "cpu"

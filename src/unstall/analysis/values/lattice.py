"""What an operation's value is known to be, and how two such pieces of evidence join."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from unstall.analysis.link.program import Class, Function, Op


class Kind:
    UNKNOWN: Final = "unknown"  # no evidence
    CONFLICT: Final = "conflict"  # evidence that disagrees
    NONE: Final = "none"
    MODULE: Final = "module"  # of the project; the name is its location
    EXTERNAL: Final = "external"  # named outside the project: a module, class, function or method
    FUNCTION: Final = "function"
    CLASS: Final = "class"
    INSTANCE: Final = "instance"  # of a class of the project
    OBJECT: Final = "object"  # of the external type that it names
    TENSOR: Final = "tensor"  # of the framework type that it names
    ARRAY: Final = "numpy.ndarray"
    SCALAR: Final = "float"
    TEXT: Final = "str"
    LIST: Final = "list"
    TUPLE: Final = "tuple"
    DICT: Final = "dict"
    SET: Final = "set"
    ITERATOR: Final = "iter"

    CONTAINERS: Final = (LIST, TUPLE, DICT, SET, ITERATOR)
    NO_EVIDENCE: Final = (UNKNOWN, NONE)


class Value(Struct, frozen=True, gc=False):
    kind: str
    name: str = ""
    functions: tuple[Function, ...] = ()
    classes: tuple[Class, ...] = ()
    is_bound: bool = False
    """A method that has its `self` already."""
    partial: Op | None = None
    """The call that fixed a function's first arguments."""
    compiled_by: Op | None = None
    """The call or decorator that compiled a function."""
    sources: tuple[Op, ...] = ()
    """The operations that built a container or a record. Its parts are worked out from them."""
    element: Value | None = None
    on_device: bool | None = None
    exact: bool = True
    """False for what is a tensor or else holds tensors, such as a model's output."""


ValueOf = Callable[[Op], Value]
"""How the parts of the evaluation ask for each other's answers."""

UNKNOWN = Value(Kind.UNKNOWN)
CONFLICT = Value(Kind.CONFLICT)
NONE = Value(Kind.NONE)
ARRAY = Value(Kind.ARRAY, Kind.ARRAY)
SCALAR = Value(Kind.SCALAR, Kind.SCALAR)
TEXT = Value(Kind.TEXT, Kind.TEXT)
SHAPE = Value(Kind.TUPLE, "shape", element=SCALAR)
RANGE = Value(Kind.ITERATOR, "range", element=SCALAR)


def external(name: str) -> Value:
    return Value(Kind.EXTERNAL, name)


def tensor(name: str, on_device: bool | None, *, exact: bool = True) -> Value:
    return Value(Kind.TENSOR, name, on_device=on_device, exact=exact)


def finite(value: Value) -> Value:
    """`x = [x]` in a loop nests without end. Of four containers in each other, three are kept."""
    inner = value.element
    if inner and inner.element and inner.element.element:
        return replace(value, element=replace(inner, element=replace(inner.element, element=None)))
    return value


def join_all(values: Iterable[Value]) -> Value:
    result = NONE
    for value in values:
        result = value if result is NONE else join(result, value)
        if result is CONFLICT:
            break
    return result


def join(left: Value, right: Value) -> Value:
    if left.kind == Kind.NONE or left == right:
        return right
    if right.kind == Kind.NONE:
        return left
    if left.kind != right.kind:
        return _join_kinds(left, right) or _join_kinds(right, left) or CONFLICT
    if left.kind == Kind.TENSOR:
        on_device = _join_devices(left.on_device, right.on_device)
        return tensor(left.name, on_device, exact=left.exact and right.exact)
    if left.kind in Kind.CONTAINERS:
        elements = [value.element for value in (left, right) if value.element]
        return Value(
            left.kind,
            left.name if left.name == right.name else "",
            sources=tuple(dict.fromkeys(left.sources + right.sources)),
            element=join_all(elements) if elements else None,
        )
    if left.kind in (Kind.FUNCTION, Kind.CLASS, Kind.INSTANCE):
        return replace(
            left,
            functions=tuple(dict.fromkeys(left.functions + right.functions)),
            classes=tuple(dict.fromkeys(left.classes + right.classes)),
            compiled_by=left.compiled_by or right.compiled_by,
            sources=tuple(dict.fromkeys(left.sources + right.sources)),
        )
    if left.kind == Kind.OBJECT and left.name == right.name:
        return replace(left, sources=tuple(dict.fromkeys(left.sources + right.sources)))
    # `try: import a as x` and `except ImportError: import b as x` mean the same interface.
    is_same_interface = left.name.rpartition(".")[2] == right.name.rpartition(".")[2]
    return left if is_same_interface or left.kind == Kind.MODULE else CONFLICT


def _join_devices(left: bool | None, right: bool | None) -> bool | None:
    """`if cuda: x = x.cuda()` is on the device in the only case that matters."""
    if left or right:
        return True
    return left if left == right else None


def _join_kinds(known: Value, other: Value) -> Value | None:
    if other.kind == Kind.UNKNOWN:
        is_host_tensor = known.kind == Kind.TENSOR and known.on_device is False
        return replace(known, on_device=None) if is_host_tensor else known
    if known.kind in (Kind.TENSOR, Kind.ARRAY) and other.kind == Kind.SCALAR:
        return replace(known, exact=False)  # a sum that starts at 0
    if known.kind == Kind.INSTANCE and other.kind == Kind.OBJECT:
        return known  # a model, or the same model in a wrapper
    if other.kind == Kind.TENSOR and not other.exact and known.kind in (Kind.INSTANCE, Kind.OBJECT):
        return known  # `.to(device)` of an unknown receiver, which the other path reveals
    if known.kind == Kind.LIST and other.kind == Kind.TUPLE:
        return join(known, replace(other, kind=Kind.LIST))
    return None

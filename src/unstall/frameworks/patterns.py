"""Patterns of code, written as Python with placeholders in capitals.

One matcher serves lowered code and syntax trees: each gives its nodes as `Shape`s. Matching looks
at structure alone, and leaves what takes an analysis or a run to tell in the `Match`.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Final, Generic, NamedTuple, TypeVar

_Node = TypeVar("_Node")
_PLACEHOLDER = re.compile(r"(?<![.\w])(?!PIL\b)[A-Z][A-Z_\d]*\b")

OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.LShift: "<<", ast.RShift: ">>", ast.Not: "not", ast.Invert: "~", ast.USub: "-",
    ast.UAdd: "+", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">",
    ast.GtE: ">=", ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip

TYPES: Mapping[str, Sequence[str]] = {
    "ARRAY": ("numpy.ndarray", "torch.Tensor", "pandas.*", "jaxlib.*", "tensorflow.*Tensor"),
    "TENSOR": ("torch.Tensor",),
    "TABLE": ("pandas.*",),
    "SPARSE": ("scipy.sparse.*",),
    "LIST": ("list", "tuple", "collections.deque"),
    "NUMBER": ("int", "float"),
    "VECTORIZER": ("sklearn.*Vectorizer", "sklearn.*KernelPCA", "sklearn.*KNNImputer"),
}
"""A placeholder with one of these names, and maybe a digit, stands only for such a value."""


class Form:
    OTHER: Final = "other"
    PLACEHOLDER: Final = "placeholder"
    LITERAL: Final = "literal"
    NAME: Final = "name"
    CALL: Final = "call"  # parts: the callee, then the positional arguments
    ATTRIBUTE: Final = "attribute"
    INDEX: Final = "index"
    STORE: Final = "store"  # parts: the container, the key and the value
    SLICE: Final = "slice"  # name: the bounds that are given
    TUPLE: Final = "tuple"
    LIST: Final = "list"
    OPERATOR: Final = "operator"


class Shape(NamedTuple):
    """One node. A pattern's parts are shapes again."""

    form: str
    name: Any = None
    parts: Sequence[Any] = ()
    keywords: Mapping[str, Any] = {}


COUNT = "K"
"""How many are kept, and so nothing with a minus sign."""
_LESS_COUNT = Shape(Form.OPERATOR, "-", [Shape(Form.PLACEHOLDER, COUNT)])


def _is_negative(shape: Shape) -> bool:
    return shape.form == Form.LITERAL and isinstance(shape.name, int) and shape.name < 0


def _counts_from_the_end(shape: Shape) -> bool:
    is_negated = (shape.form, shape.name, len(shape.parts)) == (Form.OPERATOR, "-", 1)
    return is_negated or _is_negative(shape)


class Match(Generic[_Node]):
    def __init__(
        self, shape: Callable[[_Node], Shape], same: Callable[[_Node, _Node], bool]
    ) -> None:
        self._shape, self._same = shape, same
        self.bound: dict[str, _Node] = {}
        self.named: list[tuple[_Node, str]] = []
        """The nodes that must turn out to have these qualified names."""
        self.steps: list[_Node] = []
        """The nodes that the pattern spells out, outermost first."""

    @property
    def typed(self) -> list[tuple[_Node, str]]:
        """The nodes that must turn out to be of these `TYPES`."""
        kinds = ((node, name.rstrip("0123456789")) for name, node in self.bound.items())
        return [it for it in kinds if it[1] in TYPES]

    def take(self, pattern: Shape, node: _Node) -> bool:
        form = pattern.form
        if form == Form.PLACEHOLDER:
            earlier = self.bound.setdefault(pattern.name, node)
            is_count = pattern.name != COUNT or not _counts_from_the_end(self._shape(node))
            return is_count and (earlier is node or self._same(earlier, node))
        found = self._shape(node)
        if pattern == _LESS_COUNT and _is_negative(found):
            return True
        if form == Form.NAME:
            self.named.append((node, pattern.name))
            # A bare name may have been imported under any other.
            is_last = found.form == Form.ATTRIBUTE and pattern.name.endswith(f".{found.name}")
            return is_last or found.form == Form.NAME
        if form != found.form or pattern.name != found.name:
            return False
        if form == Form.LITERAL:
            return isinstance(pattern.name, bool) == isinstance(found.name, bool)
        self.steps.append(node)
        parts = pattern.parts
        if form == Form.CALL and parts[-1].name is ...:
            parts = parts[:-1]
            fits = (
                len(parts) <= len(found.parts) and pattern.keywords.keys() <= found.keywords.keys()
            )
        else:
            fits = (
                len(parts) == len(found.parts) and pattern.keywords.keys() == found.keywords.keys()
            )
        return (
            fits
            and all(map(self.take, parts, found.parts))
            and all(self.take(it, found.keywords[key]) for key, it in pattern.keywords.items())
        )


def syntax_match() -> Match[ast.AST]:
    return Match(shape_of_syntax, lambda one, other: ast.unparse(one) == ast.unparse(other))


def shape_of_syntax(node: ast.AST) -> Shape:
    match node:
        case ast.Constant(value):
            return Shape(Form.LITERAL, value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return Shape(Form.LITERAL, -value)
        case ast.Name(name):
            return Shape(Form.NAME, name)
        case ast.Attribute(owner, name):
            return Shape(Form.ATTRIBUTE, name, [owner])
        case ast.Call(callee, given, keywords) if not any(type(it) is ast.Starred for it in given):
            named = {it.arg or "": it.value for it in keywords}
            return Shape(Form.CALL, None, [callee, *given], named)
        case ast.Subscript(whole, key):
            return Shape(Form.INDEX, None, [whole, key])
        case ast.Assign([ast.Subscript(whole, key)], value):
            return Shape(Form.STORE, None, [whole, key, value])
        case ast.Slice():
            bounds = {name: bound for name, bound in ast.iter_fields(node) if bound}
            return Shape(Form.SLICE, " ".join(bounds), [*bounds.values()])
        case ast.Tuple(parts) | ast.List(parts):
            return Shape(Form.TUPLE if isinstance(node, ast.Tuple) else Form.LIST, None, parts)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return Shape(Form.OPERATOR, OPERATORS[type(operator)], [left, right])
        case ast.UnaryOp(operator, operand):
            return Shape(Form.OPERATOR, OPERATORS[type(operator)], [operand])
    return Shape(Form.OTHER)


@cache
def parse(text: str) -> list[Shape]:
    """The statements of a pattern, which `;` divides. Raises `ValueError` with the cause."""
    statements = ast.parse(text.strip()).body
    return [_pattern(it.value if isinstance(it, ast.Expr) else it) for it in statements]


def _pattern(node: ast.AST) -> Shape:
    form, name, parts, keywords = shape_of_syntax(node)
    if form == Form.OTHER:
        raise ValueError(f"a pattern cannot hold `{ast.unparse(node)}`")
    if form == Form.NAME:
        is_placeholder = _is_placeholder(name)
        return Shape(Form.PLACEHOLDER, name) if is_placeholder else Shape(form, f"builtins.{name}")
    inner = [*map(_pattern, parts)]
    if form == Form.ATTRIBUTE and inner[0].form == Form.NAME:
        return Shape(Form.NAME, f"{inner[0].name.removeprefix('builtins.')}.{name}")
    return Shape(form, name, inner, {key: _pattern(it) for key, it in keywords.items()})


def within(pattern: Shape) -> Iterator[Shape]:
    yield pattern
    for part in (*pattern.parts, *pattern.keywords.values()):
        yield from within(part)


def spellings(text: str) -> list[str]:
    """The last names of what its last statement calls and loads, outermost first."""
    named = (it.name for it in within(parse(text)[-1]) if it.form in (Form.NAME, Form.ATTRIBUTE))
    return list(dict.fromkeys(name.rpartition(".")[2] for name in named))


def placeholders(text: str) -> set[str]:
    names = (it.id for it in ast.walk(ast.parse(text.strip())) if isinstance(it, ast.Name))
    return set(filter(_is_placeholder, names))


def _is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(name))


def check_pair(slow: str, fast: str) -> None:
    """Raises `ValueError`, with the cause, unless `fast` can stand where `slow` matches."""
    for text in (slow, fast):
        try:
            ast.parse(text.strip(), mode="eval")
        except SyntaxError:
            raise ValueError(f"`{text}` is not a Python expression") from None
    callees = (it.parts[0] for it in within(parse(slow)[0]) if it.form == Form.CALL)
    if not any(it.form in (Form.NAME, Form.ATTRIBUTE) for it in callees):
        raise ValueError("it must call a function or a method")
    parts = within(parse(slow)[0])
    for name in (it.name.removeprefix("builtins.") for it in parts if it.form == Form.NAME):
        if "." not in name and not hasattr(builtins, name):
            raise ValueError(f"write `{name}` in capitals if it is a placeholder, or else in full")
    if unbound := placeholders(fast) - placeholders(slow):
        raise ValueError(f"`{min(unbound)}` is only in the fast form")


def worded(text: str, words: Mapping[str, str]) -> str:
    """A pattern for a message: each placeholder is given its word, or else is put in lower case."""
    return _PLACEHOLDER.sub(lambda it: words.get(it[0]) or it[0].lower(), text)

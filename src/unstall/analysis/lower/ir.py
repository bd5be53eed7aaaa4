"""Lowered code: each function as a flat list of single-assignment operations.

These types are what the cache stores. They know no framework and no rule.
"""

from __future__ import annotations

from typing import Any, Final, Generic, TypeVar

from msgspec import Struct


class Is:
    """The kinds of operation, each with its operands and what its `name` holds.

    Plain integers, because enum lookups would dominate the lowering.
    """

    OPAQUE: Final = 0  # a value that lowering does not model, name: "..." for an ellipsis
    CONST: Final = 1  # name: the literal
    PARAM: Final = 2  # (default?), name: the type hint, label: the parameter
    NAME: Final = 3  # name: a variable of an enclosing scope, or a builtin
    IMPORT: Final = 4  # name: the dotted name, with a relative import's leading dots
    ATTR: Final = 5  # (object), name: the attribute
    SET_ATTR: Final = 6  # (object, value), name: the attribute
    INDEX: Final = 7  # (object, key)
    SET_INDEX: Final = 8  # (object, key, value)
    SET_NAME: Final = 9  # (value), name: a global or nonlocal variable
    SLICE: Final = 10  # (bounds...), name: those that are given, of "lower upper step"
    CALL: Final = 11  # (callee, positional..., keyword...), name: the keywords, "" for **
    STAR: Final = 12  # (iterable)
    BINARY: Final = 13  # (left, right), name: the operator, ending in = if augmented
    UNARY: Final = 14  # (operand), name: the operator
    COMPARE: Final = 15  # (left, right...), name: the first operator
    BOOL: Final = 16  # (operands...), name: "and" or "or"
    TEST: Final = 17  # (value), name: what its truth decides, one of `Decides`
    FORMAT: Final = 18  # (interpolated values...)
    LIST: Final = 19  # (elements...), name: the length, as long literals are cut short
    TUPLE: Final = 20
    SET: Final = 21
    DICT: Final = 22  # (key, value, key, value...), name: the length
    COMPREHENSION: Final = 23  # (element, first iterable, key?), name: list, set, dict, generator
    ITERATE: Final = 24  # (iterable): the element of one round
    UNPACK: Final = 25  # (sequence), name: the position
    PHI: Final = 26  # (alternatives...)
    CARRY: Final = 27  # (values before the loop and from the last round...)
    CLOSURE: Final = 28  # (decorators...), name: the function's number in its file
    CLASS: Final = 29  # (bases...), name: the class's number in its file
    ENTER: Final = 30  # (context manager)
    HINT: Final = 31  # (value?), name: the type hint
    RETURN: Final = 32  # (value?)
    YIELD: Final = 33  # (value?)

    MERGES: Final = frozenset({PHI, CARRY, BOOL, HINT, ENTER})
    """They give one of their operands."""
    STORES: Final = frozenset({SET_ATTR, SET_INDEX, SET_NAME})


class In:
    """The kinds of region."""

    BODY: Final = 0
    FOR: Final = 1  # subject: the ITERATE operation
    COMPREHENSION: Final = 2  # subject: the ITERATE operation
    WHILE: Final = 3  # subject: the condition
    THEN: Final = 4  # subject: a condition that holds
    ELSE: Final = 5  # subject: a condition that does not
    WITH: Final = 6  # subject: the context manager
    TRY: Final = 7
    FAILURE: Final = 8  # an except clause, a raised expression or an assertion's message

    LOOPS: Final = (FOR, COMPREHENSION, WHILE)
    BRANCHES: Final = (THEN, ELSE)


class Decides:
    """How a block ends, and so what the test in front of it decides."""

    NOTHING: Final = ""
    BREAK: Final = "break"
    CONTINUE: Final = "continue"
    RETURN: Final = "return"
    RAISE: Final = "raise"


class Mark:
    """Constructs that the file's index records beside the names that each function mentions."""

    LOOP: Final = "<loop>"
    COMPREHENSION: Final = "<comprehension>"
    MASK: Final = "<mask>"
    MEMBERSHIP: Final = "<in>"
    SPARE: Final = "<spare>"  # a costly call's result gets a name, which its own block ignores
    TWICE: Final = "<twice>"  # a costly call, or one on `self`, is repeated with the same operands
    COUNTER: Final = "<+=>"  # on an attribute
    STORE: Final = "="  # in front of the attribute or global that is stored
    STAR_IMPORT: Final = "<*>"
    BOUND: Final = "@"  # in front of a name that the top level defines
    HINTED: Final = ":"  # in front of the last name in a parameter's type hint
    TESTED: Final = "?"  # in front of a function whose result is tested for truth
    IMPORTED: Final = "^"  # in front of a name that an import brings in
    KEYED: Final = "["  # in front of a function whose result is a subscript
    KEYWORD: Final = ",="  # in front of one of the trainers' `WATCHED_OPTIONS`
    FOREIGN_STORE: Final = ".="  # in front of an attribute that is stored, but not on `self`


class Operation(Struct, array_like=True, omit_defaults=True, eq=False, gc=False):
    """One operation. Where it stands is kept apart, since few are ever asked."""

    kind: int
    args: tuple[int, ...]
    name: Any
    region: int
    index: int
    """Its place in its function."""
    label: str = ""
    """The first variable that it was assigned to."""


_Op = TypeVar("_Op", bound=Operation)


class Region(Struct, array_like=True, eq=False, gc=False):
    """A loop, branch or block. It holds the operations from `start` up to `end`."""

    kind: int
    parent: int
    subject: int
    line: int
    start: int
    end: int = 0
    exit: str = Decides.NOTHING
    implied: bool = False
    """The branch is the rest of a block, after an `if` that returned or continued."""

    def holds(self, op: Operation) -> bool:
        return self.start <= op.index < self.end


class Body(Struct, Generic[_Op], array_like=True):
    ops: list[_Op]
    regions: list[Region]
    bindings: dict[str, int]
    """Each variable's last value, kept where inner scopes can see it."""
    members: dict[int, dict[str, int]]
    """The names defined in the body of each class that the function holds."""


class FunctionHead(Struct, array_like=True, gc=False):
    name: str
    line: int
    parent: int
    owner: int
    """The class that it is a method of, or -1."""
    closure: int
    """The operation in the parent that creates it."""
    positional_count: int
    returns: tuple[str, ...]
    is_generator: bool
    body: bytes
    positions: bytes
    """As unsigned ints, for each operation: the four of `ast`, and its statement's first line."""


class ClassHead(Struct, array_like=True, gc=False):
    name: str
    function: int
    op: int
    base_spellings: tuple[str, ...]


class Directive(Struct, array_like=True, gc=False):
    """An `# unstall:` comment."""

    verb: str
    rules: tuple[str, ...]
    line: int
    """The line that it applies to."""
    comment_line: int


class LoweredFile(Struct, array_like=True, gc=False):
    """A file's index, and its encoded bodies. Function 0 is the top level."""

    functions: list[FunctionHead]
    classes: list[ClassHead]
    mentions: dict[str, tuple[int, ...]]
    """The functions that use each name or `Mark`."""
    aliases: list[tuple[str, str]]
    """(original, new name) for `import ... as` and top-level renaming."""
    imported_roots: tuple[str, ...]
    directives: list[Directive]
    line_count: int
    broken_lines: list[int]
    """Where statements were left out for a syntax error."""
    digest: bytes = b""
    """Of the file's content, where the cache is in use."""

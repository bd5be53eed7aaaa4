"""Edits that bring Python 2, and syntax newer than this interpreter, within reach of `ast`.

tree-sitter's grammar accepts all these dialects at once, so it finds the spans to rewrite.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from unstall.source.draft import Edit
from unstall.source.native import parse_natively
from unstall.source.stand_ins import FORMATTED_STRING

_Rewrite = Callable[[Node], Iterator[Edit]]

_LAZY_IMPORT = re.compile(rb"^[ \t]*(lazy[ \t]+)(?:import|from)[ \t]", re.MULTILINE)
_NEWER_KEYWORDS = (b"async", b"await", b"nonlocal")
_FOLLOWS_A_NAME = re.compile(rb"[ \t]*[=,.):]")
_BARE_OPERAND = re.compile(rb"[ \t]+(?!(?:and|for|if|in|is|or)\b)[\w'\"]")


def dialect_edits(code: bytes) -> list[Edit]:
    edits = [Edit(*match.span(1)) for match in _LAZY_IMPORT.finditer(code)]
    pending = [_parser().parse(code).root_node]
    while pending:
        node = pending.pop()
        if rewrite := _REWRITES.get(node.type):
            edits += rewrite(node)
        elif node.child_count == 0:
            edits += _word(node, code)
        children = node.children
        if node.type == "concatenated_string":
            # Its literals are rewritten together.
            children = [part for literal in children for part in literal.children]
        pending += reversed(children)
    # New text opens with a space to part it from a keyword, but indentation must not grow.
    return [
        edit
        if code[edit.start - 1 : edit.start].strip()
        else edit._replace(text=edit.text.lstrip(b" "))
        for edit in edits
    ]


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_python.language()))


def _text(node: Node) -> bytes:
    return node.text or b""


def _replace(node: Node, text: bytes = b"") -> Edit:
    return Edit(node.start_byte, node.end_byte, text)


def _before(node: Node, text: bytes) -> Edit:
    return Edit(node.start_byte, node.start_byte, text)


def _after(node: Node, text: bytes) -> Edit:
    return Edit(node.end_byte, node.end_byte, text)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.children if not child.is_extra]


def _operands(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def _is_expression(code: bytes) -> bool:
    try:
        parse_natively(f"({code.decode(errors='replace')}\n)")
    except (SyntaxError, ValueError):
        return False
    return True


def _print_or_exec(node: Node) -> Iterator[Edit]:
    keyword, *rest = _parts(node)
    if node.has_error or not rest:
        return
    if _text(rest[0]).startswith(b"(") and _is_expression(_text(node)):
        return
    yield _after(keyword, b"(")
    for part in rest:
        if part.type == "chevron":
            yield _replace(part.children[0])
        elif part.type == "in":
            yield _replace(part, b",")
    yield _after(rest[-1], b")")


def _except_clause(node: Node) -> Iterator[Edit]:
    keyword, *rest = _parts(node)
    if keyword.type == "except*":
        yield _replace(keyword, b"except ")
    elif rest and rest[0].type == "*":
        yield _replace(rest.pop(0), b" ")
    kinds = [part.type for part in rest]
    if ":" not in kinds or "," not in kinds:
        return
    caught = rest[: kinds.index(":")]
    # Python 2 binds a name here, and Python 3.14 lists classes. Classes are capitalised.
    if len(caught) == 3 and caught[2].type == "identifier" and _text(caught[2])[:1].islower():
        yield _replace(caught[1], b" as ")
    elif caught:
        yield _before(caught[0], b"(")
        yield _after(caught[-1], b")")


def _raise_statement(node: Node) -> Iterator[Edit]:
    for child in node.children:
        if child.type == "expression_list":
            yield _replace(next(part for part in child.children if part.type == ","), b"(")
            yield _after(child, b")")


def _integer(node: Node) -> Iterator[Edit]:
    digits = _text(node).rstrip(b"lL")
    if digits.isdigit() and digits.startswith(b"0") and digits.strip(b"0"):
        digits = b"0o" + digits[1:]
    if digits != _text(node):
        yield _replace(node, digits)


def _word(node: Node, code: bytes) -> Iterator[Edit]:
    """Words that are keywords in one dialect and names in another, where the grammar can slip."""
    start, end = node.byte_range
    word = code[start:end]
    if node.type == "string_content":
        return
    if word in _NEWER_KEYWORDS:
        is_attribute = code[start - 1 : start] == b"."
        if node.type == "identifier" or is_attribute or _FOLLOWS_A_NAME.match(code, end):
            yield _after(node, b"_")
    elif word == b"exec" and _BARE_OPERAND.match(code, end):
        statement = node.parent
        if node.type == "identifier" or statement is None or statement.has_error:
            # The operands' end is unknown, but as items of a tuple their calls still count.
            yield _after(node, b",")


def _not_equal(node: Node) -> Iterator[Edit]:
    yield _replace(node, b"!=")


def _tuple_parameters(node: Node) -> Iterator[Edit]:
    """`def f(a, (b, c))` becomes `def f(a, b, c)`, which keeps the names local."""
    pending = []
    for parameter in node.children:
        if parameter.type == "tuple_pattern":
            pending.append(parameter)
        elif parameter.type == "default_parameter" and parameter.children[0].type != "identifier":
            yield _replace(parameter.children[0], b"_")
    while pending:
        parts = _parts(pending.pop())
        if len(parts) > 2 and parts[-2].type == ",":
            yield _replace(parts[-2])
        yield from (_replace(part, b" ") for part in parts if part.type in ("(", ")"))
        pending += [part for part in parts if part.type == "tuple_pattern"]


def _bare_tuple_in_comprehension(node: Node) -> Iterator[Edit]:
    items = node.children_by_field_name("right")
    if len(items) > 1 and node.parent is not None and node.parent.type == "list_comprehension":
        yield _before(items[0], b"(")
        yield _after(items[-1], b")")


def _definition(node: Node) -> Iterator[Edit]:
    name = node.child_by_field_name("name")
    if name is None:
        return
    # Defaults for type parameters are beyond the grammar, so this goes by what follows them.
    following = next(
        (part for part in node.children if part.type in ("parameters", "argument_list", ":")), None
    )
    if following is not None and any(part.type == "type_parameter" for part in node.children):
        yield Edit(name.end_byte, following.start_byte)


def _type_alias(node: Node) -> Iterator[Edit]:
    name = re.match(rb"type[ \t]+([\w\x80-\xff]+)", _text(node))
    equals = next((part for part in node.children if part.type == "="), None)
    # The grammar also takes `type(x).y = z` for an alias.
    if name and equals is not None:
        yield Edit(node.start_byte, node.start_byte + name.start(1))
        yield Edit(node.start_byte + name.end(1), equals.start_byte)


def _star_in_annotation(node: Node) -> Iterator[Edit]:
    yield _replace(node.children[0])


def _star_in_subscript(node: Node) -> Iterator[Edit]:
    for index in node.children_by_field_name("subscript"):
        if _text(index).startswith(b"*"):
            yield Edit(index.start_byte, index.start_byte + 1)


def _string(node: Node) -> Iterator[Edit]:
    text = _text(node)
    if text.startswith(b"`"):
        if len(text) > 2 and text.endswith(b"`"):
            yield Edit(node.start_byte, node.start_byte + 1, b" repr(")
            yield Edit(node.end_byte - 1, node.end_byte, b")")
        return
    is_plain = node.type == "string" and text[:1] in (b"'", b'"') and b"\\" not in text
    if is_plain or node.has_error or _is_expression(text):
        return
    literals = [node] if node.type == "string" else _operands(node)
    prefixes = [_text(literal.children[0]).rstrip(b"'\"") for literal in literals]
    if set(b"".join(prefixes)) & set(b"fFtT"):
        yield from _formatted_string(node, literals)
        return
    # Python 2 allows `ur`, any escape, and bytes beside text. A raw string allows them all.
    for literal, prefix in zip(literals, prefixes, strict=True):
        yield Edit(literal.start_byte, literal.start_byte + len(prefix), b" r")


def _formatted_string(node: Node, literals: list[Node]) -> Iterator[Edit]:
    """Moves the replacement fields out of the quotes, where any expression is allowed."""
    position, text = node.start_byte, FORMATTED_STRING.encode() + b"("
    for expression in _fields(literals):
        yield Edit(position, expression.start_byte, text + b"(", b"\n")
        position, text = expression.end_byte, b"),"
    yield Edit(position, node.end_byte - 1, text, b"\n")
    yield Edit(node.end_byte - 1, node.end_byte, b")")


def _fields(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.type in ("interpolation", "format_expression"):
            expression, *rest = _operands(node)
            yield expression
            yield from _fields(rest)
        elif node.type in ("string", "format_specifier"):
            yield from _fields(_operands(node))


_REWRITES: dict[str, _Rewrite] = {
    "<>": _not_equal,
    "class_definition": _definition,
    "concatenated_string": _string,
    "except_clause": _except_clause,
    "except_group_clause": _except_clause,
    "exec_statement": _print_or_exec,
    "for_in_clause": _bare_tuple_in_comprehension,
    "function_definition": _definition,
    "integer": _integer,
    "lambda_parameters": _tuple_parameters,
    "parameters": _tuple_parameters,
    "print_statement": _print_or_exec,
    "raise_statement": _raise_statement,
    "splat_type": _star_in_annotation,
    "string": _string,
    "subscript": _star_in_subscript,
    "type_alias_statement": _type_alias,
}

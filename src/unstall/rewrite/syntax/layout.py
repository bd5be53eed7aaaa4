"""Edits that put code into a file in the file's own layout."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace as with_fields

from unstall.rewrite.edits import Edit, apply_edits
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import require
from unstall.rewrite.script import Function, Placed, Script, first_line, last_line

_USUAL_WIDTH, _SHORT_FILE_WIDTH, _GREATEST_WIDTH = 88, 100, 120
_SHORT_FILE = 50
_ATOMS = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.List | ast.ListComp
_DEFINITION_RANK, _STATEMENT_RANK = 1, 2
_TEXT_ABOUT_THE_FILE = re.compile(r"#!|#.*coding[:=]|# ?%%|# In\[")


def indent_of(script: Script, statement: ast.stmt) -> str:
    """Declines a statement that shares a line with another, which cannot be moved or flanked."""
    before = script.text[script.line_start(statement.lineno) : script.start(statement)]
    after = script.text[script.end(statement) : script.line_start(last_line(statement) + 1)].strip(
        " \t;\n"
    )
    is_elif = script.text.startswith("elif ", script.start(statement))
    require(
        not (before.strip() or is_elif) and after[:1] in ("", "#"),
        "the statement does not stand on lines of its own",
    )
    return before


@remembered
def indent_step(script: Script) -> str:
    found = re.search(r"^\w.*:\n([ \t]+)\w", script.text, re.MULTILINE)
    return found[1] if found else "    "


@remembered
def quoted(script: Script, text: str) -> str:
    quote = "'" if script.text.count("'") > script.text.replace('"""', "").count('"') else '"'
    return f"{quote}{text}{quote}"


@remembered
def line_width(script: Script) -> int:
    """What the file keeps to. A short one says little about its project's limit."""
    lines = script.source.lines
    least = _SHORT_FILE_WIDTH if len(lines) < _SHORT_FILE else _USUAL_WIDTH
    return min(max(least, *map(len, lines)), _GREATEST_WIDTH)


def leading_line(script: Script, statement: ast.stmt) -> int:
    """Where the statement starts, counting the comments just above it."""
    line = first_line(statement)
    previous = script.previous(statement)
    floor = last_line(previous) if previous else 0
    while line - 1 > floor and script.source.locate(line)[1] > 1:
        above = script.source.lines[line - 2].lstrip()
        if not above.startswith("#") or _TEXT_ABOUT_THE_FILE.match(above):
            break
        line -= 1
    return line


def lines_at(script: Script, indent: str, lines: Iterable[str]) -> str:
    """A tab at the start of a line stands for one more level of the file's own indentation."""
    step = indent_step(script)
    return "".join(
        f"{indent}{step * (len(line) - len(line.lstrip(chr(9))))}{line.lstrip(chr(9))}\n"
        if line
        else "\n"
        for line in lines
    )


def text_before(script: Script, statement: ast.stmt, text: str) -> Edit:
    indent_of(script, statement)
    start = script.line_start(leading_line(script, statement))
    return Edit(start, start, text, _STATEMENT_RANK)


def before(script: Script, statement: ast.stmt, *lines: str) -> Edit:
    return text_before(script, statement, lines_at(script, indent_of(script, statement), lines))


def after(script: Script, statement: ast.stmt, *lines: str) -> Edit:
    indent = indent_of(script, statement)
    end = script.line_start(last_line(statement) + 1)
    # Where nested blocks end on one line, the innermost has to be continued first.
    return Edit(end, end, lines_at(script, indent, lines), rank=-2 - len(indent))


def define_above(script: Script, node: ast.AST, text: str) -> Edit:
    """Puts top-level definitions ahead of the top-level statement that holds the node."""
    top = script.top_level(node)
    indent_of(script, top)
    line = leading_line(script, top)
    above = script.source.lines[max(line - 3, 0) : line - 1]
    gap = 0 if script.source.locate(line)[1] == 1 else 2
    while gap and above and not above.pop().strip():
        gap -= 1
    start = script.line_start(line)
    return Edit(start, start, "\n" * gap + text + "\n\n", _DEFINITION_RANK)


def replace(script: Script, node: Placed, text: str) -> Edit:
    return Edit(script.start(node), script.end(node), text)


def replace_lines(script: Script, first: int, last: int, text: str) -> Edit:
    return Edit(script.line_start(first), script.line_start(last + 1), text)


def remove(script: Script, statement: ast.stmt) -> Edit:
    """Takes out a statement with its comments, and a blank line that it would leave over."""
    indent = indent_of(script, statement)
    first, last = leading_line(script, statement), last_line(statement)
    block = script.block(statement)
    if len(block) == 1:
        return replace_lines(script, first, last, f"{indent}pass\n")
    lines = script.source.lines
    is_spaced = statement is block[0] or not lines[first - 2].strip()
    if is_spaced and statement is not block[-1] and not lines[last].strip():
        last += script.source.locate(last + 1)[1] > 1
    return replace_lines(script, first, last, "")


def shifted(script: Script, first: int, last: int, old: str, new: str) -> str:
    """Whole lines with one indentation in place of another. Strings keep their content."""
    in_strings = {
        line
        for number in range(first, last + 1)
        for node in script.starting_on(number)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        and re.search(r"'''|\"\"\"|\\\n", script.code(node))
        and not _is_docstring(script, node)
        for line in range(node.lineno + 1, last_line(node) + 1)
    }
    return "".join(
        f"{new}{line.removeprefix(old)}\n"
        if line.strip() and line.startswith(old) and number not in in_strings
        else f"{line}\n"
        for number, line in enumerate(script.source.lines[first - 1 : last], first)
    )


def moved(script: Script, statement: ast.stmt, indent: str) -> str:
    """A statement with its comments, for another place."""
    first, old = leading_line(script, statement), indent_of(script, statement)
    return shifted(script, first, last_line(statement), old, indent)


def moved_code(script: Script, node: ast.expr, indent: str, edits: Sequence[Edit] = ()) -> str:
    """An expression, with edits inside it, for a statement at another indentation."""
    start = script.start(node)
    inside = (with_fields(it, start=it.start - start, end=it.end - start) for it in edits)
    code = apply_edits(script.code(node), inside)
    if "\n" in code and not re.search(r"'''|\"\"\"|\\\n", code):
        line = script.source.lines[node.lineno - 1]
        code = code.replace("\n" + line[: len(line) - len(line.lstrip())], "\n" + indent)
    return f"({code})" if "\n" in code and not _stands_alone(code) else code


def operand(script: Script, node: ast.expr) -> str:
    """The code, in brackets if an attribute or an operator would otherwise split it."""
    code = script.code(node)
    is_whole = isinstance(node, _ATOMS) and ("\n" not in code or _stands_alone(code))
    return code if is_whole else f"({code})"


def add_arguments(script: Script, call: ast.Call, *arguments: str, freed: int = 0) -> Edit:
    """Below the last argument if that stands alone, or if its line, less `freed`, is full."""
    closing = script.end(call) - 1
    given: list[Placed] = [*call.args, *call.keywords]
    if not given:
        return Edit(closing, closing, ", ".join(arguments))
    last = max(given, key=script.end)
    require(script.end(last) <= closing, "the argument is a bare generator")
    rest = re.sub(r"#.*", lambda it: " " * len(it[0]), script.text[script.end(last) : closing])
    end = script.end(last) + rest.rfind(")") + 1
    lead = script.text[script.line_start(last.lineno) : script.start(last)]
    is_closed_below = "\n" in script.text[end:closing]
    if lead.strip():
        text = "".join(f", {it}" for it in arguments)
        if len(script.source.lines[last_line(last) - 1] + text) - freed <= line_width(script):
            return Edit(end, end, text)
        first = min(given, key=script.start)
        lead = re.sub(
            r"\S", " ", script.text[script.line_start(first.lineno) : script.start(first)]
        )
    if "," in rest and "\n" in rest.partition(",")[2]:
        end = script.text.index("\n", script.end(last) + rest.index(","))
        return Edit(end, end, "".join(f"\n{lead}{it}," for it in arguments))
    return Edit(end, end, "".join(f",\n{lead}{it}" for it in arguments) + "," * is_closed_below)


def remove_element(script: Script, element: Placed, siblings: Sequence[Placed]) -> Edit:
    """Takes out an argument that is not the first, with the comma before it."""
    earlier = [it for it in siblings if script.end(it) <= script.start(element)]
    require(earlier, "the argument comes first")
    start = max(map(script.end, earlier))
    gap = script.text[start : script.start(element)]
    require(not re.search(r"[#(]", gap), "a comment or a bracket is in the way")
    return Edit(start + gap.index(","), script.end(element), "")


def _is_docstring(script: Script, node: ast.AST) -> bool:
    statement = script.parent(node)
    return isinstance(statement, ast.Expr) and isinstance(script.parent(statement), Function)


def _stands_alone(code: str) -> bool:
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True

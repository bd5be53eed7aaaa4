"""Creates an unchanging op once, before its loop, and feeds a changing value to a variable."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure, is_repeatable, with_helpers
from unstall.rewrite.syntax.hoisting import Hoist, repeating_loop
from unstall.rewrite.syntax.imports import package_of
from unstall.rewrite.syntax.names import (
    calls_in,
    dotted,
    free_names,
    has_unpacking,
    keyword_value,
    last_word,
    loads,
    resolved,
)

_GIVE_HOST_VALUES = frozenset({"float", "int", "len", "astype", "run", "eval"})
_TAKES_STOCK = re.compile(r"Saver|\w*initializer|initialize_\w+|merge_all\w*|\w+_variables")
_MAKES_STATE = re.compile(
    r"Variable|get_variable|minimize|apply_gradients|import_\w+|dense|conv\w+|scalar|histogram"
    r"|_?(build|create|make)\w*|(?!Saver$)[A-Z]\w*"
)


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    if finding._facts.get("invariant") != "yes":
        return _feed_variable(script, call)
    loop = repeating_loop(script, finding, call)
    require(not isinstance(script.parent(call), ast.Expr), "the op is made for its side effect")
    require(is_pure(script, call, packages=["tensorflow"], but=call), "an argument may differ")
    words = [last_word(it) for it in calls_in(call)]
    require(is_repeatable(script, call), "each new op has random or queued state of its own")
    require(not any(map(_MAKES_STATE.fullmatch, words)), "each round has variables of its own")
    if any(map(_TAKES_STOCK.fullmatch, words)):
        _require_same_variables(script, loop)
    _require_not_guarded(script, call, loop)
    options = []
    if last_word(call) == "Saver":
        # One saver deletes its old checkpoints, where a new one each time never had any.
        is_chosen = keyword_value(call, "max_to_keep") or has_unpacking(call) or call.args[1:]
        require(not is_chosen, "one saver would start to delete old checkpoints")
        options.append(layout.add_arguments(script, call, "max_to_keep=None"))
    hoist = Hoist(script, loop, ["tensorflow"])
    name = f"{last_word(call).lower().removesuffix('_op')}_op"
    hoist.value(call, "saver" if options else name, options)
    return Rewrite("unsafe", "create the op once, before the loop", hoist.edits())


def _feed_variable(script: Script, call: ast.Call) -> Rewrite:
    """`load` feeds the variable's own initializer, so it adds nothing to the graph."""
    method = call.func
    if not (isinstance(method, ast.Attribute) and method.attr == "assign" and not call.keywords):
        raise Declined("the op is made from what changes")
    is_function = bool(package_of(script, method))
    require(len(call.args) == 1 + is_function, "the assignment has options")
    variable, value = call.args if is_function else (method.value, call.args[0])
    require(not isinstance(variable, ast.Subscript), "it may assign to a slice")
    require(_is_on_host(script, value), "the new value may be a tensor")
    statement = script.statement(call)
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(session, "run"), [only], [])) if only is call:
            code = layout.moved_code(script, value, layout.indent_of(script, statement))
            text = f"{layout.operand(script, variable)}.load({code}, {script.code(session)})"
            edits = [layout.replace(script, statement, text)]
            return Rewrite("unsafe", "feed the value with `load`, which adds no op", edits)
    raise Declined("the assignment is not run on its own")


def _is_on_host(script: Script, node: ast.expr) -> bool:
    match resolved(script, node):
        case ast.Constant():
            return True
        case ast.BinOp(left=left, right=right):
            return _is_on_host(script, left) and _is_on_host(script, right)
        case ast.Subscript(value=whole):
            return _is_on_host(script, whole)
        case ast.Call(func=callee):
            is_library = package_of(script, callee) in ("numpy", "math")
            return is_library or last_word(callee) in _GIVE_HOST_VALUES
        case ast.Name(id=name):
            return any(name == _counter(it) for it in script.loops_around(node))
    return False


def _counter(loop: Loop) -> str:
    match loop:
        case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range" | "xrange"))):
            return name
        case ast.For(target=ast.Tuple([counter, _]), iter=ast.Call(func=ast.Name(id="enumerate"))):
            return dotted(counter)
    return ""


@remembered
def _require_same_variables(script: Script, loop: Loop) -> None:
    """A saver or an initializer covers only the variables that exist when it is made."""
    for code in with_helpers(script, loop):
        for call in calls_in(code):
            is_foreign = package_of(script, call.func) in ("numpy", "os", "pathlib")
            is_harmless = is_foreign or isinstance(script.parent(call), ast.Raise)
            require(
                is_harmless or not _MAKES_STATE.fullmatch(last_word(call)),
                "the loop may add variables",
            )


def _require_not_guarded(script: Script, call: ast.Call, loop: Loop) -> None:
    """Under `if summary is not None`, say, the op could not be made on the other branch."""
    for outer in script.between(call, loop):
        if isinstance(outer, ast.If | ast.IfExp | ast.BoolOp):
            test = outer.values[0] if isinstance(outer, ast.BoolOp) else outer.test
            names = (it for it in free_names(call) if not package_of(script, ast.Name(it)))
            require(not any(loads(test, it) for it in names), "a test guards its input")

"""Keeps a sum or a list of numbers on the device, and reads it once."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed
from unstall.rewrite.syntax.hoisting import named_by
from unstall.rewrite.syntax.imports import qualified, spell
from unstall.rewrite.syntax.loops import (
    is_conditional,
    is_in_try,
    require_no_alias,
    require_unseen_until_end,
)
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    calls_in,
    dotted,
    fresh_name,
    last_word,
    latest_value,
    loads,
    mentions,
    names_set_by,
    resolved,
)
from unstall.rewrite.syntax.reads import Read, read_around

_FRAMEWORKS = ("torch", "paddle", "jax", "mxnet", "tensorflow")
_COMPARISONS = frozenset({"eq", "ne", "gt", "ge", "lt", "le", "equal", "not_equal", "isnan"})
_KEEP_THE_TYPE = frozenset({"sum", "cpu", "view", "reshape", "flatten", "detach", "long", "int"})
_FRACTIONAL = re.compile(r"loss|criterion|mean|norm|entropy|^float$|^double$", re.IGNORECASE)
_PLAIN_BASES = ("object", "paddle.metric.Metric")


class _Use(NamedTuple):
    """`place += number`, or `place.append(number)`."""

    read: Read
    framework: str
    statement: ast.stmt
    target: ast.expr
    term: ast.expr
    """What is added or appended: the number, perhaps with a weight."""
    number: ast.expr
    """The read, or the variable that holds its result."""

    @property
    def place(self) -> str:
        return dotted(self.target)


def rewrite(script: Script, finding: Finding) -> Rewrite:
    framework = finding._facts.get("tensor", "").partition(".")[0]
    require(framework in _FRAMEWORKS, "the framework is not known")
    read = read_around(script, expect(script.node_of(finding), ast.expr, "it is not a read"))
    if read is None or not (read.cast or read.method in ("item", "asscalar", "numpy")):
        raise Declined("it does not read one number")
    use = _use_of(script, read, framework)
    is_sum = not isinstance(use.statement, ast.Expr)
    kind = _number_kind(script, use) if is_sum and framework in ("torch", "paddle", "jax") else ""
    loops = script.loops_around(use.statement)
    if not loops:
        require(kind, "the loop is in another function")
        return _sum_in_attribute(script, use, kind)
    loop = loops[0]
    for outer in loops[1:]:
        if len(mentions(outer, use.place)) == len(mentions(loop, use.place)):
            loop = outer
    require_unseen_until_end(script, use.place, loop)
    require(not is_in_try(script, use.statement), "a handler may expect the read to fail")
    owner = use.place.partition(".")[0]
    require(owner == use.place or not bindings(loop, owner), "its owner changes in the loop")
    if kind and _is_number(latest_value(script, use.place, loop)) and "." not in use.place:
        return _sum_in_place(script, use, kind, loop)
    others = [it for it in mentions(loop, use.place) if not script.holds(use.statement, it)]
    require(not others, "the loop reads the total")
    return _sum_apart(script, use, kind, loop) if kind else _collect(script, use, loop)


def _use_of(script: Script, read: Read, framework: str) -> _Use:
    number: ast.expr = read.whole
    if naming := named_by(script, number):
        name = names_set_by(naming)[0]
        scope = script.scope(naming)
        uses = loads(scope, name)
        require(len(uses) == len(bindings(scope, name)) == 1, "the number has other uses")
        number = uses[0]
        require(script.statement(number) in script.block(naming), "the number has other uses")
    statement = script.statement(number)
    match statement:
        case ast.AugAssign(target=target, op=ast.Add(), value=term):
            pass
        case ast.Assign(targets=[target], value=ast.BinOp(left=left, op=ast.Add(), right=term)):
            require(dotted(left) == dotted(target), "the value is not simply added up")
        case ast.Expr(ast.Call(func=ast.Attribute(value=target, attr="append"), args=[term])):
            pass
        case _:
            raise Declined("other code does the summing")
    require(dotted(target), "the total is an entry of a container")
    require(not mentions(term, dotted(target)), "the loop reads the total")
    inner = number
    while inner is not term:
        outer = expect(script.parent(inner), ast.BinOp, "the value is not simply added up")
        is_scaled = isinstance(outer.op, ast.Mult) or (
            isinstance(outer.op, ast.Div) and outer.left is inner
        )
        require(is_scaled, "the value is not simply added up")
        inner = outer
    others = [it for it in calls_in(term) if not script.holds(read.whole, it)]
    require(
        not any(last_word(it) in ("item", "asscalar", "numpy") for it in others)
        and not any(
            dotted(it.func) in ("int", "float") and any(calls_in(it.args[0]))
            for it in others
            if it.args
        ),
        "the statement has another read",
    )
    return _Use(read, framework, statement, target, term, number)


def _is_number(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _number_kind(script: Script, use: _Use) -> str:
    """`int` or `float`: the type that the host's total had. Empty if the code does not show it."""
    read = use.read
    if read.method == "numpy" and not read.cast:
        return ""
    if _is_count(script, read.tensor) and read.cast != "float":
        return "int" if use.term is use.number else ""
    if read.cast == "int":
        return ""  # each term is rounded on its own
    value = resolved(script, read.tensor)
    is_quotient = isinstance(value, ast.BinOp) and isinstance(value.op, ast.Div)
    words = (last_word(read.tensor), last_word(value), last_word(use.target))
    return "float" if read.cast or is_quotient or any(map(_FRACTIONAL.search, words)) else ""


def _is_count(script: Script, node: ast.expr, *, is_summed: bool = False) -> bool:
    match resolved(script, node):
        case ast.Compare():
            return is_summed
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments) as call:
            if name in _KEEP_THE_TYPE and not any(it.arg == "dtype" for it in call.keywords):
                inner = arguments[0] if arguments and qualified(script, owner) else owner
                return _is_count(script, inner, is_summed=is_summed or name == "sum")
            return is_summed and name in _COMPARISONS
    return False


def _on_device(script: Script, use: _Use, kind: str) -> Edit:
    """Half precision would soon stop a running sum from growing, so the terms are widened."""
    code = layout.operand(script, use.read.tensor)
    if kind == "float" and use.framework == "torch":
        code += ".detach().float()" if _may_lack_doubles(script) else ".detach().double()"
    elif kind == "float" and use.framework == "paddle":
        code += f".detach().astype({layout.quoted(script, 'float64')})"
    elif kind == "float":
        code += ".astype(float)"
    return layout.replace(script, use.read.whole, code)


def _may_lack_doubles(script: Script) -> bool:
    """Apple's GPUs have none, and a file that is handed its device may be handed one of those."""
    is_chosen_elsewhere = "device" in script.text and "cuda" not in script.text
    return is_chosen_elsewhere or bool(re.search(r"\bmps\b", script.text))


def _read_where_used(
    script: Script, use: _Use, kind: str, within: ast.AST
) -> tuple[list[Edit], list[ast.expr]]:
    """Edits that hand a number to every other reader of the total, and those readers."""
    readers: list[ast.expr] = []
    for mention in mentions(within, use.place):
        user = script.parent(mention)
        if script.holds(use.statement, mention):
            continue
        if isinstance(user, ast.Assign | ast.AnnAssign) and user.value is not mention:
            require(_is_number(user.value), "the total is also set elsewhere")
        else:
            require(isinstance(mention.ctx, ast.Load), "the total is also set elsewhere")
            readers.append(mention)
    return [layout.replace(script, it, f"{kind}({use.place})") for it in readers], readers


def _sum_in_place(script: Script, use: _Use, kind: str, loop: Loop) -> Rewrite:
    start = latest_value(script, use.place, loop)
    cast = "float" if isinstance(getattr(start, "value", None), float) else kind
    edits, readers = _read_where_used(script, use, cast, loop)
    require(all(is_conditional(script, it, loop) for it in readers), "the loop reads the total")
    edits += [
        _on_device(script, use, cast),
        layout.after(script, loop, f"{use.place} = {cast}({use.place})"),
    ]
    return Rewrite("unsafe", "sum on the device, and read the total after the loop", edits)


def _sum_apart(script: Script, use: _Use, kind: str, loop: Loop) -> Rewrite:
    name = fresh_name(script, f"{last_word(use.target).strip('_')}_on_device", loop)
    edits = [
        layout.before(script, loop, f"{name} = 0"),
        *(layout.replace(script, it, name) for it in mentions(use.statement, use.place)),
        _on_device(script, use, kind),
        layout.after(script, loop, f"{use.place} += {kind}({name})"),
    ]
    return Rewrite("unsafe", "sum on the device, and read the total after the loop", edits)


def _sum_in_attribute(script: Script, use: _Use, kind: str) -> Rewrite:
    """For a metric's `update`: the total stays on the device until another method reads it."""
    method = script.scope(use.statement)
    require(use.place.count(".") == 1 and use.place.startswith("self."), "the loop is elsewhere")
    owner = expect(script.parent(method), ast.ClassDef, "the loop is in another function")
    require(
        all((qualified(script, it) or dotted(it)) in _PLAIN_BASES for it in owner.bases),
        "a base class may read the total",
    )
    attribute = last_word(use.target)
    everywhere = [it for it in ast.walk(script.tree) if getattr(it, "attr", "") == attribute]
    require(len(everywhere) == len(mentions(owner, use.place)), "other code reads the total")
    is_float = any(
        isinstance(getattr(given[1], "value", None), float)
        for it in mentions(owner, use.place)
        if (given := assigned(script.parent(it)))
    )
    kind = "float" if is_float else kind
    edits, readers = _read_where_used(script, use, kind, owner)
    require(readers, "other code reads the total")
    require(not any(script.holds(method, it) for it in readers), "each update reads the total")
    edits.append(_on_device(script, use, kind))
    return Rewrite("unsafe", "sum on the device, and read the total where it is used", edits)


def _collect(script: Script, use: _Use, loop: Loop) -> Rewrite:
    """Gives the very numbers that the single reads gave, whatever their type."""
    require(use.term is use.number, "the number's type is not known")
    is_sum = not isinstance(use.statement, ast.Expr)
    if not is_sum:
        require_no_alias(script, use.place, loop)
        if "." not in use.place:
            is_own = any(isinstance(it, ast.Name) for it in bindings(script.scope(loop), use.place))
            require(is_own, "the list belongs to the caller")
    name = fresh_name(script, f"{last_word(use.target).strip('_')}_on_device", loop)
    module, edits = spell(script, use.framework, loop)
    kept = _kept(script, use, module, loop)
    if use.number is use.read.whole:
        edits.append(layout.replace(script, use.statement, f"{name}.append({kept})"))
    else:
        edits += [
            layout.replace(script, use.read.whole, kept),
            layout.replace(script, use.statement, f"{name}.append({script.code(use.number)})"),
        ]
    numbers = _all_numbers(use, module, name)
    ending = f"{use.place} += sum({numbers})" if is_sum else f"{use.place}.extend({numbers})"
    edits += [
        layout.before(script, loop, f"{name} = []"),
        layout.after(script, loop, f"if {name}:", f"\t{ending}"),
    ]
    return Rewrite("unsafe", "keep the values on the device, and read them after the loop", edits)


def _kept(script: Script, use: _Use, module: str, loop: Loop) -> str:
    tensor = use.read.tensor
    code = layout.operand(script, tensor)
    if use.framework == "mxnet":
        # The copy is queued like any other operation, and gathers arrays from several devices.
        return f"{code}.copyto({module}.cpu())"
    value = resolved(script, tensor)
    is_new = isinstance(value, ast.Call | ast.BinOp) and script.holds(loop, value)
    is_own = is_new and not (dotted(tensor) and is_changed(script, loop, dotted(tensor)))
    if use.framework == "jax":
        return code
    if use.framework == "tensorflow":
        return code if is_own else f"{module}.identity({code})"
    return f"{code}.detach()" if is_own else f"{code}.detach().clone()"


def _all_numbers(use: _Use, module: str, tensors: str) -> str:
    cast, method = use.read.cast, use.read.method
    if use.framework == "jax":
        one = f"{cast}(value)" if cast else "value.item()"
        return f"{one} for value in {module}.device_get({tensors})"
    if use.framework == "mxnet":
        numbers = f"{module}.nd.concat(*{tensors}, dim=0).asnumpy()"
    elif use.framework == "tensorflow":
        numbers = f"{module}.stack({tensors}).numpy()"
    elif method == "numpy" and not cast:
        return f"{module}.stack({tensors}).cpu().numpy()"
    else:
        numbers = f"{module}.stack({tensors}).flatten().tolist()"
    if method == "item" and use.framework in ("mxnet", "tensorflow"):
        numbers += ".ravel().tolist()"
    return f"map({cast}, {numbers})" if cast else numbers

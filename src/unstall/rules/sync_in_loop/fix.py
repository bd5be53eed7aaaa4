"""Keeps a running total on the device, and reads it once."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.imports import qualified, spell
from unstall.rewrite.syntax.loops import is_in_try, outermost_loop, require_unseen_until_end
from unstall.rewrite.syntax.names import (
    calls_in,
    dotted,
    fresh_name,
    last_word,
    latest_store,
    mentions,
    resolved,
    spelled,
)
from unstall.rewrite.syntax.reads import Read, read_around

_COMPARISONS = frozenset({"eq", "ne", "gt", "ge", "lt", "le", "equal", "not_equal", "isnan"})
_KEEP_THE_TYPE = frozenset({"sum", "cpu", "view", "reshape", "flatten", "detach", "long", "int"})
_FRACTIONAL = re.compile(r"loss|criterion|mean|norm|entropy|\.float\(\)| / ", re.IGNORECASE)
_PLAIN_BASES = ("object", "paddle.metric.Metric")
_LONGEST_TERM = 35
_MOST_READERS = 2
_AFTER_THE_LOOP = "sum on the device, and read the total after the loop"


class _Sum(NamedTuple):
    """`place += read`, perhaps with a weight."""

    read: Read
    framework: str
    statement: ast.stmt
    place: str
    is_weighted: bool


def rewrite(script: Script, finding: Finding) -> Rewrite:
    read = read_around(script, expect(script.node_of(finding), ast.expr, "it is not a read"))
    if read is None or not (read.cast or read.method in ("item", "asscalar")):
        raise Declined("it does not read one number")
    require(read.whole.lineno == read.whole.end_lineno, "the read has a layout of its own")
    total = _sum_of(script, read, finding._facts.get("tensor", "").partition(".")[0])
    require(not is_in_try(script, total.statement), "a handler may expect the read to fail")
    if total.framework == "mxnet":
        return _sum_in_array(script, total)
    require(total.framework in ("torch", "paddle", "jax"), "the framework is not supported")
    return _sum_in_attribute(script, total) if "." in total.place else _sum_locally(script, total)


def _sum_of(script: Script, read: Read, framework: str) -> _Sum:
    statement = script.statement(read.whole)
    match statement:
        case ast.AugAssign(target=target, op=ast.Add(), value=term):
            pass
        case ast.Assign(targets=[target], value=ast.BinOp(left=left, op=ast.Add(), right=term)):
            require(dotted(left) == dotted(target), "the value is not simply added up")
        case _:
            raise Declined("other code does the summing")
    require(dotted(target), "the total is an entry of a container")
    require(not mentions(term, dotted(target)), "the loop reads the total")
    inner: ast.expr = read.whole
    while inner is not term:
        outer = expect(script.parent(inner), ast.BinOp, "the value is not simply added up")
        is_divided = isinstance(outer.op, ast.Div) and outer.left is inner
        require(is_divided or isinstance(outer.op, ast.Mult), "the value is not simply added up")
        inner = outer
    others = {last_word(it) for it in calls_in(term) if not script.holds(read.whole, it)}
    require(others <= {"len", "size", "numel"}, "the weight is computed by a call")
    return _Sum(read, framework, statement, dotted(target), term is not read.whole)


def _sum_locally(script: Script, total: _Sum) -> Rewrite:
    place = total.place
    loop = outermost_loop(script, total.statement, place)
    require(_count_additions(script, loop, place) == 1, "the total is also set elsewhere")
    require_unseen_until_end(script, place, loop)
    start = latest_store(script, place, loop, but=loop)
    if start is None:
        raise Declined("the total is also set elsewhere")
    edits, cast, readers = _keep_on_device(script, total, [start, *mentions(loop, place)])
    require(all(_is_on_interval(script, it, loop) for it in readers), "the loop reads the total")
    edits.append(layout.after(script, loop, f"{place} = {cast}({place})"))
    return Rewrite("unsafe", _AFTER_THE_LOOP, edits)


@remembered
def _count_additions(script: Script, loop: Loop, place: str) -> int:
    stores = (it for it in mentions(loop, place) if isinstance(it.ctx, ast.Store))
    return sum(_literal_type(script, it) is None for it in stores)


def _is_on_interval(script: Script, node: ast.AST, loop: Loop) -> bool:
    return any(
        isinstance(it, ast.If)
        and "%" in script.code(it.test)
        and any(script.holds(part, node) for part in it.body)
        for it in script.between(node, loop)
    )


def _sum_in_attribute(script: Script, total: _Sum) -> Rewrite:
    """For a metric's `update`: the total stays on the device until another method reads it."""
    method = script.scope(total.statement)
    owner, _, attribute = total.place.rpartition(".")
    require(owner == "self" and method is not script.tree, "other code reads the total")
    metric = expect(script.parent(method), ast.ClassDef, "other code reads the total")
    bases = (qualified(script, it) or dotted(it) for it in metric.bases)
    require(all(it in _PLAIN_BASES for it in bases), "a base class may read the total")
    uses = mentions(metric, total.place)
    anywhere = [it for it in spelled(script.tree, attribute) if isinstance(it, ast.Attribute)]
    require(len(anywhere) == len(uses), "other code reads the total")
    edits, _, readers = _keep_on_device(script, total, uses)
    require(readers, "other code reads the total")
    require(not any(script.holds(method, it) for it in readers), "each update reads the total")
    return Rewrite("unsafe", "sum on the device, and read the total where it is used", edits)


def _keep_on_device(
    script: Script, total: _Sum, uses: list[ast.Name | ast.Attribute]
) -> tuple[list[Edit], str, list[ast.expr]]:
    """The edits, the type that the host's total had, and the uses that now convert it to that."""
    others = [it for it in uses if not script.holds(total.statement, it)]
    readers: list[ast.expr] = [it for it in others if isinstance(it.ctx, ast.Load)]
    starts = {_literal_type(script, it) for it in others if it not in readers}
    require(len(readers) <= _MOST_READERS, "too many places would have to convert the total")
    require(starts and starts <= {int, float}, "the total is also set elsewhere")
    tensor = total.read.tensor
    term = layout.operand(script, tensor)
    is_float = float in starts or total.read.cast == "float"
    is_count = _is_count(script, tensor) and not total.is_weighted
    # Paddle does not add whole numbers to fractions.
    if not is_count or (is_float and total.framework == "paddle"):
        require(total.read.cast != "int", "each term is rounded on its own")
        words = f"{term} {total.place} {last_word(resolved(script, tensor))}"
        require(is_float or _FRACTIONAL.search(words), "the number's type is not known")
        term, is_float = _widened(script, term, total.framework), True
    cast = "float" if is_float else "int"
    edits = [layout.replace(script, it, f"{cast}({total.place})") for it in readers]
    return [*edits, layout.replace(script, total.read.whole, term)], cast, readers


def _literal_type(script: Script, target: ast.expr) -> type | None:
    """The type of the constant that an assignment gives this target."""
    user = script.parent(target)
    value = user.value if isinstance(user, ast.Assign | ast.AnnAssign) else None
    if isinstance(user, ast.Tuple):
        values = getattr(getattr(script.parent(user), "value", None), "elts", [])
        value = dict(zip(user.elts, values, strict=False)).get(target)
    return type(value.value) if isinstance(value, ast.Constant) else None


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


def _widened(script: Script, term: str, framework: str) -> str:
    """A half-precision sum soon stops growing, and Apple's GPUs have no double precision."""
    if framework == "torch":
        is_wide = re.search(r"\.float\(\)(\.(sum|mean)\(\))?$", term)
        return f"{term}.detach()" if is_wide else f"{term}.detach().float()"
    detach = ".detach()" if framework == "paddle" else ""
    return f"{term}{detach}.astype({layout.quoted(script, 'float32')})"


def _sum_in_array(script: Script, total: _Sum) -> Rewrite:
    """MXNet adds only arrays of one type on one device, and its metrics hold a Python number."""
    require(total.read.method == "asscalar" and not total.is_weighted, "it is not a plain sum")
    require(total.read.cast != "int", "each term is rounded on its own")
    loop = outermost_loop(script, total.statement, total.place)
    require_unseen_until_end(script, total.place, loop)
    is_alone = len(mentions(loop, total.place)) == len(mentions(total.statement, total.place))
    require(is_alone, "the loop reads the total")
    # `autograd.record()` forbids `+=`.
    around = script.between(total.statement, script.scope(loop))
    require(not any(isinstance(it, ast.With) for it in around), "gradients may be recorded")
    mxnet, edits = spell(script, "mxnet", loop)
    name = fresh_name(script, "total", loop)
    term = _widened(script, layout.operand(script, total.read.tensor), total.framework)
    number = f"float({name}.asscalar())" if total.read.cast else f"{name}.asscalar()"
    if len(term) > _LONGEST_TERM:
        part = fresh_name(script, "part", loop)
        edits.append(layout.before(script, total.statement, f"{part} = {term}"))
        term = part
    edits += [
        layout.before(script, loop, f"{name} = {mxnet}.nd.zeros(1)"),
        layout.replace(script, total.statement, f"{name} += {term}.as_in_context({name}.context)"),
        layout.after(script, loop, f"{total.place} += {number}"),
    ]
    return Rewrite("unsafe", _AFTER_THE_LOOP, edits)

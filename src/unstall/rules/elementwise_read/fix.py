"""Brings a tensor to the host once, before the loop that read it an element at a time."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, require
from unstall.rewrite.script import Comprehension, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure, is_steady
from unstall.rewrite.syntax.hoisting import comprehension_names
from unstall.rewrite.syntax.loops import is_conditional
from unstall.rewrite.syntax.names import (
    bindings,
    calls_in,
    dotted,
    fresh_name,
    is_shared,
    last_word,
    loads,
    resolved,
    root_name,
)
from unstall.rewrite.syntax.reads import read_around

_Walk = ast.For | Comprehension
_VECTORS = frozenset({"linspace", "arange", "flatten", "ravel", "randperm", "bincount"})
_TO_HOST = {
    "torch": ".tolist()",
    "paddle": ".tolist()",
    "jax": ".tolist()",
    "mxnet": ".asnumpy()",
    "tensorflow": ".numpy()",
}
_DESCRIPTION = "read the whole tensor once, before the loop"


def rewrite(script: Script, finding: Finding) -> Rewrite:
    framework = finding._facts.get("tensor", "").partition(".")[0]
    require(framework in _TO_HOST, "the framework is not known")
    node = script.node_of(finding)
    subject = node.test if isinstance(node, ast.If | ast.IfExp) else node
    walks = [it for it in script.between(node, script.scope(node)) if isinstance(it, _Walk)]
    for part in ast.walk(subject):
        for walk in walks:
            if isinstance(part, ast.Subscript) and _is_counted(part, walk):
                return _index_a_list(script, walk, part, framework)
            for name, tensor in _walked(walk):
                if dotted(part) == name and _host_form(script, part, framework):
                    return _walk_a_list(script, walk, name, tensor, framework)
    raise Declined("the element is worked on before it is read")


def _headers(walk: _Walk) -> list[ast.For | ast.comprehension]:
    return [walk] if isinstance(walk, ast.For) else [*walk.generators]


def _walked(walk: _Walk) -> Iterator[tuple[str, ast.expr]]:
    """Each variable of the loop, with what it runs over."""

    def pairs(target: ast.expr, source: ast.expr) -> Iterator[tuple[str, ast.expr]]:
        match target, source:
            case ast.Name(id=name), _:
                yield name, source
            case ast.Tuple(elts=[counter, item]), ast.Call(
                func=ast.Name(id="enumerate"), args=[inner, *_]
            ):
                yield dotted(counter), source
                yield from pairs(item, inner)
            case ast.Tuple(elts=items), ast.Call(func=ast.Name(id="zip"), args=inners):
                for item, inner in zip(items, inners, strict=False):
                    yield from pairs(item, inner)

    for header in _headers(walk):
        yield from pairs(header.target, header.iter)


def _is_counted(element: ast.Subscript, walk: _Walk) -> bool:
    is_counted = any(dotted(it) in _counters(walk) for it in _indices(element))
    return is_counted and bool(dotted(element.value))


def _host_form(
    script: Script, element: ast.AST, framework: str
) -> tuple[ast.expr, str, str] | None:
    """How a use of an element is written on the host: the node, a cast, and `number` or `row`."""
    if not isinstance(element, ast.expr):
        return None
    read = read_around(script, element)
    gives_lists = _TO_HOST[framework] == ".tolist()"
    if read and read.tensor is element:
        if read.cast or read.method == ("item" if gives_lists else "asscalar"):
            return read.whole, read.cast, "number"
        is_same_read = f".{read.method}()" == _TO_HOST[framework]
        return (read.whole, "", "row") if is_same_read else None
    match script.parent(element):
        case ast.If(test=test) | ast.IfExp(test=test) if test is element:
            return element, "", "number"
        case ast.Compare(comparators=[ast.Constant(value=int())]) as test:
            # Not a fraction: the device compares in the tensor's precision, the host in its own.
            is_test = isinstance(script.parent(test), ast.If | ast.IfExp | ast.comprehension)
            return (element, "", "number") if is_test else None
    return None


def _to_host(
    script: Script, tensor: ast.expr, framework: str, *, is_flat: bool, part: str = ""
) -> str:
    """A column of shape (n, 1) gives single numbers too, where its list would hold lists."""
    is_vector = last_word(resolved(script, tensor)) in _VECTORS
    flatten = ".flatten()" if is_flat and not is_vector else ""
    method = _TO_HOST[framework]
    suffix = flatten + method if method == ".tolist()" else method + flatten
    return layout.operand(script, tensor) + part + suffix


def _walk_a_list(
    script: Script, walk: _Walk, name: str, tensor: ast.expr, framework: str
) -> Rewrite:
    forms = [_host_form(script, it, framework) for it in loads(walk, name)]
    require(all(forms), "the loop also uses the element as a tensor")
    shapes = {form[2] for form in forms if form}
    require(len(shapes) == 1, "the elements are read in several ways")
    value = resolved(script, tensor)
    is_wrapped = last_word(value) in ("tqdm", "reversed", "sorted", "list", "unbind", "split")
    require(not is_wrapped and not isinstance(value, ast.List | ast.ListComp), "it is not a tensor")
    require(not dotted(tensor) or is_steady(script, dotted(tensor), walk), "the loop changes it")
    if isinstance(walk, ast.For):
        scope = script.scope(walk)
        later = [it for it in loads(scope, name) if not script.holds(walk, it)]
        is_rebound = all(_binds(script, it, name) for it in later)
        require(is_rebound and not is_shared(scope, name), "the element is used after the loop")
        require(len(bindings(walk, name)) == 1, "the loop rebinds the element")
    host = _to_host(script, tensor, framework, is_flat=shapes == {"number"})
    edits = [layout.replace(script, tensor, host)]
    for node, cast, _ in filter(None, forms):
        edits.append(layout.replace(script, node, f"{cast}({name})" if cast else name))
    # Nothing else runs, so nothing can change the tensor through another name meanwhile.
    is_inert = isinstance(walk, ast.ListComp) and all(
        is_pure(script, it, but=it if last_word(it) == "item" else None) or script.holds(tensor, it)
        for it in calls_in(walk)
    )
    is_made_here = isinstance(tensor, ast.Call) and last_word(tensor) in _VECTORS
    return Rewrite("safe" if is_inert and is_made_here else "unsafe", _DESCRIPTION, edits)


def _binds(script: Script, use: ast.AST, name: str) -> bool:
    """Whether another loop around this use gives the name a value of its own."""
    walks = (it for it in script.ancestors(use) if isinstance(it, _Walk))
    return any(dotted(it) == name for w in walks for h in _headers(w) for it in ast.walk(h.target))


def _index_a_list(script: Script, walk: _Walk, element: ast.Subscript, framework: str) -> Rewrite:
    tensor, place = element.value, dotted(element.value)
    form = _host_form(script, element, framework)
    if form is None:
        raise Declined("the element is worked on before it is read")
    pattern = _pattern(script, element)
    require(pattern, "the loop reads only a part of it")
    require(is_steady(script, place, walk), "the loop changes it")
    require(root_name(tensor) not in comprehension_names(script, element), "the loop changes it")
    statement = script.statement(walk)
    if isinstance(walk, ast.For):
        # Read before an inner loop only, it would be read again by each outer round.
        for outer in script.loops_around(walk):
            if script.parent(statement) is outer and is_steady(script, place, outer):
                statement = outer
    else:
        is_simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.Return | ast.Expr)
        require(is_simple and not is_conditional(script, walk, statement), "it may not be reached")
    _require_present(script, statement, place)

    name = fresh_name(script, f"{last_word(tensor).strip('_')}_values", element)
    is_flat = form[2] == "number" and pattern.count(":") == 1
    # Only the column that is read: the whole may be far bigger.
    part = "" if set(pattern) == {":"} else f"[{', '.join(pattern)}]"
    host = _to_host(script, tensor, framework, is_flat=is_flat, part=part)
    edits: list[Edit] = [layout.before(script, statement, f"{name} = {host}")]
    for use in loads(walk, place):
        other = script.parent(use)
        if isinstance(other, ast.Subscript) and _pattern(script, other) == pattern:
            read = _host_form(script, other, framework)
            if other.value is use and read and read[2] == form[2]:
                code = name + "".join(f"[{dotted(it)}]" for it in _indices(other) if dotted(it))
                text = f"{read[1]}({code})" if read[1] else code
                edits.append(layout.replace(script, read[0], text))
    return Rewrite("unsafe", _DESCRIPTION, edits)


def _indices(element: ast.Subscript) -> list[ast.expr]:
    return element.slice.elts if isinstance(element.slice, ast.Tuple) else [element.slice]


def _counters(walk: _Walk) -> set[str]:
    walked = _walked(walk)
    return {name for name, source in walked if name and last_word(source) in ("range", "enumerate")}


def _pattern(script: Script, element: ast.Subscript) -> list[str]:
    """`:` for each axis that a loop counts along, and the number for a fixed one; else empty."""
    walks = (it for it in script.ancestors(element) if isinstance(it, _Walk))
    counters = set().union(*map(_counters, walks))
    pattern = []
    for index in _indices(element):
        if dotted(index) in counters:
            pattern.append(":")
        elif isinstance(index, ast.Constant) and type(index.value) is int:
            pattern.append(script.code(index))
        else:
            return []
    return pattern


def _require_present(script: Script, statement: ast.stmt, place: str) -> None:
    """The tensor is now read even where the loop would not have come to it."""
    for use in loads(script.scope(statement), place):
        user = script.parent(use)
        is_tested = isinstance(user, ast.Compare) and isinstance(user.ops[0], ast.Is | ast.IsNot)
        is_tested |= isinstance(user, ast.Call) and last_word(user) in ("isinstance", "is_tensor")
        is_settled = (
            script.holds(script.statement(use), statement) and use.lineno < statement.lineno
        )
        require(not is_tested or is_settled, "it may not be a tensor")

"""Brings a tensor to the host once, where a loop ran over it and read each element."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.finding import Finding
from unstall.rewrite.offer import Declined, Rewrite, require
from unstall.rewrite.script import Comprehension, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure
from unstall.rewrite.syntax.names import (
    bindings,
    calls_in,
    dotted,
    is_shared,
    last_word,
    loads,
    resolved,
)
from unstall.rewrite.syntax.reads import read_around
from unstall.rewrite.syntax.sharing import is_written

_Walk = ast.For | Comprehension
_VECTORS = frozenset({"linspace", "arange", "flatten", "ravel", "randperm", "bincount"})
_TO_HOST = {
    "torch": ".tolist()",
    "paddle": ".tolist()",
    "jax": ".tolist()",
    "mxnet": ".asnumpy()",
    "tensorflow": ".numpy()",
}


def rewrite(script: Script, finding: Finding) -> Rewrite:
    framework = finding._facts.get("tensor", "").partition(".")[0]
    require(framework in _TO_HOST, "the framework is not known")
    node = script.node_of(finding)
    subject = node.test if isinstance(node, ast.If | ast.IfExp) else node
    walks = [it for it in script.between(node, script.scope(node)) if isinstance(it, _Walk)]
    for part in ast.walk(subject):
        for walk in walks:
            for name, tensor in _walked(walk):
                if dotted(part) == name and _host_form(script, part, framework):
                    return _walk_a_list(script, walk, name, tensor, framework)
    raise Declined("the loop does not run over the tensor and read each element as it is")


def _headers(walk: _Walk) -> list[ast.For | ast.comprehension]:
    return [walk] if isinstance(walk, ast.For) else [*walk.generators]


def _walked(walk: _Walk) -> Iterator[tuple[str, ast.expr]]:
    """Each variable of the loop, with what it runs over."""

    def pairs(target: ast.expr, source: ast.expr) -> Iterator[tuple[str, ast.expr]]:
        match target, source:
            case ast.Name(id=name), _:
                yield name, source
            case ast.Tuple(elts=[_, item]), ast.Call(
                func=ast.Name(id="enumerate"), args=[inner, *_]
            ):
                yield from pairs(item, inner)
            case ast.Tuple(elts=items), ast.Call(func=ast.Name(id="zip"), args=inners):
                for item, inner in zip(items, inners, strict=False):
                    yield from pairs(item, inner)

    for header in _headers(walk):
        yield from pairs(header.target, header.iter)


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


def _to_host(script: Script, tensor: ast.expr, framework: str, *, is_flat: bool) -> str:
    """A column of shape (n, 1) gives single numbers too, where its list would hold lists."""
    is_vector = last_word(resolved(script, tensor)) in _VECTORS
    flatten = ".flatten()" if is_flat and not is_vector else ""
    method = _TO_HOST[framework]
    suffix = flatten + method if method == ".tolist()" else method + flatten
    return layout.operand(script, tensor) + suffix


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
    require(not is_written(script, tensor, walk), "the loop changes it")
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
        if isinstance(walk, ast.ListComp | ast.GeneratorExp) and walk.elt is node and not cast:
            # `[x for x in values]` would be left.
            header, *others = walk.generators
            if header.iter is tensor and not (others or header.ifs):
                is_list = isinstance(walk, ast.ListComp) and host.endswith(".tolist()")
                require(is_list, "nothing would be left of the comprehension")
                edits = [layout.replace(script, walk, host)]
    # Nothing else runs, so nothing can change the tensor through another name meanwhile.
    is_inert = isinstance(walk, ast.ListComp) and all(
        is_pure(script, it, but=it if last_word(it) == "item" else None) or script.holds(tensor, it)
        for it in calls_in(walk)
    )
    is_made_here = isinstance(tensor, ast.Call) and last_word(tensor) in _VECTORS
    return Rewrite(
        "safe" if is_inert and is_made_here else "unsafe", "read the whole tensor at once", edits
    )


def _binds(script: Script, use: ast.AST, name: str) -> bool:
    """Whether another loop around this use gives the name a value of its own."""
    walks = (it for it in script.ancestors(use) if isinstance(it, _Walk))
    return any(dotted(it) == name for w in walks for h in _headers(w) for it in ast.walk(h.target))

"""Which names may hold the memory of an array, and whether a loop writes to that memory."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from unstall.rewrite.memory import remembered
from unstall.rewrite.script import Comprehension, Loop, Scope, Script
from unstall.rewrite.syntax.effects import is_changed
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.loops import reached_from, words_called_from
from unstall.rewrite.syntax.names import assigned, dotted, keyword_value, last_word, nodes_in

_IN_PLACE = re.compile(r"[a-z]\w*_|__i[a-z]+__")
_VIEWS = re.compile(
    r"(re)?shape\w*|(broadcast|view|expand|as|atleast|swap|from|type)_?\w*|(un)?(squeeze|flatten)"
    r"|\w*split|move(dim|axis)|detach|cpu|cuda|numpy|ravel|transpose|t|permute|narrow|select|chunk"
    r"|unbind|unfold|diagonal|contiguous|float|double|half|long|int|to"
)


def is_written(script: Script, value: ast.expr, loop: Loop | Comprehension) -> bool:
    """Whether the loop may change the value in place, through any name or view."""
    return any(_is_reached(script, name, loop) for name in _sources(script, value))


@remembered
def _is_reached(script: Script, place: str, loop: Loop | Comprehension) -> bool:
    links, names = _links(script, script.scope(loop)), [place]
    # An optimizer writes to parameters and gradients that the loop does not name.
    is_training = words_called_from(script, loop) & {"step", "backward", "zero_grad"}
    for name in names:
        if is_training and re.search(r"\.(weight|bias|grad)$|param", name):
            return True
        if name in _written(script, loop) or is_changed(script, loop, name):
            return True
        names += [it for it in links.get(name, ()) if it not in names]
    return False


def _sources(script: Script, node: ast.expr | None) -> Iterator[str]:
    """The places whose memory an expression may share."""
    match node:
        case ast.Subscript(value=inner) | ast.Attribute(value=inner, attr="T" | "mT" | "data"):
            yield from _sources(script, inner)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            yield from (it for item in items for it in _sources(script, item))
        case ast.IfExp(body=first, orelse=second):
            yield from (*_sources(script, first), *_sources(script, second))
        case ast.Call(func=ast.Attribute(value=owner, attr=word), args=arguments):
            yield from _sources(script, keyword_value(node, "out"))
            if _VIEWS.fullmatch(word) or _IN_PLACE.fullmatch(word):
                is_function = qualified(script, owner) and arguments
                yield from _sources(script, arguments[0] if is_function else owner)
        case ast.Name() | ast.Attribute() if dotted(node):
            yield dotted(node)


@remembered
def _links(script: Script, scope: Scope) -> dict[str, list[str]]:
    """For each place, those that an assignment makes it share memory with, either way round."""
    links: dict[str, list[str]] = {}
    for target, value in filter(None, map(assigned, nodes_in(scope))):
        for name in filter(None, map(dotted, getattr(target, "elts", [target]))):
            for source in _sources(script, value):
                links.setdefault(name, []).append(source)
                links.setdefault(source, []).append(name)
    return links


@remembered
def _written(script: Script, loop: Loop | Comprehension) -> set[str]:
    targets: list[ast.expr | None] = []
    for node in (it for code in reached_from(script, loop) for it in nodes_in(code)):
        if isinstance(node, ast.AugAssign):
            targets.append(node.target)
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            targets.append(node)
        elif isinstance(node, ast.Call):
            is_in_place = _IN_PLACE.fullmatch(last_word(node))
            targets.append(node if is_in_place else keyword_value(node, "out"))
    return {name for it in targets for name in _sources(script, it)}

"""Bulk data: what is read from a file, or built from something that was."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unstall.analysis.flow import closure
from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.words import words, words_of
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_SETTING_WORDS = {"config", "cfg", "conf", "args", "hparam", "hp", "opt", "option", "setting"}
_SMALL_WORDS = {
    *_SETTING_WORDS,
    *("meta", "info"),
    *("mean", "std", "anchor", "shape", "size", "dim", "len", "length", "count", "stat", "spec"),
}
_REDUCTIONS = {"len", "max", "min", "sum", "mean", "std", "var", "argmax", "get", "readline"}
_SAME_DATA = {
    *("list", "tuple", "dict", "sorted", "zip", "enumerate", "map", "filter", "reversed", "repeat"),
    *("reader", "loads", "load", "array", "asarray", "frombuffer", "device_put", "to_categorical"),
}
_PARTS = (Is.TUPLE, Is.LIST, Is.DICT, Is.STAR, Is.UNPACK, Is.BINARY)


class Bulk:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def origin(self, op: Op) -> Op | None:
        """The call that read the file, if this value holds as much as the file did."""
        for part in closure([op], self._built_from):
            if Trait.READS_FILE in self._analysis.calls.traits(part) and not self._is_small(part):
                return part
        return None

    def file_name(self, read: Op) -> str:
        """How to call the file that `origin` found, in a message."""
        path = read.argument(0, "file", "path") or read.receiver
        if path and Trait.READS_FILE in self._analysis.calls.traits(path):
            return self.file_name(path)
        if path and path.kind == Is.ENTER:
            return self.file_name(path.arg(0))
        if path and path.kind == Is.CONST and isinstance(path.name, str):
            return f"`{path.name}`"
        return f"`{path.spelling}`" if path and path.spelling else "the file"

    def is_setting(self, op: Op) -> bool:
        """`config.sizes` or `options.get("sizes")`: what a user wrote out, and so is short."""
        owner = op.receiver if op.method == "get" else op
        parts = closure([owner] if owner else [], _owners)
        return any(not words_of(part).isdisjoint(_SETTING_WORDS) for part in parts)

    def _is_small(self, op: Op) -> bool:
        named = words_of(op)
        if Trait.READS_FILE in self._analysis.calls.traits(op):
            for path in closure(op.positional[:1], _path_parts):
                named |= words(path.name) if isinstance(path.name, str) else words_of(path)
        return not named.isdisjoint(_SMALL_WORDS)

    def _built_from(self, op: Op) -> Iterator[Op]:
        analysis = self._analysis
        if analysis.values.of(op).kind == Kind.SCALAR or self._is_small(op):
            return
        if sources := analysis.flow.sources(op):
            yield from sources
            return
        if op.kind in _PARTS:
            yield from op.operands
        elif op.kind == Is.COMPREHENSION:
            yield op.arg(1)
        elif (op.kind == Is.INDEX and self._keeps_most(op)) or (
            op.kind == Is.ATTR and op.name in ("T", "values", "vectors", "data")
        ):
            yield op.arg(0)
        elif op.kind == Is.CALL:
            yield from self._inputs(op)
        if op.kind in (Is.LIST, Is.DICT, Is.CALL):
            yield from self._filled_from(op)

    def _keeps_most(self, index: Op) -> bool:
        """An archive's member, or a slice with a free end. Any other part may be a small one."""
        key = index.arg(1)
        if key.kind == Is.CONST:
            makers = map(
                self._analysis.calls.name,
                filter(_is_call, self._analysis.flow.origins(index.arg(0))),
            )
            is_document = any(name.startswith(("json.", "yaml.")) for name in makers)
            is_dict = self._analysis.values.of(index.arg(0)).kind == Kind.DICT
            return isinstance(key.name, str) and not is_document and not is_dict
        return (
            key.kind == Is.SLICE
            and len(key.args) < 2
            and not (key.name and key.arg(0).kind == Is.CONST)
        )

    def _inputs(self, call: Op) -> Iterator[Op]:
        analysis, spelling = self._analysis, call.arg(0).spelling
        if spelling in _REDUCTIONS or analysis.calls.callee(call).kind == Kind.CLASS:
            return
        if call.receiver and analysis.values.of(call.receiver).kind not in (
            Kind.EXTERNAL,
            Kind.MODULE,
        ):
            if not analysis.calls.runs_model(
                call
            ) and Trait.RUNS_MODEL not in analysis.calls.traits(call):
                yield call.receiver
        elif spelling in _SAME_DATA or analysis.values.of(call).kind == Kind.ARRAY:
            yield from call.positional[:2]

    def _filled_from(self, container: Op) -> Iterator[Op]:
        """A container that gains an entry for each element of something is as big as that."""
        for change in self._analysis.containers.changes(container):
            if change.kind == Is.SET_INDEX or change.method in ("append", "extend", "add"):
                for loop in self._analysis.loops.around(change):
                    if not loop.holds(container):
                        yield from self._analysis.loops.iterables(loop)


def _is_call(op: Op) -> bool:
    return op.kind == Is.CALL


def _path_parts(op: Op) -> list[Op]:
    return op.operands if op.kind in (Is.CALL, Is.BINARY, Is.ENTER, Is.FORMAT) else []


def _owners(op: Op) -> list[Op]:
    return [op.arg(0)] if op.kind in (Is.ATTR, Is.INDEX) else []

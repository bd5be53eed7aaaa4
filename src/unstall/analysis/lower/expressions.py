"""Lowering of expressions and assignment targets."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from unstall.analysis.lower.builder import Builder
from unstall.analysis.lower.ir import Decides, In, Is, Mark, Operation
from unstall.analysis.words import Words, words
from unstall.frameworks.arrays import COSTLY
from unstall.frameworks.patterns import OPERATORS
from unstall.frameworks.trainers import WATCHED_OPTIONS

_DISPLAYS = {ast.List: Is.LIST, ast.Tuple: Is.TUPLE, ast.Set: Is.SET}
_COMPREHENSIONS = {
    ast.ListComp: "list",
    ast.SetComp: "set",
    ast.DictComp: "dict",
    ast.GeneratorExp: "generator",
}
_DEFINITIONS = (Is.IMPORT, Is.CLOSURE, Is.CLASS)
_NAMED = (Is.ATTR, Is.NAME)
_KEPT_TEXT = 80
_KEPT_LITERALS = 12


class Expressions(Builder, ABC):
    @abstractmethod
    def define(self, node: ast.Lambda) -> int: ...

    def value(self, node: ast.expr) -> int:
        return _HANDLERS.get(type(node), Expressions._opaque)(self, node)

    def condition(self, node: ast.expr, tests: list[int]) -> int:
        """Lower an expression whose truth is needed, and collect its TEST operations."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, lambda operand: self.condition(operand, tests))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.emit(Is.UNARY, (self.condition(node.operand, tests),), "not", node)
        result = self.value(node)
        op = self.ops[result]
        if op.kind == Is.COMPARE:
            if op.name in ("is", "is not", "in", "not in"):
                return result
            op = self.ops[op.args[0]]
        if op.kind == Is.CALL and (callee := self.ops[op.args[0]]).kind == Is.ATTR:
            self.mentions.add(Mark.TESTED + callee.name)
        tests.append(self.emit(Is.TEST, (result,), Decides.NOTHING, node))
        return result

    def assign(self, target: ast.expr, value: int) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value, target)
        elif isinstance(target, ast.Attribute):
            self.store_attribute(self.value(target.value), target, value)
        elif isinstance(target, ast.Subscript):
            operands = (self.value(target.value), self._key(target.slice), value)
            self.emit(Is.SET_INDEX, operands, None, target)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target.elts, value)

    def bind(self, name: str, value: int, node: ast.expr | ast.stmt) -> None:
        self.variables[name] = value
        op = self.ops[value]
        if not op.label:
            op.label = name
            if op.kind == Is.CALL:
                callee = self.ops[op.args[0]]
                if callee.args == (0,) or (callee.kind in _NAMED and callee.name in COSTLY):
                    self.spare.add(value)
        if name in self.outer_names:
            self.mentions.add(Mark.STORE + name)
            self.emit(Is.SET_NAME, (value,), name, node)

    def store_attribute(self, owner: int, target: ast.Attribute, value: int) -> None:
        self.mentions.add(Mark.STORE + target.attr)
        if owner or self.ops[0].label != "self":
            self.mentions.add(Mark.FOREIGN_STORE + target.attr)
        self.emit(Is.SET_ATTR, (owner, value), target.attr, target)

    def load(self, name: str, node: ast.expr | ast.stmt) -> int:
        found = self.variables.get(name)
        if found is None:
            found = self.free_names.get(name)
            if found is None:
                found = self.free_names[name] = self.emit(Is.NAME, (), name, node)
                self.mentions.add(name)
        elif not self.number or self.ops[found].kind in _DEFINITIONS:
            self.mentions.add(name)
        elif found in self.spare and self.ops[found].region == self.region:
            self.spare.discard(found)
        return found

    def _unpack(self, targets: list[ast.expr], value: int) -> None:
        source = self.ops[value]
        has_star = any(isinstance(target, ast.Starred) for target in targets)
        if source.kind == Is.TUPLE and len(source.args) == len(targets) and not has_star:
            for target, part in zip(targets, source.args, strict=True):
                self.assign(target, part)
            return
        shift = 0
        for position, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                shift = len(targets)
                rest = self.emit(Is.STAR, (value,), None, target)
                self.assign(target.value, self.emit(Is.LIST, (rest,), 1, target))
            else:
                self.assign(target, self.emit(Is.UNPACK, (value,), position - shift, target))

    def _opaque(self, node: ast.expr) -> int:
        return self.emit(Is.OPAQUE, (), None, node)

    def _name(self, node: ast.Name) -> int:
        return self.load(node.id, node)

    def _constant(self, node: ast.Constant) -> int:
        literal: object = node.value
        if isinstance(literal, str):
            literal = literal[:_KEPT_TEXT]
            if not literal.isascii():
                literal = literal.encode("utf-8", "replace").decode()  # lone surrogates
        elif isinstance(literal, int):
            literal = literal if abs(literal) < 2**62 else float(2**62)
        elif literal is not None and not isinstance(literal, float):
            return self.emit(Is.OPAQUE, (), "..." if literal is ... else None, node)
        return self.emit(Is.CONST, (), literal, node)

    def _attribute(self, node: ast.Attribute) -> int:
        self.mentions.add(node.attr)
        return self.emit(Is.ATTR, (self.value(node.value),), node.attr, node)

    def _subscript(self, node: ast.Subscript) -> int:
        return self.emit(Is.INDEX, (self.value(node.value), self._key(node.slice)), None, node)

    def _key(self, node: ast.expr) -> int:
        key = self.value(node)
        op = self.ops[key]
        if op.kind == Is.COMPARE or (
            op.kind in (Is.UNARY, Is.BINARY) and op.name in ("~", "&", "|")
        ):
            self.mentions.add(Mark.MASK)
        elif op.kind == Is.CALL and (callee := self.ops[op.args[0]]).kind == Is.ATTR:
            self.mentions.add(Mark.KEYED + callee.name)
        elif (op.kind == Is.TUPLE and any(self.ops[it].kind == Is.COMPARE for it in op.args)) or (
            op.label and not Words.MASK.isdisjoint(words(op.label))
        ):
            self.mentions.add(Mark.MASK)
        return key

    def _slice(self, node: ast.Slice) -> int:
        given = {"lower": node.lower, "upper": node.upper, "step": node.step}
        bounds = {name: self.value(bound) for name, bound in given.items() if bound}
        return self.emit(Is.SLICE, tuple(bounds.values()), " ".join(bounds), node)

    def _call(self, node: ast.Call) -> int:
        value = self.value
        operands = [value(node.func)]
        for argument in node.args:
            operands.append(value(argument))
        keywords = []
        for keyword in node.keywords:
            operands.append(value(keyword.value))
            keywords.append(keyword.arg or "")
            if keyword.arg in WATCHED_OPTIONS:
                self.mentions.add(Mark.KEYWORD + keyword.arg)
        call = self.emit(Is.CALL, tuple(operands), keywords, node)
        callee = self.ops[operands[0]]
        if callee.kind in _NAMED and (callee.args == (0,) or callee.name in COSTLY):
            self._note_costly(call, callee)
        return call

    def _note_costly(self, call: int, callee: Operation) -> None:
        """So that the rules about such calls need not decode every function to find them."""
        given = (self.ops[it] for it in self.ops[call].args[1:])
        key = (callee.name, callee.args, *(it.index if it.label else it.kind for it in given))
        if key in self.costly_calls:
            self.mentions.add(Mark.TWICE)
        self.costly_calls.add(key)

    def _starred(self, node: ast.Starred) -> int:
        return self.emit(Is.STAR, (self.value(node.value),), None, node)

    def _binary(self, node: ast.BinOp) -> int:
        # Long sums lean left: walk that spine in a loop, not by recursion.
        spine = [node]
        while isinstance(left := spine[-1].left, ast.BinOp):
            spine.append(left)
        result = self.value(left)
        for link in reversed(spine):
            operands = (result, self.value(link.right))
            result = self.emit(Is.BINARY, operands, OPERATORS[type(link.op)], link)
        return result

    def _unary(self, node: ast.UnaryOp) -> int:
        if isinstance(node.op, ast.Not):
            return self.condition(node, [])
        operand = node.operand
        is_number = isinstance(operand, ast.Constant) and isinstance(operand.value, int | float)
        result = self.value(operand)
        if is_number and isinstance(node.op, ast.USub):
            self.ops[result].name = -self.ops[result].name
            return result
        return self.emit(Is.UNARY, (result,), OPERATORS[type(node.op)], node)

    def _compare(self, node: ast.Compare) -> int:
        operator = OPERATORS[type(node.ops[0])]
        operands = (self.value(node.left), *map(self.value, node.comparators))
        if operator in ("in", "not in") and self.ops[operands[0]].kind != Is.CONST:
            self.mentions.add(Mark.MEMBERSHIP)
        return self.emit(Is.COMPARE, operands, operator, node)

    def _boolean(self, node: ast.BoolOp) -> int:
        return self._short_circuit(node, self.value)

    def _short_circuit(self, node: ast.BoolOp, lower: Callable[[ast.expr], int]) -> int:
        is_and = isinstance(node.op, ast.And)
        outer = self.region
        operands = [lower(node.values[0])]
        for operand in node.values[1:]:
            self.open(In.THEN if is_and else In.ELSE, operands[-1], operand.lineno)
            operands.append(lower(operand))
        self.close_until(outer)
        return self.emit(Is.BOOL, tuple(operands), "and" if is_and else "or", node)

    def _conditional(self, node: ast.IfExp) -> int:
        test = self.condition(node.test, [])
        alternatives = []
        for kind, branch in ((In.THEN, node.body), (In.ELSE, node.orelse)):
            region = self.open(kind, test, branch.lineno)
            alternatives.append(self.value(branch))
            self.close(region)
        return self.emit(Is.PHI, tuple(alternatives), None, node)

    def _format(self, node: ast.JoinedStr) -> int:
        parts = [
            self.value(part.value) for part in node.values if isinstance(part, ast.FormattedValue)
        ]
        return self.emit(Is.FORMAT, tuple(parts), None, node)

    def _display(self, node: ast.List | ast.Tuple | ast.Set) -> int:
        elements = node.elts
        if len(elements) > _KEPT_LITERALS and all(map(_is_literal, elements)):
            elements = elements[:2]
        operands = tuple([self.value(element) for element in elements])
        return self.emit(_DISPLAYS[type(node)], operands, len(node.elts), node)

    def _dict(self, node: ast.Dict) -> int:
        entries = list(zip(node.keys, node.values, strict=True))
        if len(entries) > _KEPT_LITERALS and all(map(_is_literal, node.values)):
            entries = entries[:2]
        operands: list[int] = []
        for key, value in entries:
            if key is None:
                spread = self.emit(Is.STAR, (self.value(value),), None, value)
                operands += (spread, spread)
            else:
                operands += (self.value(key), self.value(value))
        return self.emit(Is.DICT, tuple(operands), len(node.keys), node)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> int:
        self.mentions.add(Mark.COMPREHENSION)
        outer_region, outer_variables = self.region, self.variables
        self.variables = outer_variables.copy()
        iterables = []
        for generator in node.generators:
            iterables.append(self.value(generator.iter))
            loop = self.open(In.COMPREHENSION, -1, generator.iter.lineno)
            loop.subject = self.emit(Is.ITERATE, (iterables[-1],), None, generator.iter)
            self.assign(generator.target, loop.subject)
            for test in generator.ifs:
                self.open(In.THEN, self.condition(test, []), test.lineno)
        if isinstance(node, ast.DictComp):
            key = self.value(node.key)
            operands: tuple[int, ...] = (self.value(node.value or node.key), iterables[0], key)
        else:
            operands = (self.value(node.elt), iterables[0])
        self.close_until(outer_region)
        self.variables = outer_variables
        return self.emit(Is.COMPREHENSION, operands, _COMPREHENSIONS[type(node)], node)

    def _walrus(self, node: ast.NamedExpr) -> int:
        result = self.value(node.value)
        self.assign(node.target, result)
        return result

    def _await(self, node: ast.Await) -> int:
        return self.value(node.value)

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> int:
        self.is_generator = True
        operands = (self.value(node.value),) if node.value else ()
        if isinstance(node, ast.YieldFrom):
            operands = (self.emit(Is.STAR, operands, None, node),)
        return self.emit(Is.YIELD, operands, None, node)

    def _lambda(self, node: ast.Lambda) -> int:
        return self.define(node)


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return all(map(_is_literal, node.elts))
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


_HANDLERS: dict[type, Callable[[Expressions, Any], int]] = {
    ast.Name: Expressions._name,
    ast.Constant: Expressions._constant,
    ast.Attribute: Expressions._attribute,
    ast.Subscript: Expressions._subscript,
    ast.Slice: Expressions._slice,
    ast.Call: Expressions._call,
    ast.Starred: Expressions._starred,
    ast.BinOp: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.Compare: Expressions._compare,
    ast.BoolOp: Expressions._boolean,
    ast.IfExp: Expressions._conditional,
    ast.JoinedStr: Expressions._format,
    ast.Dict: Expressions._dict,
    ast.NamedExpr: Expressions._walrus,
    ast.Await: Expressions._await,
    ast.Yield: Expressions._yield,
    ast.YieldFrom: Expressions._yield,
    ast.Lambda: Expressions._lambda,
    **dict.fromkeys(_DISPLAYS, Expressions._display),
    **dict.fromkeys(_COMPREHENSIONS, Expressions._comprehension),
}

"""Lowering of simple statements and definitions, and of a whole file."""

from __future__ import annotations

import ast
from array import array
from collections.abc import Callable
from typing import Any

import msgspec

from unstall.analysis.lower.builder import FileState, Variables
from unstall.analysis.lower.control_flow import ControlFlow
from unstall.analysis.lower.directives import directives
from unstall.analysis.lower.hints import dotted, hint
from unstall.analysis.lower.ir import (
    Body,
    ClassHead,
    Decides,
    FunctionHead,
    In,
    Is,
    LoweredFile,
    Mark,
)
from unstall.frameworks.patterns import OPERATORS
from unstall.source.read import Source, parse

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_encode = msgspec.msgpack.Encoder().encode


def lower(source: Source) -> LoweredFile:
    tree, text = parse(source), source.text
    file = FileState()
    top = _Function(file)
    top.block(tree.body)
    top.mentions.update(Mark.BOUND + name for name in top.variables)
    top.finish(FunctionHead("", 1, -1, -1, -1, 0, (), False, b"", b""))
    return LoweredFile(
        functions=[file.functions[number] for number in range(file.function_count)],
        classes=file.classes,
        mentions={name: tuple(sorted(users)) for name, users in file.mentions.items()},
        aliases=file.aliases,
        imported_roots=tuple(sorted(file.imported_roots)),
        directives=directives(text),
        line_count=text.count("\n") + (not text.endswith("\n") and text != ""),
        broken_lines=source.broken_lines,
    )


class _Function(ControlFlow):
    def __init__(self, file: FileState) -> None:
        super().__init__(file)
        self._members: dict[int, Variables] = {}
        self._open_class = -1

    def statement(self, node: ast.stmt) -> str | None:
        handler = _HANDLERS.get(type(node))
        return handler(self, node) if handler else None

    def finish(self, head: FunctionHead) -> None:
        self.regions[0].end = len(self.ops)
        has_inner_scopes = not self.number or self.file.function_count > self.number + 1
        bindings = self.variables if has_inner_scopes else {}
        for name in self.outer_names if self.number else ():
            bindings.pop(name, None)
        if self.spare:
            self.mentions.add(Mark.SPARE)
        head.is_generator = self.is_generator
        head.body = _encode(Body(self.ops, self.regions, bindings, self._members))
        head.positions = array("I", self.positions).tobytes()
        self.file.functions[self.number] = head
        for name in self.mentions:
            self.file.mentions[name].append(self.number)

    def define(self, node: Definition) -> int:
        inner = _Function(self.file)
        inner.statement_line = node.lineno
        positional_count = inner._parameters(node.args)
        if isinstance(node, ast.Lambda):
            inner.emit(Is.RETURN, (inner.value(node.body),), None, node)
            name, owner, returns = "<lambda>", -1, hint(None)
            closure = self.emit(Is.CLOSURE, (), inner.number, node)
        else:
            inner.block(node.body)
            name, owner, returns = node.name, self._open_class, hint(node.returns)
            decorators = tuple(map(self.value, node.decorator_list))
            closure = self.emit(Is.CLOSURE, decorators, inner.number, node)
            self._shrink_to_header(f"def {node.name}")
        head = FunctionHead(
            name,
            node.lineno,
            self.number,
            owner,
            closure,
            positional_count,
            returns,
            False,
            b"",
            b"",
        )
        inner.finish(head)
        return closure

    def _shrink_to_header(self, header: str) -> None:
        """Of the definition that was emitted last."""
        line, column = self.positions[-5:-3]
        self.positions[-3:-1] = line, column + len(header.encode())

    def _parameters(self, arguments: ast.arguments) -> int:
        """Emit the parameters first, so that each one's position is its operation's number."""
        positional = arguments.posonlyargs + arguments.args
        named = positional + arguments.kwonlyargs
        for parameter in named:
            op = self.emit(Is.PARAM, (), hint(parameter.annotation), parameter)
            self.ops[op].label = parameter.arg
            for name in self.ops[op].name[-1:]:
                self.mentions.add(Mark.HINTED + name.rpartition(".")[2])
        for rest, container in ((arguments.vararg, "tuple"), (arguments.kwarg, "dict")):
            if rest:
                op = self.emit(Is.PARAM, (), (container,), rest)
                self.ops[op].label = "*" + rest.arg
        parameters = self.ops.copy()
        missing: list[ast.expr | None] = [None] * (len(positional) - len(arguments.defaults))
        defaults = [*missing, *arguments.defaults, *arguments.kw_defaults]
        for parameter_op, default in zip(parameters, defaults, strict=False):
            if isinstance(default, ast.Constant | ast.Name | ast.Attribute):
                parameter_op.args = (self.value(default),)
        self.variables = {op.label.lstrip("*"): index for index, op in enumerate(parameters)}
        return len(positional)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        is_accessor = any(
            isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter")
            for decorator in node.decorator_list
        )
        closure = self.define(node)
        if not is_accessor:  # the name goes on meaning the getter
            self.bind(node.name, closure, node)

    def _class(self, node: ast.ClassDef) -> None:
        bases = [base.value if isinstance(base, ast.Subscript) else base for base in node.bases]
        number = len(self.file.classes)
        op = self.emit(Is.CLASS, tuple(map(self.value, bases)), number, node)
        self._shrink_to_header(f"class {node.name}")
        spellings = tuple(dotted(base).rpartition(".")[2] for base in bases)
        self.file.classes.append(ClassHead(node.name, self.number, op, spellings))
        outer_variables, outer_class = self.variables, self._open_class
        self.variables, self._open_class = outer_variables.copy(), number
        self.block(node.body)
        self._members[number] = dict(sorted(self.variables.items() - outer_variables.items()))
        self.variables, self._open_class = outer_variables, outer_class
        self.bind(node.name, op, node)

    def _expression(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.value(node.value)

    def _assignment(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)
            if not self.number and isinstance(target, ast.Name) and (old := dotted(node.value)):
                self._alias(old.rpartition(".")[2], target.id)

    def _augmented(self, node: ast.AugAssign) -> None:
        target, operator = node.target, OPERATORS[type(node.op)] + "="
        if operator == "+=" and isinstance(target, ast.Attribute):
            self.mentions.add(Mark.COUNTER)
        old = self.value(target)
        new = self.emit(Is.BINARY, (old, self.value(node.value)), operator, node)
        if isinstance(target, ast.Attribute):
            self.store_attribute(self.ops[old].args[0], target, new)
        elif isinstance(target, ast.Subscript):
            self.emit(Is.SET_INDEX, (*self.ops[old].args, new), None, target)
        else:
            self.assign(target, new)

    def _annotated(self, node: ast.AnnAssign) -> None:
        value = (self.value(node.value),) if node.value else ()
        if value and isinstance(node.target, ast.Name) and self._open_class < 0:
            self.assign(node.target, value[0])
        elif value or self._open_class >= 0:
            self.assign(node.target, self.emit(Is.HINT, value, hint(node.annotation), node))

    def _return(self, node: ast.Return) -> str:
        self.emit(Is.RETURN, (self.value(node.value),) if node.value else (), None, node)
        return Decides.RETURN

    def _raise(self, node: ast.Raise) -> str:
        self._on_failure(node.exc)
        return Decides.RAISE

    def _assert(self, node: ast.Assert) -> None:
        tests: list[int] = []
        self.condition(node.test, tests)
        for test in tests:
            self.ops[test].name = Decides.RAISE
        self._on_failure(node.msg)

    def _on_failure(self, expression: ast.expr | None) -> None:
        if expression:
            region = self.open(In.FAILURE, -1, expression.lineno)
            self.value(expression)
            self.close(region)

    def _delete(self, node: ast.Delete) -> None:
        """`del x[k]` changes `x`, so it counts as a store."""
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.assign(target, self.emit(Is.OPAQUE, (), None, target))

    def _outer(self, node: ast.Global | ast.Nonlocal) -> None:
        if self.number:
            for name in node.names:
                self.variables[name] = self.load(name, node)
                self.outer_names.add(name)

    def _import(self, node: ast.Import) -> None:
        for alias in node.names:
            root = alias.name.partition(".")[0]
            self.file.imported_roots.add(root)
            self.mentions.update(Mark.IMPORTED + part for part in alias.name.split("."))
            op = self.emit(Is.IMPORT, (), alias.name if alias.asname else root, node)
            self.bind(alias.asname or root, op, node)

    def _import_from(self, node: ast.ImportFrom) -> None:
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        if not node.level:
            self.file.imported_roots.add(prefix.partition(".")[0])
        for alias in node.names:
            op = self.emit(Is.IMPORT, (), prefix + alias.name, node)
            if alias.name == "*":
                self.mentions.add(Mark.STAR_IMPORT)
            else:
                self.mentions.add(Mark.IMPORTED + alias.name)
                self.bind(alias.asname or alias.name, op, node)
                self._alias(alias.name, alias.asname or alias.name)

    def _alias(self, original: str, new: str) -> None:
        if original != new:
            self.file.aliases.append((original, new))


_HANDLERS: dict[type, Callable[[_Function, Any], str | None]] = {
    ast.Expr: _Function._expression,
    ast.Assign: _Function._assignment,
    ast.AugAssign: _Function._augmented,
    ast.AnnAssign: _Function._annotated,
    ast.Return: _Function._return,
    ast.Raise: _Function._raise,
    ast.Assert: _Function._assert,
    ast.Delete: _Function._delete,
    ast.Global: _Function._outer,
    ast.Nonlocal: _Function._outer,
    ast.Import: _Function._import,
    ast.ImportFrom: _Function._import_from,
    ast.FunctionDef: _Function._function,
    ast.AsyncFunctionDef: _Function._function,
    ast.ClassDef: _Function._class,
    ast.If: _Function.if_statement,
    ast.For: _Function.loop,
    ast.AsyncFor: _Function.loop,
    ast.While: _Function.loop,
    ast.Break: _Function.jump,
    ast.Continue: _Function.jump,
    ast.With: _Function.with_statement,
    ast.AsyncWith: _Function.with_statement,
    ast.Try: _Function.try_statement,
    getattr(ast, "TryStar", ast.Try): _Function.try_statement,
    ast.Match: _Function.match_statement,
}

"""Turns the call that stood in for an unparsable f-string or t-string back into an f-string."""

from __future__ import annotations

import ast

FORMATTED_STRING = "__unstall_formatted__"


class RestoreFormattedStrings(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id == FORMATTED_STRING):
            return node
        fields: list[ast.expr] = [
            ast.copy_location(ast.FormattedValue(value, conversion=-1, format_spec=None), value)
            for value in node.args
        ]
        return ast.copy_location(ast.JoinedStr(fields), node)

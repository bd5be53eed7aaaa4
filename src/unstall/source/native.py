"""The interpreter's own parser, kept from overflowing the C stack."""

from __future__ import annotations

import ast
import sys

_SAFE_CHAIN_LENGTH = 10_000
_CHAINING_CHARACTERS = ".([+-*/%&|^@<>"


def parse_natively(text: str) -> ast.Module:
    """`ast.parse`, but very long chains such as `a + a + ...` raise RecursionError on 3.10 too."""
    if (
        sys.version_info < (3, 11)
        and sum(map(text.count, _CHAINING_CHARACTERS)) > _SAFE_CHAIN_LENGTH
    ):
        import contextlib
        import symtable

        # There, building the tree's objects has no depth check and would crash. This pass has one.
        with contextlib.suppress(SyntaxError):
            symtable.symtable(text, "<source>", "exec")
    return ast.parse(text)

"""From a file's bytes to a syntax tree. Nothing that is read here is ever run."""

from __future__ import annotations

import ast
import stat
import warnings
from pathlib import Path

from unstall.source.encoding import decode_bytes, plain_newlines
from unstall.source.limits import MAX_CODE_BYTES, MAX_NOTEBOOK_BYTES, check_size
from unstall.source.native import parse_natively
from unstall.source.text import Source, Unreadable

__all__ = ["Source", "Unreadable", "decode", "is_notebook", "parse", "read_bytes"]


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def read_bytes(path: Path) -> bytes:
    """A file's content. One that is too big, or would block like a pipe, is refused unread."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        check_size(status.st_size, _size_limit(path.name))
        return path.read_bytes()
    except OSError as error:
        raise Unreadable((error.strerror or str(error)).lower()) from None


def decode(name: str, data: bytes) -> Source:
    """The Python text of a script or, if `name` ends in `.ipynb`, of a notebook."""
    check_size(len(data), _size_limit(name))
    text, encoding = decode_bytes(data)
    if not is_notebook(name):
        return Source(name, plain_newlines(text), encoding)

    from unstall.source.notebook import code_cells

    code, cells = code_cells(text)
    check_size(len(code), MAX_CODE_BYTES, "the notebook's code")
    return Source(name, code, encoding, cells)


def parse(source: Source) -> ast.Module:
    """The syntax tree, with positions in `source.text` even where the syntax needed repair."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _parse_script(source) if source.cells is None else _parse_notebook(source)
        except (RecursionError, MemoryError):
            # The parser reports an overflow of its own stack as a MemoryError.
            raise Unreadable("nested too deeply") from None


def _size_limit(name: str) -> int:
    return MAX_NOTEBOOK_BYTES if is_notebook(name) else MAX_CODE_BYTES


def _parse_script(source: Source) -> ast.Module:
    try:
        return parse_natively(source.text)
    except SyntaxError:
        from unstall.source.repair import parse_repaired

    tree, source.broken_lines = parse_repaired(source.text)
    return tree


def _parse_notebook(source: Source) -> ast.Module:
    """Cells are parsed apart, as Jupyter does, so that a broken one cannot spoil the next."""
    body: list[ast.stmt] = []
    source.broken_lines = []
    for cell in source.cells or ():
        offset = cell.first_line - 1
        tree, broken = _parse_cell("\n".join(source.lines[offset : offset + cell.line_count]))
        body += ast.increment_lineno(tree, offset).body
        source.broken_lines += [line + offset for line in broken]
    return ast.Module(body=body, type_ignores=[])


def _parse_cell(text: str) -> tuple[ast.Module, list[int]]:
    try:
        return parse_natively(text), []
    except SyntaxError:
        from unstall.source.repair import parse_repaired

    try:
        return parse_repaired(text, is_cell=True)
    except Unreadable:
        return ast.Module(body=[], type_ignores=[]), [1]

"""Reads the code cells of a Jupyter notebook, in format 3 or 4."""

from __future__ import annotations

import json
from collections.abc import Iterator

from unstall.source.encoding import plain_newlines, without_surrogates
from unstall.source.text import Cell, Unreadable

_PYTHON_KERNELS = ("python", "ipython", "pyspark", "sage")


def code_cells(document: str) -> tuple[str, tuple[Cell, ...]]:
    """The code cells joined into one text, and where each one lies in it."""
    if not document.strip():
        return "", ()
    notebook = _load(document)
    _require_python(notebook)
    texts: list[str] = []
    cells: list[Cell] = []
    first_line = 1
    for number, cell in enumerate(_all_cells(notebook), start=1):
        if not isinstance(cell, dict):
            raise Unreadable(f"not a valid notebook: cell {number} is not an object")
        if cell.get("cell_type") != "code" or not _is_python_cell(cell):
            continue
        text = _cell_text(cell.get("source", cell.get("input")), number)
        cells.append(Cell(number, first_line, text.count("\n")))
        texts.append(text)
        first_line += cells[-1].line_count
    return "".join(texts), tuple(cells)


def _load(document: str) -> dict[str, object]:
    try:
        notebook = json.loads(document, strict=False)
    except json.JSONDecodeError as error:
        if "\n<<<<<<< " in document:
            raise Unreadable("not a valid notebook: it has merge conflict markers") from None
        raise Unreadable(f"not a valid notebook: bad JSON at line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise Unreadable("not a valid notebook: its JSON is too deep or too long") from None
    if not isinstance(notebook, dict):
        raise Unreadable("not a valid notebook: it is not a JSON object")
    return notebook


def _lookup(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _require_python(notebook: dict[str, object]) -> None:
    language = _lookup(notebook, "metadata", "language_info", "name") or _lookup(
        notebook, "metadata", "kernelspec", "language"
    )
    if isinstance(language, str) and language.strip() and not _is_python(language):
        raise Unreadable(f"the notebook's language is {language}, not Python")


def _is_python(language: str) -> bool:
    return language.strip().lower().startswith(_PYTHON_KERNELS)


def _is_python_cell(cell: dict[str, object]) -> bool:
    language = _lookup(cell, "metadata", "vscode", "languageId")
    return not isinstance(language, str) or _is_python(language)


def _all_cells(notebook: dict[str, object]) -> Iterator[object]:
    worksheets = notebook.get("worksheets")
    for holder in worksheets if isinstance(worksheets, list) else [notebook]:
        cells = _lookup(holder, "cells")
        if not isinstance(cells, list):
            raise Unreadable("not a valid notebook: it has no list of cells")
        yield from cells


def _cell_text(source: object, number: int) -> str:
    if source is None:
        source = ""
    if isinstance(source, list) and all(isinstance(part, str) for part in source):
        # Early notebooks stored their lines without line ends.
        has_line_ends = any(part.endswith(("\n", "\r")) for part in source)
        source = ("" if has_line_ends else "\n").join(source)
    if not isinstance(source, str):
        raise Unreadable(f"not a valid notebook: the source of cell {number} is not text")
    text = plain_newlines(without_surrogates(source)).replace("\0", " ")
    return text if text.endswith("\n") else text + "\n"

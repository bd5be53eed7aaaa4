"""Finds tables and data sets in a tree of Python objects, from a pickle or from a config."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.artifacts.parts import (
    BULK_BYTES,
    DEEPEST_SEARCH,
    KIB,
    Part,
    Problem,
    bulky_parts,
    impact_of_size,
    join_path,
)
from unstall.finding import Impact
from unstall.render.wording import size as format_size

TABLE_OBJECTS = 50_000
HUGE_TABLE_OBJECTS = 1_000_000
MOST_TABLES_NAMED = 5
"""More tables than this in one part are one data set."""
DATA_SET_LENGTH = 10_000
"""A list this long is not a model's weights, even if it holds arrays."""
WEIGHT_BYTES_PER_OBJECT = KIB
NEGLIGIBLE_BYTES_PER_OBJECT = 40 * KIB
"""With this much else in the file for each of a table's objects, the table is not the wait."""

MODEL_STRUCTURE = frozenset({"_metadata", "_modules", "layers"})
"""Where PyTorch and Keras describe a model's layers, at dozens of objects for each."""
SETTINGS = frozenset(
    {"args", "cfg", "config", "datamodule_hyper_parameters", "hparams", "hyper_parameters"}
)

MOVE_IT_OUT = "keep it in a file of its own and store that file's name"
HYPERPARAMETER_HELP = "leave it out with `save_hyperparameters(ignore=...)`, or pass a file's name"
WHOLE_FILE_HELP = (
    "store it as arrays or in a database, which load without building an object for each entry"
)


def table_problems(root: Part, file_size: int, *, is_config: bool) -> list[Problem]:
    """The tables under `root`, and other bulk data that sits among settings."""
    tables, _ = _find_tables(root, "", 0)
    problems = [
        _table_problem(path, part, file_size, is_config and _is_the_tables_own_file(root, path))
        for path, part in tables
    ]
    reported = {id(holder) for _, part in tables for _, holder in bulky_parts(part)}
    problems += [
        Problem(
            impact_of_size(part.size),
            path,
            part.size,
            f"`{path}` puts {format_size(part.size)} of data ({part.kind}) among the settings",
            _remedy(path),
        )
        for path, part in _bulk_settings(root, is_config)
        if id(part) not in reported and part.objects < TABLE_OBJECTS
    ]
    return problems


def _find_tables(part: Part, path: str, depth: int) -> tuple[list[tuple[str, Part]], int]:
    """The innermost parts that are tables, and how many objects here belong to the model."""
    tables: list[tuple[str, Part]] = []
    model_objects = 0
    for child in part.children:
        if child.objects >= TABLE_OBJECTS and depth < DEEPEST_SEARCH:
            inner, excused = _find_tables(child, join_path(path, child.name), depth + 1)
            tables += inner
            model_objects += excused
        elif _is_model(child):
            model_objects += child.objects

    if _is_model(part):
        return tables, part.objects
    is_table = part.objects - model_objects >= TABLE_OBJECTS
    if is_table and not 0 < len(tables) <= MOST_TABLES_NAMED:
        return [(path, part)], model_objects
    return tables, model_objects


def _is_model(part: Part) -> bool:
    if part.kind == "list" and part.entries >= DATA_SET_LENGTH:
        return False
    return (
        part.array_size >= WEIGHT_BYTES_PER_OBJECT * part.objects
        or part.name in MODEL_STRUCTURE
        or any(child.name == "_metadata" for child in part.children)
    )


def _is_the_tables_own_file(config: Part, path: str) -> bool:
    """Such a file is what the remedy asks for: the bare table, or a `tokenizer.json`."""
    return not path or any(child.name == "added_tokens" for child in config.children)


def _table_problem(path: str, part: Part, file_size: int, is_data_file: bool) -> Problem:
    impact: Impact = "high" if part.objects >= HUGE_TABLE_OBJECTS else "medium"
    if is_data_file or file_size - part.size > NEGLIGIBLE_BYTES_PER_OBJECT * part.objects:
        impact = "low"
    subject = f"`{path}`" if path else "the file"
    message = (
        f"{subject} is a table of {part.entries:,} entries ({part.kind}, {format_size(part.size)}):"
        f" every load builds its {part.objects:,} objects one at a time"
    )
    help_text = WHOLE_FILE_HELP if is_data_file or not path else _remedy(path)
    return Problem(impact, path, part.size, message, help_text)


def _bulk_settings(root: Part, is_config: bool) -> Iterator[tuple[str, Part]]:
    for path, part in bulky_parts(root):
        is_innermost = all(child.size < BULK_BYTES for child in part.children)
        if is_config:
            # A long config is not bulk data, but one long string is.
            if path and part.kind in ("str", "scalar"):
                yield path, part
        elif is_innermost and _is_setting(path):
            yield path, part


def _is_setting(path: str) -> bool:
    top, *rest = path.split("[")[0].split(".")
    return top in SETTINGS and not {"_modules", "_parameters"}.intersection(rest)


def _remedy(path: str) -> str:
    return HYPERPARAMETER_HELP if "hyper_parameters" in path.split(".")[0] else MOVE_IT_OUT

"""JSON configs, and the limits that every config is held to."""

from __future__ import annotations

import json
from collections.abc import Iterable

from unstall.artifacts.parts import (
    MIB,
    Artifact,
    Part,
    UnreadableError,
    is_worth_keeping,
    shortened,
)
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import table_problems
from unstall.render.wording import size as format_size

LARGEST_CONFIG = 256 * MIB
DEEPEST_NESTING = 200


def parse_json(span: Span) -> object:
    try:
        return json.loads(read_config(span))
    except RecursionError:
        raise nested_too_deeply() from None
    except ValueError as error:
        raise UnreadableError(f"the JSON is cut short or damaged: {error}") from error


def config_artifact(format_name: str, root: Part, file_size: int) -> Artifact:
    root.size = file_size
    return Artifact(format_name, root, table_problems(root, file_size, is_config=True))


def json_part(value: object, depth: int = 0) -> Part:
    """The tree of a parsed value. Sizes are those of its text without white space or escapes."""
    if isinstance(value, str):
        return Part("", "str", len(value.encode("utf-8", "replace")) + 2)
    items: Iterable[tuple[str | int, object]]
    if isinstance(value, dict):
        items = value.items()
    elif isinstance(value, list):
        items = enumerate(value)
    else:
        return Part("", "None" if value is None else type(value).__name__, len(repr(value)))
    if depth > DEEPEST_NESTING:
        raise nested_too_deeply()

    part = Part("", type(value).__name__, size=1, entries=len(value))
    children: list[Part] = []
    for key, item in items:
        child = json_part(item, depth + 1)
        if isinstance(key, str):
            child.size += len(key) + 3
            child.objects += 1
        part.size += child.size + 1
        part.objects += child.objects
        if is_worth_keeping(len(children), child.size, child.objects):
            child.name = shortened(key if isinstance(key, str) else f"[{_layer_name(item) or key}]")
            children.append(child)
    part.children = children
    return part


def _layer_name(item: object) -> str:
    match item:
        case {"name": str(name)} | {"config": {"name": str(name)}}:
            return name
    return ""


def read_config(span: Span) -> bytes:
    if span.size > LARGEST_CONFIG:
        raise UnreadableError(
            f"{format_size(span.size)} of text is past the limit of "
            f"{format_size(LARGEST_CONFIG)} for a config"
        )
    return span.read()


def nested_too_deeply() -> UnreadableError:
    return UnreadableError(f"the config is nested more than {DEEPEST_NESTING} levels deep")

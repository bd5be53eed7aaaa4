"""YAML configs. They are only scanned: no tag is resolved and no alias is expanded."""

from __future__ import annotations

from collections.abc import Iterator

import yaml

from unstall.artifacts.configs import (
    DEEPEST_NESTING,
    config_artifact,
    nested_too_deeply,
    read_config,
)
from unstall.artifacts.parts import (
    Artifact,
    Part,
    UnreadableError,
    group,
    is_worth_keeping,
    shortened,
)
from unstall.artifacts.spans import Span


def read_yaml(span: Span) -> Artifact:
    events = yaml.parse(read_config(span), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        documents = [
            _part(next(events), events, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        reason = shortened(" ".join(str(error).replace('"<byte string>", ', "").split()))
        raise UnreadableError(f"text, but neither JSON nor valid YAML: {reason}") from error
    if not any(document.entries for document in documents):
        raise UnreadableError("text of an unknown format: it is neither a JSON nor a YAML config")

    if len(documents) == 1:
        return config_artifact("YAML config", documents[0], span.size)
    for index, document in enumerate(documents):
        document.name = f"[{index}]"
    root = group("", "documents", documents)
    root.entries = len(documents)
    return config_artifact("YAML config", root, span.size)


def _part(start: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Part:
    if not isinstance(start, yaml.CollectionStartEvent):
        kind = "alias" if isinstance(start, yaml.AliasEvent) else "scalar"
        return Part("", kind, _length(start, start))
    if depth > DEEPEST_NESTING:
        raise nested_too_deeply()

    part = Part("", "dict" if isinstance(start, yaml.MappingStartEvent) else "list", size=0)
    children: list[Part] = []
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        child = _part(event, events, depth + 1)
        name = f"[{part.entries}]"
        if part.kind == "dict":
            key, child = child, _part(next(events), events, depth + 1)
            child.size += key.size
            child.objects += key.objects
            name = event.value if isinstance(event, yaml.ScalarEvent) else name
        part.entries += 1
        part.objects += child.objects
        if is_worth_keeping(len(children), child.size, child.objects):
            child.name = shortened(name)
            children.append(child)
    part.size, part.children = _length(start, event), children
    return part


def _length(first: yaml.Event, last: yaml.Event) -> int:
    if first.start_mark is None or last.end_mark is None:
        return 0
    return last.end_mark.index - first.start_mark.index

"""Whether an edit changed what lowered code means, or only where it stands."""

from operator import attrgetter
from typing import Any

from unstall.analysis.lower.ir import Body, FunctionHead, LoweredFile

_MEANING = attrgetter("kind", "args", "name", "region", "label")
_EXTENT = attrgetter("kind", "parent", "subject", "start", "end", "exit", "implied")
_SIGNATURE = attrgetter("positional_count", "returns", "is_generator")


def keeps_outline(old: LoweredFile, new: LoweredFile) -> bool:
    return _outline(old) == _outline(new)


def keeps_work(old: Body[Any], new: Body[Any]) -> bool:
    return _work(old) == _work(new)


def keeps_signature(old: FunctionHead, new: FunctionHead) -> bool:
    return bool(_SIGNATURE(old) == _SIGNATURE(new))


def _outline(file: LoweredFile) -> object:
    """What code anywhere in a file rests on, without looking it up."""
    functions = [(head.name, head.parent, head.owner) for head in file.functions]
    classes = [(head.name, head.function, head.base_spellings) for head in file.classes]
    return functions, classes, file.imported_roots, file.directives and file


def _work(body: Body[Any]) -> object:
    return [*map(_MEANING, body.ops)], [*map(_EXTENT, body.regions)], body.bindings, body.members

"""The words in names. They are the weakest evidence, for where the code itself says nothing."""

from __future__ import annotations

import re
from functools import cache

from unstall.analysis.ir import Is, Op

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@cache
def words(name: str) -> frozenset[str]:
    """`numEpochs` gives num, epochs and epoch."""
    found = [word.lower() for word in _WORD.findall(name)]
    singular = [word.removesuffix("es" if word.endswith("ches") else "s") for word in found]
    return frozenset(found + singular)


def words_of(op: Op) -> frozenset[str]:
    """The words that name a value: its variable, attribute, constant key or function."""
    if op.kind == Is.CALL:
        return words(op.label) | words(op.arg(0).spelling)
    if op.kind == Is.INDEX and op.arg(1).kind == Is.CONST:
        return words(op.label) | words(str(op.arg(1).name))
    return words(op.label) | words(op.spelling)

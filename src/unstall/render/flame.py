"""Cuts a flame graph down to what a page can show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from heapq import nlargest

from unstall.report import Call

MOST_CALLS = 1200
LEAST_SHARE = 0.001


def pruned(root: Call) -> Call:
    widest = nlargest(MOST_CALLS + 1, (it.seconds for it in all_calls(root)))
    least = max(LEAST_SHARE * root.seconds, *widest[MOST_CALLS:], 0.0)

    def cut(call: Call) -> Call:
        return replace(call, below=tuple(cut(it) for it in call.below if it.seconds > least))

    return cut(root)


def all_calls(call: Call) -> Iterator[Call]:
    yield call
    for it in call.below:
        yield from all_calls(it)

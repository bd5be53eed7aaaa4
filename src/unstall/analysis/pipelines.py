"""The stages of a `tf.data` pipeline."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unstall.analysis.flow import closure
from unstall.analysis.ir import Is, Op
from unstall.analysis.program import Function
from unstall.frameworks.tensorflow import DATASET

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_KEEP_ELEMENTS = {"shuffle", "repeat", "prefetch", "take", "skip", "shard", "with_options"}


def maps(analysis: Analysis) -> Iterator[Op]:
    calls = analysis.calls
    return (call for call in calls.spelled(["map"]) if calls.name(call) == f"{DATASET}.map")


def mapped_functions(analysis: Analysis, stage: Op) -> tuple[Function, ...]:
    function = stage.argument(0, "map_func")
    return analysis.values.of(function).functions if function else ()


def next_batch(analysis: Analysis, stage: Op) -> Op | None:
    """The `batch` that receives this stage's elements unchanged."""

    def step(op: Op) -> Iterator[Op]:
        if op.method != "batch":
            yield from analysis.flow.destinations(op)
            for user in op.users:
                if user.kind == Is.ATTR and user.name in (*_KEEP_ELEMENTS, "batch"):
                    yield from user.users

    return next((op for op in closure([stage], step) if op.method == "batch"), None)


def follows_batch(analysis: Analysis, stage: Op) -> bool:
    def step(op: Op) -> list[Op]:
        return [op.receiver] if op.receiver else analysis.flow.sources(op)

    return any(op.method in ("batch", "padded_batch") for op in closure([stage], step))

"""The stages of a `tf.data` pipeline."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks import tensorflow
from unstall.rules.context import Code


def maps(code: Code) -> Iterator[Op]:
    """Of a receiver that is not known, only a function that uses TensorFlow shows it to be one."""
    calls = code.spelled("map") if "tensorflow" in code.program.imported_roots else ()
    return (it for it in calls if code.calls.name(it) in (f"{tensorflow.DATASET}.map", "?.map"))


def mapped_functions(code: Code, stage: Op) -> tuple[Function, ...]:
    function = stage.argument(0, "map_func")
    return code.value(function).functions if function else ()


def next_batch(code: Code, stage: Op) -> Op | None:
    """The `batch` that receives this stage's elements unchanged."""

    def step(op: Op) -> Iterator[Op]:
        if op.method != "batch":
            yield from code.flow.destinations(op)
            for user in op.users:
                if user.kind == Is.ATTR and user.name in (*tensorflow.KEEP_ELEMENTS, "batch"):
                    yield from user.users

    return next((op for op in closure([stage], step) if op.method == "batch"), None)


def follows_batch(code: Code, stage: Op) -> bool:
    earlier = closure([stage], lambda op: [op.receiver] if op.receiver else code.flow.sources(op))
    return any(op.method in ("batch", "padded_batch") for op in earlier)

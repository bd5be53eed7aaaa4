from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.link.program import Op
from unstall.frameworks import tensorflow
from unstall.frameworks.schema import Trait
from unstall.rules import pipelines
from unstall.rules.context import Code, Hit, Verdict, low, medium


def candidates(code: Code) -> Iterable[Op]:
    return pipelines.maps(code)


def judge(code: Code, op: Op) -> Verdict:
    if op.argument(1, "num_parallel_calls", "num_threads", ""):
        return "it is parallel already"
    functions = pipelines.mapped_functions(code, op)
    uses_tensorflow = any("tensorflow" in it.module.lowered.imported_roots for it in functions)
    works = map(code.loops.works.of_function, functions if uses_tensorflow else ())
    if not any(Trait.DECODES in it.traits for it in works):
        return "its function decodes nothing"
    is_old = op.function.module.mentions(*code.facts.spellings(Trait.FORCES_GRAPH_MODE))
    is_heavy = any(name in f.calls_by_spelling for f in functions for name in tensorflow.OPEN_MEDIA)
    return Hit(
        op,
        medium("TensorFlow 1 decodes these files one by one")
        if is_old and is_heavy
        else low("TensorFlow 2 runs stateless maps in parallel, and records are quick to parse"),
        "`map` decodes its elements on one thread",
        "pass `num_parallel_calls=tf.data.experimental.AUTOTUNE`",
    )

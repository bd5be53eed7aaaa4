from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis import pipelines
from unstall.analysis.ir import Op
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit

_TENSORFLOW_1 = ("make_one_shot_iterator", "make_initializable_iterator", "Session")
_OPENS_PICTURES = ("read_file", "decode_jpeg", "decode_png", "decode_image", "decode_wav")


def candidates(code: Code) -> Iterable[Op]:
    return pipelines.maps(code.analysis)


def judge(code: Code, op: Op) -> Hit | None:
    if op.argument(1, "num_parallel_calls", "num_threads", ""):
        return None
    functions = pipelines.mapped_functions(code.analysis, op)
    if not any(Trait.DECODES in code.works.of_function(f).traits for f in functions):
        return None
    # TensorFlow 2 runs stateless maps in parallel by itself, and records are quick to parse.
    is_old = op.function.module.mentions(*_TENSORFLOW_1)
    is_heavy = any(name in f.calls_by_spelling for f in functions for name in _OPENS_PICTURES)
    return Hit(
        op,
        "medium" if is_old and is_heavy else "low",
        "`map` decodes its elements on one thread",
        "pass `num_parallel_calls=tf.data.AUTOTUNE`",
    )

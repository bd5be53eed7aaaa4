from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat.route import Level
from unstall.analysis.link.conditions import tests_before
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Mark
from unstall.analysis.words import Words, words
from unstall.rules import bulk, samples
from unstall.rules.context import NOT_REPEATED, Code, Hit, Verdict, low, medium

_FIXED_SHAPES = (
    "jax",
    "flax",
    "torch_xla",
    "diffusers",
    "onnx",
    "onnxruntime",
    "coremltools",
    "open_clip",
)
_LONG = 256
_SHORT = 80


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(Mark.KEYWORD + "padding", Mark.KEYWORD + "pad_to_max_length"):
        yield from filter(_pads_to_the_limit, function.calls)


def _pads_to_the_limit(call: Op) -> bool:
    option = call.argument(None, "padding", "pad_to_max_length")
    return option is not None and option.literal == (
        "max_length" if "padding" in call.name else True
    )


def judge(code: Code, op: Op) -> Verdict:
    module, limit = op.function.module, op.argument(None, "max_length")
    if {*_FIXED_SHAPES} & {*module.lowered.imported_roots, module.name.partition(".")[0]}:
        return "its framework wants one shape"
    if (words(module.location) | words(op.function.scope)) & Words.FIXED_SHAPE:
        return "it is named like code for an encoder that wants one shape"
    length = code.sizes.number(limit) if limit else None
    if length is not None and length <= _SHORT:
        return "the limit is short"
    routes = code.routes(op, Level.ITEM)
    is_mapped = bool(samples.mappings_of(code, op.function))
    if not (routes or is_mapped):
        return NOT_REPEATED
    is_long = (length or 0) >= _LONG or (limit is None and "" not in op.name)
    is_data = is_mapped or any(it.unit in ("sample", "batch") and it.depth <= 1 for it in routes)
    is_plain = not any(tests_before(op)) and not module.mentions("compile", "tensorflow")
    return Hit(
        op,
        medium("every batch is as long as the longest text allowed")
        if is_long and is_data and is_plain and samples.tokenizer_of(code, op)
        else low("the limit may be close to the texts' length, or one shape may be wanted"),
        f"every text is padded to the limit{f' of {length:,} tokens' if length else ''}"
        + bulk.how_often(routes),
        'pad each batch to its longest text: `padding="longest"`, or a `DataCollatorWithPadding`',
        routes,
    )

"""What the rules about preparing text share."""

from __future__ import annotations

from unstall.analysis.link.expressions import callee_name, words_of
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.words import Words
from unstall.frameworks.torch_ecosystem import TOKENIZER
from unstall.rules.context import Code

ENCODINGS = ("encode", "encode_plus", "batch_encode_plus")


def tokenizer_of(code: Code, call: Op) -> Op | None:
    """The tokenizer that a call runs, by its type, or else by its name."""
    callee = call.receiver if callee_name(call) in ENCODINGS else call.arg(0)
    if callee is None or len(call.args) < 2:
        return None
    value = code.value(callee)
    is_named_so = words_of(callee) & Words.TOKENIZER and not (
        value.functions or callee.spelling[:1].isupper()
    )
    is_noun = callee.spelling.lower().endswith(
        tuple(Words.TOKENIZER)
    ) and not callee.spelling.startswith(("get", "load", "build", "create"))
    return callee if TOKENIZER in code.values.types.of(value) or (is_named_so and is_noun) else None


def mappings_of(code: Code, function: Function) -> list[Op]:
    """The calls that map a function over a Hugging Face data set."""
    if not function.closure or "datasets" not in function.module.lowered.imported_roots:
        return []
    holders = code.links.aliases.of(function.closure)
    calls = (user for it in holders for user in it.users if user.method == "map")
    return [it for it in calls if it.arg(0).arg(0).kind != Is.ENTER and len(it.positional) == 1]

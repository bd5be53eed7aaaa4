from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import callee_name, keys_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.sizes import FEW
from unstall.analysis.words import Words, words
from unstall.frameworks import arrays
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, low, medium

_JOINS = ("cat", "concat", "concatenate", "hstack", "append")
_LAST_CHOICES = ("argmax", "multinomial", "topk", "categorical", "softmax", "log_softmax", "logits")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*_LAST_CHOICES, beside=[Mark.LOOP]):
        for op in function.of_kind(Is.INDEX):
            if _takes_last(op) and function.loops_around(op):
                yield op
    yield from (it for it in code.spelled("generate") if "use_cache" in it.name)


def _takes_last(index: Op) -> bool:
    """`[:, -1]`, `[0, -1, :]`, `[:, -1:]` or `[:, position]`."""
    keys = keys_of(index)
    if len(keys) == 1:
        return keys[0].literal == -1 and index.arg(0).kind in (Is.INDEX, Is.CALL)
    key = keys[1].arg(0) if keys[1].kind == Is.SLICE and keys[1].name == "lower" else keys[1]
    return key.literal == -1 or key.kind in (Is.ITERATE, Is.BINARY)


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.CALL:
        return _judge_option(code, op)
    loop = op.function.loops_around(op)[0]
    calls = [it for it in _behind([op.arg(0)], loop) if _may_run_model(code, it)]
    found = next(((it, grown) for it in calls if (grown := _prefix_in(it, loop))), None)
    if not found:
        return "it is not the last position of a model's output on a growing sequence"
    call, grown = found
    if _keeps_state(call, loop) or "" in call.name or any(map(_names_a_cache, loop.ops)):
        return "the loop hands the model a cache or a state"
    if code.loops.works.of_loop(loop).optimises or code.ranges.is_short(loop):
        return "the loop trains, or is short"
    routes = [it for it in code.routes(call, Level.PARTS) if it.loop == loop]
    is_language_model = any(
        it.kind == Is.ATTR and it.name == "logits" for it in _behind([op.arg(0)], loop)
    )
    if grown.kind == Is.INDEX:
        rating = doubt("the model may look both ways, or a window may slide")
    elif (code.ranges.count(loop) or FEW + 1) <= FEW:
        rating = low("it generates only a few tokens")
    elif is_language_model and not code.calls.targets(call):
        rating = medium("a Transformers model takes a cache as it is")
    else:
        rating = low("the model would have to learn to keep a cache")
    return Hit(
        call,
        rating,
        "the whole sequence so far is run through the model for each new token",
        "keep earlier tokens' keys and values (`past_key_values`), and feed only the last token",
        routes,
        [Origin(grown, "the sequence grows here")],
        mistake=loop,
    )


def _behind(ops: Iterable[Op], loop: Loop) -> Iterable[Op]:
    return closure(ops, lambda it: it.operands if loop.holds(it) and it.kind != Is.CARRY else ())


def _may_run_model(code: Code, op: Op) -> bool:
    if op.kind != Is.CALL or len(op.args) < 2 or callee_name(op) in (*arrays.COMPUTING, "generate"):
        return False
    named = words(callee_name(op)) | words(op.receiver.spelling if op.receiver else "")
    return (
        code.calls.runs_model(op)
        or op.method in ("forward", "decode", "predict", "apply")
        or bool(named & (Words.MODEL | {"self", "transformer", "lm", "gpt"}))
        or code.loops.works.of_call(op).runs_model
    )


def _prefix_in(call: Op, loop: Loop) -> Op | None:
    """What makes one of its arguments longer in each round."""
    for part in _behind(call.operands[1:], loop):
        if part.kind == Is.CARRY and loop.holds(part):
            later = _behind((it for it in part.operands if loop.holds(it)), loop)
            joins = (it for it in later if callee_name(it) in _JOINS or it.name in ("+", "+="))
            for join in joins:
                pieces = [piece for it in join.operands for piece in (it, *it.operands)]
                if part in pieces and (join.kind == Is.CALL or join.arg(1).kind == Is.LIST):
                    return join
        elif not loop.holds(part):
            calls = (it for user in part.users if user.name == "append" for it in user.users)
            if grown := next((it for it in calls if loop.holds(it)), None):
                return grown
        elif part.kind == Is.INDEX and any(_grows(it, loop) for it in keys_of(part)):
            return part
    return None


def _grows(key: Op, loop: Loop) -> bool:
    is_head = key.kind == Is.SLICE and key.name == "upper"
    return is_head and loop.subject in _behind([key.arg(0)], loop)


def _keeps_state(call: Op, loop: Loop) -> bool:
    """It gives something that its next call gets as it is, as a recurrent model does."""
    results = closure([call], lambda op: (it for it in op.users if it.kind in (Is.UNPACK, Is.PHI)))
    carried = (it for op in results for it in op.users if it.kind == Is.CARRY and loop.holds(it))
    return any(it.index in call.args for it in carried)


def _names_a_cache(op: Op) -> bool:
    names = op.name if op.kind == Is.CALL else [op.spelling]
    is_off = op.kind == Is.CALL and (it := op.argument(None, "use_cache")) and it.literal is False
    return not is_off and any(words(it) & Words.CACHE for it in names if it != "empty_cache")


def _judge_option(code: Code, call: Op) -> Verdict:
    option = call.keywords["use_cache"]
    limit = call.argument(None, "max_new_tokens")
    if option.literal is not False or (limit and (code.sizes.number(limit) or 99) <= 2):
        return None
    return Hit(
        call,
        low("some models and adapters cannot keep a cache"),
        "`use_cache=False` runs the whole sequence through the model for each new token",
        "leave the cache on while generating",
        code.routes(call, Level.ITEM),
    )

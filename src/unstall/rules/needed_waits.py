"""Which waits a step cannot do without. Putting off a read beside one of them gains nothing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from unstall.analysis.fate import Fate
from unstall.analysis.flow import closure
from unstall.analysis.guards import Guard
from unstall.analysis.heat import Route
from unstall.analysis.ir import In, Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.reads import FORMATTING, Read, peeled
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code

_REDUCTIONS = {"mean", "sum", "norm", "max", "min", "std"}


def fates_of(code: Code, read: Read) -> set[Fate]:
    if read.op.kind == Is.TEST:
        return {Fate.NEEDED if read.op.name in ("", "continue") else Fate.STOPS}
    if read.how == FORMATTING:
        return {code.analysis.fates.of_text(read.op)}
    return code.analysis.fates.of(read.op)


def is_number(read: Read) -> bool:
    """Whether it gives one number, even from a whole tensor: `loss.numpy()`, `x.cpu().item()`."""
    if read.is_scalar:
        return True
    tensor = peeled(read.tensor)
    is_loss = any(user.kind == Is.ATTR and user.name == "backward" for user in tensor.users)
    is_total = (
        tensor.kind == Is.CALL and tensor.arg(0).spelling.removeprefix("reduce_") in _REDUCTIONS
    )
    is_whole = is_total and len(tensor.args) <= (1 if tensor.arg(0).spelling in _REDUCTIONS else 2)
    later = closure([read.op], lambda op: [u for u in op.users if u.kind == Is.ATTR or u.receiver])
    return is_loss or is_whole or any(op.method == "item" for op in later)


def is_masked(op: Op) -> bool:
    """Whether it loads or stores by a key that is spelled like a mask."""
    if op.kind not in (Is.INDEX, Is.SET_INDEX):
        return False
    key = op.arg(1)
    is_logic = key.kind in (Is.UNARY, Is.BINARY) and key.name in ("~", "&", "|")
    return is_logic or key.kind == Is.COMPARE


def waits_anyway(code: Code, read: Read, route: Route) -> bool:
    if code.round_does(route, Trait.RUNS_MODEL):
        return True  # `generate` and `predict` wait for their own results
    work = code.works.of_round(route)
    if work.always_loops_over_steps and Trait.OPTIMISES in work.traits and not work.optimises:
        return True  # one more wait is nothing to a round that trains a whole model
    near = list(_beside(code, read.op, route))
    if any(_is_needed(code, op) or _selects(code, op) for op in near):
        return True
    # Further off, a number's fate is too uncertain to go by, but a whole tensor is fetched for use.
    far = (op for site in route.sites for op in _beside(code, site.op, route))
    return any(_fetches_tensor(code, op) or _calls_fetcher(code, op) for op in chain(near, far))


def _beside(code: Code, anchor: Op, route: Route) -> Iterator[Op]:
    """The other calls, reads and selections that its function makes in the same round."""
    function, reads = anchor.function, code.analysis.reads.all
    is_local = route.loop is not None and route.loop.function is function
    for op in function.inside(route.loop.region) if route.loop and is_local else function.ops:
        is_other = op is not anchor and (op.kind == Is.CALL or op in reads or is_masked(op))
        if is_other and _runs_along(code, op, anchor):
            yield op


def _is_needed(code: Code, op: Op) -> bool:
    read = _waiting_read(code, op)
    return read is not None and not fates_of(code, read).isdisjoint((Fate.NEEDED, Fate.STOPS))


def _selects(code: Code, op: Op) -> bool:
    """Selecting by a mask waits for the number of hits."""
    if op.kind != Is.INDEX or not is_masked(op):
        return False
    mask = code.value(op.arg(1))
    return mask.kind == Kind.TENSOR and mask.on_device is not False


def _fetches_tensor(code: Code, op: Op) -> bool:
    read = _waiting_read(code, op)
    return read is not None and not is_number(read)


def _calls_fetcher(code: Code, call: Op) -> bool:
    """Whether most of the functions that a call can run always fetch a tensor."""
    targets = code.calls.targets(call) if call.kind == Is.CALL else ()
    fetchers = sum(
        any(_fetches_tensor(code, op) and _runs_along(code, op, None) for op in target.calls)
        for target in targets
    )
    return 2 * fetchers > len(targets)


def _waiting_read(code: Code, op: Op) -> Read | None:
    read = code.analysis.reads.all.get(op)
    if read is None:
        return None
    on_device = code.analysis.reads.is_on_device(read)
    return read if (op.method == "cpu" if on_device is None else on_device) else None


def _runs_along(code: Code, op: Op, anchor: Op | None) -> bool:
    """Whether it runs whenever the anchor does, or else its function, apart from a first time."""
    function = op.function
    for region in function.around(op):
        if region.kind in (In.WITH, In.TRY, *In.LOOPS) or (anchor and region.holds(anchor)):
            continue
        if region.kind in In.BRANCHES and code.analysis.guards.of(function, region) == Guard.ALWAYS:
            continue
        opposites = (
            code.analysis.guards.of(function, other)
            for other in function.regions
            if other.kind == In.THEN and other.subject == region.subject
        )
        if region.kind != In.ELSE or {Guard.ONCE, Guard.INTERVAL}.isdisjoint(opposites):
            return False
    return True
